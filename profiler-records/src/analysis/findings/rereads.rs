//! Data that came from storage more than once. A run's files show it; for a job, its cgroup's count
//! of evicted pages that were wanted again does.

use std::collections::BTreeMap;

use super::{
    finding::{Finding, Kind},
    scene::Scene,
};
use crate::{
    counts::{Op, Source},
    record::{FileUse, Record},
    text::format::{bytes, percent},
};

const LEAST_BYTES: u64 = 16 << 20;

/// The runs' files, by node and path. Every node must fetch a shared file for itself.
#[derive(Default)]
pub struct Files(BTreeMap<String, BTreeMap<String, FileUse>>);

impl Files {
    pub fn add(&mut self, record: &Record) {
        for file in &record.files {
            let own = self.0.entry(record.header.node.name.clone()).or_default();
            own.entry(file.path.clone()).and_modify(|it| *it += file).or_insert(file.clone());
        }
    }

    /// Each file, with the bytes that were fetched again.
    fn rereads(&self) -> impl Iterator<Item = (&FileUse, u64)> {
        self.0.values().flat_map(|all| all.values().map(|file| (file, reread(file, all))))
    }
}

/// A file that was written anew can rightly be fetched anew. It may have been written under another name.
fn reread(file: &FileUse, all: &BTreeMap<String, FileUse>) -> u64 {
    let again = file.fetched_bytes.saturating_sub(file.size_bytes.max(file.write_bytes));
    let is_draft = |it: &FileUse| it.reads == 0 && it.write_bytes == file.read_bytes;
    if again == 0 || file.path.is_empty() || all.values().any(is_draft) { 0 } else { again }
}

pub fn find(scene: &Scene, files: &Files) -> Option<Finding> {
    let reads = scene.of(&[Op::Read]);
    let by_source = reads.transfers.as_ref()?.by_source;
    let fetched = (reads.bytes() - by_source[Source::Cache as usize].min(reads.bytes())).max(1);
    let rereads = Vec::from_iter(files.rereads());
    let worst = rereads.iter().max_by_key(|it| it.1).map(|(file, _)| file);
    let again = match worst {
        Some(_) => rereads.iter().map(|it| it.1).sum(),
        None => scene.figures.refault_bytes.min(fetched),
    };
    let share = (again as f64 / fetched as f64).min(1.0);
    (again >= LEAST_BYTES && share >= 0.25).then(|| {
        let cause = worst.map_or("They had been evicted from the page cache.".into(), |file| {
            let [size, fetched] = [file.size_bytes, file.fetched_bytes].map(|it| bytes(it as f64));
            format!("{} holds {size}, and {fetched} were fetched of it.", file.path)
        });
        let evidence = format!(
            "{}, {} of what was read from storage, had been fetched before. {cause}",
            bytes(again as f64),
            percent(share),
        );
        Finding::new(Kind::Rereading, share * reads.ns as f64 / 1e9, evidence)
    })
}
