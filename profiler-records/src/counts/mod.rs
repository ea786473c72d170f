//! Counts of calls, which series and records both hold.

mod counters;
mod difference;
mod errno;
mod json;
mod operation;
pub mod quantile;

pub use profiler_common::{Class, Interface, Op, Source, buckets::BUCKETS};

pub use self::{
    counters::{Counters, Histogram, OpCounters, Transfers},
    errno::{Errno, ErrorsByNumber},
    json::Counts,
    operation::Operation,
};
