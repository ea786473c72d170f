//! What is recorded of a job, a container or a run, and the file that holds such records.
//! The history and profile files share it. docs/profile-format.md describes it for users.

mod check;
mod files;
mod header;
pub(crate) mod json;
mod points;
#[cfg(any(test, feature = "testing"))]
pub mod testing;
mod whole;

use std::time::{SystemTime, UNIX_EPOCH};

pub use self::{
    files::FileUse,
    header::{Filter, Header, Kind, Missing, Node, Summary, Tags, Totals},
    points::{Flow, NodeMemory, Point, Usage, coarsen},
    whole::{Gap, Key, Mark, Record, Span},
};

/// Microseconds since 1970, or between two moments.
pub type Micros = i64;

pub fn micros(time: SystemTime) -> Micros {
    let since = time.duration_since(UNIX_EPOCH).unwrap_or_default();
    since.as_micros().try_into().unwrap_or(Micros::MAX)
}
