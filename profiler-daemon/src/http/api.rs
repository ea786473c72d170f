//! The JSON API's documents, for the server and its clients. Fields may be added, never changed.

use std::{
    collections::BTreeMap,
    io,
    sync::Arc,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use profiler_records::counts::Operation;
use serde::{Deserialize, Serialize, Serializer};

pub use profiler_records::counts::Counts;
use profiler_records::{
    counts::{Counters, Histogram, Op},
    names::{Mount, Workload},
};

use crate::snapshot::Snapshot;

pub const SERIES: &str = "/api/v1/series";
pub const RECENT: &str = "/api/v1/recent";
pub const MOUNTS: &str = "/api/v1/mounts";
pub const PROBES: &str = "/api/v1/probes";
pub const HOOKS: &str = "/api/v1/hooks";

/// Which sample a document shows. Times are in seconds, since 1970 where they name a moment.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Sample {
    pub sequence: u64,
    pub time: f64,
    pub started: f64,
    pub interval: f64,
    /// From `started` to `time`, by a clock that is never stepped. Rates go by this.
    pub elapsed: f64,
}

/// The document at [`MOUNTS`].
#[derive(Debug, Serialize, Deserialize)]
pub struct Mounts {
    #[serde(flatten)]
    pub sample: Sample,
    pub mounts: Vec<MountTotals>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct MountTotals {
    pub mount: Arc<Mount>,
    pub ops: Ops,
    pub pending: Pending,
}

/// The document at [`SERIES`].
#[derive(Serialize)]
pub(super) struct AllSeries<'a> {
    #[serde(flatten)]
    sample: Sample,
    /// The class of each operation.
    classes: BTreeMap<&'static str, &'static str>,
    #[serde(serialize_with = "one_at_a_time")]
    series: &'a Snapshot,
}

impl<'a> AllSeries<'a> {
    pub fn of(snapshot: &'a Snapshot) -> Self {
        let classes = Op::ALL.map(|op| (op.name(), op.class().name())).into();
        Self { sample: sample(snapshot), classes, series: snapshot }
    }
}

#[derive(Serialize)]
struct Series<'a> {
    id: u64,
    workload: &'a Workload,
    mount: &'a Mount,
    ended: bool,
    ops: Ops,
    pending: Pending,
}

/// The document at [`PROBES`].
#[derive(Debug, Serialize, Deserialize)]
pub struct Probes {
    #[serde(flatten)]
    pub sample: Sample,
    pub probes: Vec<ProbeSeries>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ProbeSeries {
    pub id: u64,
    pub workload: Arc<Workload>,
    pub probe: Arc<str>,
    pub calls: u64,
    pub ns: u64,
    pub latency: Histogram,
}

/// The document at [`HOOKS`].
#[derive(Debug, Serialize, Deserialize)]
pub struct Hooks {
    #[serde(flatten)]
    pub sample: Sample,
    pub hooks: Vec<Hook>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Hook {
    pub name: String,
    pub group: String,
    pub mode: String,
    pub attached: bool,
    pub failure: Option<String>,
}

/// Seconds since the oldest call that has not returned began, by operation.
pub type Pending = BTreeMap<String, f64>;

/// The operations that have occurred, by name.
pub type Ops = BTreeMap<Operation, Counts>;

pub(super) fn write_series(snapshot: &Snapshot, out: impl io::Write) -> io::Result<()> {
    Ok(serde_json::to_writer(out, &AllSeries::of(snapshot))?)
}

pub(super) fn write_mounts(snapshot: &Snapshot, out: impl io::Write) -> io::Result<()> {
    let mut all: BTreeMap<_, _> =
        snapshot.mounts.iter().map(|it| (&it.mount, (ops(&it.counters), Vec::new()))).collect();
    for series in snapshot.series.iter().filter(|series| !series.pending.is_empty()) {
        // A mount whose first call hangs has no totals yet.
        all.entry(&series.mount).or_default().1.extend_from_slice(&series.pending);
    }
    let mounts = all.into_iter().map(|(mount, (ops, ages))| MountTotals {
        mount: Arc::clone(mount),
        ops,
        pending: oldest(&ages),
    });
    Ok(serde_json::to_writer(out, &Mounts { sample: sample(snapshot), mounts: mounts.collect() })?)
}

pub(super) fn write_probes(snapshot: &Snapshot, out: impl io::Write) -> io::Result<()> {
    let probes = snapshot.probes.iter().map(|series| ProbeSeries {
        id: series.id.0,
        workload: Arc::clone(&series.workload),
        probe: Arc::clone(&series.probe),
        calls: series.counters.ops(),
        ns: series.counters.ns,
        latency: series.counters.latency,
    });
    Ok(serde_json::to_writer(out, &Probes { sample: sample(snapshot), probes: probes.collect() })?)
}

pub(super) fn write_hooks(snapshot: &Snapshot, out: impl io::Write) -> io::Result<()> {
    let hooks = snapshot.hooks.iter().map(|hook| Hook {
        name: hook.name.clone(),
        group: hook.group.into(),
        mode: hook.mode.into(),
        attached: hook.failure.is_none(),
        failure: hook.failure.clone(),
    });
    Ok(serde_json::to_writer(out, &Hooks { sample: sample(snapshot), hooks: hooks.collect() })?)
}

/// Converts each series as it is written, so that no second copy of the snapshot is made.
fn one_at_a_time<S: Serializer>(snapshot: &Snapshot, out: S) -> Result<S::Ok, S::Error> {
    out.collect_seq(snapshot.series.iter().map(|series| Series {
        id: series.id.0,
        workload: &series.workload,
        mount: &series.mount,
        ended: snapshot.ended.contains(&series.id),
        ops: ops(&series.counters),
        pending: oldest(&series.pending),
    }))
}

fn sample(snapshot: &Snapshot) -> Sample {
    let seconds =
        |time: SystemTime| time.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64();
    Sample {
        sequence: snapshot.sequence,
        time: seconds(snapshot.time),
        started: seconds(snapshot.started),
        elapsed: snapshot.elapsed.as_secs_f64(),
        interval: snapshot.interval.as_secs_f64(),
    }
}

fn oldest(ages: &[(Op, Duration)]) -> Pending {
    let mut pending = Pending::new();
    for (op, age) in ages {
        let oldest = pending.entry(op.name().to_owned()).or_default();
        *oldest = age.as_secs_f64().max(*oldest);
    }
    pending
}

fn ops(counters: &Counters) -> Ops {
    counters.iter().map(|(op, counters)| (op, Counts::new(op, counters))).collect()
}
