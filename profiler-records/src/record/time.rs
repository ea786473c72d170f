//! Times in records.

use std::time::{SystemTime, UNIX_EPOCH};

/// Microseconds since 1970, or between two moments.
pub type Micros = i64;

pub fn micros(time: SystemTime) -> Micros {
    let since = time.duration_since(UNIX_EPOCH).unwrap_or_default();
    since.as_micros().try_into().unwrap_or(Micros::MAX)
}
