//! The histograms that were asked for.

use std::sync::Arc;

use profiler_records::{
    counts::{Histogram, Op},
    names::Mount,
};
use serde::{Serialize, Serializer};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum By {
    Latency,
    Throughput,
    Size,
}

/// What is printed, as text or JSON.
#[derive(Serialize)]
pub struct Report {
    pub by: By,
    /// The time between the samples compared.
    pub seconds: f64,
    pub histograms: Vec<Entry>,
}

#[derive(Serialize)]
pub struct Entry {
    #[serde(flatten)]
    pub subject: Subject,
    pub calls: u64,
    pub buckets: Histogram,
    /// The age in seconds of the oldest call that has not returned, and so is in no bucket.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pending: Option<f64>,
}

/// What one histogram is of.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(untagged)]
pub enum Subject {
    Op {
        mount: Arc<Mount>,
        #[serde(serialize_with = "by_name")]
        op: Op,
    },
    Probe {
        probe: Arc<str>,
    },
}

fn by_name<S: Serializer>(op: &Op, out: S) -> Result<S::Ok, S::Error> {
    out.serialize_str(op.name())
}
