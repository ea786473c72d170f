//! Packages that are unpacked rather than installed, from this release of Debian or from another.

use std::ffi::OsStr;
use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use tempfile::TempDir;

use super::debian;
use crate::host::{self, Run};

pub struct Apt {
    /// Sources and lists of its own, so that the system's stay as they are.
    private: Option<TempDir>,
}

impl Apt {
    pub fn system() -> Result<Self> {
        debian::update_lists()?;
        Ok(Self { private: None })
    }

    /// Another release, from the mirror that this system takes Debian 12 from.
    pub fn of_suite(suite: &str) -> Result<Self> {
        let mirrors = Self::system()?
            .command("apt-get")
            .args(["indextargets", "--format", "$(REPO_URI)", "Codename: bookworm"])
            .read()?;
        let mirror = mirrors.lines().next().context("apt knows no mirror of Debian 12")?;
        let folder = host::scratch()?;
        fs::create_dir_all(folder.path().join("lists/partial"))?;
        let source = format!("deb [arch=amd64] {mirror} {suite} main\n");
        fs::write(folder.path().join("sources.list"), source)?;
        let apt = Self { private: Some(folder) };
        apt.command("apt-get").args(["update", "-qq"]).read()?;
        Ok(apt)
    }

    fn command(&self, program: &str) -> Command {
        let mut command = host::command(program);
        if let Some(folder) = &self.private {
            let folder = folder.path().display();
            command
                .arg(format!("-oDir::Etc::SourceList={folder}/sources.list"))
                .arg(format!("-oDir::State::Lists={folder}/lists"))
                .arg(format!("-oDir::Cache={folder}"))
                .args(["-oDir::Etc::SourceParts=/dev/null", "-oDir::State::Status=/dev/null"]);
        }
        command
    }

    /// The packages whose names start with `prefix`.
    pub fn names(&self, prefix: &str) -> Result<Vec<String>> {
        let listing = self.command("apt-cache").args(["pkgnames", prefix]).read()?;
        Ok(listing.lines().map(String::from).collect())
    }

    /// The packages that the version on offer depends on.
    pub fn dependencies(&self, package: &str) -> Result<Vec<String>> {
        let listing = self.command("apt-cache").args(["depends", package]).read()?;
        let names = listing.lines().filter_map(|line| line.trim().strip_prefix("Depends: "));
        Ok(names.map(String::from).collect())
    }

    /// Puts the packages' files in the new folder `root`, once `complete` has worked on them.
    pub fn unpack(
        &self,
        packages: &[impl AsRef<OsStr>],
        root: &Path,
        complete: impl FnOnce(&Path) -> Result<()>,
    ) -> Result<()> {
        // Built aside and renamed, so that an interrupted download leaves no half of it.
        let scratch = host::scratch()?;
        self.command("apt-get")
            .args(["download", "-qq"])
            .args(packages)
            .current_dir(&scratch)
            .read()?;
        let tree = scratch.path().join("tree");
        for archive in fs::read_dir(&scratch)?.collect::<Vec<_>>() {
            host::command("dpkg").arg("-x").arg(archive?.path()).arg(&tree).run()?;
        }
        complete(&tree)?;
        Ok(fs::rename(tree, root)?)
    }
}
