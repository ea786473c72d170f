//! Fetches the counts to draw: each mount's totals, the series of some jobs and containers, or
//! those of site probes.

use std::sync::Arc;

use anyhow::bail;
use clap::builder::{NonEmptyStringValueParser, PossibleValuesParser, TypedValueParser};
use profiler_records::{
    counts::{Histogram, Op},
    names::{Mount, Workload},
    text::terminal::inert,
};
use serde::Deserialize;

use super::report::{By, Subject};
use crate::{
    cli::{client::Client, typed},
    http::api,
};

#[derive(clap::Args)]
pub struct Selection {
    /// Only this job, or a step such as 301.0 (repeatable)
    #[arg(long, value_name = "ID", value_parser = NonEmptyStringValueParser::new())]
    job: Vec<String>,

    /// Only this container, by its name, image or id (repeatable)
    #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    container: Vec<String>,

    /// Only this mount point (repeatable)
    #[arg(long, value_name = "PATH")]
    mount: Vec<String>,

    /// Only this operation (repeatable)
    #[arg(long, value_parser = op_parser())]
    op: Vec<Op>,

    /// This site probe, in place of the mounts (repeatable)
    #[arg(long, value_name = "NAME", conflicts_with_all = ["mount", "op"])]
    probe: Vec<String>,
}

fn op_parser() -> impl TypedValueParser<Value = Op> {
    PossibleValuesParser::new(Op::ALL.map(Op::name))
        .try_map(|name| Op::from_name(&name).ok_or("no such operation"))
}

pub(super) struct Rows {
    pub sample: api::Sample,
    pub rows: Vec<Row>,
}

pub(super) struct Row {
    /// The series that it is part of. A mount's totals have none.
    pub id: Option<u64>,
    pub subject: Subject,
    pub buckets: Histogram,
    /// The age in seconds of the oldest call that has not returned.
    pub pending: Option<f64>,
}

/// The API's document of mounts or of series.
#[derive(Deserialize)]
struct Document {
    #[serde(flatten)]
    sample: api::Sample,
    #[serde(rename = "mounts", alias = "series")]
    items: Vec<Item>,
}

#[derive(Deserialize)]
struct Item {
    id: Option<u64>,
    workload: Option<Workload>,
    mount: Arc<Mount>,
    ops: api::Ops,
    pending: api::Pending,
}

impl Selection {
    /// Whether it asks for something that has neither a size nor a throughput.
    pub fn needs_latency(&self) -> bool {
        !self.probe.is_empty() || self.op.iter().any(|op| !op.moves_data())
    }

    pub(super) fn get(&self, client: &Client, by: By) -> anyhow::Result<Rows> {
        if !self.probe.is_empty() {
            return self.get_probes(client);
        }
        let everyone = self.job.is_empty() && self.container.is_empty();
        let Document { sample, items } =
            client.get(if everyone { api::MOUNTS } else { api::SERIES })?;
        let items = items.iter().filter(|item| {
            self.shows(&item.mount) && item.workload.as_ref().is_none_or(|it| self.holds(it))
        });
        let rows = items.flat_map(|item| self.ops(by).filter_map(move |op| item.row(op, by)));
        Ok(Rows { sample, rows: rows.collect() })
    }

    fn get_probes(&self, client: &Client) -> anyhow::Result<Rows> {
        let api::Hooks { hooks, .. } = client.get(api::HOOKS)?;
        self.probe.iter().try_for_each(|name| require_attached(name, &hooks))?;
        let api::Probes { sample, mut probes } = client.get(api::PROBES)?;
        probes.retain(|it| {
            self.probe.iter().any(|name| **name == *it.probe) && self.holds(&it.workload)
        });
        let rows = probes.into_iter().map(|series| Row {
            id: Some(series.id),
            subject: Subject::Probe { probe: series.probe },
            buckets: series.latency,
            pending: None,
        });
        Ok(Rows { sample, rows: rows.collect() })
    }

    fn ops(&self, by: By) -> impl Iterator<Item = Op> {
        let chosen = Op::ALL.into_iter().filter(|op| self.op.is_empty() || self.op.contains(op));
        chosen.filter(move |op| by == By::Latency || op.moves_data())
    }

    fn shows(&self, mount: &Mount) -> bool {
        self.mount.is_empty() || self.mount.iter().any(|it| typed::is_mount(it, &mount.path))
    }

    fn holds(&self, workload: &Workload) -> bool {
        let Workload { container, image, container_id: id, .. } = workload;
        let names: [&str; 4] = [container, image, id, id.get(..12).unwrap_or(id)];
        // A container's monitor bears its id, but is not the container.
        let is_named = |name: &String| !container.is_empty() && names.contains(&name.as_str());
        (self.job.is_empty() || self.job.iter().any(|it| typed::is_job(it, workload)))
            && (self.container.is_empty() || self.container.iter().any(is_named))
    }
}

impl Item {
    fn row(&self, op: Op, by: By) -> Option<Row> {
        let buckets = self.ops.get(&op.into()).and_then(|counts| match by {
            By::Latency => Some(counts.latency),
            By::Throughput => counts.throughput,
            By::Size => counts.size,
        });
        let pending = self.pending.get(op.name()).copied();
        (buckets.is_some() || pending.is_some()).then(|| Row {
            id: self.id,
            subject: Subject::Op { mount: Arc::clone(&self.mount), op },
            buckets: buckets.unwrap_or_default(),
            pending,
        })
    }
}

/// A misspelt or failed probe must not pass for one that nobody called.
fn require_attached(name: &str, hooks: &[api::Hook]) -> anyhow::Result<()> {
    let sites =
        || hooks.iter().filter_map(|it| Some((it.name.strip_prefix("probe:")?, &it.failure)));
    match sites().find(|&(site, _)| site == name) {
        Some((_, None)) => Ok(()),
        Some((_, Some(cause))) => bail!("the probe {name:?} is not attached: {}", inert(cause)),
        None => {
            let known: Vec<_> = sites().map(|(site, _)| inert(site)).collect();
            let known = if known.is_empty() { "none".into() } else { known.join(", ") };
            bail!(
                "the daemon has no probe {name:?} (it has {known}); add a [[probe]] table to its configuration"
            )
        }
    }
}
