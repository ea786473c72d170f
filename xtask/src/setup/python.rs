//! Virtual environments in the cache, with pinned packages from PyPI.

use std::fs;
use std::path::PathBuf;

use anyhow::Result;

use crate::host::{self, Run};

const NUMPY: &str = "numpy==2.4.6";
const PANDAS: &str = "pandas==3.1.2";
const SCIPY: &str = "scipy==1.17.1";

pub struct Environment {
    folder: &'static str,
    purpose: &'static str,
    packages: &'static [&'static str],
    /// pip's flag for whether to make bytecode.
    bytecode: &'static str,
}

pub const READERS: Environment = Environment {
    folder: "python",
    purpose: "they read the exports",
    packages: &[
        "duckdb==2.0.1",
        PANDAS,
        "pyarrow==27.0.0",
        "darshan==3.5.0",
        "llnl-hatchet==2026.3.0",
        "llnl-thicket==2026.1.0",
        // Those three set no upper bound on what they compute and draw with.
        "matplotlib==3.11.2",
        NUMPY,
        SCIPY,
        "seaborn==0.13.2",
    ],
    bytecode: "--no-compile",
};

pub const CORPUS: Environment = Environment {
    folder: "python-corpus",
    purpose: "the corpus's programs use them",
    packages: &["h5py==3.16.0", NUMPY, PANDAS, SCIPY],
    // Imports are timed, so they must find what a user's would.
    bytecode: "--compile",
};

impl Environment {
    pub fn root(&self) -> Result<PathBuf> {
        Ok(host::cache()?.join(self.folder))
    }

    pub fn program(&self) -> Result<PathBuf> {
        Ok(self.root()?.join("bin/python"))
    }

    pub(super) fn install(&self) -> Result<()> {
        let (root, wanted) = (self.root()?, self.packages.join(" "));
        let complete = root.join("complete");
        if fs::read_to_string(&complete).is_ok_and(|installed| installed == wanted) {
            return Ok(());
        }
        eprintln!("setup: installing {wanted} into {} ({})", root.display(), self.purpose);
        host::command("/usr/bin/python3").args(["-m", "venv", "--clear"]).arg(&root).run()?;
        let flags = ["install", "--quiet", "--only-binary=:all:", "--disable-pip-version-check"];
        let mut pip = host::command(root.join("bin/pip"));
        pip.args(flags).arg(self.bytecode).args(self.packages).run()?;
        Ok(fs::write(complete, wanted)?)
    }
}
