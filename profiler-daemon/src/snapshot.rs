//! The series as of one sample. Plain data, which /metrics, LDMS and the live views read.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::{Duration, SystemTime},
};

use profiler_records::{
    counts::{Counters, Op, OpCounters},
    names::{Mount, Workload},
};

use crate::gpus::{Claim, Reading};

/// The newest snapshot, and a way to wait for the next. It closes when the sampler stops.
pub type Snapshots = tokio::sync::watch::Receiver<Arc<Snapshot>>;

/// All counts since the daemon started, as of one moment.
#[derive(Clone, Debug)]
pub struct Snapshot {
    /// Rises by one with each sample. 0 is the empty snapshot from before the probes were attached.
    pub sequence: u64,
    pub started: SystemTime,
    pub time: SystemTime,
    /// The time since `started`, on a clock that is never stepped.
    pub elapsed: Duration,
    /// How long taking the sample took.
    pub took: Duration,
    pub interval: Duration,
    /// In the order of their ids. No two have the same labels.
    pub series: Vec<Arc<Series>>,
    /// The series whose workloads have been found gone.
    pub ended: BTreeSet<SeriesId>,
    /// In the order of their mounts.
    pub mounts: Vec<Arc<MountTotals>>,
    /// In the order of their ids, and otherwise like `series`.
    pub probes: Vec<Arc<ProbeSeries>>,
    /// None on a node without a driver.
    pub gpus: Option<Gpus>,
    /// `fentry`, `kprobe` or `tracepoint`.
    pub attach: &'static str,
    pub hooks: Arc<[Hook]>,
    /// Calls that could not be counted, by reason. Every reason is present.
    pub lost: BTreeMap<&'static str, u64>,
    /// How full the daemon's and the kernel's bounded tables are.
    pub tables: Vec<TableUse>,
}

impl Snapshot {
    /// The snapshot that stands in until the first sample.
    pub fn empty(interval: Duration) -> Self {
        let now = SystemTime::now();
        Self {
            sequence: 0,
            started: now,
            time: now,
            elapsed: Duration::ZERO,
            took: Duration::ZERO,
            interval,
            series: Vec::new(),
            ended: BTreeSet::new(),
            mounts: Vec::new(),
            probes: Vec::new(),
            gpus: None,
            attach: "",
            hooks: Arc::new([]),
            lost: BTreeMap::new(),
            tables: Vec::new(),
        }
    }
}

/// Tells series apart. One daemon never uses an id twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SeriesId(pub u64);

/// One workload on one mount. Its labels never change and its counters never fall. The rest of its
/// workload changes only when another user's job takes over the cgroup's path.
#[derive(Clone, Debug)]
pub struct Series {
    pub id: SeriesId,
    pub workload: Arc<Workload>,
    pub mount: Arc<Mount>,
    /// Empty while the first call has not returned.
    pub counters: Counters,
    /// For each operation with a call that has not returned, the age of the oldest.
    pub pending: Vec<(Op, Duration)>,
}

/// The calls that one site probe saw in one workload.
#[derive(Clone, Debug)]
pub struct ProbeSeries {
    /// From the same sequence as the ids of [`Series`].
    pub id: SeriesId,
    pub workload: Arc<Workload>,
    /// The probe's name in the configuration.
    pub probe: Arc<str>,
    /// Only `ns` and `latency` are used.
    pub counters: OpCounters,
}

/// All workloads on one mount, including those that have ended.
#[derive(Clone, Debug)]
pub struct MountTotals {
    pub mount: Arc<Mount>,
    pub counters: Counters,
}

/// The cards, and who has processes on them.
#[derive(Clone, Debug)]
pub struct Gpus {
    pub reading: Arc<Reading>,
    pub holders: Vec<GpuHolder>,
}

/// One workload on one card.
#[derive(Clone, Debug)]
pub struct GpuHolder {
    pub workload: Arc<Workload>,
    /// The card's index.
    pub gpu: u32,
    pub claim: Claim,
}

/// A place in the kernel or a library where a probe was to be attached.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hook {
    /// The kernel function or tracepoint; for a site probe, `probe:` and its name.
    pub name: String,
    /// The group that it is switched off with; for a site probe, `probe`.
    pub group: &'static str,
    /// `fentry`, `tracepoint`, `kprobe` or `uprobe`.
    pub mode: &'static str,
    /// Why it is not attached.
    pub failure: Option<String>,
}

/// The fill level of a bounded table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TableUse {
    pub name: &'static str,
    pub used: u64,
    pub capacity: u64,
}
