//! Apptainer, which Debian 12 lacks: conda-forge's build, in the cache.

use std::fs;
use std::path::PathBuf;

use anyhow::{Result, ensure};

use crate::host::{self, Run};

const VERSION: &str = "1.4.5";

fn prefix() -> Result<PathBuf> {
    Ok(host::cache()?.join(format!("apptainer-{VERSION}")))
}

pub fn program() -> Result<PathBuf> {
    Ok(prefix()?.join("bin/apptainer"))
}

pub fn install() -> Result<()> {
    let prefix = prefix()?;
    // The files hold their own path, so they cannot be put in place by a rename.
    let complete = prefix.join("complete");
    if complete.exists() {
        return Ok(());
    }
    ensure!(
        host::has_program("micromamba"),
        "the tests run Apptainer {VERSION}, which Debian 12 lacks. \
         Put micromamba on PATH, and set-up will take conda-forge's"
    );
    eprintln!("setup: installing Apptainer {VERSION} from conda-forge (a container runtime)");
    let _ = fs::remove_dir_all(&prefix);
    host::command("micromamba")
        .args(["create", "--yes", "--quiet", "--override-channels", "--channel", "conda-forge"])
        .arg("--prefix")
        .arg(&prefix)
        .arg(format!("apptainer={VERSION}"))
        .read()?;
    Ok(fs::write(complete, "")?)
}
