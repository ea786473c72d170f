//! Builds the product, always in the release profile, and finds what was built.

use std::env;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use serde_json::Value;

use crate::host::{self, Run};

pub struct Executable {
    /// The name of its cargo target.
    pub name: String,
    /// Whether it comes from a `tests` folder.
    pub integration_test: bool,
    pub path: PathBuf,
}

pub fn command(arguments: &[&str]) -> Command {
    let mut cargo = host::command(env::var_os("CARGO").unwrap_or("cargo".into()));
    cargo.current_dir(host::checkout()).args(arguments);
    // These describe xtask. ring's build script watches them, and would run again after every plain `cargo`.
    let is_own = |name: &str| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_");
    for (name, _) in env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_own)) {
        cargo.env_remove(name);
    }
    cargo
}

/// Runs a cargo command that compiles, with its progress on the terminal.
pub fn build(arguments: &[&str]) -> Result<Vec<Executable>> {
    let (subcommand, rest) = arguments.split_at(1);
    let messages = command(subcommand)
        .args(["--release", "--message-format=json-render-diagnostics"])
        .args(rest)
        .stderr(Stdio::inherit())
        .read()?;
    let executables = messages.lines().filter_map(|line| {
        let message: Value = serde_json::from_str(line).ok()?;
        Some(Executable {
            name: message["target"]["name"].as_str()?.into(),
            integration_test: message["target"]["kind"][0] == "test",
            path: message["executable"].as_str()?.into(),
        })
    });
    Ok(executables.collect())
}

pub fn build_iolens() -> Result<PathBuf> {
    let built = build(&["build"])?.into_iter().find(|executable| executable.name == "iolens");
    Ok(built.context("cargo built no iolens")?.path)
}

/// Builds one of the daemon's examples. `flags` go to rustc for it alone.
pub fn build_example(name: &str, flags: &[String]) -> Result<PathBuf> {
    let mut arguments =
        vec!["rustc", "--locked", "--package=profiler-daemon", "--example", name, "--"];
    arguments.extend(flags.iter().map(String::as_str));
    let built = build(&arguments)?.into_iter().find(|executable| executable.name == name);
    Ok(built.with_context(|| format!("cargo built no {name}"))?.path)
}
