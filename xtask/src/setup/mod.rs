//! `cargo xtask setup`: installs what is missing, and says so. With nothing missing it prints nothing.

pub mod apptainer;
mod debian;
mod kernel;
pub mod qemu;
mod toolchain;

use std::fs::File;

use anyhow::Result;

use self::debian::Need;
pub use self::kernel::{Kernel, KernelFiles};
use crate::host;

/// All that the build and the tests use.
pub fn everything() -> Result<()> {
    all_but_apptainer()?;
    let _lock = lock()?;
    // Debian's would displace a Node.js from elsewhere, which brings its own.
    if !host::has_program("npm") {
        eprintln!("setup: installing npm (fetches the linters for JavaScript)");
        debian::apt_install(&["npm"])?;
    }
    apptainer::install()
}

/// Apptainer takes micromamba, which the demo must not need.
fn all_but_apptainer() -> Result<()> {
    let _lock = lock()?;
    toolchain::install()?;
    debian::install(&[Need::Guests, Need::Tests])?;
    qemu::install()?;
    Kernel::ALL.iter().try_for_each(|kernel| kernel.install().map(drop))
}

/// As much as this system allows. The demo needs only the toolchain, so it runs on any distribution.
pub fn for_demo() -> Result<()> {
    if debian::is_this_system() {
        return all_but_apptainer();
    }
    let _lock = lock()?;
    toolchain::install()
}

/// The peers too, which nothing else needs.
pub fn for_bench() -> Result<()> {
    all_but_apptainer()?;
    let _lock = lock()?;
    debian::install(&[Need::Bench])
}

/// Only what booting `kernel` takes.
pub fn for_guest(kernel: Kernel) -> Result<KernelFiles> {
    let _lock = lock()?;
    debian::install(&[Need::Guests])?;
    qemu::install()?;
    kernel.install()
}

/// Checkouts share the cache, so their set-ups take turns.
fn lock() -> Result<File> {
    let file = File::create(host::cache()?.join("setup.lock"))?;
    file.lock()?;
    Ok(file)
}
