//! Programs from conda-forge, each in a folder of its own.

use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};

use crate::host::{self, Run};

pub fn install(prefix: &Path, packages: &[&str], what: &str, purpose: &str) -> Result<()> {
    // The files hold their own path, so they cannot be put in place by a rename.
    let complete = prefix.join("complete");
    if complete.exists() {
        return Ok(());
    }
    ensure!(
        host::has_program("micromamba"),
        "{what} is missing ({purpose}). Put micromamba on PATH, and set-up will take conda-forge's"
    );
    eprintln!("setup: installing {what} from conda-forge ({purpose})");
    let _ = fs::remove_dir_all(prefix);
    host::command("micromamba")
        .args(["create", "--yes", "--quiet", "--override-channels", "--channel", "conda-forge"])
        .arg("--prefix")
        .arg(prefix)
        .args(packages)
        .read()?;
    Ok(fs::write(complete, "")?)
}
