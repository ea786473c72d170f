//! Guest kernels: Debian's packages, unpacked into the cache and never installed on the host.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::{env, fs};

use anyhow::{Context, Result, ensure};

use super::debian;
use crate::host::{self, Run};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Kernel {
    pub series: &'static str,
    /// The package that depends on the series' current image.
    meta_package: &'static str,
}

/// An unpacked kernel.
pub struct KernelFiles {
    pub root: PathBuf,
    /// As `uname -r` prints it.
    pub release: String,
}

impl Kernel {
    pub const V6_1: Self = Self { series: "6.1", meta_package: "linux-image-amd64" };
    pub const V6_12: Self = Self { series: "6.12", meta_package: "linux-image-6.12-amd64" };
    pub const ALL: [Self; 2] = [Self::V6_1, Self::V6_12];

    pub(super) fn install(self) -> Result<KernelFiles> {
        ensure!(
            env::consts::ARCH == "x86_64",
            "guests run this machine's programs, and need it to be x86-64"
        );
        let root = host::cache()?.join(format!("linux-{}", self.series));
        if !root.exists() {
            self.unpack(&root)?;
        }
        let release =
            release(&root).with_context(|| format!("{} is damaged: remove it", root.display()))?;
        Ok(KernelFiles { root, release })
    }

    fn unpack(self, root: &Path) -> Result<()> {
        eprintln!("setup: fetching Linux {} for the guests into {}", self.series, root.display());
        let depends = debian::dependencies(self.meta_package).unwrap_or_default();
        let prefix = format!("linux-image-{}.", self.series);
        let package = depends.iter().find(|word| word.starts_with(&prefix)).with_context(|| {
            format!(
                "apt offers no Linux {} through {}: guests need Debian 12's sources",
                self.series, self.meta_package
            )
        })?;

        debian::unpack(&[package], root, |tree| {
            if !tree.join("lib").exists() {
                symlink("usr/lib", tree.join("lib"))?;
            }
            host::command("depmod").arg("-b").arg(tree).arg(release(tree)?).read().map(drop)
        })
    }
}

fn release(root: &Path) -> Result<String> {
    let entry = fs::read_dir(root.join("lib/modules"))?.next().context("no modules")??;
    Ok(entry.file_name().to_string_lossy().into_owned())
}

impl FromStr for Kernel {
    type Err = String;

    fn from_str(series: &str) -> Result<Self, String> {
        let known = || Self::ALL.map(|kernel| kernel.series).join(" or ");
        Self::ALL
            .into_iter()
            .find(|kernel| kernel.series == series)
            .ok_or_else(|| format!("expected {}", known()))
    }
}
