//! The forms in which a report is given, and where it goes.

use std::{
    io::{self, Write},
    path::{Path, PathBuf},
};

use anyhow::Context;
use serde::Serialize;

use crate::{
    analysis::{document::Document, page},
    atomic_file,
};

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
        let Some(path) = &self.output else { return Ok(io::stdout().write_all(text.as_bytes())?) };
        let write = || {
            let mut draft = atomic_file::draft(path, 0o666)?;
            draft.write_all(text.as_bytes())?;
            atomic_file::finish(draft, path)
        };
        write().with_context(|| format!("cannot write {}", path.display()))
    }
}
