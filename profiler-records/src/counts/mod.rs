//! Counts of calls, which series and records both hold.

mod counters;
mod difference;
mod json;
pub mod quantile;

pub use profiler_common::{Interface, Op, Source, buckets::BUCKETS};

pub use self::{
    counters::{Counters, Histogram, OpCounters, Transfers},
    json::Counts,
};
