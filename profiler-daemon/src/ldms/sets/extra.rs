//! The schema `iolens_extra`: the operations that `iolens_io` lacks. Like that, it never changes
//! once released.
//!
//! It repeats none of the other's counts, and only a series that needs it has a set. An aggregator
//! that copies every set has a fixed amount of memory, and skips what does not fit.

use std::sync::LazyLock;

use profiler_records::counts::Op;

use super::{
    io,
    table::{Table, number},
};
use crate::snapshot::Series;

const OPS: [Op; 11] = [
    Op::Setattr,
    Op::Getxattr,
    Op::Setxattr,
    Op::Readlink,
    Op::Access,
    Op::Statfs,
    Op::Link,
    Op::Lock,
    Op::Allocate,
    Op::Advise,
    Op::Sync,
];

pub static TABLE: LazyLock<Table<Series>> = LazyLock::new(|| {
    let mut rows = io::names_and_calls(&OPS);
    rows.extend([
        number("oldest_stuck_ns", |s: &Series| io::oldest_ns(s, |op| op != Op::Lock)),
        number("oldest_lock_wait_ns", |s: &Series| io::oldest_ns(s, |op| op == Op::Lock)),
    ]);
    Table::new("iolens_extra", rows)
});

/// Whether the series has finished one of these operations, or is in one.
pub fn is_used(series: &Series) -> bool {
    OPS.iter().any(|&op| series.counters.get(op).is_some())
        || series.pending.iter().any(|(op, _)| OPS.contains(op))
}
