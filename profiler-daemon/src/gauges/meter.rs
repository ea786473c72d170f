//! The resources of one record.
//!
//! A cgroup's figures include those below it. Each workload is given what the workloads below it
//! leave over, so that a record's sums are right. The job's own cgroup thus gets the CPU time of
//! steps that came and went between two readings.
//!
//! The kernel also tells what each process uses, up to its end. That makes up for what the readings
//! have missed, which is all of it where there is no cgroup.

use std::{
    borrow::Cow,
    collections::{BTreeMap, HashSet},
    ops::Bound,
    path::PathBuf,
    time::Duration,
};

use profiler_records::{
    counts::Source,
    names::OVERFLOW,
    record::{
        Record, Usage,
        usage::{CPU_NS, FETCHED_BYTES, MAJOR_FAULTS, MEMORY_BYTES, PEAK_MEMORY_BYTES, is_amount},
    },
};

use super::{
    cgroups::{Cgroups, processes},
    peaks::Peaks,
    source::{Reading, Subject},
    sources,
};
use crate::{
    identity,
    increments::{Effort, Inherited, MUCH_DATA},
    uptime::Uptime,
};

/// Of one container. The oldest go.
const MOST_NAMESPACES: usize = 4096;
/// Limits seldom change, and marks can ask for thousands of readings a second.
const LIMITS_PERIOD: Duration = Duration::from_secs(5);
/// A scheduler may set a job's limits for so long after it has made its cgroup.
const SETTING_UP: Duration = Duration::from_secs(2);

pub struct Meter {
    members: Members,
    /// By cgroup path. Workloads that share one are measured as the first of them.
    places: BTreeMap<String, Place>,
    /// How many of the record's workloads have been looked at.
    known: usize,
    read: Uptime,
    limits_read: Option<Uptime>,
    /// The bytes that had been read and written at the last reading.
    moved: u64,
    /// The CPU time that the kernel has told of, and that in the record.
    told_ns: u64,
    recorded_ns: u64,
    peaks: Peaks,
    pub inherited: Inherited,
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
    /// The CPU time of its processes.
    told_ns: u64,
}

impl Meter {
    pub fn new(start: Uptime) -> Self {
        Self {
            members: Members::Cgroups,
            places: BTreeMap::new(),
            known: 0,
            read: start,
            limits_read: None,
            moved: 0,
            told_ns: 0,
            recorded_ns: 0,
            peaks: Peaks::default(),
            inherited: Inherited::default(),
        }
    }

    /// For the children that `caller` makes from now on.
    pub fn of_run(caller: u32, now: Uptime) -> Self {
        Self { members: Members::Run { caller, pids: Vec::new() }, ..Self::new(now) }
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
        for place in meter.places.values_mut() {
            place.told_ns = place.values.get(CPU_NS).copied().unwrap_or(0);
            meter.recorded_ns += place.told_ns;
        }
        meter.told_ns = meter.recorded_ns;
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
    /// seldom when it is old. At once if it has `moved` enough to change its cache.
    pub fn due(&self, record: &Record, moved: u64) -> Uptime {
        if moved.saturating_sub(self.moved) >= MUCH_DATA.max(self.moved / 8) {
            return self.read;
        }
        let age = age(record);
        let (readings, seconds) = match self.members {
            Members::Run { .. } => (32, 10),
            _ => (4, 30),
        };
        let usual = (age / readings).min(Duration::from_secs(seconds));
        // A little less, since samples are not exactly an interval apart.
        self.read + usual.max(age / 360).min(Duration::from_secs(60)).mul_f32(0.98)
    }

    /// Takes in what processes of the workload at this place have used.
    pub fn learn(&mut self, record: &Record, workload: u32, effort: &Effort) -> Vec<Usage> {
        let Effort { actor, used, .. } = effort;
        let is_own = matches!(self.members, Members::Cgroups)
            && record.workloads[workload as usize].cgroup != OVERFLOW;
        let workload = if is_own { workload } else { 0 };
        let path = &record.workloads[workload as usize].cgroup;
        let place = self
            .places
            .entry(path.clone())
            .or_insert_with(|| Place { workload, ..Place::default() });
        place.told_ns += used.cpu_ns;
        if actor.is_overhead() {
            // What has been accounted for is not in the next reading.
            *place.values.entry(CPU_NS.into()).or_default() += used.cpu_ns;
            return Vec::new();
        }
        self.told_ns += used.cpu_ns;
        let own = (Usage::new(place.workload, 0).with(CPU_NS, Some(0)))
            .with(FETCHED_BYTES, Some(used.fetched_bytes))
            .with(MAJOR_FAULTS, Some(used.major_faults));
        let peak = used.peaks.iter().map(|&peak| self.peaks.add(peak)).max();
        let mut all = Vec::from_iter([own].into_iter().chain(peak.map(Self::peak)));
        // A place may lack some that the job's own was given before it was known.
        for place in self.places.values_mut() {
            let Some(lacking_ns @ 1..) = self.told_ns.checked_sub(self.recorded_ns) else { break };
            let known_ns = place.values.entry(CPU_NS.into()).or_default();
            let missed_ns = place.told_ns.saturating_sub(*known_ns).min(lacking_ns);
            if missed_ns != 0 {
                (*known_ns, self.recorded_ns) =
                    (*known_ns + missed_ns, self.recorded_ns + missed_ns);
                all.push(Usage::new(place.workload, 0).with(CPU_NS, Some(missed_ns)));
            }
        }
        all
    }

    /// The whole record has needed so much at some moment since the last reading.
    fn peak(bytes: u64) -> Usage {
        Usage::new(0, 0).with(PEAK_MEMORY_BYTES, Some(bytes))
    }

    pub fn read(
        &mut self,
        record: &Record,
        moved: u64,
        cgroups: &mut Cgroups,
        now: Uptime,
    ) -> Vec<Usage> {
        self.moved = moved;
        let mut all = self.read_each(record, cgroups, now);
        self.recorded_ns += all.iter().filter_map(|it| it.get(CPU_NS)).sum::<u64>();
        let needed =
            all.iter().filter_map(|it| it.get(MEMORY_BYTES)).reduce(|sum, more| sum + more);
        all.extend(needed.map(Self::peak));
        all
    }

    fn read_each(&mut self, record: &Record, cgroups: &mut Cgroups, now: Uptime) -> Vec<Usage> {
        let most_ns = (now - self.read + Duration::from_secs(5)).as_nanos() as u64;
        self.read = now;
        let is_being_set_up = age(record) < SETTING_UP && matches!(self.members, Members::Cgroups);
        let wants_limits = self.limits_read.is_none_or(|then| now - then >= LIMITS_PERIOD);
        if wants_limits && !is_being_set_up {
            self.limits_read = Some(now);
        }
        let inherited = self.inherited.clone();
        let subject = || Subject {
            cpus: record.header.node.cpus,
            inherited: inherited.clone(),
            is_being_set_up,
            ..Subject::default()
        };
        if let Members::Run { caller, pids } = &self.members {
            let folders = wants_limits.then(|| cgroups.of_process(*caller));
            let (confined_by, caller) = (folders.as_deref(), Some(*caller));
            let readings = read_all(&Subject { pids, confined_by, caller, ..subject() });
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
        let (mut all, mut is_deserted) = (Vec::new(), true);
        // A path sorts after those above it.
        for path in paths.into_iter().rev() {
            let Place { workload, folders, .. } = &self.places[&path];
            let confined_by = (*workload == 0 && wants_limits).then_some(&folders[..]);
            let readings = match self.members {
                Members::Cgroups => processes(&folders[0], |it| others.contains(it)).map(|pids| {
                    is_deserted &= pids.is_empty();
                    let has_fetched = *workload == 0 && has_fetched(record);
                    // The first workload holds all the others, and is read last.
                    let is_deserted = if *workload == 0 { is_deserted } else { pids.is_empty() };
                    read_all(&Subject {
                        folders,
                        pids: &pids,
                        is_deserted,
                        confined_by,
                        has_fetched,
                        ..subject()
                    })
                }),
                _ => {
                    let pids = &self.confined_processes(folders);
                    Some(read_all(&Subject { pids, confined_by, ..subject() }))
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

fn age(record: &Record) -> Duration {
    Duration::from_micros((record.header.end_us - record.header.start_us) as u64)
}

fn read_all(subject: &Subject) -> Vec<Reading> {
    sources::ALL.iter().flat_map(|read| read(subject)).collect()
}

fn has_fetched(record: &Record) -> bool {
    let transfers = record.totals.values().filter_map(|counters| counters.transfers.as_ref());
    let mut sources = transfers.map(|transfers| transfers.by_source);
    sources.any(|bytes| bytes[Source::Storage as usize] + bytes[Source::Unknown as usize] > 0)
}
