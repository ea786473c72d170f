//! Programs from conda-forge, each in a folder of its own.

use std::path::Path;
use std::{env, fs};

use anyhow::{Result, ensure};

use crate::host::{self, Run};

/// The files hold their own path, so they cannot be put in place by a rename. This one comes last.
const COMPLETE: &str = "complete";

pub fn is_installed(prefix: &Path) -> bool {
    prefix.join(COMPLETE).exists()
}

/// Only for want of micromamba, and never in CI, which must run every test that it is meant to.
pub fn may_be_left_out() -> bool {
    !host::has_program("micromamba") && env::var_os("CI").is_none_or(|it| it.is_empty())
}

pub fn install(prefix: &Path, packages: &[&str], what: &str, purpose: &str) -> Result<()> {
    if is_installed(prefix) {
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
    Ok(fs::write(prefix.join(COMPLETE), "")?)
}
