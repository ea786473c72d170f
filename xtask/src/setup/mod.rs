//! `cargo xtask setup`: installs what is missing, and says so. With nothing missing it prints nothing.

pub mod apptainer;
mod apt;
mod conda;
mod debian;
mod kernel;
pub mod python;
pub mod qemu;
pub mod sysroot;
mod toolchain;

use std::fs::File;
use std::thread;

use anyhow::{Result, ensure};

use self::debian::Need;
pub use self::kernel::{Kernel, KernelFiles};
use crate::host;

/// All that the build and the tests use.
pub fn everything() -> Result<()> {
    let _lock = lock()?;
    beside_toolchain(|| {
        test_bed()?;
        // Debian's would displace a Node.js from elsewhere, which brings its own.
        if !host::has_program("npm") {
            eprintln!("setup: installing npm (fetches the linters for JavaScript)");
            debian::apt_install(&["npm"])?;
        }
        debian::install(&[Need::Demo, Need::Packages])?;
        python::READERS.install()
    })?;
    match sysroot::install().and_then(|()| apptainer::install()) {
        Err(error) if conda::may_be_left_out() => {
            eprintln!("setup: going on without some tests: {error:#}");
            Ok(())
        }
        installed => installed,
    }
}

/// Whether Apptainer and the old glibc are there.
pub fn has_conda_packages() -> bool {
    [sysroot::prefix(), apptainer::prefix()]
        .into_iter()
        .all(|it| it.is_ok_and(|it| conda::is_installed(&it)))
}

fn test_bed() -> Result<()> {
    debian::install(&[Need::Guests, Need::Tests])?;
    qemu::install()?;
    Kernel::USUAL.iter().try_for_each(|kernel| kernel.install().map(drop))
}

/// The toolchain takes compiling, and the rest mostly waiting.
fn beside_toolchain(install: impl FnOnce() -> Result<()>) -> Result<()> {
    thread::scope(|scope| {
        let toolchain = scope.spawn(toolchain::install);
        install().and(toolchain.join().expect("the toolchain's set-up panicked"))
    })
}

/// It works on any distribution.
pub fn for_build() -> Result<()> {
    let _lock = lock()?;
    toolchain::install()
}

/// Other systems than Debian 12 are told what to install.
pub fn for_demo() -> Result<()> {
    if !host::has_program("sqlite3") {
        ensure!(debian::is_this_system(), "the demo needs sqlite3: install sqlite3 or sqlite");
        let _lock = lock()?;
        debian::install(&[Need::Demo])?;
    }
    for_build()
}

/// The peers too, which nothing else needs.
pub fn for_bench() -> Result<()> {
    let _lock = lock()?;
    beside_toolchain(test_bed)?;
    debian::install(&[Need::Bench])
}

/// The corpus's programs, and no guests.
pub fn for_corpus() -> Result<()> {
    let _lock = lock()?;
    beside_toolchain(|| {
        debian::install(&[Need::Corpus])?;
        python::CORPUS.install()
    })
}

/// What packaging takes. Other systems than Debian 12 are told what to install.
pub fn for_packages() -> Result<()> {
    let _lock = lock()?;
    if debian::is_this_system() {
        debian::install(&[Need::Packages])?;
    }
    for (program, package) in
        [("dpkg-deb", "dpkg"), ("rpmbuild", "rpm or rpm-build"), ("readelf", "binutils")]
    {
        ensure!(host::has_program(program), "packaging needs {program}: install {package}");
    }
    sysroot::install()?;
    toolchain::install()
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
