//! Finding cgroups and the processes in them, on v2, hybrid and v1.

use std::{
    collections::BTreeSet,
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use crate::identity::{self, Hierarchies};

/// In one workload. What lies beyond is left out of its descriptors.
const MOST_FOLDERS: usize = 2048;
const MOST_PROCESSES: usize = 4096;

pub struct Cgroups {
    root: PathBuf,
    hierarchies: Option<(Hierarchies, Instant)>,
}

impl Default for Cgroups {
    fn default() -> Self {
        Self::under(identity::root())
    }
}

impl Cgroups {
    pub fn under(root: &Path) -> Self {
        Self { root: root.into(), hierarchies: None }
    }

    /// The cgroups of this path, that of v2 first. None if no hierarchy is visible, or it is no path.
    pub fn folders(&mut self, path: &str) -> Option<Vec<PathBuf>> {
        // A scheduler may mount its hierarchies after the daemon starts.
        self.hierarchies.take_if(|(_, found)| found.elapsed() > Duration::from_secs(10));
        let find = || (Hierarchies::find(&self.root).unwrap_or_default(), Instant::now());
        let (hierarchies, _) = self.hierarchies.get_or_insert_with(find);
        hierarchies.layout().filter(|_| path.starts_with('/'))?;
        Some(hierarchies.folders(path).collect())
    }

    /// Those that a process is in.
    pub fn of_process(&mut self, pid: u32) -> Vec<PathBuf> {
        let list = fs::read_to_string(format!("/proc/{pid}/cgroup")).unwrap_or_default();
        let paths = BTreeSet::from_iter(list.lines().filter_map(|line| line.splitn(3, ':').nth(2)));
        paths.into_iter().filter_map(|path| self.folders(path)).flatten().collect()
    }
}

/// Those in a cgroup and below it, but not below a folder that `is_other`. None if it is gone.
pub fn processes(cgroup: &Path, is_other: impl Fn(&Path) -> bool) -> Option<Vec<u32>> {
    let (mut folders, mut pids) = (vec![cgroup.to_owned()], Vec::new());
    for visited in 0..MOST_FOLDERS {
        let Some(folder) = folders.pop().filter(|_| pids.len() < MOST_PROCESSES) else { break };
        match fs::read_to_string(folder.join("cgroup.procs")) {
            Ok(list) => pids.extend(list.lines().filter_map(|pid| pid.parse::<u32>().ok())),
            Err(_) if visited == 0 => return None,
            Err(_) => {}
        }
        // A folder without others in it has two links.
        if fs::metadata(&folder).is_ok_and(|found| found.nlink() > 2) {
            let entries = fs::read_dir(folder).into_iter().flatten().flatten();
            let below = entries.filter(|it| it.file_type().is_ok_and(|it| it.is_dir()));
            folders.extend(below.map(|it| it.path()).filter(|it| !is_other(it)));
        }
    }
    pids.truncate(MOST_PROCESSES);
    Some(pids)
}
