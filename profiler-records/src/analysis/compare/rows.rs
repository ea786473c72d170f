//! The runs' files and findings side by side. Each list has a value for every run, or none.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::run::Run;
use crate::{analysis::findings::Kind, counts::Work};

const MOST_FILES: usize = 200;

/// A run that does not list the file has none, since it may be among that one's other files.
#[derive(Serialize)]
pub struct FileChange {
    pub path: String,
    pub seconds: Vec<Option<f64>>,
    pub calls: Vec<Option<u64>>,
    pub read_bytes: Vec<Option<u64>>,
    pub write_bytes: Vec<Option<u64>>,
}

#[derive(Serialize)]
pub struct FindingChange {
    pub kind: Kind,
    /// At stake in all of a run's findings of this kind.
    pub seconds: Vec<Option<f64>>,
    /// The files and folders that they name.
    pub paths: BTreeSet<String>,
}

/// Those whose time differs most come first.
pub fn files(runs: &[Run]) -> Vec<FileChange> {
    let mut by_path = BTreeMap::<&str, BTreeMap<usize, &Work>>::new();
    for (at, run) in runs.iter().enumerate() {
        for file in &run.listed_files {
            by_path.entry(&file.own.path).or_default().insert(at, &file.work);
        }
    }
    let mut all = Vec::from_iter(by_path);
    all.sort_by_cached_key(|(_, works)| {
        let times = || works.values().map(|work| work.ns());
        let least = times().min().filter(|_| works.len() == runs.len());
        std::cmp::Reverse(times().max().unwrap_or(0) - least.unwrap_or(0))
    });
    let change = |(path, works): (&str, BTreeMap<usize, &Work>)| {
        let each = |measure: fn(&Work) -> u64| {
            Vec::from_iter((0..runs.len()).map(|at| Some(measure(works.get(&at)?))))
        };
        FileChange {
            path: path.into(),
            seconds: each(Work::ns).into_iter().map(|ns| Some(ns? as f64 / 1e9)).collect(),
            calls: each(Work::calls),
            read_bytes: each(|it| it.read.bytes),
            write_bytes: each(|it| it.written.bytes),
        }
    };
    all.into_iter().take(MOST_FILES).map(change).collect()
}

/// The costliest in any run come first.
pub fn findings(runs: &[Run]) -> Vec<FindingChange> {
    let mut by_kind = BTreeMap::new();
    for (at, run) in runs.iter().enumerate() {
        for finding in &run.findings {
            let (kind, paths) = (finding.kind, BTreeSet::new());
            let new = || FindingChange { kind, seconds: vec![None; runs.len()], paths };
            let change = by_kind.entry(kind).or_insert_with(new);
            *change.seconds[at].get_or_insert(0.0) += finding.seconds;
            change.paths.extend(finding.path.as_ref().or(finding.folder.as_ref()).cloned());
        }
    }
    let mut all = Vec::from_iter(by_kind.into_values());
    let most = |it: &FindingChange| it.seconds.iter().flatten().copied().fold(0.0, f64::max);
    all.sort_by(|a, b| most(b).total_cmp(&most(a)));
    all
}
