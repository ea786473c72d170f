//! DuckDB, pandas, PyDarshan, Hatchet and Thicket, which read the exports in the tests.

use std::fs;
use std::path::PathBuf;

use anyhow::Result;

use crate::host::{self, Run};

const PACKAGES: [&str; 10] = [
    "duckdb==2.0.1",
    "pandas==3.1.2",
    "pyarrow==27.0.0",
    "darshan==3.5.0",
    "llnl-hatchet==2026.3.0",
    "llnl-thicket==2026.1.0",
    // Those three set no upper bound on what they compute and draw with.
    "matplotlib==3.11.2",
    "numpy==2.4.6",
    "scipy==1.17.1",
    "seaborn==0.13.2",
];

fn root() -> Result<PathBuf> {
    Ok(host::cache()?.join("python"))
}

pub fn program() -> Result<PathBuf> {
    Ok(root()?.join("bin/python"))
}

pub(super) fn install() -> Result<()> {
    let (root, wanted) = (root()?, PACKAGES.join(" "));
    let complete = root.join("complete");
    if fs::read_to_string(&complete).is_ok_and(|installed| installed == wanted) {
        return Ok(());
    }
    eprintln!("setup: installing {wanted} into {} (they read the exports)", root.display());
    host::command("/usr/bin/python3").args(["-m", "venv", "--clear"]).arg(&root).run()?;
    let flags = [
        "install",
        "--quiet",
        "--no-compile",
        "--only-binary=:all:",
        "--disable-pip-version-check",
    ];
    host::command(root.join("bin/pip")).args(flags).args(PACKAGES).run()?;
    Ok(fs::write(complete, wanted)?)
}
