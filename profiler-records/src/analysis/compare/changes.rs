//! What differs between runs. Fields of the JSON may be added, never changed.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::{
    analysis::{
        figures::Figures,
        report::{Phase, Report},
    },
    counts::{OpCounters, Operation},
    names::Mount,
    record::Node,
    text::format::{bytes, count},
};

/// A phase varies if its share of something has a deviation of this much.
const VARIABLE: f64 = 0.01;
const MOST_VARIABLE: usize = 3;

#[derive(Serialize)]
pub struct Run {
    /// As it was named on the command line.
    pub label: String,
    pub complete: bool,
    pub lacks: Vec<String>,
    pub metadata: BTreeMap<String, String>,
    pub total: Figures,
    pub phases: Vec<Phase>,
}

#[derive(Serialize)]
pub struct Comparison {
    /// Whether every run is.
    pub complete: bool,
    pub runs: Vec<Run>,
    /// The keys of the metadata that is not the same in all.
    pub differing: Vec<String>,
    /// Of two runs, the largest first. Empty for more.
    pub phase_changes: Vec<PhaseChange>,
    pub changes: Vec<Change>,
    /// The most variable first.
    pub variation: Vec<Variation>,
    pub most_variable: Vec<String>,
}

/// Each pair is of the first run and the second.
#[derive(Serialize)]
pub struct PhaseChange {
    pub phase: String,
    pub seconds: [f64; 2],
    pub io_seconds: [f64; 2],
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

/// Of a phase's shares of its run's time, bytes read and bytes written.
#[derive(Serialize)]
pub struct Variation {
    pub phase: String,
    pub time: Spread,
    pub reads: Spread,
    pub writes: Spread,
}

#[derive(Clone, Copy, Serialize)]
pub struct Spread {
    pub min: f64,
    pub mean: f64,
    pub max: f64,
    /// The sample's standard deviation.
    pub deviation: f64,
}

impl Spread {
    fn of(values: &[f64]) -> Self {
        let mean = values.iter().sum::<f64>() / values.len() as f64;
        let squares = values.iter().map(|value| (value - mean).powi(2)).sum::<f64>();
        let extreme = |pick| values.iter().copied().fold(mean, pick);
        let deviation = (squares / (values.len() as f64 - 1.0).max(1.0)).sqrt();
        Self {
            min: extreme(f64::min as fn(f64, f64) -> f64),
            mean,
            max: extreme(f64::max),
            deviation,
        }
    }
}

impl Variation {
    fn deviation(&self) -> f64 {
        self.time.deviation.max(self.reads.deviation).max(self.writes.deviation)
    }
}

impl Run {
    pub fn new(label: String, report: Report) -> Self {
        let joined = |values: BTreeSet<String>| Vec::from_iter(values).join(", ");
        let nodes = |text: fn(&Node) -> String| joined(report.nodes.iter().map(text).collect());
        let mounts = report.total.mounts.keys().filter(|mount| !mount.fstype.is_empty());
        let limit = report.total.memory_limit_bytes;
        let facts = [
            ("command", report.command.join(" ")),
            ("exit_status", report.exit_status.map(|it| it.to_string()).unwrap_or_default()),
            ("user", report.user.clone()),
            ("nodes", report.nodes.len().to_string()),
            ("missing_nodes", report.missing.len().to_string()),
            ("gaps", report.gaps.len().to_string()),
            ("cluster", nodes(|node| node.cluster.clone())),
            ("hosts", nodes(|node| node.name.clone())),
            ("kernel", nodes(|node| node.kernel.clone())),
            ("cpu", nodes(|node| format!("{} x {}", node.cpus, node.cpu))),
            ("memory", nodes(|node| bytes(node.memory_bytes as f64))),
            ("memory_measure", report.total.memory_measure.map_or("", |it| it.name()).into()),
            ("cpus_given", report.given.cpus.map(count).unwrap_or_default()),
            ("memory_limit", limit.map(|it| bytes(it as f64)).unwrap_or_default()),
            ("version", nodes(|node| node.version.clone())),
            ("attach", nodes(|node| node.attach.clone())),
            ("images", joined(report.images.clone())),
            ("mounts", joined(mounts.map(|it| format!("{} ({})", it.path, it.fstype)).collect())),
        ];
        let tags = report.tags.into_iter().map(|(key, value)| (format!("tag:{key}"), value));
        let metadata =
            facts.into_iter().map(|(key, value)| (key.into(), value)).chain(tags).collect();
        let Report { complete, lacks, total, phases, .. } = report;
        Self { label, complete, lacks, metadata, total, phases }
    }

    pub(super) fn fact(&self, key: &str) -> &str {
        self.metadata.get(key).filter(|value| !value.is_empty()).map_or("-", |value| value)
    }

    pub(super) fn phase(&self, name: &str) -> Option<&Figures> {
        self.phases.iter().find(|phase| phase.name == name).map(|phase| &phase.figures)
    }
}

impl Comparison {
    /// A phase that a run lacks counts as nothing there.
    pub fn of(runs: Vec<Run>) -> Self {
        let keys = BTreeSet::from_iter(runs.iter().flat_map(|run| run.metadata.keys().cloned()));
        let differs = |key: &String| {
            runs.iter().any(|run| run.metadata.get(key) != runs[0].metadata.get(key))
        };
        let phases =
            BTreeSet::from_iter(runs.iter().flat_map(|run| &run.phases).map(|it| &*it.name));

        let mut variation = Vec::from_iter(phases.iter().map(|name| variation(name, &runs)));
        variation.sort_by(|a, b| b.deviation().total_cmp(&a.deviation()));
        let variable = variation.iter().take(MOST_VARIABLE).filter(|it| it.deviation() >= VARIABLE);
        let most_variable = variable.map(|it| it.phase.clone()).collect();

        let (mut phase_changes, mut changes, none) = (Vec::new(), Vec::new(), Figures::default());
        if let [first, second] = &runs[..] {
            for name in phases {
                let both = [first, second].map(|run| run.phase(name).unwrap_or(&none));
                let io_seconds = both.map(|it| it.totals().io_ns as f64 / 1e9);
                phase_changes.push(PhaseChange {
                    phase: name.into(),
                    seconds: both.map(|it| it.seconds),
                    io_seconds,
                });
                changes.extend(changes_in(name, both));
            }
        }
        let size = |[before, after]: [f64; 2]| (after - before).abs();
        phase_changes.sort_by(|a, b| size(b.seconds).total_cmp(&size(a.seconds)));
        changes.sort_by(|a, b| size(b.seconds).total_cmp(&size(a.seconds)));
        let differing = keys.into_iter().filter(differs).collect();
        let complete = runs.iter().all(|run| run.complete);
        Self { complete, runs, differing, phase_changes, changes, variation, most_variable }
    }
}

fn variation(phase: &str, runs: &[Run]) -> Variation {
    let spread = |measure: fn(&Figures) -> f64| {
        let share =
            |run: &Run| run.phase(phase).map_or(0.0, measure) / measure(&run.total).max(1e-9);
        Spread::of(&Vec::from_iter(runs.iter().map(share)))
    };
    Variation {
        phase: phase.into(),
        time: spread(|it| it.seconds),
        reads: spread(|it| it.totals().read_bytes as f64),
        writes: spread(|it| it.totals().write_bytes as f64),
    }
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        counts::Op,
        record::{Record, testing::calls},
    };

    /// Two phases of one second each, and one of `seconds`.
    fn run(seconds: u64) -> Run {
        let mut record = Record::of_job("1", "a");
        record.header.tags.insert("size".into(), seconds.to_string());
        for (phase, seconds) in [("load", 1), ("solve", seconds), ("save", 1)] {
            record.mark(phase);
            (0..seconds).for_each(|_| record.second(&[(Op::Stat, calls(Op::Stat, 1, 0, 1000))]));
        }
        Run::new(seconds.to_string(), Report::of(&record))
    }

    #[test]
    fn the_shares_of_many_runs_name_the_phase_that_varies() {
        let comparison = Comparison::of([2, 6, 8].map(run).into());
        let Variation { phase, time, .. } = &comparison.variation[0];
        let figures =
            [time.min, time.mean, time.max, time.deviation].map(|it| (it * 1000.0).round());
        assert_eq!((&**phase, figures), ("solve", [500.0, 683.0, 800.0, 161.0]));
        assert_eq!(
            (&*comparison.most_variable[0], &*comparison.differing),
            ("solve", &["tag:size".to_owned()][..])
        );
        assert!(Comparison::of([2, 2, 2].map(run).into()).most_variable.is_empty());
    }
}
