//! Counts of calls, and how they add up.

use std::ops::AddAssign;

use super::{BUCKETS, Interface, Op, Source};

/// Calls per bucket, not cumulative. `profiler_common::buckets` defines the ranges.
pub type Histogram = [u64; BUCKETS];

/// The counts of each operation that has occurred.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Counters([Option<Box<OpCounters>>; Op::COUNT]);

impl Counters {
    pub fn get(&self, op: Op) -> Option<&OpCounters> {
        self.0[op as usize].as_deref()
    }

    /// The counts of `op`, which start at zero.
    pub fn entry(&mut self, op: Op) -> &mut OpCounters {
        self.0[op as usize].get_or_insert_default()
    }

    pub fn iter(&self) -> impl Iterator<Item = (Op, &OpCounters)> {
        Op::ALL.into_iter().filter_map(|op| Some((op, self.get(op)?)))
    }
}

/// Finished calls of one operation.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct OpCounters {
    pub errors: u64,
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

    /// Bytes really moved.
    pub fn bytes(&self) -> u64 {
        self.transfers.as_ref().map_or(0, |transfers| transfers.by_interface.iter().sum())
    }
}

/// What reads and writes moved.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Transfers {
    /// Bytes, indexed by [`Interface`].
    pub by_interface: [u64; Interface::COUNT],
    /// Bytes, indexed by [`Source`]. Zero for writes.
    pub by_source: [u64; Source::COUNT],
    /// Every successful call.
    pub size: Histogram,
    /// Every call that moved bytes.
    pub throughput: Histogram,
    /// The sum of those calls' throughputs, in bytes per millisecond.
    pub throughput_sum: u64,
}

/// A derived `clone_from` would not reuse the boxes.
impl Clone for Counters {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }

    fn clone_from(&mut self, other: &Self) {
        self.0.clone_from(&other.0);
    }
}

impl Clone for OpCounters {
    fn clone(&self) -> Self {
        Self { transfers: self.transfers.clone(), ..*self }
    }

    fn clone_from(&mut self, other: &Self) {
        let mut transfers = self.transfers.take();
        transfers.clone_from(&other.transfers);
        *self = Self { transfers, ..*other };
    }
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
        self.ns = self.ns.saturating_add(other.ns);
        add(&mut self.latency, &other.latency);
        if let Some(other) = &other.transfers {
            let own = self.transfers.get_or_insert_default();
            add(&mut own.by_interface, &other.by_interface);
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
