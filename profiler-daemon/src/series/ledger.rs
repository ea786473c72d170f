//! The totals of every series and mount, from their first call until some time after they end.

use std::{
    collections::{BTreeMap, BTreeSet},
    hash::{Hash, Hasher},
    sync::Arc,
    time::Duration,
};

use foldhash::{HashMap, HashSet};
use profiler_records::{
    counts::{Counters, OpCounters},
    names::{Mount, OVERFLOW, UNKNOWN, Workload},
};

use super::kept::Kept;
use crate::{
    identity::Anchor,
    increments::{Increment, ProbeIncrement, Sample, Scope},
    shares::Shares,
    snapshot::{MountTotals, ProbeSeries, Series, SeriesId, TableUse},
    uptime::Uptime,
};

/// Mounts have a cap of their own, as high as that of series but no lower than this.
const LEAST_MOUNTS: usize = 256;

/// What exists at one moment.
pub struct Survey<F> {
    pub mounts: std::collections::HashSet<Mount>,
    pub is_alive: F,
}

/// Compares by `cgroup` and `container`.
struct WorkloadKey(Arc<Workload>);

impl PartialEq for WorkloadKey {
    fn eq(&self, Self(other): &Self) -> bool {
        (&self.0.cgroup, &self.0.container) == (&other.cgroup, &other.container)
    }
}

impl Eq for WorkloadKey {}

impl Hash for WorkloadKey {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.0.cgroup, &self.0.container).hash(state);
    }
}

struct WorkloadEntry {
    /// As it was first published for its present owner.
    labels: Arc<Workload>,
    /// Unless that is root. It may have turned up after the labels were published.
    owner: Option<u32>,
    /// That of the newest scope with an owner.
    serial: u64,
    /// It is alive while one of these is.
    anchors: HashSet<Anchor>,
    series: HashMap<Arc<Mount>, SeriesId>,
    probes: HashMap<Arc<str>, SeriesId>,
}

impl WorkloadEntry {
    fn is_stand_in(&self) -> bool {
        [OVERFLOW, UNKNOWN].contains(&self.labels.cgroup.as_str())
    }
}

/// What a series gets if it does not exist yet.
struct NewSeries {
    id: SeriesId,
    holder: Option<u32>,
}

pub struct Ledger {
    workloads: HashMap<WorkloadKey, WorkloadEntry>,
    series: BTreeMap<SeriesId, Kept<Series>>,
    probes: BTreeMap<SeriesId, Kept<ProbeSeries>>,
    mounts: BTreeMap<Arc<Mount>, Kept<MountTotals>>,
    /// The series of a scope on a volume, by their serials. It saves comparing names for each increment.
    known: HashMap<(u64, u64), SeriesId>,
    /// Those that showed a call that had not returned.
    pending: Vec<SeriesId>,
    series_shares: Shares,
    mount_shares: Shares,
    last_id: u64,
    keep_finished: Duration,
}

impl Ledger {
    pub fn new(max_series: usize, keep_finished: Duration) -> Self {
        Self {
            workloads: HashMap::default(),
            series: BTreeMap::new(),
            probes: BTreeMap::new(),
            mounts: BTreeMap::new(),
            known: HashMap::default(),
            pending: Vec::new(),
            series_shares: Shares::new(max_series),
            mount_shares: Shares::new(max_series.max(LEAST_MOUNTS)),
            last_id: 0,
            keep_finished,
        }
    }

    /// No series is dropped to meet a lower cap.
    pub fn set_limits(&mut self, max_series: usize, keep_finished: Duration) {
        self.series_shares.resize(max_series);
        self.mount_shares.resize(max_series.max(LEAST_MOUNTS));
        self.keep_finished = keep_finished;
    }

    pub fn add(&mut self, sample: &Sample) {
        for id in self.pending.drain(..) {
            self.series.entry(id).and_modify(|series| series.touch().pending.clear());
        }
        let on_node = |scope: &Scope| scope.is_on_node;
        sample.increments.iter().filter(|it| on_node(&it.scope)).for_each(|it| self.add_calls(it));
        sample
            .probes
            .iter()
            .filter(|it| on_node(&it.scope))
            .for_each(|it| self.add_probe_calls(it));
    }

    fn add_calls(&mut self, increment: &Increment) {
        let Increment { scope, volume, op, calls, pending_ns, .. } = increment;
        let known = self.known.get(&(scope.serial, volume.serial)).copied();
        let id = known.unwrap_or_else(|| self.series_of(increment));
        let Some(series) = self.series.get_mut(&id).map(Kept::touch) else { return };
        if *pending_ns > 0 {
            let age = Duration::from_nanos(*pending_ns);
            match series.pending.binary_search_by_key(op, |(op, _)| *op) {
                Ok(at) => series.pending[at].1 = series.pending[at].1.max(age),
                Err(at) => series.pending.insert(at, (*op, age)),
            }
            self.pending.push(id);
        }
        if !calls.is_empty() {
            calls.add_to(series.counters.entry(*op), op.moves_data());
            if let Some(totals) = self.mounts.get_mut(&series.mount) {
                calls.add_to(totals.touch().counters.entry(*op), op.moves_data());
            }
        }
    }

    /// The mount, or `(overflow)` if it cannot have totals.
    fn admit_mount(&mut self, scope: &Scope, mount: &Arc<Mount>) -> Arc<Mount> {
        let users_can_make_it = is_private(mount) || mount.fstype.starts_with("fuse");
        let uid = if users_can_make_it { scope.uid } else { 0 };
        let (mount, holder) = match self.mounts.contains_key(mount) || is_stand_in(mount) {
            true => (mount.clone(), None),
            false if self.mount_shares.take(uid) => (mount.clone(), Some(uid)),
            false => (Arc::new(Mount::new(OVERFLOW, "")), None),
        };
        let new = || {
            Kept::new(MountTotals { mount: mount.clone(), counters: Counters::default() }, holder)
        };
        self.mounts.entry(mount.clone()).or_insert_with(new).value.mount.clone()
    }

    /// The scope's series on the mount, or that of `(overflow)` if it cannot have one.
    fn series_of(&mut self, Increment { scope, volume, .. }: &Increment) -> SeriesId {
        let mount = self.admit_mount(scope, &volume.mount);
        let (entry, new) = self.admit(scope, |entry| entry.series.contains_key(&mount));
        let (id, workload) =
            (*entry.series.entry(mount.clone()).or_insert(new.id), entry.labels.clone());
        // What overflows gets another chance with its next counts.
        if workload.cgroup == scope.workload.cgroup && mount == volume.mount {
            self.known.insert((scope.serial, volume.serial), id);
        }
        self.series.entry(id).or_insert_with(|| {
            let (counters, pending) = Default::default();
            Kept::new(Series { id, workload, mount, counters, pending }, new.holder)
        });
        id
    }

    fn add_probe_calls(&mut self, ProbeIncrement { scope, probe, calls }: &ProbeIncrement) {
        let (entry, new) = self.admit(scope, |entry| entry.probes.contains_key(probe));
        let (id, workload) =
            (*entry.probes.entry(probe.clone()).or_insert(new.id), entry.labels.clone());
        let series = self.probes.entry(id).or_insert_with(|| {
            let (probe, counters) = (probe.clone(), OpCounters::default());
            Kept::new(ProbeSeries { id, workload, probe, counters }, new.holder)
        });
        calls.add_to(&mut series.touch().counters, false);
    }

    /// The workload under which the scope's series is kept: its own, if it `has` the series or there
    /// is room for it, else `(overflow)`.
    fn admit(
        &mut self,
        scope: &Scope,
        has: impl Fn(&WorkloadEntry) -> bool,
    ) -> (&mut WorkloadEntry, NewSeries) {
        let key = WorkloadKey(scope.workload.clone());
        let exists = self.workloads.get(&key).is_some_and(&has);
        let holder = (!exists && scope.anchor.is_some()).then_some(scope.uid);
        if holder.is_some_and(|uid| !self.series_shares.take(uid)) {
            let (overflow, new) = self.admit(&Scope::stand_in(0, OVERFLOW), has);
            // So that its series on a container's own mount stay as long as that may.
            overflow.anchors.extend(scope.anchor.clone());
            return (overflow, new);
        }
        self.last_id += u64::from(!exists);
        let entry = self.workloads.entry(key).or_insert_with(|| WorkloadEntry {
            labels: scope.workload.clone(),
            owner: None,
            serial: 0,
            anchors: HashSet::default(),
            series: HashMap::default(),
            probes: HashMap::default(),
        });
        let is_news = scope.serial > entry.serial && !scope.workload.job_id.is_empty();
        if let Some(uid) = scope.workload.ordinary_owner().filter(|_| is_news) {
            entry.serial = scope.serial;
            // Another user's job has the same path, as in HTCondor's slots. The series go on as theirs.
            if entry.owner.replace(uid).is_some_and(|earlier| earlier != uid) {
                entry.labels = scope.workload.clone();
                for &id in entry.series.values().chain(entry.probes.values()) {
                    self.series
                        .entry(id)
                        .and_modify(|it| it.touch().workload = entry.labels.clone());
                    self.probes
                        .entry(id)
                        .and_modify(|it| it.touch().workload = entry.labels.clone());
                }
            }
        }
        entry.anchors.extend(scope.anchor.clone());
        (entry, NewSeries { id: SeriesId(self.last_id), holder })
    }

    /// Drops what has been finished for long enough. A series is finished once its workload or its
    /// mount is gone. A mount that only containers have lives as long as one of them.
    pub fn expire(&mut self, now: Uptime, survey: &mut Survey<impl FnMut(&Anchor) -> bool>) {
        let (keep, shares) = (self.keep_finished, &mut self.series_shares);
        let (mut with_series, mut has_changed) = (HashMap::default(), false);
        self.workloads.retain(|_, entry| {
            let before = (entry.anchors.len(), entry.series.len());
            entry.anchors.retain(&mut survey.is_alive);
            let is_anchored = !entry.anchors.is_empty();
            let alive = is_anchored || entry.is_stand_in();
            entry.series.retain(|mount, id| {
                let alive = match is_private(mount) {
                    true => is_anchored,
                    false => alive && (is_stand_in(mount) || survey.mounts.contains(mount)),
                };
                let stays = stays(&mut self.series, id, |it| it.stays(alive, now, keep, shares));
                if stays {
                    *with_series.entry(mount.clone()).or_insert(false) |= alive;
                }
                stays
            });
            (entry.probes).retain(|_, id| {
                stays(&mut self.probes, id, |it| it.stays(alive, now, keep, shares))
            });
            has_changed |= before != (entry.anchors.len(), entry.series.len());
            !entry.series.is_empty() || !entry.probes.is_empty()
        });
        self.workloads.shrink_to(2 * self.workloads.len());
        // New origins keep coming in a cgroup that lasts, one for each run or container.
        if has_changed || self.known.len() > 8 * self.series.len() {
            self.known = HashMap::default();
        }
        self.mounts.retain(|mount, totals| {
            let alive = is_stand_in(mount)
                || survey.mounts.contains(mount)
                || with_series.get(mount) == Some(&true);
            let keep = if with_series.contains_key(mount) { Duration::MAX } else { keep };
            totals.stays(alive, now, keep, &mut self.mount_shares)
        });
    }

    /// The labels of each workload that may be alive, with each of its anchors.
    pub fn anchored(&self) -> impl Iterator<Item = (&Arc<Workload>, &Anchor)> {
        self.workloads.values().flat_map(|it| it.anchors.iter().map(|anchor| (&it.labels, anchor)))
    }

    /// The series of the workloads that the last survey found gone.
    pub fn ended(&self) -> BTreeSet<SeriesId> {
        let gone = self.workloads.values().filter(|it| it.anchors.is_empty() && !it.is_stand_in());
        gone.flat_map(|it| it.series.values().copied()).collect()
    }

    pub fn all_series(&self) -> Vec<Arc<Series>> {
        self.series.values().map(|series| series.value.clone()).collect()
    }

    pub fn all_probe_series(&self) -> Vec<Arc<ProbeSeries>> {
        self.probes.values().map(|series| series.value.clone()).collect()
    }

    pub fn all_mounts(&self) -> Vec<Arc<MountTotals>> {
        self.mounts.values().map(|totals| totals.value.clone()).collect()
    }

    pub fn tables(&self) -> [TableUse; 2] {
        [self.series_shares.table_use("series"), self.mount_shares.table_use("mounts")]
    }
}

/// Removes a series unless it passes the test, and returns whether it did.
fn stays<T>(
    all: &mut BTreeMap<SeriesId, T>,
    id: &SeriesId,
    test: impl FnOnce(&mut T) -> bool,
) -> bool {
    let stays = all.get_mut(id).is_some_and(test);
    if !stays {
        all.remove(id);
    }
    stays
}

/// Whether it exists only inside containers.
fn is_private(mount: &Mount) -> bool {
    mount.path.starts_with("container:")
}

/// Whether it is `(overflow)`, `(unknown)` or `(internal)`. There are few, and none ever ends.
fn is_stand_in(mount: &Mount) -> bool {
    mount.path.starts_with('(') && !mount.fstype.contains('.')
}
