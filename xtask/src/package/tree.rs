//! The files that a package installs, and where.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::host::{self, Run};

/// Taken whole. They keep their places in the checkout, so that the manual's links hold.
const DOCUMENTS: [&str; 7] = [
    "README.md",
    "CHANGELOG.md",
    "docs",
    "deploy",
    "LICENSE-APACHE",
    "LICENSE-MIT",
    "profiler-ebpf/LICENSE-GPL2",
];

#[derive(Clone, Copy, PartialEq)]
pub enum Layout {
    Deb,
    Rpm,
    Tarball,
}

pub struct Contents {
    pub program: PathBuf,
    /// What packaging/manuals.rs wrote.
    pub manuals: PathBuf,
    pub notices: String,
}

impl Contents {
    pub fn lay_out(&self, root: &Path, layout: Layout) -> Result<()> {
        let deploy = host::checkout().join("deploy");
        let prefix = if layout == Layout::Tarball {
            root.into()
        } else {
            for name in ["iolens.toml", "site.toml"] {
                copy(&deploy.join(name), &root.join("etc/iolens").join(name))?;
            }
            root.join("usr")
        };
        copy(&self.program, &prefix.join("bin/iolens"))?;
        for name in ["iolens.service", "iolens-site.service"] {
            let mut unit = fs::read_to_string(deploy.join(name))?;
            if layout == Layout::Tarball {
                unit = unit.replace("/usr/bin/iolens", "/usr/local/bin/iolens");
            }
            write(&prefix.join("lib/systemd/system").join(name), unit)?;
        }
        copy(&deploy.join("iolens.sysusers.conf"), &prefix.join("lib/sysusers.d/iolens.conf"))?;

        let share = prefix.join("share");
        let zsh = if layout == Layout::Deb { "vendor-completions" } else { "site-functions" };
        for (made, place) in [
            ("man1", "man/man1"),
            ("iolens.bash", "bash-completion/completions/iolens"),
            ("iolens.fish", "fish/vendor_completions.d/iolens.fish"),
            ("_iolens", &format!("zsh/{zsh}/_iolens")),
        ] {
            copy(&self.manuals.join(made), &share.join(place))?;
        }
        host::command("gzip")
            .args(["-9", "--no-name", "--recursive"])
            .arg(share.join("man"))
            .run()?;

        let doc = share.join("doc/iolens");
        for name in DOCUMENTS {
            copy(&host::checkout().join(name), &doc.join(name))?;
        }
        symlink("deploy", doc.join("examples"))?;
        // Debian keeps a file of this name even where it leaves out all other documents.
        write(&doc.join("copyright"), &self.notices)
    }
}

/// The files at and below `path`, in order.
pub fn files(path: &Path) -> Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.into()]);
    }
    let mut all = Vec::new();
    for entry in fs::read_dir(path)? {
        all.extend(files(&entry?.path())?);
    }
    all.sort();
    Ok(all)
}

/// Copies a file or a folder. What could be run still can.
fn copy(from: &Path, to: &Path) -> Result<()> {
    for file in files(from)? {
        let bytes = fs::read(&file).with_context(|| format!("cannot read {}", file.display()))?;
        let place: PathBuf = to.components().chain(file.strip_prefix(from)?.components()).collect();
        let runs = file.metadata()?.permissions().mode() & 0o100 != 0;
        write_with_mode(&place, &bytes, if runs { 0o755 } else { 0o644 })?;
    }
    Ok(())
}

pub fn write(file: &Path, text: impl AsRef<[u8]>) -> Result<()> {
    write_with_mode(file, text.as_ref(), 0o644)
}

/// Makes the missing folders too. No mode depends on the builder's umask.
pub fn write_with_mode(file: &Path, bytes: &[u8], mode: u32) -> Result<()> {
    let missing: Vec<_> = file.ancestors().skip(1).take_while(|it| !it.exists()).collect();
    for folder in missing.into_iter().rev() {
        fs::create_dir(folder)?;
        fs::set_permissions(folder, fs::Permissions::from_mode(0o755))?;
    }
    fs::write(file, bytes).with_context(|| format!("cannot write {}", file.display()))?;
    Ok(fs::set_permissions(file, fs::Permissions::from_mode(mode))?)
}
