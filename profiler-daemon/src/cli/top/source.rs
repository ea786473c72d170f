//! Reads the daemon's series, and finds what changed between two readings.

use std::{collections::HashMap, sync::Arc};

use profiler_records::{
    counts::Counters,
    names::{Mount, Workload},
};
use serde::Deserialize;

use crate::{cli::client::Client, http::api};

/// The API's document of series.
#[derive(Deserialize)]
pub struct Reading {
    #[serde(flatten)]
    pub sample: api::Sample,
    series: Vec<Series>,
}

#[derive(Deserialize)]
struct Series {
    id: u64,
    workload: Arc<Workload>,
    mount: Arc<Mount>,
    #[serde(default)]
    ended: bool,
    ops: api::Ops,
    pending: api::Pending,
}

impl Reading {
    pub fn get(client: &Client) -> anyhow::Result<Self> {
        client.get(api::SERIES)
    }
}

/// The time between two samples from one run of the daemon.
pub struct Window {
    /// Zero if there is no earlier sample yet.
    pub seconds: f64,
    pub series: Vec<Activity>,
}

/// What one workload did on one mount.
pub struct Activity {
    pub workload: Arc<Workload>,
    pub mount: Arc<Mount>,
    pub has_ended: bool,
    /// In the window.
    pub recent: Counters,
    /// Since the series began.
    pub total: Counters,
    pub pending: api::Pending,
}

impl Window {
    pub fn between(before: &Reading, now: &Reading) -> Self {
        let earlier: HashMap<_, _> = before.series.iter().map(|it| (it.id, &it.ops)).collect();
        let series = now.series.iter().map(|series| {
            let total = counters(&series.ops);
            let earlier = earlier.get(&series.id).map(|ops| counters(ops)).unwrap_or_default();
            Activity {
                workload: Arc::clone(&series.workload),
                mount: Arc::clone(&series.mount),
                has_ended: series.ended,
                recent: total.since(&earlier),
                total,
                pending: series.pending.clone(),
            }
        });
        Self { seconds: now.sample.elapsed - before.sample.elapsed, series: series.collect() }
    }
}

fn counters(ops: &api::Ops) -> Counters {
    let mut all = Counters::default();
    ops.iter().for_each(|(op, counts)| *all.entry(*op) = counts.counters());
    all
}
