//! The .rpm.

use std::env::consts::ARCH;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::tree::{self, Contents, Layout};
use super::{DESCRIPTION, VERSION, fill};
use crate::host::{self, Run};

pub fn pack(contents: &Contents, work: &Path, out: &Path) -> Result<PathBuf> {
    let (root, spec) = (work.join("rpm"), work.join("iolens.spec"));
    contents.lay_out(&root, Layout::Rpm)?;
    // A site's own preset of a lower number wins.
    let preset = root.join("usr/lib/systemd/system-preset/80-iolens.preset");
    tree::write(&preset, "enable iolens.service\ndisable iolens-site.service\n")?;
    tree::write(&spec, fill(include_str!("iolens.spec")).replace("@DESCRIPTION@", DESCRIPTION))?;

    let name = format!("iolens-{VERSION}-1.{ARCH}.rpm");
    host::command("rpmbuild")
        .args(["-bb", "--quiet", "--target", ARCH])
        .arg(format!("--define=_topdir {}", work.join("rpmbuild").display()))
        .arg(format!("--define=_dbpath {}", work.join("rpmdb").display()))
        .arg(format!("--define=_rpmdir {}", out.display()))
        .arg(format!("--define=_rpmfilename {name}"))
        .arg(format!("--define=tree {}", root.display()))
        .arg(spec)
        .read()?;
    Ok(out.join(name))
}
