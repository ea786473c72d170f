//! The totals of every series and mount, from their first call until some time after they end.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
    time::{Duration, Instant},
};

use super::shares::Shares;
use crate::{
    identity::Anchor,
    snapshot::{
        Counters, Mount, MountTotals, OVERFLOW, Op, OpCounters, Series, SeriesId, TableUse,
        UNKNOWN, Workload,
    },
};

/// Mounts have a cap of their own, as high as that of series but no lower than this.
const LEAST_MOUNTS: usize = 256;

/// A workload, as one origin showed it.
pub struct Actor {
    pub workload: Arc<Workload>,
    /// None for `(overflow)` and `(unknown)`, which never end and take nobody's share.
    pub anchor: Option<Anchor>,
    /// Whose share its series take.
    pub uid: u32,
}

/// What exists at one moment.
pub struct Survey<F> {
    pub mounts: HashSet<Mount>,
    pub is_alive: F,
}

/// `cgroup` and `container`.
type WorkloadKey = (String, String);

struct WorkloadEntry {
    /// As it was first published.
    workload: Arc<Workload>,
    /// It is alive while one of these is.
    anchors: HashSet<Anchor>,
    series: HashMap<Arc<Mount>, Kept<Series>>,
}

struct Kept<T> {
    value: Arc<T>,
    /// Whose share it takes.
    holder: Option<u32>,
    /// Since when it has been found finished, with no call after.
    finished: Option<Instant>,
}

impl<T> Kept<T> {
    /// Notes what a survey found, and returns whether it stays.
    fn stays(&mut self, alive: bool, now: Instant, keep: Duration, shares: &mut Shares) -> bool {
        self.finished = if alive { None } else { self.finished.or(Some(now)) };
        let stays = self.finished.is_none_or(|since| now - since < keep);
        if let Some(uid) = self.holder.filter(|_| !stays) {
            shares.give_back(uid);
        }
        stays
    }
}

pub struct Ledger {
    workloads: HashMap<WorkloadKey, WorkloadEntry>,
    mounts: BTreeMap<Arc<Mount>, Kept<MountTotals>>,
    series_shares: Shares,
    mount_shares: Shares,
    next_id: u64,
    keep_finished: Duration,
}

impl Ledger {
    pub fn new(max_series: usize, keep_finished: Duration) -> Self {
        Self {
            workloads: HashMap::new(),
            mounts: BTreeMap::new(),
            series_shares: Shares::new(max_series),
            mount_shares: Shares::new(max_series.max(LEAST_MOUNTS)),
            next_id: 0,
            keep_finished,
        }
    }

    pub fn add(&mut self, actor: &Actor, mount: &Arc<Mount>, op: Op, counts: &OpCounters) {
        let totals = self.mount(actor, mount);
        totals.finished = None;
        *Arc::make_mut(&mut totals.value).counters.entry(op) += counts;
        let mount = totals.value.mount.clone();
        let series = self.series(actor, mount);
        series.finished = None;
        *Arc::make_mut(&mut series.value).counters.entry(op) += counts;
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
        self.mounts.entry(mount.clone()).or_insert_with(|| Kept {
            value: Arc::new(MountTotals { mount, counters: Counters::default() }),
            holder,
            finished: None,
        })
    }

    /// The actor's series on the mount, or that of `(overflow)` if it cannot have one.
    fn series(&mut self, actor: &Actor, mount: Arc<Mount>) -> &mut Kept<Series> {
        let key = (actor.workload.cgroup.clone(), actor.workload.container.clone());
        let exists =
            self.workloads.get(&key).is_some_and(|entry| entry.series.contains_key(&mount));
        let holder = (!exists && actor.anchor.is_some()).then_some(actor.uid);
        if holder.is_some_and(|uid| !self.series_shares.take(uid)) {
            return self.series(
                &Actor { workload: Arc::new(Workload::plain(OVERFLOW)), anchor: None, uid: 0 },
                mount,
            );
        }
        let entry = self.workloads.entry(key).or_insert_with(|| WorkloadEntry {
            workload: actor.workload.clone(),
            anchors: HashSet::new(),
            series: HashMap::new(),
        });
        if let Some(anchor) = actor.anchor.as_ref().filter(|anchor| !entry.anchors.contains(anchor))
        {
            entry.anchors.insert(anchor.clone());
        }
        entry.series.entry(mount.clone()).or_insert_with(|| {
            self.next_id += 1;
            let series = Series {
                id: SeriesId(self.next_id),
                workload: entry.workload.clone(),
                mount,
                counters: Counters::default(),
                pending: Vec::new(),
            };
            Kept { value: Arc::new(series), holder, finished: None }
        })
    }

    /// Drops what has been finished for long enough. A series is finished once its workload or its
    /// mount is gone. A mount that only containers have lives as long as one of them.
    pub fn expire(&mut self, now: Instant, mut survey: Survey<impl FnMut(&Anchor) -> bool>) {
        let keep = self.keep_finished;
        let mut with_series = HashMap::new();
        self.workloads.retain(|_, entry| {
            entry.anchors.retain(&mut survey.is_alive);
            let endless = [OVERFLOW, UNKNOWN].contains(&entry.workload.cgroup.as_str());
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
            !entry.series.is_empty()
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
