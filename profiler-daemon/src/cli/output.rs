//! The forms in which a report is given, and where it goes.

use std::{
    fs::File,
    io::{self, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, ensure};
use profiler_records::{
    analysis::{document::Document, page},
    atomic_file,
    store::holds_records,
};
use serde::Serialize;

#[derive(clap::Args)]
pub struct Output {
    /// Give JSON
    #[arg(long)]
    json: bool,

    /// Write to this file: a self-contained page if it ends in .html, JSON if in .json, else text
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

impl Output {
    pub fn give(&self, figures: &impl Serialize, document: &Document) -> anyhow::Result<()> {
        let ending = self.output.as_deref().and_then(Path::extension).unwrap_or_default();
        let text = match ending.to_ascii_lowercase().to_str() {
            Some("json") => serde_json::to_string(figures)? + "\n",
            _ if self.json => serde_json::to_string(figures)? + "\n",
            Some("html" | "htm") => page::render(document)?,
            _ => document.to_string(),
        };
        self.write(&text)
    }

    pub fn write(&self, text: &str) -> anyhow::Result<()> {
        match file(self.output.as_deref()) {
            None => Ok(io::stdout().write_all(text.as_bytes())?),
            Some(path) => write_file(path, |mut out| Ok(out.write_all(text.as_bytes())?)),
        }
    }
}

/// The file that `--output` names, or none for standard output.
pub fn file(output: Option<&Path>) -> Option<&Path> {
    output.filter(|path| path.as_os_str() != "-")
}

/// Writes what was made from a profile. That can be made again, and a profile cannot, so it never replaces one.
pub fn write_file(
    path: &Path,
    fill: impl FnOnce(&File) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    let write = || {
        ensure!(
            !holds_records(path),
            "it holds a profile, so it is left alone; choose another name"
        );
        atomic_file::write(path, fill)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}
