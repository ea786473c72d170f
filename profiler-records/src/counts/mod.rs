//! Counts of calls, which series and records both hold.

mod counters;
mod difference;
mod errno;
mod json;
mod operation;
pub mod quantile;
mod split;
mod work;
mod work_json;

pub use profiler_common::{
    Activity, Class, Interface, Op, Source,
    buckets::{BUCKETS, REQUEST_BOUNDS, REQUEST_SIZES},
};

pub use self::{
    counters::{Counters, Histogram, OpCounters, Transfers},
    errno::{Errno, ErrorsByNumber},
    json::Counts,
    operation::Operation,
    work::{Moved, Spent, Unsplit, Work},
    work_json::WorkCounts,
};
