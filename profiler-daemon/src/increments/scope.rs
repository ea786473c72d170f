//! Whose an increment is, and where it was made.

use std::sync::Arc;

use profiler_common::runs::RunId;
use profiler_records::names::{Mount, Workload};

use crate::identity::{Anchor, Filesystem};

/// Whose an increment is: a workload, as one origin showed it.
#[derive(Debug)]
pub struct Scope {
    /// Rises in the order in which origins were announced. One daemon never uses it twice.
    pub serial: u64,
    pub workload: Arc<Workload>,
    /// None for `(overflow)` and `(unknown)`, which never end and take nobody's share.
    pub anchor: Option<Anchor>,
    /// The cgroup of its whole job, or empty.
    pub job_cgroup: String,
    /// Whose share of a limit it takes.
    pub uid: u32,
    /// False if it is watched only because of its run.
    pub is_on_node: bool,
    pub run: Option<RunId>,
    /// The number of the scheduler's task, if that has a cgroup of its own.
    pub task: Option<u32>,
}

impl Scope {
    pub fn stand_in(serial: u64, name: &str) -> Self {
        let (workload, job_cgroup) = (Workload::plain(name).into(), String::new());
        Self {
            serial,
            workload,
            anchor: None,
            job_cgroup,
            uid: 0,
            is_on_node: true,
            run: None,
            task: None,
        }
    }

    pub fn namespace(&self) -> Option<u32> {
        self.anchor.as_ref()?.namespace()
    }
}

/// Where an increment was made: a mount, with what is mounted there.
#[derive(Debug)]
pub struct Volume {
    /// One daemon never uses it twice.
    pub serial: u64,
    pub mount: Arc<Mount>,
    pub filesystem: Filesystem,
}

/// One daemon never uses it twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RunSerial(pub u64);
