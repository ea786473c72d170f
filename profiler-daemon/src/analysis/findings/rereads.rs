//! Data that came from storage more than once. A run's files show it; for a job, its cgroup's count
//! of evicted pages that were wanted again does.

use super::{Finding, Kind, Scene};
use crate::{
    format::{bytes, percent},
    snapshot::{FileUse, Op, Source},
};

const LEAST_BYTES: u64 = 16 << 20;

/// A file that was written anew can rightly be fetched anew.
fn reread(file: &FileUse) -> u64 {
    match file.path.is_empty() {
        true => 0,
        false => file.fetched_bytes.saturating_sub(file.size_bytes.max(file.write_bytes)),
    }
}

pub fn find(scene: &Scene, files: &[FileUse]) -> Option<Finding> {
    let reads = scene.of(&[Op::Read]);
    let by_source = reads.transfers.as_ref()?.by_source;
    let fetched = (reads.bytes() - by_source[Source::Cache as usize].min(reads.bytes())).max(1);
    let worst = files.iter().max_by_key(|file| reread(file));
    let again = match worst {
        Some(_) => files.iter().map(reread).sum(),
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
