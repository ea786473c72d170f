//! QEMU: Debian's packages, unpacked into the cache. Installing them would remove the tools of any
//! other version of QEMU that the machine has.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use super::apt::Apt;
use super::debian;
use crate::host::{self, Run};

const PACKAGES: [&str; 4] =
    ["qemu-system-x86", "qemu-system-common", "qemu-system-data", "seabios"];

fn root() -> Result<PathBuf> {
    Ok(host::cache()?.join("qemu"))
}

pub fn command() -> Result<Command> {
    let usr = root()?.join("usr");
    let mut qemu = host::command(usr.join("bin/qemu-system-x86_64"));
    qemu.env("QEMU_MODULE_DIR", usr.join("lib/x86_64-linux-gnu/qemu"));
    qemu.arg("-L").arg(usr.join("share/qemu")).arg("-L").arg(usr.join("share/seabios"));
    Ok(qemu)
}

pub(super) fn install() -> Result<()> {
    let root = root()?;
    if !root.exists() {
        eprintln!("setup: fetching QEMU, which runs the guests, into {}", root.display());
        Apt::system()?.unpack(&PACKAGES, &root, |_| Ok(()))?;
    }
    // The cache can outlive the system's libraries.
    if !command()?.arg("--version").output()?.status.success() {
        let libraries = Apt::system()?.dependencies(PACKAGES[0])?;
        let libraries: Vec<_> =
            libraries.iter().map(String::as_str).filter(|name| name.starts_with("lib")).collect();
        eprintln!("setup: installing the libraries that QEMU needs");
        debian::apt_install(&libraries)?;
        if let Err(error) = command()?.arg("--version").read() {
            fs::remove_dir_all(root)?;
            return Err(error.context("QEMU does not start; it will be fetched again"));
        }
    }
    Ok(())
}
