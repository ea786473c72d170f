//! The resources of one record.
//!
//! A cgroup's figures include those below it. Each workload is given what the workloads below it
//! leave over, so that a record's sums are right. The job's own cgroup thus gets the CPU time of
//! steps that came and went between two readings.

use std::{
    borrow::Cow,
    collections::{BTreeMap, HashSet},
    ops::Bound,
    path::PathBuf,
    time::Duration,
};

use profiler_records::{
    counts::Source,
    record::{Record, Usage, usage::is_amount},
};

use super::{
    cgroups::{Cgroups, processes},
    source::{Reading, Subject},
    sources,
};
use crate::{identity, uptime::Uptime};

/// Of one container. The oldest go.
const MOST_NAMESPACES: usize = 4096;

pub struct Meter {
    members: Members,
    /// By cgroup path. Workloads that share one are measured as the first of them.
    places: BTreeMap<String, Place>,
    /// How many of the record's workloads have been looked at.
    known: usize,
    read: Uptime,
}

enum Members {
    Cgroups,
    /// Of a container that has no cgroup of its own: the processes in these mount namespaces.
    Namespaces(Vec<u32>),
    Run {
        caller: u32,
        pids: Vec<u32>,
    },
}

#[derive(Default)]
struct Place {
    workload: u32,
    /// Empty once its cgroup is gone.
    folders: Vec<PathBuf>,
    /// Of each amount, what has been accounted for, and of each level the last. Both without the places below.
    values: BTreeMap<Cow<'static, str>, u64>,
}

impl Meter {
    pub fn new(start: Uptime) -> Self {
        Self { members: Members::Cgroups, places: BTreeMap::new(), known: 0, read: start }
    }

    /// For the children that `caller` makes from now on.
    pub fn of_run(caller: u32, record: &Record, cgroups: &mut Cgroups, now: Uptime) -> Self {
        let mut meter =
            Self { members: Members::Run { caller, pids: Vec::new() }, ..Self::new(now) };
        meter.read(record, cgroups, now);
        meter
    }

    /// Goes on after an earlier daemon, whose record ends at `end` and has all its points.
    pub fn resuming(record: &Record, end: Uptime) -> Self {
        // What was used since its last reading is still on the cgroups' counters.
        let mut meter = Self::new(Uptime(end.0 - 60_000_000));
        for usage in record.points.iter().flat_map(|point| &point.usage) {
            let cgroup = record.workloads[usage.workload as usize].cgroup.clone();
            let new = || Place { workload: usage.workload, ..Place::default() };
            let place = meter.places.entry(cgroup).or_insert_with(new);
            for (gauge, amount) in usage.values().filter(|(gauge, _)| is_amount(gauge)) {
                let sum = place.values.entry(gauge.to_owned().into()).or_default();
                *sum = sum.saturating_add(amount);
            }
        }
        meter
    }

    /// From now on, only the processes in this mount namespace count, and those in earlier ones.
    pub fn confine_to(&mut self, namespace: Option<u32>) {
        let mut all = self.namespaces().unwrap_or_default().to_vec();
        all.extend(namespace.filter(|it| !all.contains(it)));
        all.drain(..all.len().saturating_sub(MOST_NAMESPACES));
        self.members = Members::Namespaces(all);
    }

    pub fn namespaces(&self) -> Option<&[u32]> {
        if let Members::Namespaces(all) = &self.members { Some(all) } else { None }
    }

    pub fn set_processes(&mut self, now: &[u32]) {
        if let Members::Run { pids, .. } = &mut self.members {
            now.clone_into(pids);
        }
    }

    /// Whether it is of a run that has this process.
    pub fn follows(&self, pid: u32) -> bool {
        matches!(&self.members, Members::Run { pids, .. } if pids.contains(&pid))
    }

    /// The processes of a container without a cgroup of its own, which is in this one.
    pub fn confined_processes(&self, folders: &[PathBuf]) -> Vec<u32> {
        let namespaces = self.namespaces().unwrap_or_default();
        let mut pids = folders.first().and_then(|it| processes(it, |_| false)).unwrap_or_default();
        pids.retain(|&pid| {
            identity::mount_namespace(pid).is_some_and(|it| namespaces.contains(&it))
        });
        pids
    }

    /// When to read next: often while the record is young, when a reading more or less matters, and
    /// seldom when it is old.
    pub fn due(&self, record: &Record) -> Uptime {
        let age = Duration::from_micros((record.header.end_us - record.header.start_us) as u64);
        let (readings, seconds) = match self.members {
            Members::Run { .. } => (32, 10),
            _ => (4, 30),
        };
        let usual = (age / readings).min(Duration::from_secs(seconds));
        // A little less, since samples are not exactly an interval apart.
        self.read + usual.max(age / 360).min(Duration::from_secs(60)).mul_f32(0.98)
    }

    pub fn read(&mut self, record: &Record, cgroups: &mut Cgroups, now: Uptime) -> Vec<Usage> {
        let most_ns = (now - self.read + Duration::from_secs(5)).as_nanos() as u64;
        self.read = now;
        let cpus = record.header.node.cpus;
        if let Members::Run { caller, pids } = &self.members {
            let subject = Subject { pids, parent: Some(*caller), cpus, ..Subject::default() };
            let readings = read_all(&subject);
            return vec![self.account("", readings, most_ns)];
        }

        for (workload, it) in (0..).zip(&record.workloads).skip(self.known) {
            let new = || Place { workload, ..Place::default() };
            let place = self.places.entry(it.cgroup.clone()).or_insert_with(new);
            if place.folders.is_empty() {
                place.folders = cgroups.folders(&it.cgroup).unwrap_or_default();
            }
        }
        self.known = record.workloads.len();
        let living = self.places.iter().filter_map(|(path, it)| Some((path, it.folders.first()?)));
        let (paths, others): (Vec<_>, HashSet<_>) =
            living.map(|(a, b)| (a.clone(), b.clone())).unzip();
        let mut all = Vec::new();
        // A path sorts after those above it.
        for path in paths.into_iter().rev() {
            let Place { workload, folders, .. } = &self.places[&path];
            let readings = match self.members {
                Members::Cgroups => processes(&folders[0], |it| others.contains(it)).map(|pids| {
                    let has_fetched = *workload == 0 && has_fetched(record);
                    read_all(&Subject { folders, pids: &pids, parent: None, has_fetched, cpus })
                }),
                _ => {
                    let pids = &self.confined_processes(folders);
                    Some(read_all(&Subject { pids, cpus, ..Subject::default() }))
                }
            };
            match readings {
                Some(readings) => all.push(self.account(&path, readings, most_ns)),
                None => {
                    let gone = self.places.entry(path).or_default();
                    gone.folders.clear();
                    gone.values.retain(|gauge, _| is_amount(gauge));
                }
            }
        }
        all
    }

    /// What is the place's own, and new since the reading before, which was under `most_ns` ago.
    fn account(&mut self, path: &str, readings: Vec<Reading>, most_ns: u64) -> Usage {
        let mut usage = Usage::default();
        for Reading { gauge, mut value, is_nested, most_per_ns } in readings {
            if is_nested {
                let (first, last) = (format!("{path}/"), format!("{path}0"));
                let below = self.places.range((Bound::Included(first), Bound::Excluded(last)));
                value =
                    value.saturating_sub(below.filter_map(|(_, it)| it.values.get(gauge)).sum());
            }
            let known =
                self.places.entry(path.into()).or_default().values.entry(gauge.into()).or_default();
            let before = if is_amount(gauge) { *known } else { 0 };
            *known = value.max(before);
            if most_per_ns.is_none_or(|most| *known - before <= most.saturating_mul(most_ns)) {
                usage.note(gauge, *known - before);
            }
        }
        usage.workload = self.places.get(path).map_or(0, |place| place.workload);
        usage
    }
}

fn read_all(subject: &Subject) -> Vec<Reading> {
    sources::ALL.iter().flat_map(|read| read(subject)).collect()
}

fn has_fetched(record: &Record) -> bool {
    let transfers = record.totals.values().filter_map(|counters| counters.transfers.as_ref());
    let mut sources = transfers.map(|transfers| transfers.by_source);
    sources.any(|bytes| bytes[Source::Storage as usize] + bytes[Source::Unknown as usize] > 0)
}
