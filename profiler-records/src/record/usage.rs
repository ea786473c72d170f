//! A workload's resources, as named values.

use std::{borrow::Cow, collections::BTreeMap};

use serde::{Deserialize, Serialize};

/// Since the reading before, which may lie in an earlier point.
pub const CPU_NS: &str = "cpu_ns";
/// Time in which some task waited for I/O, since the reading before.
pub const IO_PRESSURE_NS: &str = "io_pressure_ns";
/// Evicted pages of files that were fetched again, since the reading before.
pub const REFAULT_BYTES: &str = "refault_bytes";
/// What the kernel fetched from storage, also for mapped files. A thread's is added when it ends.
pub const FETCHED_BYTES: &str = "fetched_bytes_total";
/// Faults that waited for storage. A thread's are added when it ends.
pub const MAJOR_FAULTS: &str = "major_faults_total";
/// A lower bound. The record's header says what it counts.
pub const MEMORY_BYTES: &str = "memory_bytes";
/// The highest of the whole record since the reading before. Before format 4, of the workload since it began.
pub const PEAK_MEMORY_BYTES: &str = "peak_memory_bytes";
/// The page cache that the memory controller charges to the workload.
pub const CACHE_BYTES: &str = "cache_bytes";
pub const DESCRIPTORS: &str = "descriptors";
/// What the whole record was given, in thousandths of a CPU. Only workload 0 has it.
pub const ALLOWED_MILLICPUS: &str = "allowed_millicpus";
/// Likewise, and absent where there is no limit.
pub const MEMORY_LIMIT_BYTES: &str = "memory_limit_bytes";

/// Those that JSON and SQL show even where they were not read, in the order of the store's lists.
pub const USUAL: [&str; 6] =
    [CPU_NS, IO_PRESSURE_NS, MEMORY_BYTES, PEAK_MEMORY_BYTES, DESCRIPTORS, REFAULT_BYTES];

/// Whether readings add up. Otherwise it is a level, and the highest stands for several. The name
/// tells, so that a reader can merge the gauges of a later release too.
pub fn is_amount(gauge: &str) -> bool {
    gauge.ends_with("_ns") || gauge.ends_with("_total") || gauge == REFAULT_BYTES
}

/// Of two figures, either of which may not have been read.
pub fn sum(a: Option<u64>, b: Option<u64>) -> Option<u64> {
    a.into_iter().chain(b).reduce(u64::saturating_add)
}

type Name = Cow<'static, str>;

/// What could not be read is absent.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Shown", into = "Shown")]
pub struct Usage {
    pub workload: u32,
    pub phase: u32,
    values: BTreeMap<Name, u64>,
}

impl Usage {
    pub fn new(workload: u32, phase: u32) -> Self {
        Self { workload, phase, values: BTreeMap::new() }
    }

    pub fn get(&self, gauge: &str) -> Option<u64> {
        self.values.get(gauge).copied()
    }

    pub fn values(&self) -> impl Iterator<Item = (&str, u64)> {
        self.values.iter().map(|(name, &value)| (&**name, value))
    }

    /// Takes in one more reading of a gauge.
    pub fn note(&mut self, gauge: impl Into<Name>, value: u64) {
        let gauge = gauge.into();
        let merge = if is_amount(&gauge) { u64::saturating_add } else { u64::max };
        self.values.entry(gauge).and_modify(|own| *own = merge(*own, value)).or_insert(value);
    }

    pub fn with(mut self, gauge: impl Into<Name>, value: Option<u64>) -> Self {
        if let Some(value) = value {
            self.note(gauge, value);
        }
        self
    }

    pub fn absorb(&mut self, later: Self) {
        later.values.into_iter().for_each(|(gauge, value)| self.note(gauge, value));
    }
}

#[derive(Serialize, Deserialize)]
struct Shown {
    workload: u32,
    phase: u32,
    #[serde(flatten)]
    values: BTreeMap<Name, Option<u64>>,
}

impl From<Usage> for Shown {
    fn from(Usage { workload, phase, values }: Usage) -> Self {
        let read = values.into_iter().map(|(name, value)| (name, Some(value)));
        let absent = USUAL.into_iter().map(|name| (name.into(), None));
        Self { workload, phase, values: absent.chain(read).collect() }
    }
}

impl From<Shown> for Usage {
    fn from(Shown { workload, phase, values }: Shown) -> Self {
        values
            .into_iter()
            .fold(Self::new(workload, phase), |it, (name, value)| it.with(name, value))
    }
}
