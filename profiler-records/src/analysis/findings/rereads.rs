//! Data that came from storage more than once. The listed files show it, and so does a cgroup's
//! count of evicted pages that were wanted again.

use std::collections::{BTreeMap, HashSet};

use super::{
    finding::{Finding, Kind},
    scene::Scene,
};
use crate::{
    counts::{Activity, Op, Source},
    record::{Record, listed},
    text::format::{bytes, percent},
};

const LEAST_BYTES: u64 = 16 << 20;
/// With more, those at hand are judged and forgotten.
const MOST_FILES: usize = 8192;

#[derive(Clone, Copy, Default)]
struct Traffic {
    reads: u64,
    read_bytes: u64,
    write_bytes: u64,
    fetched_bytes: u64,
    size_bytes: u64,
}

#[derive(Clone, Default)]
struct Verdict {
    again: u64,
    /// The file of which most came again, and how much.
    worst: Option<(u64, String, Traffic)>,
}

#[derive(Default)]
pub struct Files {
    /// By node and path. Every node must fetch a shared file for itself.
    open: BTreeMap<String, BTreeMap<String, Traffic>>,
    judged: Verdict,
}

impl Files {
    pub fn add(&mut self, record: &Record) {
        if self.open.values().map(BTreeMap::len).sum::<usize>() > MOST_FILES {
            self.judged = self.verdict();
            self.open.clear();
        }
        let files = listed(&record.rows.files).filter(|it| it.work.bytes() > 0);
        for file in files {
            let own = self.open.entry(record.header.node.name.clone()).or_default();
            let it = own.entry(file.path.clone()).or_default();
            it.reads += file.work[Activity::Read].calls;
            it.read_bytes += file.work.read.bytes;
            it.write_bytes += file.work.written.bytes;
            it.fetched_bytes += file.work.fetched_bytes;
            it.size_bytes = it.size_bytes.max(file.size_bytes);
        }
    }

    /// A file that was written anew can rightly be fetched anew. It may have been written under another name.
    fn verdict(&self) -> Verdict {
        let mut verdict = self.judged.clone();
        for files in self.open.values() {
            let drafts = files.values().filter(|it| it.reads == 0).map(|it| it.write_bytes);
            let drafts = HashSet::<_>::from_iter(drafts);
            for (path, it) in files.iter().filter(|(_, it)| !drafts.contains(&it.read_bytes)) {
                let again = it.fetched_bytes.saturating_sub(it.size_bytes.max(it.write_bytes));
                verdict.again = verdict.again.saturating_add(again);
                if again > verdict.worst.as_ref().map_or(0, |worst| worst.0) {
                    verdict.worst = Some((again, path.clone(), *it));
                }
            }
        }
        verdict
    }
}

pub fn find(scene: &Scene, files: &Files) -> Option<Finding> {
    let reads = scene.of(&[Op::Read]);
    let by_source = reads.transfers.as_ref()?.by_source;
    let fetched = (reads.bytes() - by_source[Source::Cache as usize].min(reads.bytes())).max(1);
    let (Verdict { again: listed, worst }, evicted) =
        (files.verdict(), scene.figures.refault_bytes.min(fetched));
    // Refaults also tell of the files that are not listed.
    let again = listed.max(evicted);
    let worst = worst.filter(|_| listed >= evicted / 2);
    let share = (again as f64 / fetched as f64).min(1.0);
    (again >= LEAST_BYTES && share >= 0.25).then(|| {
        let cause =
            worst.map_or("They had been evicted from the page cache.".into(), |(_, path, it)| {
                let [size, fetched] = [it.size_bytes, it.fetched_bytes].map(|it| bytes(it as f64));
                format!("{path} holds {size}, and {fetched} were fetched of it.")
            });
        let evidence = format!(
            "{}, {} of what was read from storage, had been fetched before. {cause}",
            bytes(again as f64),
            percent(share),
        );
        Finding::new(Kind::Rereading, share * reads.ns as f64 / 1e9, evidence)
    })
}
