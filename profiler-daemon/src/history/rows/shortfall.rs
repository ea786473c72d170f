//! What a record's totals have, and its details have not.

use profiler_common::{Activity, Class};
use profiler_records::{
    counts::{Operation, Spent, Work},
    record::Record,
};

/// By class, since only details tell an `fcntl` that works on a lock from another.
pub fn shortfall(record: &Record, details: &Work) -> Work {
    let mut totals = Work::default();
    for (key, counters) in &record.totals {
        let Operation::Known(op) = key.op else { continue };
        totals[Activity::of(op)] += Spent { calls: counters.ops(), ns: counters.ns };
        totals.errors += counters.errors;
        match op.class() {
            Class::Read => totals.read.bytes += counters.bytes(),
            Class::Write => totals.written.bytes += counters.bytes(),
            _ => {}
        }
    }

    let mut lack = Work::default();
    let less = |all: Spent, some: Spent| Spent {
        calls: all.calls.saturating_sub(some.calls),
        ns: all.ns.saturating_sub(some.ns),
    };
    for activity in Activity::ALL {
        let class = activity.class();
        let left =
            less(less(totals.of_class(class), details.of_class(class)), lack.of_class(class));
        let own = less(totals[activity], details[activity]);
        lack[activity] = Spent { calls: own.calls.min(left.calls), ns: own.ns.min(left.ns) };
    }
    lack.errors = totals.errors.saturating_sub(details.errors);
    lack.read.bytes = totals.read.bytes.saturating_sub(details.read.bytes);
    lack.written.bytes = totals.written.bytes.saturating_sub(details.written.bytes);
    lack
}
