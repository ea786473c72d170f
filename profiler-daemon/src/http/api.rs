//! The JSON API's documents, for the server and its clients. Fields may be added, never changed.

use std::{
    collections::BTreeMap,
    io,
    sync::Arc,
    time::{SystemTime, UNIX_EPOCH},
};

use serde::{Deserialize, Serialize, Serializer};

use crate::snapshot::{self, Counters, Histogram, Mount, OpCounters, Snapshot, Workload};

pub const SERIES: &str = "/api/v1/series";
pub const MOUNTS: &str = "/api/v1/mounts";

/// Which sample a document shows. Times are in seconds, since 1970 where they name a moment.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Sample {
    pub sequence: u64,
    pub time: f64,
    pub started: f64,
    pub interval: f64,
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
}

/// The document at [`SERIES`].
#[derive(Serialize)]
struct AllSeries<'a> {
    #[serde(flatten)]
    sample: Sample,
    #[serde(serialize_with = "one_at_a_time")]
    series: &'a [Arc<snapshot::Series>],
}

#[derive(Serialize)]
struct Series<'a> {
    id: u64,
    workload: &'a Workload,
    mount: &'a Mount,
    ops: Ops,
}

/// The operations that have occurred, by name.
pub type Ops = BTreeMap<String, Counts>;

/// Finished calls of one operation. Only reads and writes have the optional fields.
#[derive(Debug, Serialize, Deserialize)]
pub struct Counts {
    pub calls: u64,
    pub errors: u64,
    pub ns: u64,
    pub latency: Histogram,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bytes: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub size: Option<Histogram>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub throughput: Option<Histogram>,
}

pub(super) fn write_series(snapshot: &Snapshot, out: impl io::Write) -> io::Result<()> {
    let document = AllSeries { sample: sample(snapshot), series: &snapshot.series };
    Ok(serde_json::to_writer(out, &document)?)
}

pub(super) fn write_mounts(snapshot: &Snapshot, out: impl io::Write) -> io::Result<()> {
    let mounts = snapshot
        .mounts
        .iter()
        .map(|totals| MountTotals { mount: Arc::clone(&totals.mount), ops: ops(&totals.counters) });
    Ok(serde_json::to_writer(out, &Mounts { sample: sample(snapshot), mounts: mounts.collect() })?)
}

/// Converts each series as it is written, so that no second copy of the snapshot is made.
fn one_at_a_time<S: Serializer>(all: &[Arc<snapshot::Series>], out: S) -> Result<S::Ok, S::Error> {
    out.collect_seq(all.iter().map(|series| Series {
        id: series.id.0,
        workload: &series.workload,
        mount: &series.mount,
        ops: ops(&series.counters),
    }))
}

fn sample(snapshot: &Snapshot) -> Sample {
    let seconds =
        |time: SystemTime| time.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64();
    Sample {
        sequence: snapshot.sequence,
        time: seconds(snapshot.time),
        started: seconds(snapshot.started),
        interval: snapshot.interval.as_secs_f64(),
    }
}

fn ops(counters: &Counters) -> Ops {
    counters.iter().map(|(op, counters)| (op.name().to_owned(), counts(counters))).collect()
}

fn counts(counters: &OpCounters) -> Counts {
    let transfers = counters.transfers.as_deref();
    Counts {
        calls: counters.ops(),
        errors: counters.errors,
        ns: counters.ns,
        latency: counters.latency,
        bytes: transfers.map(|_| counters.bytes()),
        size: transfers.map(|transfers| transfers.size),
        throughput: transfers.map(|transfers| transfers.throughput),
    }
}
