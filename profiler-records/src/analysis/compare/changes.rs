//! What differs between two runs, by phase and by call.

use std::collections::BTreeSet;

use serde::Serialize;

use super::run::Run;
use crate::{
    analysis::figures::Figures,
    counts::{OpCounters, Operation},
    names::Mount,
};

/// Each pair is of the first run and the second.
#[derive(Serialize)]
pub struct PhaseChange {
    pub phase: String,
    pub seconds: [f64; 2],
    pub io_seconds: [f64; 2],
    pub cpu_seconds: [Option<f64>; 2],
}

#[derive(Serialize)]
pub struct Change {
    pub phase: String,
    pub mount: Mount,
    pub op: Operation,
    pub seconds: [f64; 2],
    pub calls: [u64; 2],
    pub bytes: [u64; 2],
}

/// The largest first. A phase that a run lacks counts as nothing there.
pub fn of<'a>(
    phases: impl Iterator<Item = &'a str>,
    runs: [&Run; 2],
) -> (Vec<PhaseChange>, Vec<Change>) {
    let (mut phase_changes, mut changes, none) = (Vec::new(), Vec::new(), Figures::default());
    for name in phases {
        let both = runs.map(|run| run.phase(name).unwrap_or(&none));
        phase_changes.push(PhaseChange {
            phase: name.into(),
            seconds: both.map(|it| it.seconds),
            io_seconds: both.map(|it| it.totals().io_ns as f64 / 1e9),
            cpu_seconds: both.map(|it| Some(it.cpu_ns? as f64 / 1e9)),
        });
        changes.extend(changes_in(name, both));
    }
    let size = |[before, after]: [f64; 2]| (after - before).abs();
    phase_changes.sort_by(|a, b| size(b.seconds).total_cmp(&size(a.seconds)));
    changes.sort_by(|a, b| size(b.seconds).total_cmp(&size(a.seconds)));
    (phase_changes, changes)
}

fn changes_in(phase: &str, both: [&Figures; 2]) -> Vec<Change> {
    let mounts = both.iter().flat_map(|figures| &figures.mounts);
    let places = BTreeSet::from_iter(
        mounts.flat_map(|(mount, all)| all.iter().map(move |(op, _)| (mount, op))),
    );
    let none = OpCounters::default();
    let change = |(mount, op): (&Mount, _)| {
        let counters =
            both.map(|it| it.mounts.get(mount).and_then(|all| all.get(op)).unwrap_or(&none));
        Change {
            phase: phase.into(),
            mount: mount.clone(),
            op,
            seconds: counters.map(|it| it.ns as f64 / 1e9),
            calls: counters.map(OpCounters::ops),
            bytes: counters.map(OpCounters::bytes),
        }
    };
    places.into_iter().map(change).collect()
}
