//! The totals of every series and mount, from their first call until some time after they end.

use std::{
    collections::BTreeMap,
    hash::{Hash, Hasher},
    sync::Arc,
    time::{Duration, Instant},
};

use foldhash::{HashMap, HashSet};
use profiler_records::{
    counts::{Counters, Op, OpCounters},
    names::{Mount, OVERFLOW, UNKNOWN, Workload},
};

use super::{kept::Kept, shares::Shares};
use crate::{
    identity::Anchor,
    probe::Audience,
    snapshot::{Home, MountTotals, ProbeSeries, Series, SeriesId, TableUse},
};

/// Mounts have a cap of their own, as high as that of series but no lower than this.
const LEAST_MOUNTS: usize = 256;

/// A workload, as one origin showed it.
pub struct Actor {
    pub workload: Arc<Workload>,
    /// None for `(overflow)` and `(unknown)`, which never end and take nobody's share.
    pub anchor: Option<Anchor>,
    pub job_cgroup: String,
    /// Whose share its series take.
    pub uid: u32,
    pub audience: Audience,
    /// Rises in the order in which origins were announced.
    pub serial: u64,
}

impl Actor {
    pub fn stand_in(name: &str) -> Self {
        let (workload, audience) = (Workload::plain(name), Audience { node: true, run: None });
        Self {
            workload: workload.into(),
            anchor: None,
            job_cgroup: String::new(),
            uid: 0,
            audience,
            serial: 0,
        }
    }
}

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
    /// With the workload as it was first published for its present owner.
    home: Arc<Home>,
    /// That of the newest actor with an owner.
    serial: u64,
    /// It is alive while one of these is.
    anchors: HashSet<Anchor>,
    series: HashMap<Arc<Mount>, Kept<Series>>,
    probes: HashMap<Arc<str>, Kept<ProbeSeries>>,
}

impl WorkloadEntry {
    fn note_owner(&mut self, actor: &Actor) {
        let seen = &actor.workload;
        let is_news = actor.serial > self.serial && !seen.job_id.is_empty();
        let Some(uid) = seen.ordinary_owner().filter(|_| is_news) else { return };
        self.serial = actor.serial;
        let (workload, later_owner) = match self.home.owner() {
            Some(owner) if owner == uid => return,
            // Its labels stay, in a new allocation, by which readers notice the change.
            None => {
                (Arc::new(Workload::clone(&self.home.workload)), Some((uid, seen.user.clone())))
            }
            // Another user's job has the same path, as in HTCondor's slots. The series go on as theirs.
            Some(_) => (seen.clone(), None),
        };
        self.series.values_mut().for_each(|it| it.touch().workload = workload.clone());
        self.probes.values_mut().for_each(|it| it.touch().workload = workload.clone());
        let home = Arc::make_mut(&mut self.home);
        (home.workload, home.later_owner) = (workload, later_owner);
    }

    fn note_anchors(&mut self) {
        if self.home.namespaces.is_some() {
            let namespaces = self.anchors.iter().filter_map(Anchor::namespace).collect();
            Arc::make_mut(&mut self.home).namespaces = Some(namespaces);
        }
    }
}

/// What a series gets if it does not exist yet.
struct NewSeries {
    id: SeriesId,
    holder: Option<u32>,
}

pub struct Ledger {
    workloads: HashMap<WorkloadKey, WorkloadEntry>,
    mounts: BTreeMap<Arc<Mount>, Kept<MountTotals>>,
    series_shares: Shares,
    mount_shares: Shares,
    last_id: u64,
    keep_finished: Duration,
}

impl Ledger {
    pub fn new(max_series: usize, keep_finished: Duration) -> Self {
        Self {
            workloads: HashMap::default(),
            mounts: BTreeMap::new(),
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

    pub fn add(&mut self, actor: &Actor, mount: &Arc<Mount>, op: Op, counts: &OpCounters) {
        let totals = self.mount(actor, mount).touch();
        *totals.counters.entry(op) += counts;
        let mount = totals.mount.clone();
        *self.series(actor, mount).touch().counters.entry(op) += counts;
    }

    /// The mount's totals, or those of `(overflow)` if it cannot have any.
    fn mount(&mut self, actor: &Actor, mount: &Arc<Mount>) -> &mut Kept<MountTotals> {
        let users_can_make_it = is_private(mount) || mount.fstype.starts_with("fuse");
        let uid = if users_can_make_it { actor.uid } else { 0 };
        let (mount, holder) = match self.mounts.contains_key(mount) || is_stand_in(mount) {
            true => (mount.clone(), None),
            false if self.mount_shares.take(uid) => (mount.clone(), Some(uid)),
            false => (Arc::new(Mount::new(OVERFLOW, "")), None),
        };
        let new = || {
            Kept::new(MountTotals { mount: mount.clone(), counters: Counters::default() }, holder)
        };
        self.mounts.entry(mount.clone()).or_insert_with(new)
    }

    /// The actor's series on the mount, or that of `(overflow)` if it cannot have one.
    fn series(&mut self, actor: &Actor, mount: Arc<Mount>) -> &mut Kept<Series> {
        let (entry, new) = self.admit(actor, |entry| entry.series.contains_key(&mount));
        entry.series.entry(mount.clone()).or_insert_with(|| {
            let (workload, counters) = (entry.home.workload.clone(), Counters::default());
            Kept::new(
                Series { id: new.id, workload, mount, counters, pending: Vec::new() },
                new.holder,
            )
        })
    }

    pub fn add_probe_calls(&mut self, actor: &Actor, probe: &Arc<str>, counts: &OpCounters) {
        let (entry, new) = self.admit(actor, |entry| entry.probes.contains_key(probe));
        let series = entry.probes.entry(probe.clone()).or_insert_with(|| {
            let (workload, counters) = (entry.home.workload.clone(), OpCounters::default());
            Kept::new(
                ProbeSeries { id: new.id, workload, probe: probe.clone(), counters },
                new.holder,
            )
        });
        series.touch().counters += counts;
    }

    /// The workload under which the actor's series is kept: its own, if it `has` the series or there
    /// is room for it, else `(overflow)`.
    fn admit(
        &mut self,
        actor: &Actor,
        has: impl Fn(&WorkloadEntry) -> bool,
    ) -> (&mut WorkloadEntry, NewSeries) {
        let key = WorkloadKey(actor.workload.clone());
        let exists = self.workloads.get(&key).is_some_and(&has);
        let holder = (!exists && actor.anchor.is_some()).then_some(actor.uid);
        if holder.is_some_and(|uid| !self.series_shares.take(uid)) {
            let (overflow, new) = self.admit(&Actor::stand_in(OVERFLOW), has);
            // So that its series on a container's own mount stay as long as that may.
            overflow.anchors.extend(actor.anchor.clone());
            return (overflow, new);
        }
        self.last_id += u64::from(!exists);
        let entry = self.workloads.entry(key).or_insert_with(|| WorkloadEntry {
            home: Arc::new(Home {
                workload: actor.workload.clone(),
                job_cgroup: actor.job_cgroup.clone(),
                later_owner: None,
                namespaces: actor.anchor.as_ref().and_then(Anchor::namespace).map(|_| Vec::new()),
            }),
            serial: 0,
            anchors: HashSet::default(),
            series: HashMap::default(),
            probes: HashMap::default(),
        });
        entry.note_owner(actor);
        if let Some(anchor) = actor.anchor.as_ref().filter(|anchor| !entry.anchors.contains(anchor))
        {
            entry.anchors.insert(anchor.clone());
            entry.note_anchors();
        }
        (entry, NewSeries { id: SeriesId(self.last_id), holder })
    }

    pub fn clear_pending(&mut self) {
        let all = self.workloads.values_mut().flat_map(|entry| entry.series.values_mut());
        all.filter(|series| !series.value.pending.is_empty())
            .for_each(|series| series.touch().pending.clear());
    }

    /// Notes a call that has not returned.
    pub fn add_pending(&mut self, actor: &Actor, mount: &Arc<Mount>, op: Op, age: Duration) {
        let mount = self.mount(actor, mount).value.mount.clone();
        let pending = &mut self.series(actor, mount).touch().pending;
        match pending.binary_search_by_key(&op, |(op, _)| *op) {
            Ok(at) => pending[at].1 = pending[at].1.max(age),
            Err(at) => pending.insert(at, (op, age)),
        }
    }

    /// Drops what has been finished for long enough. A series is finished once its workload or its
    /// mount is gone. A mount that only containers have lives as long as one of them.
    pub fn expire(&mut self, now: Instant, survey: &mut Survey<impl FnMut(&Anchor) -> bool>) {
        let keep = self.keep_finished;
        let mut with_series = HashMap::default();
        self.workloads.retain(|_, entry| {
            entry.anchors.retain(&mut survey.is_alive);
            entry.note_anchors();
            let endless = [OVERFLOW, UNKNOWN].contains(&entry.home.workload.cgroup.as_str());
            entry.series.retain(|mount, series| {
                let alive = match is_private(mount) {
                    true => !entry.anchors.is_empty(),
                    false => {
                        (endless || !entry.anchors.is_empty())
                            && (is_stand_in(mount) || survey.mounts.contains(mount))
                    }
                };
                let stays = series.stays(alive, now, keep, &mut self.series_shares);
                if stays {
                    *with_series.entry(mount.clone()).or_insert(false) |= alive;
                }
                stays
            });
            let alive = endless || !entry.anchors.is_empty();
            entry
                .probes
                .retain(|_, series| series.stays(alive, now, keep, &mut self.series_shares));
            !entry.series.is_empty() || !entry.probes.is_empty()
        });
        self.workloads.shrink_to(2 * self.workloads.len());
        self.mounts.retain(|mount, totals| {
            let alive = is_stand_in(mount)
                || survey.mounts.contains(mount)
                || with_series.get(mount) == Some(&true);
            let keep = if with_series.contains_key(mount) { Duration::MAX } else { keep };
            totals.stays(alive, now, keep, &mut self.mount_shares)
        });
    }

    pub fn all_series(&self) -> Vec<Arc<Series>> {
        let all = self.workloads.values().flat_map(|entry| entry.series.values());
        let mut all: Vec<_> = all.map(|series| series.value.clone()).collect();
        all.sort_unstable_by_key(|series| series.id);
        all
    }

    pub fn all_probe_series(&self) -> Vec<Arc<ProbeSeries>> {
        let all = self.workloads.values().flat_map(|entry| entry.probes.values());
        let mut all: Vec<_> = all.map(|series| series.value.clone()).collect();
        all.sort_unstable_by_key(|series| series.id);
        all
    }

    pub fn all_homes(&self) -> Vec<Arc<Home>> {
        let homes = self.workloads.values().map(|entry| &entry.home);
        let has_name = |it: &Workload| !it.job_id.is_empty() || !it.container.is_empty();
        homes.filter(|home| has_name(&home.workload)).cloned().collect()
    }

    pub fn all_mounts(&self) -> Vec<Arc<MountTotals>> {
        self.mounts.values().map(|totals| totals.value.clone()).collect()
    }

    pub fn tables(&self) -> [TableUse; 2] {
        [self.series_shares.table_use("series"), self.mount_shares.table_use("mounts")]
    }
}

/// Whether it exists only inside containers.
fn is_private(mount: &Mount) -> bool {
    mount.path.starts_with("container:")
}

/// Whether it is `(overflow)`, `(unknown)` or `(internal)`. There are few, and none ever ends.
fn is_stand_in(mount: &Mount) -> bool {
    mount.path.starts_with('(') && !mount.fstype.contains('.')
}
