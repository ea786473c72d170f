//! The licences of all that the binary holds, as their own sources give them.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::tree;
use crate::cargo;
use crate::host::{self, Run};

/// The crates that make up the binary: the daemon, and the probes inside it.
const OWN: [&str; 2] = ["profiler-daemon", "profiler-ebpf"];

/// What cargo knows of the workspace.
pub fn metadata() -> Result<Value> {
    let text = cargo::command(&["metadata", "--format-version=1", "--locked"])
        .args(["--filter-platform=host-tuple", "--filter-platform=bpfel-unknown-none"])
        .read()?;
    Ok(serde_json::from_str(&text)?)
}

pub fn write(workspace: &Value) -> Result<String> {
    let mut notices = format!("{}\n", include_str!("notices.txt"));
    // Many works have the same text.
    let mut holders = BTreeMap::<String, BTreeSet<String>>::new();
    for package in linked(workspace) {
        let name = format!("{} {}", text(&package["name"]), text(&package["version"]));
        let folder = Path::new(text(&package["manifest_path"])).with_file_name("");
        let (files, terms) = (licence_files(&folder)?, text(&package["license"]));
        let mut licences = files.iter().map(|file| read(file)).collect::<Result<Vec<_>>>()?;
        if licences.is_empty() {
            licences.push(standard_text(&name, terms)?);
        }
        notices += &format!("  {name}: {terms}\n");
        for licence in licences {
            holders.entry(licence).or_default().insert(name.clone());
        }
    }
    let rule = "=".repeat(79);
    for (licence, names) in holders {
        notices +=
            &format!("\n{rule}\n{}\n{rule}\n\n{licence}\n", Vec::from_iter(names).join("\n"));
    }
    Ok(notices)
}

/// Other people's packages that ours depend on when they run: not for tests, build scripts or macros.
fn linked(workspace: &Value) -> Vec<&Value> {
    let packages = list(&workspace["packages"]);
    let is_macro =
        |package: &Value| list(&package["targets"]).iter().any(|it| it["kind"][0] == "proc-macro");
    let mut found: Vec<_> = packages.iter().filter(|it| OWN.contains(&text(&it["name"]))).collect();
    let mut next = 0;
    while let Some(&package) = found.get(next) {
        next += 1;
        let node = list(&workspace["resolve"]["nodes"]).iter().find(|it| it["id"] == package["id"]);
        for edge in node.into_iter().flat_map(|node| list(&node["deps"])) {
            let at_run_time = list(&edge["dep_kinds"]).iter().any(|it| it["kind"].is_null());
            let used = packages.iter().find(|it| it["id"] == edge["pkg"]);
            found.extend(used.filter(|it| at_run_time && !is_macro(it) && !found.contains(it)));
        }
    }
    found.retain(|package| !list(&workspace["workspace_members"]).contains(&package["id"]));
    found.sort_by_key(|package| (text(&package["name"]), text(&package["version"])));
    found
}

/// At any depth, since a crate may bundle a library of another's.
fn licence_files(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut files = tree::files(folder)?;
    files.retain(|file| {
        let name = file.file_name().unwrap_or_default().to_string_lossy().to_uppercase();
        ["LICENSE", "LICENCE", "COPYING", "COPYRIGHT", "NOTICE"].iter().any(|it| name.contains(it))
            && !name.ends_with(".RS")
    });
    Ok(files)
}

/// For a crate that was published without the text of its licence.
fn standard_text(name: &str, terms: &str) -> Result<String> {
    ensure!(
        terms.split(" OR ").any(|choice| choice == "MIT"),
        "{name} ({terms}) comes without the text of its licence; add that to {}",
        file!()
    );
    let own = read(&host::checkout().join("LICENSE-MIT"))?;
    let grant = &own[own.find("Permission is").context("LICENSE-MIT grants no permission")?..];
    Ok(format!("MIT License\n\nCopyright (c) the authors of {name}\n\n{grant}"))
}

fn read(file: &Path) -> Result<String> {
    let bytes = fs::read(file).with_context(|| format!("cannot read {}", file.display()))?;
    Ok(String::from_utf8_lossy(&bytes).trim_end().into())
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
