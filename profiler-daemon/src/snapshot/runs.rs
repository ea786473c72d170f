//! The commands that `iolens run` has the daemon follow.

use std::sync::Arc;

use super::Series;

/// One daemon never uses it twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RunSerial(pub u64);

/// All of it includes the runs inside this one.
#[derive(Clone, Debug)]
pub struct Run {
    pub serial: RunSerial,
    /// In rising order.
    pub processes: Vec<u32>,
    /// Their ids mean nothing outside the run.
    pub series: Vec<Arc<Series>>,
    /// Processes of any run that the kernel had no room to follow, since this one began.
    pub missed: u64,
}
