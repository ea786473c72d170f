//! The schema `iolens_probe`: one set per site probe and workload. Like `iolens_io`, it never
//! changes once released.

use std::sync::LazyLock;

use super::table::{Table, constant, histogram, number, workload};
use crate::snapshot::ProbeSeries;

pub static TABLE: LazyLock<Table<ProbeSeries>> = LazyLock::new(|| {
    let mut rows = workload(|s: &ProbeSeries| &s.workload);
    rows.extend([
        constant("probe", 128, |s: &ProbeSeries| &s.probe),
        number("calls", |s: &ProbeSeries| Some(s.counters.ops())),
        number("ns", |s: &ProbeSeries| Some(s.counters.ns)),
        histogram("latency", |s: &ProbeSeries| Some(&s.counters.latency)),
    ]);
    Table::new("iolens_probe", rows)
});
