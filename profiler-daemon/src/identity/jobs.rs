//! What a job's path does not tell: its owner, and the number behind a SLUID.

use std::{
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
};

use super::{
    cgroups::Cgroup,
    hierarchies::children,
    lookups::{Lane, Lookup},
    memory::Memory,
    node::Node,
    process::Process,
    schedulers::{Job, slurm},
};

/// A task is seen while it is still root's, shortly before it becomes its owner's.
const OWNER_TRIES: u32 = 8;
const TITLE_TRIES: u32 = 4;
const MAX_CGROUPS: usize = 1024;
const MAX_PROCESSES_PER_CGROUP: usize = 16;

#[derive(Default)]
pub struct Jobs(pub Memory<Cgroup, Facts>);

/// Clones share what is learnt later.
#[derive(Clone, Default)]
pub struct Facts {
    /// Of its cgroup, whose path a later job can have too.
    inode: Option<u64>,
    owner: Arc<OnceLock<u32>>,
    owner_search: Option<Lookup<u32>>,
    id: Arc<OnceLock<String>>,
    id_search: Option<Lookup<String>>,
}

impl Jobs {
    /// Notes that a task of the user `uid` is in this job.
    pub fn meet(&mut self, node: &Node, job: &Job, cgroup: &Cgroup, uid: u32) -> Facts {
        let facts = self.0.entry(cgroup.clone(), Facts::default);
        let folder = node.hierarchies.folder(cgroup);
        let accounts = &node.settings.scheduler_uids;
        let seen = job.uid.or(is_user(uid, accounts).then_some(uid));
        if job.is_slot || seen.is_some() {
            let inode = folder.as_ref().and_then(|it| Some(it.metadata().ok()?.ino()));
            let is_another_job = match job.is_slot {
                true => inode.is_none() || inode != facts.inode,
                // Slurm makes a job's cgroup anew between its steps.
                false => {
                    inode.zip(facts.inode).is_some_and(|(now, then)| now != then)
                        && seen != facts.owner()
                }
            };
            if is_another_job {
                *facts = Facts::default();
            }
            facts.inode = inode.or(facts.inode);
        }
        if let Some(owner) = seen {
            facts.owner.get_or_init(|| owner);
        }
        let Some(folder) = folder else { return facts.clone() };
        let exists = {
            let folder = folder.clone();
            move || folder.is_dir()
        };
        if facts.owner().is_none() && facts.owner_search.as_ref().is_none_or(Lookup::has_failed) {
            let (root, folder, accounts) = (node.root.clone(), folder.clone(), accounts.clone());
            let find = move |is_last| owner(&root, &folder, &accounts, is_last);
            facts.owner_search =
                Some(node.lookups.start_while(Lane::Jobs, OWNER_TRIES, exists.clone(), find));
        }
        if slurm::is_sluid(&job.id) && facts.id_search.as_ref().is_none_or(Lookup::has_failed) {
            let root = node.root.clone();
            // A title is read from the process's memory, which can block.
            let find = move |_| number(&root, &folder);
            facts.id_search =
                Some(node.lookups.start_while(Lane::User(0), TITLE_TRIES, exists, find));
        }
        facts.clone()
    }
}

impl Facts {
    pub fn owner(&self) -> Option<u32> {
        self.owner.get().or_else(|| self.owner_search.as_ref()?.get()).copied()
    }

    /// False while a search could still find what is missing.
    pub fn is_ready(&self) -> bool {
        (self.owner.get().is_some() || self.owner_search.as_ref().is_none_or(Lookup::is_done))
            && (self.id.get().is_some() || self.id_search.as_ref().is_none_or(Lookup::is_done))
    }

    /// The first answer stands, so that a job's steps never go by two ids.
    pub fn id(&self, in_path: &str) -> String {
        let found = self.id_search.as_ref().and_then(Lookup::get);
        self.id.get_or_init(|| found.map_or(in_path, String::as_str).into()).clone()
    }
}

fn is_user(uid: u32, accounts: &[u32]) -> bool {
    uid != 0 && !accounts.contains(&uid)
}

fn owner(root: &Path, job: &Path, accounts: &[u32], is_last: bool) -> Option<u32> {
    let mut has_roots_tasks = false;
    for folder in subtree(job) {
        let uids: Vec<_> = processes(root, &folder).iter().filter_map(Process::uid).collect();
        // The least, because a rootless container's further uids lie above its user's.
        if let Some(&uid) = uids.iter().filter(|&&uid| is_user(uid, accounts)).min() {
            return Some(uid);
        }
        has_roots_tasks |= uids.contains(&0) && slurm::holds_tasks(&folder.to_string_lossy());
    }
    (is_last && has_roots_tasks).then_some(0)
}

fn number(root: &Path, job: &Path) -> Option<String> {
    children(job)
        .flat_map(|step| processes(root, &step.join("slurm")))
        .filter(|process| process.uid() == Some(0))
        .find_map(|process| slurm::id_in_title(&process.command_line()?))
}

fn subtree(top: &Path) -> Vec<PathBuf> {
    let (mut found, mut next) = (vec![top.to_owned()], 0);
    while let Some(folder) = found.get(next).cloned() {
        found.extend(children(&folder).take(MAX_CGROUPS - found.len()));
        next += 1;
    }
    found
}

fn processes<'a>(root: &'a Path, cgroup: &Path) -> Vec<Process<'a>> {
    let pids = fs::read_to_string(cgroup.join("cgroup.procs")).unwrap_or_default();
    let pids = pids.lines().filter_map(|pid| pid.parse().ok()).take(MAX_PROCESSES_PER_CGROUP);
    pids.map(|pid| Process { root, pid, namespace: None }).collect()
}
