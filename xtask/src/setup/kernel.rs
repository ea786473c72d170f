//! Guest kernels: Debian's packages, unpacked into the cache and never installed on the host.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::{env, fs};

use anyhow::{Context, Result, ensure};

use super::apt::Apt;
use crate::host::{self, Run};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Kernel {
    pub series: &'static str,
    source: Source,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Source {
    /// Debian 12, where this package depends on the series' current image.
    Current(&'static str),
    /// Another release of Debian.
    Suite(&'static str),
}

/// An unpacked kernel.
pub struct KernelFiles {
    pub root: PathBuf,
    /// As `uname -r` prints it.
    pub release: String,
}

impl KernelFiles {
    pub fn image(&self) -> PathBuf {
        let in_boot = self.root.join(format!("boot/vmlinuz-{}", self.release));
        let with_modules = self.root.join(format!("lib/modules/{}/vmlinuz", self.release));
        if in_boot.exists() { in_boot } else { with_modules }
    }
}

impl Kernel {
    pub const V5_10: Self = Self { series: "5.10", source: Source::Suite("bullseye") };
    pub const V6_1: Self = Self { series: "6.1", source: Source::Current("linux-image-amd64") };
    pub const V6_12: Self =
        Self { series: "6.12", source: Source::Current("linux-image-6.12-amd64") };
    pub const V6_18: Self = Self { series: "6.18", source: Source::Suite("trixie-backports") };
    pub const V7_3: Self = Self { series: "7.3", source: Source::Suite("trixie-backports") };
    const ALL: [Self; 5] = [Self::V5_10, Self::V6_1, Self::V6_12, Self::V6_18, Self::V7_3];
    /// Those that set-up fetches. The others are fetched when they are first booted.
    pub(super) const USUAL: [Self; 2] = [Self::V6_1, Self::V6_12];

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
        let (apt, packages) = match self.source {
            Source::Current(meta_package) => (Apt::system()?, vec![self.current(meta_package)?]),
            Source::Suite(suite) => {
                let apt = Apt::of_suite(suite)?;
                let packages = self.newest(&apt).with_context(|| format!("in Debian's {suite}"))?;
                (apt, packages)
            }
        };
        apt.unpack(&packages, root, |tree| {
            if !tree.join("lib").exists() {
                symlink("usr/lib", tree.join("lib"))?;
            }
            host::command("depmod").arg("-b").arg(tree).arg(release(tree)?).read().map(drop)
        })
    }

    fn prefix(self) -> String {
        format!("linux-image-{}.", self.series)
    }

    fn current(self, meta_package: &str) -> Result<String> {
        let depends = Apt::system()?.dependencies(meta_package).unwrap_or_default();
        depends.into_iter().find(|name| name.starts_with(&self.prefix())).with_context(|| {
            format!(
                "apt offers no Linux {} through {meta_package}: guests need Debian 12's sources",
                self.series
            )
        })
    }

    /// The packages of the series' last release.
    fn newest(self, apt: &Apt) -> Result<Vec<String>> {
        let image = newest_image(apt.names(&self.prefix())?)
            .with_context(|| format!("apt offers no Linux {}", self.series))?;
        // From 6.19 the image and its modules are in packages of their own.
        let parts = ["linux-base-", "linux-binary-", "linux-modules-"];
        let mut packages = apt.dependencies(&image)?;
        packages.retain(|name| parts.iter().any(|part| name.starts_with(part)));
        packages.push(image);
        Ok(packages)
    }
}

/// Flavours such as `-rt-amd64` and `-cloud-amd64` are passed over.
fn newest_image(names: Vec<String>) -> Option<String> {
    let digit = |character: char| character.is_ascii_digit();
    let plain = |name: &String| name.strip_suffix("-amd64").is_some_and(|it| it.ends_with(digit));
    names.into_iter().filter(plain).max_by_key(|name| {
        name.split(|it| !digit(it)).filter_map(|part| part.parse().ok()).collect::<Vec<u32>>()
    })
}

fn release(root: &Path) -> Result<String> {
    let entry = fs::read_dir(root.join("lib/modules"))?.next().context("no modules")??;
    Ok(entry.file_name().to_string_lossy().into_owned())
}

impl FromStr for Kernel {
    type Err = String;

    fn from_str(series: &str) -> Result<Self, String> {
        let known = || Self::ALL.map(|kernel| kernel.series).join(", ");
        Self::ALL
            .into_iter()
            .find(|kernel| kernel.series == series)
            .ok_or_else(|| format!("expected one of {}", known()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_newest_image_is_the_plain_one_with_the_highest_numbers() {
        let names = ["9+deb13-amd64", "15+deb13-amd64", "16+deb13-rt-amd64", "17+deb13-amd64-dbg"];
        let newest = newest_image(names.map(|end| format!("linux-image-6.18.{end}")).into());
        assert_eq!(newest.unwrap(), "linux-image-6.18.15+deb13-amd64");
    }
}
