//! What is wrong with a profile's I/O, each with its evidence and what to do. docs/profiles.md has the thresholds.

mod bursts;
mod calls;
mod rereads;
mod stalls;
mod stragglers;
#[cfg(test)]
mod tests;

use serde::Serialize;

use super::{figures::Figures, spread::NodeShare};
use crate::{
    counts::{Counters, Op, OpCounters, Operation},
    record::Record,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    SmallReads,
    SmallWrites,
    MetadataTime,
    FrequentFsync,
    FailedLookups,
    Rereading,
    PeriodicBursts,
    Stalls,
    LockWaits,
    Stragglers,
}

impl Kind {
    pub fn title(self) -> &'static str {
        match self {
            Self::SmallReads => "Mostly small reads",
            Self::SmallWrites => "Mostly small writes",
            Self::MetadataTime => "Time lost to metadata",
            Self::FrequentFsync => "Frequent fsync",
            Self::FailedLookups => "Failed lookups",
            Self::Rereading => "Rereading from storage",
            Self::PeriodicBursts => "Periodic bursts",
            Self::Stalls => "Stalls",
            Self::LockWaits => "Waiting for locks",
            Self::Stragglers => "Straggling nodes",
        }
    }

    fn advice(self) -> &'static str {
        match self {
            Self::SmallReads => {
                "Read 1 MiB or more at a time: enlarge the library's buffer or chunks, or load the file once. \
                 For many small files, use one archive or image."
            }
            Self::SmallWrites => {
                "Write 1 MiB or more at a time: enlarge the buffer, and do not flush after each record."
            }
            Self::MetadataTime => {
                "Keep files open, do not stat or list in a loop, and use fewer, larger files. \
                 Put software in a container image or on a local disk."
            }
            Self::FrequentFsync => {
                "Sync once for each batch or checkpoint, not for each record. In a database, use larger transactions."
            }
            Self::FailedLookups => {
                "Shorten the search paths (PYTHONPATH, LD_LIBRARY_PATH, PATH) and put the likeliest folder first, \
                 or run from a container image. Do not poll for files."
            }
            Self::Rereading => {
                "Keep the data in memory or on a local disk, ask for enough memory for it to stay cached, \
                 or do all passes over one part before the next."
            }
            Self::PeriodicBursts => {
                "If these are checkpoints, write them less often or in the background, \
                 or to a local disk or burst buffer first."
            }
            Self::Stragglers => {
                "If they moved more than the others, share the I/O out evenly. If not, the nodes or their \
                 path to storage are slow: exclude them, and tell the operators."
            }
            Self::Stalls => {
                "The filesystem was slow or hung: give its operators the mount and the time."
            }
            Self::LockWaits => {
                "Another process held the lock, perhaps on another node. Hold locks for less time, \
                 or give each process a file of its own."
            }
        }
    }
}

#[derive(Debug, Serialize)]
pub struct Finding {
    pub kind: Kind,
    /// None if it is of the whole profile.
    pub phase: Option<String>,
    pub evidence: String,
    pub advice: &'static str,
    /// The time inside the calls concerned.
    pub seconds: f64,
    /// Of periodic bursts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub period_seconds: Option<f64>,
}

impl Finding {
    fn new(kind: Kind, seconds: f64, evidence: String) -> Self {
        Self { kind, phase: None, evidence, advice: kind.advice(), seconds, period_seconds: None }
    }
}

/// What only single records show.
#[derive(Default)]
pub struct Clues {
    writes: bursts::Writes,
    files: rereads::Files,
    unfinished: stalls::Unfinished,
}

impl Clues {
    pub fn add(&mut self, record: &Record) {
        self.writes.add(record);
        self.files.add(record);
        self.unfinished.add(record);
    }
}

/// One phase, without its parts.
struct Scene<'a> {
    figures: &'a Figures,
    all: Counters,
}

impl Scene<'_> {
    fn of(&self, ops: &[impl Into<Operation> + Copy]) -> OpCounters {
        sum(&self.all, ops)
    }

    fn share(&self, ns: u64) -> f64 {
        (ns as f64 / 1e9 / self.figures.thread_seconds()).min(1.0)
    }

    /// On each node.
    fn rate(&self, calls: u64) -> f64 {
        calls as f64 / self.figures.node_seconds
    }

    /// The mount that has the most of some measure.
    fn mount(
        &self,
        ops: &[impl Into<Operation> + Copy],
        measure: impl Fn(&OpCounters) -> u64,
    ) -> &str {
        let mounts = self.figures.mounts.iter();
        mounts.max_by_key(|(_, all)| measure(&sum(all, ops))).map_or("", |(mount, _)| &mount.path)
    }
}

fn sum(all: &Counters, ops: &[impl Into<Operation> + Copy]) -> OpCounters {
    let mut sum = OpCounters::default();
    ops.iter().filter_map(|&op| all.get(op)).for_each(|counters| sum += counters);
    sum
}

pub fn find<'a>(
    phases: impl Iterator<Item = (&'a str, &'a Figures)>,
    total: &Figures,
    spread: &[NodeShare],
    clues: &Clues,
) -> Vec<Finding> {
    let phases: Vec<_> = phases.collect();
    let mut all = Vec::new();
    for &(name, figures) in &phases {
        let scene = Scene { figures, all: figures.counters() };
        let fsync = calls::frequent_fsync(&scene);
        // Writes are small because each is synced, and a larger buffer would not help.
        let is_explained =
            fsync.is_some() && 2 * scene.of(&[Op::Fsync]).ops() >= scene.of(&[Op::Write]).ops();
        let found = [
            calls::small_requests(&scene, Op::Read),
            calls::small_requests(&scene, Op::Write).filter(|_| !is_explained),
            fsync,
            calls::metadata_time(&scene),
            calls::failed_lookups(&scene),
            clues.writes.bursts(Some(name)),
            stalls::find(&scene, name, &clues.unfinished, Kind::Stalls),
            stalls::find(&scene, name, &clues.unfinished, Kind::LockWaits),
        ];
        let phase = (phases.len() > 1).then(|| name.to_owned());
        all.extend(found.into_iter().flatten().map(|it| Finding { phase: phase.clone(), ..it }));
    }
    // Each checkpoint may be a phase of its own.
    if all.iter().all(|finding| finding.kind != Kind::PeriodicBursts) {
        all.extend(clues.writes.bursts(None));
    }
    all.extend(rereads::find(&Scene { figures: total, all: total.counters() }, &clues.files));
    all.extend(stragglers::find(spread, total.seconds));
    all.sort_by(|a, b| b.seconds.total_cmp(&a.seconds));
    all
}
