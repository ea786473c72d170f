//! Apptainer, which Debian 12 lacks: conda-forge's build, in the cache.

use std::path::PathBuf;

use anyhow::Result;

use super::conda;
use crate::host;

const VERSION: &str = "1.4.5";

pub(super) fn prefix() -> Result<PathBuf> {
    Ok(host::cache()?.join(format!("apptainer-{VERSION}")))
}

pub fn program() -> Result<PathBuf> {
    Ok(prefix()?.join("bin/apptainer"))
}

pub fn install() -> Result<()> {
    let (package, what) = (format!("apptainer={VERSION}"), format!("Apptainer {VERSION}"));
    conda::install(&prefix()?, &[&package], &what, "a container runtime that the tests run")
}
