//! The resources of a job or a container.
//!
//! A cgroup's figures include those below it. Each workload is given what the workloads below it
//! leave over, so that a record's sums are right. The job's own cgroup thus gets the CPU time of
//! steps that came and went between two readings.

use std::{
    collections::{BTreeMap, HashSet},
    ops::Bound,
    time::{Duration, Instant},
};

use profiler_records::{
    counts::Source,
    record::{Record, Usage},
};

use super::{Gauges, Whereabouts, cgroup::Cgroup, period, process};
use crate::identity;

pub struct Meter {
    /// By cgroup path. Workloads that share one are measured as the first of them.
    places: BTreeMap<String, Place>,
    /// How many of the record's workloads have been looked at.
    known: usize,
    /// For a container that has no cgroup of its own, its mount namespaces.
    namespaces: Option<Vec<u32>>,
    read: Instant,
}

#[derive(Default)]
struct Place {
    workload: u32,
    /// None before it is looked for, and once it is gone.
    cgroup: Option<Cgroup>,
    /// What has been accounted for, without the places below.
    cpu_ns: u64,
    memory_bytes: u64,
    io_pressure_ns: u64,
    refault_bytes: u64,
}

impl Meter {
    pub fn new(start: Instant) -> Self {
        Self { places: BTreeMap::new(), known: 0, namespaces: None, read: start }
    }

    pub fn resuming(record: &Record, now: Instant) -> Self {
        // What was used during the gap is still on the cgroups' counters.
        let gap =
            profiler_records::record::micros(std::time::SystemTime::now()) - record.header.end_us;
        let gap = Duration::from_micros(gap.max(0) as u64) + Duration::from_secs(60);
        let mut meter = Self::new(now.checked_sub(gap).unwrap_or(now));
        for usage in record.points.iter().flat_map(|point| &point.usage) {
            let cgroup = record.workloads[usage.workload as usize].cgroup.clone();
            let new = || Place { workload: usage.workload, ..Place::default() };
            let place = meter.places.entry(cgroup).or_insert_with(new);
            place.cpu_ns += usage.cpu_ns.unwrap_or(0);
            place.refault_bytes += usage.refault_bytes.unwrap_or(0);
            place.io_pressure_ns += usage.io_pressure_ns.unwrap_or(0);
        }
        meter
    }

    /// From now on, only the processes in these mount namespaces count; with none, the whole cgroups do.
    pub fn confine_to(&mut self, namespaces: Option<Vec<u32>>) {
        self.namespaces = namespaces;
    }

    pub fn is_confined(&self) -> bool {
        self.namespaces.is_some()
    }

    pub fn holds(&self, record: &Record, place: &Whereabouts) -> bool {
        let is_inside = |all: &Vec<u32>| place.namespace.is_some_and(|own| all.contains(&own));
        record.workloads.first().is_some_and(|top| place.is_below(&top.cgroup))
            && self.namespaces.as_ref().is_none_or(is_inside)
    }

    fn find_cgroups(&mut self, record: &Record, gauges: &mut Gauges) {
        for (workload, it) in (0..).zip(&record.workloads).skip(self.known) {
            let new = || Place { workload, ..Place::default() };
            let place = self.places.entry(it.cgroup.clone()).or_insert_with(new);
            if place.cgroup.is_none() {
                place.cgroup = Cgroup::new(&gauges.folders(&it.cgroup));
            }
        }
        self.known = record.workloads.len();
    }

    pub fn is_alive(&mut self, record: &Record, gauges: &mut Gauges) -> bool {
        self.find_cgroups(record, gauges);
        let Some(top) = record.workloads.first() else { return false };
        match self.places.get(&top.cgroup).and_then(|place| place.cgroup.as_ref()) {
            None => !self.is_confined() && !gauges.folders(&top.cgroup).is_empty(),
            Some(cgroup) if self.is_confined() => !self.confined_processes(cgroup).is_empty(),
            Some(cgroup) => cgroup.folder.is_dir(),
        }
    }

    fn confined_processes(&self, cgroup: &Cgroup) -> Vec<u32> {
        let namespaces = self.namespaces.as_deref().unwrap_or_default();
        let mut pids = cgroup.processes(|_| false).unwrap_or_default();
        pids.retain(|&pid| {
            identity::mount_namespace(pid).is_some_and(|it| namespaces.contains(&it))
        });
        pids
    }

    pub fn is_due(&self, record: &Record, now: Instant) -> bool {
        let age = Duration::from_micros((record.header.end_us - record.header.start_us) as u64);
        now - self.read >= period(age, 4, 30)
    }

    pub fn read(&mut self, record: &Record, gauges: &mut Gauges, now: Instant) -> Vec<Usage> {
        self.find_cgroups(record, gauges);
        // More than this was used before the record began, by what is older than the daemon.
        let most_ns = (now - self.read + Duration::from_secs(5)).as_nanos() as u64;
        let most_cpu_ns = most_ns.saturating_mul(record.header.node.cpus.into());
        self.read = now;
        let cgroups = self.places.values().filter_map(|place| place.cgroup.as_ref());
        let folders: HashSet<_> = cgroups.map(|cgroup| cgroup.folder.clone()).collect();
        let living = self.places.iter().filter(|(_, place)| place.cgroup.is_some());
        let mut all = Vec::new();
        // A path sorts after those above it.
        for path in Vec::from_iter(living.map(|(path, _)| path.clone()).rev()) {
            let (first, last) = (format!("{path}/"), format!("{path}0"));
            let below = self.places.range((Bound::Included(first), Bound::Excluded(last)));
            let (cpu_below, memory_below) =
                below.fold((0, 0), |sum, (_, it)| (sum.0 + it.cpu_ns, sum.1 + it.memory_bytes));
            let found =
                self.places[&path].cgroup.as_ref().and_then(|cgroup| match self.namespaces {
                    Some(_) => Some(self.read_processes(cgroup)),
                    None => read_cgroup(cgroup, &folders, memory_below),
                });
            let Some(place) = self.places.get_mut(&path) else { continue };
            place.memory_bytes = found.and_then(|usage| usage.memory_bytes).unwrap_or(0);
            let Some(usage) = found else {
                place.cgroup = None;
                continue;
            };
            let own_cpu_ns = usage.cpu_ns.map(|all| all.saturating_sub(cpu_below));
            // The first workload has them for all, and only what fetches can have any.
            let has_refaults =
                place.workload == 0 && self.namespaces.is_none() && has_fetched(record);
            let refaults =
                place.cgroup.as_ref().filter(|_| has_refaults).and_then(Cgroup::refault_bytes);
            all.push(Usage {
                refault_bytes: grown(&mut place.refault_bytes, refaults, u64::MAX),
                workload: place.workload,
                cpu_ns: grown(&mut place.cpu_ns, own_cpu_ns, most_cpu_ns),
                io_pressure_ns: grown(&mut place.io_pressure_ns, usage.io_pressure_ns, most_ns),
                ..usage
            });
        }
        all
    }

    fn read_processes(&self, cgroup: &Cgroup) -> Usage {
        let pids = self.confined_processes(cgroup);
        let usage = process::usage(&pids);
        Usage { cpu_ns: process::cpu_ns(None, pids), ..usage }
    }
}

fn has_fetched(record: &Record) -> bool {
    let transfers = record.totals.values().filter_map(|counters| counters.transfers.as_ref());
    let mut sources = transfers.map(|transfers| transfers.by_source);
    sources.any(|bytes| bytes[Source::Storage as usize] + bytes[Source::Unknown as usize] > 0)
}

/// Its times are since the cgroup was made. None if that is gone.
fn read_cgroup(
    cgroup: &Cgroup,
    others: &HashSet<std::path::PathBuf>,
    memory_below: u64,
) -> Option<Usage> {
    let pids = cgroup.processes(|folder| others.contains(folder))?;
    let reading = cgroup.read();
    let usage = match reading.memory_bytes {
        // Without the memory controller, the processes tell.
        None => process::usage(&pids),
        Some(bytes) => Usage {
            memory_bytes: Some(bytes.saturating_sub(memory_below)),
            peak_memory_bytes: reading.peak_memory_bytes.max(Some(bytes)),
            descriptors: Some(process::descriptors(&pids)),
            ..Usage::default()
        },
    };
    Some(Usage { cpu_ns: reading.cpu_ns, io_pressure_ns: reading.io_pressure_ns, ..usage })
}

/// How much a counter has grown beyond what is `accounted` for, unless that is more than can be.
pub fn grown(accounted: &mut u64, counter: Option<u64>, most: u64) -> Option<u64> {
    let more = counter?.saturating_sub(*accounted);
    *accounted += more;
    (more <= most).then_some(more)
}
