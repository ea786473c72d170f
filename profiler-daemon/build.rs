//! Compiles the kernel programs, which the daemon embeds.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::{Command, ExitCode},
};

const TARGET: &str = "bpfel-unknown-none";

fn main() -> ExitCode {
    match build() {
        Ok(()) => ExitCode::SUCCESS,
        Err(message) => {
            eprintln!("error: {message}");
            ExitCode::FAILURE
        }
    }
}

fn variable(name: &str) -> Result<String, String> {
    env::var(name).map_err(|error| format!("{name}: {error}"))
}

fn build() -> Result<(), String> {
    for input in ["profiler-ebpf", "profiler-common", "Cargo.toml"] {
        println!("cargo::rerun-if-changed=../{input}");
    }
    check_tools("bpf-linker", &variable("RUSTC")?)?;
    // The outer cargo holds the lock on its own target folder.
    let folder = Path::new(&variable("OUT_DIR")?).join("probes");
    let (cargo, architecture) = (variable("CARGO")?, variable("CARGO_CFG_TARGET_ARCH")?);
    for (name, feature) in [("CASTING", "casts"), ("TYPED", ""), ("UNTYPED", "untyped")] {
        let object = compile(&cargo, &architecture, feature, &folder)?;
        println!("cargo::rustc-env=IOLENS_{name}_PROBES={}", object.display());
    }
    Ok(())
}

/// Gives the object for kernels of this architecture, somewhere in `folder`.
pub fn compile(
    cargo: &str,
    architecture: &str,
    feature: &str,
    folder: &Path,
) -> Result<PathBuf, String> {
    let status = Command::new(cargo)
        .args(["build", "--package=profiler-ebpf", "--profile=probe", "-Zbuild-std=core"])
        .args(["--features", feature, "--target", TARGET, "--target-dir"])
        .arg(folder)
        // No compiled `core` is shipped for BPF, and building it is an unstable feature.
        .env("RUSTC_BOOTSTRAP", "1")
        .env("CARGO_ENCODED_RUSTFLAGS", "-Ctarget-cpu=v2\x1f-Clink-arg=--btf")
        // Not a flag, so that one `core` serves every architecture.
        .env("AYA_BPF_TARGET_ARCH", architecture)
        .env("CARGO_INCREMENTAL", "0")
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .status()
        .map_err(|error| format!("cannot run cargo: {error}"))?;
    if !status.success() {
        return Err("the kernel programs did not compile".into());
    }
    // Each build takes the place of the one before.
    let object = folder.join(format!("probes-{feature}.o"));
    fs::copy(folder.join(TARGET).join("probe/libprofiler_ebpf.so"), &object)
        .map_err(|error| format!("cannot copy the kernel programs: {error}"))?;
    Ok(object)
}

pub fn check_tools(linker: &str, rustc: &str) -> Result<(), String> {
    if Command::new(linker).arg("--version").output().is_err() {
        return Err("bpf-linker is not installed; run `cargo xtask setup`, or \
                    `cargo install bpf-linker --version 0.10.3 --locked`"
            .into());
    }
    let sysroot = Command::new(rustc)
        .arg("--print=sysroot")
        .output()
        .map_err(|error| format!("cannot run rustc: {error}"))?;
    let sysroot = String::from_utf8_lossy(&sysroot.stdout);
    if !Path::new(sysroot.trim()).join("lib/rustlib/src/rust/library/core").is_dir() {
        return Err("the Rust library's source is not installed; run `cargo xtask setup`, or \
                    `rustup component add rust-src`"
            .into());
    }
    Ok(())
}
