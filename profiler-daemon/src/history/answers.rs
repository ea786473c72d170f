//! What the history answers.

use profiler_records::record::{FileRow, Kind, Micros, Record};
use serde::{Deserialize, Serialize};

use crate::sampler;

#[derive(Debug, Serialize, Deserialize)]
pub struct RunRecord {
    pub record: Record,
    /// Processes that the kernel had no room to follow. Some may have been this run's.
    pub missed_processes: u64,
}

/// The record that a process is in.
#[derive(Debug, Serialize, Deserialize)]
pub struct Here {
    pub kind: Kind,
    pub id: String,
}

/// Of a record that runs.
#[derive(Debug, Serialize, Deserialize)]
pub struct BusiestFiles {
    pub end_us: Micros,
    /// Those that took most time first, and last the rest.
    pub files: Vec<FileRow>,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the history does not answer, as when its disk hangs; see the daemon's log")]
    Unavailable,
    #[error("there is no such record, or it is another user's")]
    NotFound,
    #[error("{0}")]
    NotRecorded(&'static str),
    #[error("the names of files go only to their owner and to operators")]
    Private,
    #[error("{0}")]
    Damaged(String),
    #[error("{0}")]
    Unanswerable(String),
    #[error("{0}")]
    Invalid(&'static str),
    #[error("{0}; its calls count under the phase (overflow)")]
    Limit(String),
    #[error(transparent)]
    Follow(#[from] sampler::Refusal),
}

impl From<sampler::Stopped> for Error {
    fn from(_: sampler::Stopped) -> Self {
        Self::Unavailable
    }
}
