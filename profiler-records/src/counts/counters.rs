//! Counts of calls, and how they add up.

use std::ops::AddAssign;

use profiler_common::{Class, Interface, Source, buckets::BUCKETS};

use super::{
    errno::{Errno, ErrorsByNumber},
    operation::Operation,
};

/// Calls per bucket, not cumulative. `profiler_common::buckets` defines the ranges.
pub type Histogram = [u64; BUCKETS];

/// The counts of each operation that has occurred, in the order of the table of operations.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Counters(Vec<(Operation, Box<OpCounters>)>);

impl Counters {
    fn place(&self, op: Operation) -> Result<usize, usize> {
        self.0.binary_search_by_key(&op, |(op, _)| *op)
    }

    pub fn get(&self, op: impl Into<Operation>) -> Option<&OpCounters> {
        Some(&self.0[self.place(op.into()).ok()?].1)
    }

    /// The counts of `op`, which start at zero.
    pub fn entry(&mut self, op: impl Into<Operation>) -> &mut OpCounters {
        let op = op.into();
        let at = self.place(op).unwrap_or_else(|at| {
            self.0.insert(at, (op, Box::default()));
            at
        });
        &mut self.0[at].1
    }

    pub fn iter(&self) -> impl Iterator<Item = (Operation, &OpCounters)> {
        self.0.iter().map(|(op, counters)| (*op, &**counters))
    }

    /// The sum over the operations of a class.
    pub fn of_class(&self, class: Class) -> OpCounters {
        let mut sum = OpCounters::default();
        self.iter().filter(|(op, _)| op.class() == Some(class)).for_each(|(_, it)| sum += it);
        sum
    }
}

/// Finished calls of one operation.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct OpCounters {
    pub errors: u64,
    /// Those of the errors whose number was kept. Empty in a series.
    pub errors_by_number: ErrorsByNumber,
    /// Time inside the calls.
    pub ns: u64,
    /// Every call, failed ones too.
    pub latency: Histogram,
    /// Present for reads and writes.
    pub transfers: Option<Box<Transfers>>,
}

impl OpCounters {
    pub fn ops(&self) -> u64 {
        self.latency.iter().sum()
    }

    /// All the errors: by number, and then any whose number was not kept.
    pub fn failures(&self) -> impl Iterator<Item = (Option<Errno>, u64)> {
        let numbered = || self.errors_by_number.iter().map(|(errno, calls)| (Some(errno), calls));
        let rest = numbered().map(|it| it.1).fold(self.errors, u64::saturating_sub);
        numbered().chain((rest > 0).then_some((None, rest)))
    }

    /// Bytes really moved.
    pub fn bytes(&self) -> u64 {
        let all = |it: &Transfers| it.by_interface.iter().sum::<u64>() + it.by_later_interfaces;
        self.transfers.as_deref().map_or(0, all)
    }
}

/// What reads and writes moved.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Transfers {
    /// Bytes, indexed by [`Interface`].
    pub by_interface: [u64; Interface::COUNT],
    /// Bytes through interfaces that only a later release knows.
    pub by_later_interfaces: u64,
    /// Bytes, indexed by [`Source`]. Zero for writes.
    pub by_source: [u64; Source::COUNT],
    /// Every successful call.
    pub size: Histogram,
    /// Every call that moved bytes.
    pub throughput: Histogram,
    /// The sum of those calls' throughputs, in bytes per millisecond.
    pub throughput_sum: u64,
}

impl AddAssign<&Self> for Counters {
    fn add_assign(&mut self, other: &Self) {
        for (op, counters) in other.iter() {
            *self.entry(op) += counters;
        }
    }
}

impl AddAssign<&Self> for OpCounters {
    fn add_assign(&mut self, other: &Self) {
        self.errors += other.errors;
        self.errors_by_number += &other.errors_by_number;
        self.ns = self.ns.saturating_add(other.ns);
        add(&mut self.latency, &other.latency);
        if let Some(other) = &other.transfers {
            let own = self.transfers.get_or_insert_default();
            add(&mut own.by_interface, &other.by_interface);
            own.by_later_interfaces += other.by_later_interfaces;
            add(&mut own.by_source, &other.by_source);
            add(&mut own.size, &other.size);
            add(&mut own.throughput, &other.throughput);
            own.throughput_sum = own.throughput_sum.saturating_add(other.throughput_sum);
        }
    }
}

fn add<const N: usize>(sum: &mut [u64; N], more: &[u64; N]) {
    for (sum, more) in sum.iter_mut().zip(more) {
        *sum += more;
    }
}
