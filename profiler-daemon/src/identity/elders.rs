//! What was already at work when counting began, so that its beginning was missed.

use std::{
    collections::{HashMap, HashSet},
    fs::{self, File},
    io::Read,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use super::{
    cgroups::Cgroup,
    hierarchies::{Hierarchies, children},
    process,
};

/// Over all hierarchies.
const MAX_CGROUPS: usize = 1 << 17;

#[derive(Debug, Default)]
pub struct Elders {
    root: PathBuf,
    /// By label, with one for each hierarchy in which it was used.
    cgroups: HashMap<String, Vec<Elder>>,
    /// There were too many cgroups to look at, so any could be an elder.
    has_every_cgroup: bool,
    namespaces: HashSet<u32>,
    /// Those that were found to have ended, and are still to be forgotten.
    ended: (Vec<String>, Vec<u32>),
}

#[derive(Debug)]
struct Elder {
    folder: PathBuf,
    inode: u64,
}

impl Elders {
    /// Looks at and below the `watched` cgroup paths, or everywhere if there are none.
    pub fn find(watched: &[String]) -> Self {
        Self::find_under(process::root(), watched, MAX_CGROUPS)
    }

    pub(super) fn find_under(root: &Path, watched: &[String], most: usize) -> Self {
        let cgroups = used_cgroups(&Hierarchies::find(root).unwrap_or_default(), watched, most);
        if cgroups.is_none() {
            tracing::warn!(
                "there are more than {most} cgroups, so every workload is taken to have begun \
                 before the daemon; remove those that are unused, and restart it"
            );
        }
        Self {
            root: root.into(),
            has_every_cgroup: cgroups.is_none(),
            cgroups: cgroups.unwrap_or_default(),
            namespaces: process::namespaces(root),
            ended: Default::default(),
        }
    }

    /// `path` is a workload's `cgroup`. One that is gone still counts, since its last calls come
    /// in later; one that was made anew does not.
    pub fn has_cgroup(&self, path: &str) -> bool {
        self.has_every_cgroup
            || self.cgroups.get(path).is_some_and(|elders| {
                elders.iter().any(Elder::is_alive)
                    || elders.iter().all(|it| inode(&it.folder).is_none_or(|now| now == it.inode))
            })
    }

    /// The kernel reuses these numbers at once, so a later namespace can pass for an elder that
    /// has ended, until that is forgotten.
    pub fn has_namespace(&self, inode: u32) -> bool {
        self.namespaces.contains(&inode)
    }

    /// Forgets what had ended by the call before this one, whose last counts have come in since.
    pub fn forget_ended(&mut self) {
        let (cgroups, namespaces) = std::mem::take(&mut self.ended);
        cgroups.iter().for_each(|path| _ = self.cgroups.remove(path));
        namespaces.iter().for_each(|inode| _ = self.namespaces.remove(inode));

        let gone = self.cgroups.iter().filter(|(_, elders)| !elders.iter().any(Elder::is_alive));
        self.ended.0.extend(gone.map(|(path, _)| path.clone()));
        if !self.namespaces.is_empty() {
            self.ended.1.extend(self.namespaces.difference(&process::namespaces(&self.root)));
        }
    }
}

impl Elder {
    fn is_alive(&self) -> bool {
        inode(&self.folder) == Some(self.inode)
    }
}

fn inode(folder: &Path) -> Option<u64> {
    Some(folder.metadata().ok()?.ino())
}

/// None if that takes looking at more than `most` cgroups.
fn used_cgroups(
    hierarchies: &Hierarchies,
    watched: &[String],
    most: usize,
) -> Option<HashMap<String, Vec<Elder>>> {
    let (mut used, mut room) = (HashMap::<_, Vec<_>>::new(), most);
    for (hierarchy, top) in hierarchies.tops() {
        let mut waiting: Vec<_> = match watched {
            [] => vec![top.into()],
            _ => watched.iter().map(|path| top.join(path.trim_matches('/'))).collect(),
        };
        let mut noted = HashSet::new();
        while let Some(folder) = waiting.pop() {
            let before = waiting.len();
            waiting.extend(children(&folder).take(room + 1));
            room = room.checked_sub(waiting.len() - before)?;
            if !was_used(&folder, hierarchy) {
                continue;
            }
            // Also above what is watched, since a task goes by its job's or container's cgroup.
            for folder in folder.ancestors() {
                let Ok(path) = folder.strip_prefix(top) else { break };
                if !noted.insert(path.to_owned()) {
                    break;
                }
                let Some(inode) = inode(folder) else { continue };
                let label = Cgroup { hierarchy, path: path.iter().collect() }.label();
                used.entry(label).or_default().push(Elder { folder: folder.into(), inode });
            }
        }
    }
    Some(used)
}

/// Whether the cgroup holds a task, or has been charged for one.
fn was_used(folder: &Path, hierarchy: u32) -> bool {
    let is_positive = |file: &str, key: &str| {
        let text = fs::read_to_string(folder.join(file)).unwrap_or_default();
        let value = text.lines().find_map(|line| line.strip_prefix(key)?.parse::<u64>().ok());
        value.is_some_and(|value| value > 0)
    };
    let has_tasks =
        || File::open(folder.join("tasks")).is_ok_and(|mut it| it.read_exact(&mut [0]).is_ok());
    match hierarchy {
        0 => is_positive("cgroup.events", "populated ") || is_positive("cpu.stat", "usage_usec "),
        _ => is_positive("cpuacct.usage", "") || has_tasks(),
    }
}
