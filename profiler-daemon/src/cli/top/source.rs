//! Reads the daemon's series, and finds what changed between two readings.

use std::{collections::HashMap, sync::Arc};

use profiler_records::{
    counts::{Counters, Interface, Op, OpCounters, Source, Transfers},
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
                recent: total.since(&earlier),
                total,
                pending: series.pending.clone(),
            }
        });
        Self { seconds: (now.sample.time - before.sample.time).max(0.0), series: series.collect() }
    }
}

/// An operation that only a newer daemon knows is left out.
fn counters(ops: &api::Ops) -> Counters {
    let mut all = Counters::default();
    for (op, counts) in Op::ALL.into_iter().filter_map(|op| Some((op, ops.get(op.name())?))) {
        let api::Counts { errors, ns, latency, .. } = *counts;
        let transfers = counts.size.map(|size| {
            let [interfaces, sources] = [&counts.bytes_by_interface, &counts.bytes_by_source]
                .map(|bytes| move |name| *bytes.as_ref().and_then(|it| it.get(name)).unwrap_or(&0));
            Box::new(Transfers {
                by_interface: Interface::ALL.map(Interface::name).map(interfaces),
                by_source: Source::ALL.map(Source::name).map(sources),
                size,
                ..Transfers::default()
            })
        });
        *all.entry(op) = OpCounters { errors, ns, latency, transfers };
    }
    all
}
