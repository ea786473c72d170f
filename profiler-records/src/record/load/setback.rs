//! What a slow filesystem cost one record.

use serde::{Deserialize, Serialize};

use super::demand::Need;
use crate::record::time::Micros;

/// The calls of one need in one slow spell. It tells nothing of any other workload.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Setback {
    /// Its place in the record's mounts.
    pub mount: u32,
    pub start_us: Micros,
    pub end_us: Micros,
    pub need: Need,
    /// Those that were slow, the time that they would usually take, and how much more they took.
    pub calls: u64,
    pub usual_us: u64,
    pub lost_us: u64,
}
