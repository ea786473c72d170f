//! Which rows are shown, and in what order.

use std::{cmp::Ordering, collections::BTreeMap, sync::Arc};

use clap::ValueEnum;
use profiler_records::{names::Workload, text::terminal::inert};

use super::{
    rows::{Row, Subject},
    source::{Activity, Window},
};
use crate::cli::typed;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Sort {
    Name,
    Bandwidth,
    Read,
    Write,
    Ops,
    Metadata,
    P50,
    P99,
    Cache,
    Stuck,
}

impl Sort {
    pub fn value(self, row: &Row) -> Option<f64> {
        match self {
            Self::Name => None,
            Self::Bandwidth => Some(row.read_bytes as f64 + row.write_bytes as f64),
            Self::Read => Some(row.read_bytes as f64),
            Self::Write => Some(row.write_bytes as f64),
            Self::Ops => Some(row.calls as f64),
            Self::Metadata => Some(row.metadata_calls as f64),
            Self::P50 => row.p50,
            Self::P99 => row.p99,
            Self::Cache => row.cache_share,
            Self::Stuck => row.pending,
        }
    }

    /// The key that is `steps` further right, going round.
    pub fn moved(self, steps: isize) -> Self {
        let all = Self::value_variants();
        all[(self as isize + steps).rem_euclid(all.len() as isize) as usize]
    }

    pub fn name(self) -> String {
        self.to_possible_value().map(|it| it.get_name().into()).unwrap_or_default()
    }
}

pub struct Query {
    pub sort: Sort,
    pub reversed: bool,
    pub filter: String,
    /// As typed. None stand for all.
    pub mounts: Vec<String>,
}

impl Query {
    /// The series that have each word of the filter in a name, as it is shown, in any case.
    pub fn matching<'a>(&'a self, window: &'a Window) -> impl Iterator<Item = &'a Activity> {
        let filter = self.filter.to_lowercase();
        window.series.iter().filter(move |Activity { workload, mount, .. }| {
            let is_meant = |it: &String| typed::is_mount(it, &mount.path);
            if !self.mounts.is_empty() && !self.mounts.iter().any(is_meant) {
                return false;
            }
            // So that the slash which a shell's completion adds does not matter.
            let folder = format!("{}/", mount.path.trim_end_matches('/'));
            filter.split_whitespace().all(|word| {
                let Workload { cgroup, image, container_id, pod, namespace, .. } = &**workload;
                let title = &workload.title();
                let names = [title, cgroup, image, container_id, pod, namespace];
                let mut names = names.into_iter().chain([&folder, &mount.fstype]);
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
