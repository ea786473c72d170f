//! Compiles the kernel programs, which the daemon embeds.

use std::{
    env,
    path::{Path, PathBuf},
    process::{Command, ExitCode},
};

const TARGET: &str = "bpfel-unknown-none";

fn main() -> ExitCode {
    match build() {
        Ok(object) => {
            println!("cargo::rustc-env=IOLENS_PROBES={}", object.display());
            ExitCode::SUCCESS
        }
        Err(message) => {
            eprintln!("error: {message}");
            ExitCode::FAILURE
        }
    }
}

fn variable(name: &str) -> Result<String, String> {
    env::var(name).map_err(|error| format!("{name}: {error}"))
}

fn build() -> Result<PathBuf, String> {
    for input in ["profiler-ebpf", "profiler-common", "Cargo.toml"] {
        println!("cargo::rerun-if-changed=../{input}");
    }
    check_tools()?;
    // The outer cargo holds the lock on its own target folder.
    let folder = Path::new(&variable("OUT_DIR")?).join("probes");
    let architecture = format!("--cfg=bpf_target_arch=\"{}\"", variable("CARGO_CFG_TARGET_ARCH")?);
    let flags = [&architecture, "-Ctarget-cpu=v2", "-Clink-arg=--btf"];
    let status = Command::new(variable("CARGO")?)
        .args(["build", "--package=profiler-ebpf", "--profile=probe", "-Zbuild-std=core"])
        .args(["--target", TARGET, "--target-dir"])
        .arg(&folder)
        // No compiled `core` is shipped for BPF, and building it is an unstable feature.
        .env("RUSTC_BOOTSTRAP", "1")
        .env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f"))
        .env("CARGO_INCREMENTAL", "0")
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .status()
        .map_err(|error| format!("cannot run cargo: {error}"))?;
    if !status.success() {
        return Err("the kernel programs did not compile".into());
    }
    Ok(folder.join(TARGET).join("probe/libprofiler_ebpf.so"))
}

fn check_tools() -> Result<(), String> {
    if Command::new("bpf-linker").arg("--version").output().is_err() {
        return Err("bpf-linker is not installed; run `cargo xtask setup`, or \
                    `cargo install bpf-linker --version 0.10.3 --locked`"
            .into());
    }
    let sysroot = Command::new(variable("RUSTC")?)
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
