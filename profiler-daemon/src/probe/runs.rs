//! Telling the kernel which processes to follow, and taking the counts of their files.

use std::{
    collections::{BTreeMap, HashMap},
    path::PathBuf,
};

use aya::Ebpf;
use profiler_common::errand::table;
pub use profiler_common::runs::Membership;
use profiler_common::runs::{FILES, FOLLOWED, FileCounts, Followed, RunId, file_key};
use profiler_records::record::FileUse;

use super::{
    Error, load,
    memory::Control,
    tables::{Courier, Table},
};

pub struct Follower {
    control: Control,
    followed: Table<u32, Followed>,
    files: Table<u64, FileCounts>,
    /// For each entry of `files`.
    known: HashMap<u64, File>,
}

#[derive(Default)]
struct File {
    path: PathBuf,
    /// What has been handed out already.
    taken: FileCounts,
}

impl Follower {
    pub(super) fn new(ebpf: &Ebpf, courier: &Courier) -> Result<Self, Error> {
        Ok(Self {
            control: Control::new(&load::duplicate(ebpf, "CONTROL")?)?,
            followed: Table::open(ebpf, table::FOLLOWED, courier)?,
            files: Table::open(ebpf, table::FILES, courier)?,
            known: HashMap::new(),
        })
    }

    /// Goes on with the runs of other probes.
    pub(super) fn inherit(&mut self, other: &mut Self) {
        other
            .followed
            .entries(FOLLOWED)
            .into_iter()
            .for_each(|(pid, it)| _ = self.followed.put(pid, it, 0));
        other.files.entries(FILES).into_iter().for_each(|(key, it)| _ = self.files.put(key, it, 0));
        self.known = std::mem::take(&mut other.known);
    }

    /// The children that the process makes from now on are in the run, and so are theirs.
    /// Returns the run that they would have been in otherwise.
    pub fn follow(&mut self, pid: u32, children: Membership) -> Result<Option<RunId>, Error> {
        self.control.set_following(true);
        let before = self.followed.get(pid).unwrap_or_default();
        let rest = file_key::of_the_rest(children.run as RunId);
        if !(self.files.put(rest, FileCounts::default(), 0)
            && self.followed.put(pid, Followed { children, ..before }, 0))
        {
            return Err(Error::Failed {
                action: "follow one more command",
                cause: "the kernel's table is full".into(),
            });
        }
        Ok(Some(before.children.run as RunId).filter(|&run| run != 0))
    }

    /// Each followed process, with its own run and that of its children. `heir` gives the run that
    /// stands for one now: itself, or once it has ended the run around it, or none.
    pub fn processes(&mut self, heir: impl Fn(RunId) -> Membership) -> BTreeMap<u32, [RunId; 2]> {
        const ONLY_IF_PRESENT: u64 = 2;
        let mut found = BTreeMap::new();
        let mut changed = false;
        for (pid, before) in self.followed.entries(FOLLOWED) {
            let [own, children] = [before.own, before.children].map(|it| heir(it.run as RunId));
            let now = Followed { own, children };
            changed |= now != before;
            // These fail only if the process has just ended.
            if now == Followed::default() {
                self.followed.remove(pid);
                continue;
            } else if now != before {
                self.followed.put(pid, now, ONLY_IF_PRESENT);
            }
            found.insert(pid, [own.run as RunId, children.run as RunId]);
        }
        if changed {
            self.control.advance_epoch();
        } else if found.is_empty() {
            self.control.set_following(false);
        }
        found
    }

    /// Whether the kernel may still follow a process.
    pub fn is_following(&self) -> bool {
        self.control.is_following()
    }

    /// How many processes could not be followed, since the daemon started.
    pub fn missed(&self) -> u64 {
        self.control.unfollowed()
    }

    pub fn name_file(&mut self, key: u64, path: PathBuf) {
        self.known.entry(key).or_default().path = path;
    }

    pub fn is_short_of_files(&self) -> bool {
        self.control.files() > u64::from(FILES / 2)
    }

    /// Hands out what was counted since the last time. It removes the entries of runs that are not
    /// `alive`, and the idle ones if they are short. A call that is in progress on one of those goes to the rest.
    pub fn take_files(
        &mut self,
        alive: impl Fn(RunId) -> bool,
        mut take: impl FnMut(RunId, PathBuf, FileUse),
    ) {
        let is_short = self.is_short_of_files();
        let mut before = std::mem::take(&mut self.known);
        for (key, counts) in self.files.entries(FILES) {
            let (run, File { path, taken }) =
                (file_key::run(key), before.remove(&key).unwrap_or_default());
            let is_rest = key == file_key::of_the_rest(run);
            if counts != taken {
                take(run, path.clone(), since(&counts, &taken));
            }
            if alive(run) && (is_rest || !is_short || counts != taken) {
                self.known.insert(key, File { path, taken: counts });
            } else if self.files.remove(key) && !is_rest {
                self.control.give_back_file();
            }
        }
    }
}

fn since(now: &FileCounts, earlier: &FileCounts) -> FileUse {
    let grown = |count: fn(&FileCounts) -> u64| count(now).saturating_sub(count(earlier));
    FileUse {
        reads: grown(|it| it.calls[0]),
        read_bytes: grown(|it| it.bytes[0]),
        writes: grown(|it| it.calls[1]),
        write_bytes: grown(|it| it.bytes[1]),
        ns: grown(|it| it.ns),
        sequential: grown(|it| it.sequential),
        random: grown(|it| it.random),
        fetched_bytes: grown(|it| it.fetched),
        size_bytes: now.size,
        path: String::new(),
    }
}
