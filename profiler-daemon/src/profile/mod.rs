//! What is recorded of a job, a container or a run, and the file that holds such records.
//! The history and profile files share it. docs/profile-format.md describes it for users.

mod check;
mod header;
mod json;
mod points;
mod record;
pub mod store;
#[cfg(test)]
pub mod testing;

use std::time::{SystemTime, UNIX_EPOCH};

pub use self::{
    header::{Filter, Header, Kind, Missing, Node, Summary, Tags, Totals},
    points::{Flow, NodeMemory, Point, Usage, coarsen},
    record::{Gap, Key, Mark, Record, Span},
};

/// Microseconds since 1970, or between two moments.
pub type Micros = i64;

pub fn micros(time: SystemTime) -> Micros {
    let since = time.duration_since(UNIX_EPOCH).unwrap_or_default();
    since.as_micros().try_into().unwrap_or(Micros::MAX)
}
