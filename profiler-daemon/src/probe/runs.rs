//! Telling the kernel which processes to follow.

use std::collections::BTreeMap;

use aya::Ebpf;
use profiler_common::errand::table;
use profiler_common::runs::{FOLLOWED, Followed, RunId};

use super::{
    Error, load,
    memory::Control,
    tables::{Courier, Table},
};

pub struct Follower {
    control: Control,
    followed: Table<u32, Followed>,
}

impl Follower {
    pub(super) fn new(ebpf: &Ebpf, courier: &Courier) -> Result<Self, Error> {
        Ok(Self {
            control: Control::new(&load::duplicate(ebpf, "CONTROL")?)?,
            followed: Table::open(ebpf, table::FOLLOWED, courier)?,
        })
    }

    /// Goes on with the runs of other probes.
    pub(super) fn inherit(&mut self, other: &mut Self) {
        other
            .followed
            .entries(FOLLOWED)
            .into_iter()
            .for_each(|(pid, it)| _ = self.followed.put(pid, it, 0));
    }

    /// The children that the process makes from now on are in the run, and so are theirs.
    /// Returns the run that they would have been in otherwise.
    pub fn follow(&mut self, pid: u32, children: RunId) -> Result<Option<RunId>, Error> {
        self.control.set_following(true);
        let before = self.followed.get(pid).unwrap_or_default();
        if !self.followed.put(pid, Followed { children, ..before }, 0) {
            return Err(Error::Failed {
                action: "follow one more command",
                cause: "the kernel's table is full".into(),
            });
        }
        Ok(Some(before.children).filter(|&run| run != 0))
    }

    /// Each followed process, with its own run and that of its children. `heir` gives the run that
    /// stands for one now: itself, or once it has ended the run around it, or 0.
    pub fn processes(&mut self, heir: impl Fn(RunId) -> RunId) -> BTreeMap<u32, [RunId; 2]> {
        const ONLY_IF_PRESENT: u64 = 2;
        let mut found = BTreeMap::new();
        let mut changed = false;
        for (pid, before) in self.followed.entries(FOLLOWED) {
            let [own, children] = [before.own, before.children].map(&heir);
            let now = Followed { own, children };
            changed |= now != before;
            // These fail only if the process has just ended.
            if now == Followed::default() {
                self.followed.remove(pid);
                continue;
            } else if now != before {
                self.followed.put(pid, now, ONLY_IF_PRESENT);
            }
            found.insert(pid, [own, children]);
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
}
