//! The rows of the two tables: sums of series.

use std::sync::Arc;

use profiler_records::{
    counts::{Class, Counters, Op, OpCounters, Source},
    names::{Mount, Workload},
};
use serde::Serialize;

use super::source::Activity;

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
    /// Whether the workload is gone. A mount's row never is.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub ended: bool,
    pub read_bytes: u64,
    pub write_bytes: u64,
    pub calls: u64,
    pub metadata_calls: u64,
    pub p50: Option<f64>,
    pub p99: Option<f64>,
    /// Of the bytes read whose source is known.
    pub cache_share: Option<f64>,
    /// The age of the oldest call that has not returned, and does not wait for a lock.
    pub pending: Option<f64>,
    /// The age of the oldest that does.
    pub lock_wait: Option<f64>,
}

/// Whether a call that is pending under this operation waits for a lock, which is no hang.
pub fn is_lock(op: &str) -> bool {
    op == Op::Lock.name()
}

impl Row {
    pub fn sum(subject: Subject, series: &[&Activity]) -> Self {
        let mut counters = Counters::default();
        series.iter().for_each(|series| counters += &series.recent);
        let mut all = OpCounters::default();
        counters.iter().for_each(|(_, counters)| all += counters);
        let bytes = |op| counters.get(op).map_or(0, OpCounters::bytes);
        let served = |source| all.transfers.as_ref().map_or(0, |it| it.by_source[source as usize]);
        let known = served(Source::Cache) + served(Source::Storage) + served(Source::Direct);
        let oldest = |of_locks| {
            let all = series.iter().flat_map(|it| &it.pending);
            all.filter(|(op, _)| is_lock(op) == of_locks).map(|(_, &age)| age).reduce(f64::max)
        };
        Self {
            ended: subject.workload.is_some() && series.iter().all(|it| it.has_ended),
            subject,
            read_bytes: bytes(Op::Read),
            write_bytes: bytes(Op::Write),
            calls: all.ops(),
            metadata_calls: counters.of_class(Class::Metadata).ops(),
            p50: all.latency_quantile(0.5),
            p99: all.latency_quantile(0.99),
            cache_share: (known > 0).then(|| served(Source::Cache) as f64 / known as f64),
            pending: oldest(false),
            lock_wait: oldest(true),
        }
    }

    pub fn is_idle(&self) -> bool {
        self.calls == 0 && self.pending.or(self.lock_wait).is_none()
    }

    /// Not yet inert.
    pub fn names(&self) -> [String; 2] {
        let Mount { path, fstype } = (*self.subject.mount).clone();
        match &self.subject.workload {
            Some(workload) if self.ended => [format!("{} (ended)", workload.title()), path],
            Some(workload) => [workload.title(), path],
            None => [path, fstype],
        }
    }
}
