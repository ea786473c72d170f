//! The fine parts of a sample: which file, program and rank its calls were of.

use std::sync::Arc;

use profiler_records::counts::Work;

use super::scope::{RunSerial, Scope, Volume};
use crate::uptime::Uptime;

/// A process, by what it runs.
#[derive(Debug, Default, PartialEq, Eq, Hash)]
pub struct Actor {
    /// Empty if it is not known.
    pub program: String,
    pub rank: Option<Rank>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Rank {
    pub number: u32,
    /// A launcher's helpers are the ranks of the launcher before it, as `orted` is of `srun`. So of
    /// a step's processes, only those of the highest tier are the job's own ranks.
    pub tier: u8,
}

/// What some calls were made on. Paths are as the process saw them, and one that is too deep begins with `...`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Target {
    File(Arc<str>),
    /// The folder itself, or a name in it that was removed, renamed, made a folder or not found.
    Folder(Arc<str>),
    /// Files of this folder, for whose names there was no room.
    Within(Arc<str>),
    /// There was no room even for a folder's name.
    Unlisted,
    /// It has no path, or none that the record's owner may see, or the site wants no names.
    Nameless,
}

/// Calls of one thread. They are among the increments of the same sample, or of an earlier one.
#[derive(Debug)]
pub struct Detail {
    pub scope: Arc<Scope>,
    pub volume: Arc<Volume>,
    /// The scope's run, and those around it.
    pub runs: Box<[RunSerial]>,
    pub actor: Arc<Actor>,
    /// The user behind the process. The name is not for the record of another ordinary user.
    pub uid: u32,
    pub target: Target,
    pub work: Work,
    /// The greatest that the file is known to have had.
    pub size_bytes: u64,
    /// The first call began no earlier, and the last ended no later.
    pub first: Uptime,
    pub last: Uptime,
}

/// What the processes of one actor used beside their I/O.
#[derive(Debug)]
pub struct Effort {
    pub scope: Arc<Scope>,
    pub runs: Box<[RunSerial]>,
    pub actor: Arc<Actor>,
    /// Those that were not counted before.
    pub processes: u64,
    pub cpu_ns: u64,
}
