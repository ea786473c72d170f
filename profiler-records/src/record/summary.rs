//! What a listing shows of a record.

use serde::{Deserialize, Serialize};

use super::header::Header;
use crate::counts::{Class, OpCounters, Operation};

/// A line of a listing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Summary {
    #[serde(flatten)]
    pub header: Header,
    #[serde(flatten)]
    pub totals: Totals,
    /// Whether nothing is known to be missing. A daemon of format 1 does not say.
    #[serde(default)]
    pub complete: bool,
}

/// Sums over a whole record.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Totals {
    pub reads: u64,
    pub read_bytes: u64,
    pub writes: u64,
    pub write_bytes: u64,
    pub metadata_calls: u64,
    pub errors: u64,
    /// Time inside all calls.
    pub io_ns: u64,
    /// None where it was never read.
    pub cpu_ns: Option<u64>,
    /// The highest peak of any one workload.
    pub peak_memory_bytes: Option<u64>,
}

impl Totals {
    pub fn add(&mut self, op: Operation, counters: &OpCounters) {
        self.count(op, [counters.ops(), counters.errors, counters.bytes(), counters.ns]);
    }

    pub fn count(&mut self, op: Operation, [calls, errors, bytes, ns]: [u64; 4]) {
        self.errors += errors;
        self.io_ns = self.io_ns.saturating_add(ns);
        match op.class() {
            Some(Class::Read) => {
                self.reads += calls;
                self.read_bytes += bytes;
            }
            Some(Class::Write) => {
                self.writes += calls;
                self.write_bytes += bytes;
            }
            Some(Class::Metadata) => self.metadata_calls += calls,
            _ => {}
        }
    }
}

impl std::ops::AddAssign<&Self> for Totals {
    fn add_assign(&mut self, other: &Self) {
        self.reads += other.reads;
        self.read_bytes += other.read_bytes;
        self.writes += other.writes;
        self.write_bytes += other.write_bytes;
        self.metadata_calls += other.metadata_calls;
        self.errors += other.errors;
        self.io_ns = self.io_ns.saturating_add(other.io_ns);
        self.cpu_ns = self.cpu_ns.into_iter().chain(other.cpu_ns).reduce(u64::saturating_add);
        self.peak_memory_bytes = self.peak_memory_bytes.max(other.peak_memory_bytes);
    }
}
