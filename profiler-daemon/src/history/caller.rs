//! A process that asks something of the history, and where it is.

use std::{fs, path::Path};

use crate::identity;

/// A process on this node, as the Unix socket tells of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Process {
    pub pid: u32,
    pub uid: u32,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Whereabouts {
    pub process: Process,
    /// One for each hierarchy, as labels.
    pub cgroups: Vec<String>,
    pub namespace: Option<u32>,
}

impl Whereabouts {
    /// None if it has ended, even if its id has passed to another user's process.
    pub fn of(process @ Process { pid, uid }: Process) -> Option<Self> {
        let lines = fs::read(format!("/proc/{pid}/cgroup")).ok()?;
        let path = |line: &[u8]| line.splitn(3, |&byte| byte == b':').nth(2).map(identity::label);
        let cgroups = lines.split(|&byte| byte == b'\n').filter_map(path).collect();
        let found = Self { process, cgroups, namespace: identity::mount_namespace(pid) };
        identity::runs_as(pid, uid).then_some(found)
    }

    pub fn is_below(&self, cgroup: &str) -> bool {
        self.cgroups.iter().any(|own| Path::new(own).starts_with(cgroup))
    }

    /// Whether the other is a process of the same user in the same place.
    pub fn is_beside(&self, other: &Self) -> bool {
        (self.process.uid, &self.cgroups, self.namespace)
            == (other.process.uid, &other.cgroups, other.namespace)
    }
}
