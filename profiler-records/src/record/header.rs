//! What a record is of, and what a listing shows of it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Micros;
use crate::counts::{Op, OpCounters};

pub type Tags = BTreeMap<String, String>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// With all its steps and containers.
    Job,
    /// One that is in no job.
    Container,
    /// A command under `iolens run`, with its descendants.
    Run,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Job => "job",
            Self::Container => "container",
            Self::Run => "run",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Header {
    /// Random, and the same in every copy of the record.
    pub id: String,
    pub kind: Kind,
    /// The job's id, the container's label, or the run's program.
    pub name: String,
    /// The owner. A record without one is for operators alone.
    pub uid: Option<u32>,
    pub user: String,
    /// Of a run.
    pub command: Vec<String>,
    /// Of a run: as a shell gives it, so 128 plus the number of a signal that ended it.
    pub exit_status: Option<i32>,
    pub start_us: Micros,
    /// While it runs, the time of the last sample.
    pub end_us: Micros,
    pub running: bool,
    /// The usual length of a point. Marks and gaps cut points short.
    pub resolution_us: Micros,
    /// How far the node's clock was ahead. It has been taken off every time in the record.
    pub clock_offset_us: Micros,
    #[serde(flatten)]
    pub node: Node,
    pub tags: Tags,
}

impl Header {
    /// The owner, if that can no longer change. A job looks like root's while only its scheduler has run.
    pub fn settled_owner(&self) -> Option<u32> {
        self.uid.filter(|&uid| uid != 0 || self.kind != Kind::Job)
    }

    /// Takes the owner that a part of it has.
    pub fn learn_owner(&mut self, uid: Option<u32>, user: &str) {
        let is_open = self.settled_owner().is_none();
        let is_unnamed = self.uid == uid && self.user.is_empty();
        if uid.is_some() && (is_open && self.uid != uid || is_unnamed) {
            (self.uid, self.user) = (uid, user.into());
        }
    }
}

/// What makes records comparable.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Node {
    /// Its producer name, which by default is its host name.
    #[serde(rename = "node")]
    pub name: String,
    pub kernel: String,
    pub cpu: String,
    pub cpus: u32,
    pub memory_bytes: u64,
    /// Of iolens.
    pub version: String,
    /// `fentry` or `tracepoint`.
    pub attach: String,
}

/// A line of a listing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Summary {
    #[serde(flatten)]
    pub header: Header,
    #[serde(flatten)]
    pub totals: Totals,
}

/// Sums over a whole record.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Totals {
    pub reads: u64,
    pub read_bytes: u64,
    pub writes: u64,
    pub write_bytes: u64,
    /// Calls of every operation but read, write and fault.
    pub metadata_calls: u64,
    pub errors: u64,
    /// Time inside all calls.
    pub io_ns: u64,
    /// None where it was never read.
    pub cpu_ns: Option<u64>,
    /// The highest peak of any one workload.
    pub peak_memory_bytes: Option<u64>,
}

impl Totals {
    pub fn add(&mut self, op: Op, counters: &OpCounters) {
        self.errors += counters.errors;
        self.io_ns = self.io_ns.saturating_add(counters.ns);
        match op {
            Op::Read => {
                self.reads += counters.ops();
                self.read_bytes += counters.bytes();
            }
            Op::Write => {
                self.writes += counters.ops();
                self.write_bytes += counters.bytes();
            }
            Op::Fault => {}
            _ => self.metadata_calls += counters.ops(),
        }
    }
}

impl std::ops::AddAssign<&Self> for Totals {
    fn add_assign(&mut self, other: &Self) {
        self.reads += other.reads;
        self.read_bytes += other.read_bytes;
        self.writes += other.writes;
        self.write_bytes += other.write_bytes;
        self.metadata_calls += other.metadata_calls;
        self.errors += other.errors;
        self.io_ns = self.io_ns.saturating_add(other.io_ns);
        self.cpu_ns = self.cpu_ns.into_iter().chain(other.cpu_ns).reduce(u64::saturating_add);
        self.peak_memory_bytes = self.peak_memory_bytes.max(other.peak_memory_bytes);
    }
}

/// Which records to list. What is empty or absent lets all pass.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Filter {
    pub names: Vec<String>,
    /// Names or numbers.
    pub users: Vec<String>,
    /// Those that ran at or after this time.
    pub since_us: Option<Micros>,
    /// Those that ran at or before this time.
    pub until_us: Option<Micros>,
}

impl Filter {
    pub fn admits(&self, header: &Header) -> bool {
        let is_owner = |user: &String| {
            // Only root has been seen in a job that has no owner.
            let is_roots = header.kind == Kind::Job && header.uid.is_none();
            is_roots && ["0", "root"].contains(&user.as_str())
                || *user == header.user
                || user.parse().is_ok_and(|uid| header.uid == Some(uid))
        };
        (self.names.is_empty() || self.names.contains(&header.name))
            && (self.users.is_empty() || self.users.iter().any(is_owner))
            && self.since_us.is_none_or(|since| header.running || header.end_us >= since)
            && self.until_us.is_none_or(|until| header.start_us <= until)
    }
}

/// A node whose record a profile should hold, and does not. It makes the profile partial.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Missing {
    pub node: String,
    pub cause: String,
}
