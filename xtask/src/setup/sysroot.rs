//! An old glibc for the packages to link against: conda-forge's, in the cache.

use std::env::consts::ARCH;
use std::path::PathBuf;

use anyhow::Result;

use super::conda;
use crate::host;

pub const GLIBC: &str = "2.28";

pub(super) fn prefix() -> Result<PathBuf> {
    Ok(host::cache()?.join(format!("glibc-{GLIBC}")))
}

/// Holds `lib64`, `usr/include` and so on.
pub fn root() -> Result<PathBuf> {
    Ok(prefix()?.join(format!("{ARCH}-conda-linux-gnu/sysroot")))
}

/// The folder of a `libgcc_s` that this glibc is enough for.
pub fn libgcc() -> Result<PathBuf> {
    Ok(prefix()?.join("lib"))
}

pub(super) fn install() -> Result<()> {
    let platform = if ARCH == "x86_64" { "64" } else { ARCH };
    let packages = [&format!("sysroot_linux-{platform}={GLIBC}"), "libgcc"];
    conda::install(&prefix()?, &packages, &format!("glibc {GLIBC}"), "packages are linked to it")
}
