//! The fine parts of a sample: which file, program and rank its calls were of.

use std::sync::Arc;

use profiler_records::counts::Work;

use super::{
    scope::{RunSerial, Scope, Volume},
    used::Used,
};
use crate::{identity::Actor, sighting::Target, uptime::Uptime};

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
    pub used: Used,
}
