//! The rows of the two tables: filtered, summed and sorted.

use std::{cmp::Ordering, collections::BTreeMap, sync::Arc};

use profiler_records::{
    counts::{Counters, Op, OpCounters, Source, quantile::Scale},
    names::{Mount, Workload},
    text::terminal::inert,
};
use serde::Serialize;

use super::{
    columns::Sort,
    source::{Activity, Window},
};

/// The headings above [`Row::names`].
pub const MOUNT_NAMES: [&str; 2] = ["MOUNT", "TYPE"];
pub const SERIES_NAMES: [&str; 2] = ["WORKLOAD", "MOUNT"];

/// What a row is of: a mount, or one workload on it.
#[derive(Clone, PartialEq, Serialize)]
pub struct Subject {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workload: Option<Arc<Workload>>,
    pub mount: Arc<Mount>,
}

impl Subject {
    pub fn covers(&self, series: &Activity) -> bool {
        self.mount == series.mount && self.workload.as_ref().is_none_or(|it| *it == series.workload)
    }
}

/// Counts are those of the window, and times are in seconds.
#[derive(Serialize)]
pub struct Row {
    #[serde(flatten)]
    pub subject: Subject,
    pub read_bytes: u64,
    pub write_bytes: u64,
    pub calls: u64,
    pub metadata_calls: u64,
    pub p50: Option<f64>,
    pub p99: Option<f64>,
    /// Of the bytes read whose source is known.
    pub cache_share: Option<f64>,
    /// The age of the oldest call that has not returned.
    pub pending: Option<f64>,
}

impl Row {
    fn sum(subject: Subject, series: &[&Activity]) -> Self {
        let mut counters = Counters::default();
        series.iter().for_each(|series| counters += &series.recent);
        let mut all = OpCounters::default();
        counters.iter().for_each(|(_, counters)| all += counters);
        let bytes = |op| counters.get(op).map_or(0, OpCounters::bytes);
        let metadata = counters.iter().filter(|&(op, _)| !op.moves_data() && op != Op::Fault);
        let served = |source| all.transfers.as_ref().map_or(0, |it| it.by_source[source as usize]);
        let known = served(Source::Cache) + served(Source::Storage) + served(Source::Direct);
        Self {
            subject,
            read_bytes: bytes(Op::Read),
            write_bytes: bytes(Op::Write),
            calls: all.ops(),
            metadata_calls: metadata.map(|(_, counters)| counters.ops()).sum(),
            p50: Scale::Latency.quantile(&all.latency, 0.5),
            p99: Scale::Latency.quantile(&all.latency, 0.99),
            cache_share: (known > 0).then(|| served(Source::Cache) as f64 / known as f64),
            pending: series.iter().flat_map(|it| it.pending.values().copied()).reduce(f64::max),
        }
    }

    pub fn is_idle(&self) -> bool {
        self.calls == 0 && self.pending.is_none()
    }

    /// Not yet inert.
    pub fn names(&self) -> [String; 2] {
        let Mount { path, fstype } = (*self.subject.mount).clone();
        match &self.subject.workload {
            Some(workload) => [workload.title(), path],
            None => [path, fstype],
        }
    }
}

pub struct Query {
    pub sort: Sort,
    pub reversed: bool,
    pub filter: String,
}

impl Query {
    /// The series that have each word of the filter in a name, as it is shown, in any case.
    pub fn matching<'a>(&self, window: &'a Window) -> impl Iterator<Item = &'a Activity> {
        let filter = self.filter.to_lowercase();
        window.series.iter().filter(move |Activity { workload, mount, .. }| {
            filter.split_whitespace().all(|word| {
                let Workload { cgroup, image, container_id, pod, namespace, .. } = &**workload;
                let title = &workload.title();
                let names = [title, cgroup, image, container_id, pod, namespace];
                let mut names = names.into_iter().chain([&mount.path, &mount.fstype]);
                names.any(|name| inert(name).to_lowercase().contains(word))
            })
        })
    }

    /// The mounts, as sums of the matching series, and those series.
    pub fn tables(&self, window: &Window) -> [Vec<Row>; 2] {
        let (mut by_mount, mut series) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
        for one in self.matching(window) {
            by_mount.entry(Arc::clone(&one.mount)).or_default().push(one);
            let workload = Some(Arc::clone(&one.workload));
            series.push(Row::sum(Subject { workload, mount: Arc::clone(&one.mount) }, &[one]));
        }
        let mounts = by_mount
            .into_iter()
            .map(|(mount, series)| Row::sum(Subject { workload: None, mount }, &series));
        [mounts.collect(), series].map(|rows| self.sorted(rows))
    }

    /// Among equals, a stuck row comes first, and an idle one last.
    fn sorted(&self, mut rows: Vec<Row>) -> Vec<Row> {
        rows.sort_by_cached_key(Row::names);
        if self.sort != Sort::Name {
            let key = |row: &Row| [self.sort, Sort::Stuck, Sort::Ops].map(|sort| sort.value(row));
            rows.sort_by(|a, b| key(b).partial_cmp(&key(a)).unwrap_or(Ordering::Equal));
        }
        if self.reversed {
            rows.reverse();
        }
        rows
    }
}
