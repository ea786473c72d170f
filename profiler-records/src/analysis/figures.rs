//! The sums over one phase, or over a whole profile.

use std::{collections::BTreeMap, ops::AddAssign};

use serde::{Serialize, Serializer};

use crate::{
    counts::{Counters, Counts, Op, Operation, Source},
    names::Mount,
    record::{
        MemoryMeasure, Totals, Usage,
        gpus::GpuUse,
        usage::{
            ALLOWED_MILLICPUS, CACHE_BYTES, CPU_NS, DESCRIPTORS, FETCHED_BYTES, IO_PRESSURE_NS,
            MAJOR_FAULTS, MEMORY_BYTES, MEMORY_LIMIT_BYTES, REFAULT_BYTES, sum,
        },
    },
};

#[derive(Clone, Debug, Default)]
pub struct Figures {
    /// The time that it lasted, on the node where that was longest.
    pub seconds: f64,
    /// The same, summed over the nodes.
    pub node_seconds: f64,
    pub cpu_ns: Option<u64>,
    /// These five are the highest on any one node.
    pub memory_bytes: Option<u64>,
    pub descriptors: Option<u64>,
    pub cache_bytes: Option<u64>,
    pub allowed_millicpus: Option<u64>,
    pub memory_limit_bytes: Option<u64>,
    /// None without `memory_bytes`.
    pub memory_measure: Option<MemoryMeasure>,
    pub fetched_bytes: Option<u64>,
    pub major_faults: Option<u64>,
    /// Of pages that were read again after they had been evicted.
    pub refault_bytes: u64,
    pub gpus: GpuUse,
    pub mounts: BTreeMap<Mount, Counters>,
}

/// The resources of all the workloads that were read in one point.
pub fn combine<'a>(readings: impl IntoIterator<Item = &'a Usage>) -> Usage {
    // A workload has one reading for each phase, and those were not at the same time.
    let mut workloads = BTreeMap::<_, Usage>::new();
    let mut pressure_ns = None;
    for usage in readings {
        workloads.entry(usage.workload).or_default().absorb(usage.clone());
        // A workload's pressure includes that of those below it.
        pressure_ns = pressure_ns.max(usage.get(IO_PRESSURE_NS));
    }
    let summed = |all: Usage, gauge| {
        all.with(gauge, workloads.values().map(|it| it.get(gauge)).fold(None, sum))
    };
    let pressure = Usage::default().with(IO_PRESSURE_NS, pressure_ns);
    let amounts = [CPU_NS, REFAULT_BYTES, FETCHED_BYTES, MAJOR_FAULTS];
    let levels = [MEMORY_BYTES, CACHE_BYTES, DESCRIPTORS, ALLOWED_MILLICPUS, MEMORY_LIMIT_BYTES];
    amounts.into_iter().chain(levels).fold(pressure, summed)
}

impl Figures {
    pub fn add_usage(&mut self, usage: &Usage) {
        self.cpu_ns = sum(self.cpu_ns, usage.get(CPU_NS));
        self.refault_bytes += usage.get(REFAULT_BYTES).unwrap_or(0);
        self.memory_bytes = self.memory_bytes.max(usage.get(MEMORY_BYTES));
        self.descriptors = self.descriptors.max(usage.get(DESCRIPTORS));
        self.cache_bytes = self.cache_bytes.max(usage.get(CACHE_BYTES));
        self.allowed_millicpus = self.allowed_millicpus.max(usage.get(ALLOWED_MILLICPUS));
        self.memory_limit_bytes = self.memory_limit_bytes.max(usage.get(MEMORY_LIMIT_BYTES));
        self.fetched_bytes = sum(self.fetched_bytes, usage.get(FETCHED_BYTES));
        self.major_faults = sum(self.major_faults, usage.get(MAJOR_FAULTS));
    }

    /// Adds the same phase on another node.
    pub fn add_node(&mut self, other: &Self) {
        let longest = self.seconds.max(other.seconds);
        *self += other;
        self.seconds = longest;
    }

    /// Over all mounts.
    pub fn counters(&self) -> Counters {
        let mut all = Counters::default();
        self.mounts.values().for_each(|counters| all += counters);
        all
    }

    pub fn totals(&self) -> Totals {
        let mut totals = Totals {
            cpu_ns: self.cpu_ns,
            peak_memory_bytes: self.memory_bytes,
            peak_cache_bytes: self.cache_bytes,
            allowed_millicpus: self.allowed_millicpus,
            memory_limit_bytes: self.memory_limit_bytes,
            fetched_bytes_total: self.fetched_bytes,
            major_faults_total: self.major_faults,
            ..Totals::default()
        };
        self.counters().iter().for_each(|(op, counters)| totals.add(op, counters));
        totals
    }
}

/// Adds another phase on the same nodes.
impl AddAssign<&Self> for Figures {
    fn add_assign(&mut self, other: &Self) {
        self.seconds += other.seconds;
        self.node_seconds += other.node_seconds;
        self.cpu_ns = sum(self.cpu_ns, other.cpu_ns);
        self.memory_bytes = self.memory_bytes.max(other.memory_bytes);
        self.descriptors = self.descriptors.max(other.descriptors);
        self.cache_bytes = self.cache_bytes.max(other.cache_bytes);
        self.allowed_millicpus = self.allowed_millicpus.max(other.allowed_millicpus);
        self.memory_limit_bytes = self.memory_limit_bytes.max(other.memory_limit_bytes);
        self.memory_measure =
            self.memory_measure.into_iter().chain(other.memory_measure).reduce(MemoryMeasure::and);
        self.fetched_bytes = sum(self.fetched_bytes, other.fetched_bytes);
        self.major_faults = sum(self.major_faults, other.major_faults);
        self.refault_bytes += other.refault_bytes;
        self.gpus += other.gpus;
        for (mount, counters) in &other.mounts {
            *self.mounts.entry(mount.clone()).or_default() += counters;
        }
    }
}

/// Of the bytes read whose source is known, the share that came from the page cache.
pub fn cache_share(counters: &Counters) -> Option<f64> {
    let by_source = counters.get(Op::Read)?.transfers.as_ref()?.by_source;
    let [cache, storage, direct] =
        [Source::Cache, Source::Storage, Source::Direct].map(|it| by_source[it as usize] as f64);
    (cache + storage + direct > 0.0).then(|| cache / (cache + storage + direct))
}

impl Serialize for Figures {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        type Ops = BTreeMap<Operation, Counts>;
        #[derive(Serialize)]
        struct OfMount<'a> {
            mount: &'a Mount,
            cache_share: Option<f64>,
            ops: Ops,
        }
        #[derive(Serialize)]
        struct Shown<'a> {
            seconds: f64,
            #[serde(flatten)]
            totals: Totals,
            memory_measure: Option<MemoryMeasure>,
            peak_descriptors: Option<u64>,
            cache_share: Option<f64>,
            ops: Ops,
            mounts: Vec<OfMount<'a>>,
            gpus: GpuUse,
        }
        let ops = |all: &Counters| all.iter().map(|(op, it)| (op, Counts::new(op, it))).collect();
        let mounts = self.mounts.iter();
        let all = self.counters();
        let shown = Shown {
            seconds: self.seconds,
            totals: self.totals(),
            memory_measure: self.memory_measure,
            peak_descriptors: self.descriptors,
            cache_share: cache_share(&all),
            ops: ops(&all),
            gpus: self.gpus,
            mounts: Vec::from_iter(mounts.map(|(mount, it)| OfMount {
                mount,
                cache_share: cache_share(it),
                ops: ops(it),
            })),
        };
        shown.serialize(out)
    }
}
