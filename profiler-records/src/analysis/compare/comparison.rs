//! All that differs between runs.

use std::collections::BTreeSet;

use serde::Serialize;

use super::{
    changes::{self, Change, PhaseChange},
    doubts, headline,
    rows::{self, FileChange, FindingChange},
    run::Run,
    variation::{self, Variation},
};

#[derive(Serialize)]
pub struct Comparison {
    pub headline: String,
    /// Whether every run is.
    pub complete: bool,
    /// Whether no run has a doubt.
    pub comparable: bool,
    pub runs: Vec<Run>,
    /// The keys of the metadata that is not the same in all.
    pub differing: Vec<String>,
    /// Of two runs, the largest first. Empty for more.
    pub phase_changes: Vec<PhaseChange>,
    pub changes: Vec<Change>,
    /// The most variable first.
    pub variation: Vec<Variation>,
    pub most_variable: Vec<String>,
    pub files: Vec<FileChange>,
    pub findings: Vec<FindingChange>,
}

impl Comparison {
    pub fn of(mut runs: Vec<Run>) -> Self {
        let doubts = Vec::from_iter(runs.iter().map(|run| doubts::of(run, &runs)));
        runs.iter_mut().zip(doubts).for_each(|(run, doubts)| run.doubts = doubts);

        let mut keys =
            BTreeSet::from_iter(runs.iter().flat_map(|run| run.metadata.keys().cloned()));
        keys.retain(|key| runs.iter().any(|it| it.metadata.get(key) != runs[0].metadata.get(key)));
        let phases =
            BTreeSet::from_iter(runs.iter().flat_map(|run| &run.phases).map(|it| &*it.name));
        let variation = variation::of(phases.iter().copied(), &runs);
        let (phase_changes, changes) = match &runs[..] {
            [first, second] => changes::of(phases.into_iter(), [first, second]),
            _ => Default::default(),
        };
        Self {
            headline: headline::of(&runs),
            complete: runs.iter().all(|run| run.complete),
            comparable: runs.iter().all(|run| run.doubts.is_empty()),
            differing: keys.into_iter().collect(),
            phase_changes,
            changes,
            most_variable: variation::most_variable(&variation, &runs),
            variation,
            files: rows::files(&runs),
            findings: rows::findings(&runs),
            runs,
        }
    }
}
