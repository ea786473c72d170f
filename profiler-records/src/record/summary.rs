//! What a listing shows of a record.

use serde::{Deserialize, Serialize};

use super::{
    header::Header,
    usage::{
        ALLOWED_MILLICPUS, CACHE_BYTES, CPU_NS, FETCHED_BYTES, MAJOR_FAULTS, MEMORY_LIMIT_BYTES,
        PEAK_MEMORY_BYTES, Usage, sum,
    },
};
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
    /// Whether it has marks.
    #[serde(default)]
    pub marked: bool,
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
    /// The most that was seen on any one node.
    pub peak_memory_bytes: Option<u64>,
    /// These three are the highest on any one node.
    pub peak_cache_bytes: Option<u64>,
    pub allowed_millicpus: Option<u64>,
    pub memory_limit_bytes: Option<u64>,
    pub fetched_bytes_total: Option<u64>,
    pub major_faults_total: Option<u64>,
}

impl Totals {
    pub fn add(&mut self, op: Operation, counters: &OpCounters) {
        self.count(op, [counters.ops(), counters.errors, counters.bytes(), counters.ns]);
    }

    /// Takes in the readings of one moment or point, among which those of a workload are neighbours.
    pub fn add_usage(&mut self, readings: &[Usage]) {
        let added = |gauge| readings.iter().map(|it| it.get(gauge)).fold(None, sum);
        let highest = |some: &[Usage], gauge| some.iter().filter_map(|it| it.get(gauge)).max();
        let workloads = readings.chunk_by(|a, b| a.workload == b.workload);
        *self += &Self {
            cpu_ns: added(CPU_NS),
            peak_memory_bytes: highest(readings, PEAK_MEMORY_BYTES),
            peak_cache_bytes: workloads.map(|own| highest(own, CACHE_BYTES)).fold(None, sum),
            allowed_millicpus: highest(readings, ALLOWED_MILLICPUS),
            memory_limit_bytes: highest(readings, MEMORY_LIMIT_BYTES),
            fetched_bytes_total: added(FETCHED_BYTES),
            major_faults_total: added(MAJOR_FAULTS),
            ..Self::default()
        };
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
        self.cpu_ns = sum(self.cpu_ns, other.cpu_ns);
        self.peak_memory_bytes = self.peak_memory_bytes.max(other.peak_memory_bytes);
        self.peak_cache_bytes = self.peak_cache_bytes.max(other.peak_cache_bytes);
        self.allowed_millicpus = self.allowed_millicpus.max(other.allowed_millicpus);
        self.memory_limit_bytes = self.memory_limit_bytes.max(other.memory_limit_bytes);
        self.fetched_bytes_total = sum(self.fetched_bytes_total, other.fetched_bytes_total);
        self.major_faults_total = sum(self.major_faults_total, other.major_faults_total);
    }
}
