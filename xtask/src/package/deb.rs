//! The .deb.

use std::env::consts::ARCH;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::tree::{self, Contents, Layout};
use super::{DESCRIPTION, VERSION, fill};
use crate::host::{self, Run};

const SCRIPTS: [(&str, &str); 3] = [
    ("postinst", include_str!("deb/postinst.sh")),
    ("prerm", include_str!("deb/prerm.sh")),
    ("postrm", include_str!("deb/postrm.sh")),
];

pub fn pack(contents: &Contents, work: &Path, out: &Path) -> Result<PathBuf> {
    let root = work.join("deb");
    contents.lay_out(&root, Layout::Deb)?;
    let architecture = if ARCH == "aarch64" { "arm64" } else { "amd64" };
    let usage =
        host::command("du").args(["-sk", "--apparent-size", "."]).current_dir(&root).read()?;
    let control = fill(include_str!("deb/control"))
        .replace("@ARCHITECTURE@", architecture)
        .replace("@KIBIBYTES@", usage.split('\t').next().unwrap_or_default())
        .replace("@DESCRIPTION@", &DESCRIPTION.replace('\n', "\n "));
    // For `dpkg --verify`. dpkg keeps those of configuration files itself.
    let sums = (host::command("find").current_dir(&root))
        .args(["usr", "-type", "f", "-exec", "md5sum", "{}", "+"])
        .read()?;

    let debian = root.join("DEBIAN");
    tree::write(&debian.join("control"), control)?;
    tree::write(&debian.join("md5sums"), sums)?;
    tree::write(&debian.join("conffiles"), "/etc/iolens/iolens.toml\n/etc/iolens/site.toml\n")?;
    for (name, script) in SCRIPTS {
        tree::write_with_mode(&debian.join(name), script.as_bytes(), 0o755)?;
    }
    let file = out.join(format!("iolens_{VERSION}-1_{architecture}.deb"));
    host::command("dpkg-deb")
        .args(["--root-owner-group", "-Zgzip", "-z6", "--build"])
        .args([&root, &file])
        .read()?;
    Ok(file)
}
