//! Data that came from storage more than once. A run's files show it; for a job, its cgroup's count
//! of evicted pages that were wanted again does.

use std::{collections::HashMap, path::Path};

use super::{Finding, Kind, Scene};
use crate::{
    format::{bytes, percent},
    snapshot::{FileUse, Op, Source},
};

const LEAST_BYTES: u64 = 16 << 20;

/// What the runs' files show. Each record is judged alone, since every node must fetch a shared file.
#[derive(Default)]
pub struct Files {
    bytes: u64,
    worst: Option<(u64, FileUse)>,
}

impl Files {
    pub fn add(&mut self, files: &[FileUse]) {
        // What was written anew can rightly be fetched anew, also under the name that it was then given.
        let mut unread = HashMap::<_, u64>::new();
        for file in files.iter().filter(|file| file.reads == 0) {
            *unread.entry(Path::new(&file.path).parent()).or_default() += file.write_bytes;
        }
        for file in files.iter().filter(|file| !file.path.is_empty()) {
            let excess = file.fetched_bytes.saturating_sub(file.size_bytes.max(file.write_bytes));
            let renamed = unread.entry(Path::new(&file.path).parent()).or_default();
            let again = excess.saturating_sub(*renamed);
            *renamed -= excess - again;
            self.bytes += again;
            if self.worst.as_ref().is_none_or(|(most, _)| again > *most) {
                self.worst = Some((again, file.clone()));
            }
        }
    }
}

pub fn find(scene: &Scene, files: &Files) -> Option<Finding> {
    let reads = scene.of(&[Op::Read]);
    let by_source = reads.transfers.as_ref()?.by_source;
    let fetched = (reads.bytes() - by_source[Source::Cache as usize].min(reads.bytes())).max(1);
    let worst = files.worst.as_ref().map(|(_, file)| file);
    let again = match worst {
        Some(_) => files.bytes,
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
