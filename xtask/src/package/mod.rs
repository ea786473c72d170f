//! `cargo xtask package`: a .deb, an .rpm and a tarball, all holding one binary.

mod binary;
mod deb;
mod notices;
mod rpm;
mod tree;

use std::env::consts::ARCH;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use self::tree::{Contents, Layout};
use crate::host::{self, Run};
use crate::{cargo, setup};

const VERSION: &str = env!("CARGO_PKG_VERSION");
const SUMMARY: &str = "I/O profiler for jobs, containers and mounts";
const DESCRIPTION: &str = "\
iolens tells which job and which container did what I/O on which filesystem,
and how long it took. eBPF probes count in the kernel, and the results go to
Prometheus and LDMS.";

pub fn run() -> Result<()> {
    setup::for_packages()?;
    build()?.iter().for_each(|package| println!("{}", package.display()));
    Ok(())
}

/// Replaces `packages` in cargo's target folder, and gives the files in it.
pub fn build() -> Result<[PathBuf; 3]> {
    let program = binary::build()?;
    let scratch = host::scratch()?;
    let work = scratch.path();
    let manuals = work.join("manuals");
    host::command(cargo::build_example("manuals", &[])?).arg(&manuals).run()?;
    let workspace = notices::metadata()?;
    let contents = Contents { program, manuals, notices: notices::write(&workspace)? };

    let target = workspace["target_directory"].as_str().context("cargo names no target folder")?;
    let out = Path::new(target).join("packages");
    if out.exists() {
        fs::remove_dir_all(&out).with_context(|| format!("cannot empty {}", out.display()))?;
    }
    fs::create_dir(&out)?;
    Ok([
        deb::pack(&contents, work, &out)?,
        rpm::pack(&contents, work, &out)?,
        tarball(&contents, work, &out)?,
    ])
}

/// One folder, laid out as `/usr/local` is.
fn tarball(contents: &Contents, work: &Path, out: &Path) -> Result<PathBuf> {
    let name = format!("iolens-{VERSION}-linux-{ARCH}");
    contents.lay_out(&work.join(&name), Layout::Tarball)?;
    let file = out.join(format!("{name}.tar.gz"));
    host::command("tar")
        .args(["--create", "--gzip", "--sort=name", "--owner=root:0", "--group=root:0", "--file"])
        .arg(&file)
        .arg(name)
        .current_dir(work)
        .run()?;
    Ok(file)
}

/// Fills in the words that the templates of both packages have.
fn fill(template: &str) -> String {
    [("@VERSION@", VERSION), ("@SUMMARY@", SUMMARY), ("@GLIBC@", setup::sysroot::GLIBC)]
        .iter()
        .fold(template.into(), |text, (word, value)| text.replace(word, value))
}
