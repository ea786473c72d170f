//! What compiling the probes takes beyond stable Rust: bpf-linker and the source of `core`.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result, ensure};

use crate::host::{self, Run};

/// The last release that uses rustc's own LLVM, and so needs none from the system.
const BPF_LINKER: &str = "0.10.3";

pub fn install() -> Result<()> {
    bpf_linker()?;
    rust_src()
}

fn bpf_linker() -> Result<()> {
    if host::has_program("bpf-linker") {
        return Ok(());
    }
    eprintln!("setup: installing bpf-linker {BPF_LINKER} (links the probes; about a minute)");
    // Cargo may still list a binary that was deleted, hence --force.
    host::command("cargo")
        // LLVM does all its work, so optimising it would gain nothing.
        .env("CARGO_PROFILE_RELEASE_OPT_LEVEL", "0")
        .args(["install", "--quiet", "--locked", "--force", "bpf-linker", "--version", BPF_LINKER])
        .run()?;
    ensure!(
        host::has_program("bpf-linker"),
        "bpf-linker is installed but not found: add cargo's bin folder to PATH"
    );
    Ok(())
}

fn rustc(argument: &str) -> Result<String> {
    Ok(host::command(env::var_os("RUSTC").unwrap_or("rustc".into()))
        .arg(argument)
        .read()?
        .trim()
        .to_owned())
}

fn has_core(src: &Path) -> bool {
    src.join("rust/library/core/Cargo.toml").is_file()
}

fn rust_src() -> Result<()> {
    let src = PathBuf::from(rustc("--print=sysroot")?).join("lib/rustlib/src");
    let banner = rustc("--version")?;
    let version = banner.split(' ').nth(1).with_context(|| format!("no version in {banner:?}"))?;
    let cache = host::cache()?;
    let prefix = cache.join(format!("rust-src-{version}"));

    // A link of ours outlives both a cleared cache and an update of the toolchain.
    let target = fs::read_link(&src).ok();
    let outdated = target
        .as_ref()
        .is_some_and(|target| target.starts_with(&cache) && !target.starts_with(&prefix));
    if has_core(&src) && !outdated {
        return Ok(());
    }
    if target.is_some() {
        fs::remove_file(&src)
            .with_context(|| format!("cannot remove the stale link {}", src.display()))?;
    }

    eprintln!("setup: installing rust-src {version} (the probes compile `core` from source)");
    let rustup = host::command("rustup").args(["component", "add", "rust-src"]).read();
    if has_core(&src) {
        return Ok(());
    }
    let unpacked = prefix.join("lib/rustlib/src");
    if !has_core(&unpacked) {
        let why = rustup.map_or_else(
            |error| format!("{error:#}"),
            |_| "rustup did not put it in this sysroot".into(),
        );
        ensure!(
            host::has_program("micromamba"),
            "cannot get rust-src: {why}\nInstall it as you installed Rust, or install micromamba to take conda-forge's"
        );
        eprintln!("setup: rustup cannot provide it; taking conda-forge's");
        let _ = fs::remove_dir_all(&prefix);
        host::command("micromamba")
            .args([
                "create",
                "--yes",
                "--quiet",
                "--no-deps",
                "--channel",
                "conda-forge",
                "--prefix",
            ])
            .arg(&prefix)
            .arg(format!("rust-src={version}"))
            .read()?;
    }
    // Only an empty folder gives way.
    let _ = fs::remove_dir(&src);
    symlink(&unpacked, &src)
        .with_context(|| format!("cannot link {} to {}", src.display(), unpacked.display()))
}
