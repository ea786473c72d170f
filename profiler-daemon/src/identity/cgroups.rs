//! What a task's cgroup paths say, believing each directory only as far as its maker is trusted.

use std::{cmp::Reverse, ffi::OsStr, os::unix::ffi::OsStrExt, path::PathBuf};

use super::{
    Settings,
    runtimes::{self, InCgroup, kubernetes},
    schedulers::{self, Job},
    text,
};
use crate::sighting::{CgroupPath, Directory};

const MAX_LABEL_BYTES: usize = 1024;

/// A directory of one hierarchy.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Cgroup {
    pub hierarchy: u32,
    /// Without the leading slash.
    pub path: PathBuf,
}

impl Cgroup {
    /// Its path, as a workload's `cgroup` has it.
    pub fn label(&self) -> String {
        let path = format!("/{}", text::label(self.path.as_os_str().as_bytes()));
        text::bounded(path, MAX_LABEL_BYTES)
    }
}

#[derive(Debug, Default)]
pub struct Reading {
    /// The workload's own directory.
    pub cgroup: Cgroup,
    /// With the job's own directory.
    pub job: Option<(Job, Cgroup)>,
    /// With the user who made its cgroup.
    pub container: Option<(InCgroup, u32)>,
    pub monitor: Option<InCgroup>,
    pub pod_uid: String,
    pub unit: String,
    /// Whose slice it is in.
    pub uid: Option<u32>,
}

pub fn read(paths: &[CgroupPath], settings: &Settings) -> Reading {
    let paths = paths.iter().filter(|path| !path.directories.is_empty());
    let mut readings: Vec<_> = paths.map(|path| read_one(path, settings)).collect();
    readings.sort_by_key(|reading| Reverse(rank(reading)));
    let mut readings = readings.into_iter();
    let mut best = readings.next().unwrap_or_default();
    // A runtime may move a task in some hierarchies and leave it in the job's in others.
    best.container = best.container.or_else(|| readings.find_map(|it| it.container));
    best
}

fn rank(reading: &Reading) -> impl Ord + use<> {
    let Cgroup { hierarchy, path } = &reading.cgroup;
    let job = reading.job.as_ref().map(|(job, _)| !job.step.is_empty());
    // On pure v1 a cgroup made by hand tells apart tasks that systemd holds in one unit.
    let is_by_hand = reading.unit.is_empty() && path.extension().is_none_or(|it| it != "slice");
    (job, reading.container.is_some(), *hierarchy == 0, is_by_hand, path.iter().count())
}

fn read_one(path: &CgroupPath, settings: &Settings) -> Reading {
    let directories = &path.directories[..];
    let labels: Vec<_> = directories.iter().map(|it| text::label(&it.name)).collect();
    let names: Vec<_> = labels.iter().map(String::as_str).collect();
    let cgroup = |depth: usize| Cgroup {
        hierarchy: path.hierarchy,
        path: directories[..depth].iter().map(|it| OsStr::from_bytes(&it.name)).collect(),
    };
    let (by_root, user) = trusted(directories, &[]);
    let by_scheduler = &names[..trusted(directories, &settings.scheduler_uids).0];

    let (site_job, site_container) =
        settings.rules.iter().find_map(|rule| rule.apply(by_scheduler)).unwrap_or_default();
    let job =
        schedulers::innermost(by_scheduler).into_iter().chain(site_job).max_by_key(|it| it.depth);
    let container = runtimes::in_path(&names).find(|it| !it.is_monitor);
    let container = container.into_iter().chain(site_container).max_by_key(|it| it.depth);
    let (pod_uid, pod_depth) = kubernetes::pod(&names[..by_root]).unzip();

    let mut reading = Reading { pod_uid: pod_uid.unwrap_or_default(), ..Reading::default() };
    let mut depth = job.as_ref().map(|it| it.depth).max(container.as_ref().map(|it| it.depth));
    if depth.is_none() {
        reading.monitor = runtimes::in_path(&names).next();
        depth = reading.monitor.as_ref().map(|it| it.depth).or(pod_depth);
    }
    if depth.is_none()
        && let Some(at) =
            names.iter().rposition(|it| it.ends_with(".service") || it.ends_with(".scope"))
    {
        (reading.unit, depth) = (names[at].into(), Some(at + 1));
    }
    Reading {
        cgroup: cgroup(depth.unwrap_or(names.len())),
        uid: slice_owner(&names[..by_root]),
        job: job.map(|job| (cgroup(job.job_depth), job)).map(|(cgroup, job)| (job, cgroup)),
        container: container
            .map(|it| (if it.depth <= by_root { 0 } else { user }, it))
            .map(|(maker, it)| (it, maker)),
        ..reading
    }
}

/// How many leading directories only root or these accounts can have made, and who could make the next.
///
/// A directory's own owner does not tell: schedulers and systemd hand theirs over to the user.
fn trusted(directories: &[Directory], accounts: &[u32]) -> (usize, u32) {
    let is_trusted = |uid| uid == 0 || accounts.contains(&uid);
    for (at, (parent, child)) in directories.iter().zip(directories.iter().skip(1)).enumerate() {
        if !is_trusted(parent.owner) {
            return (at + 1, parent.owner);
        }
        if parent.mode & 0o022 != 0 && !is_trusted(child.owner) {
            return (at + 1, child.owner);
        }
    }
    (directories.len(), 0)
}

fn slice_owner(names: &[&str]) -> Option<u32> {
    let ["user.slice", slice, ..] = names else { return None };
    slice.strip_prefix("user-")?.strip_suffix(".slice")?.parse().ok()
}
