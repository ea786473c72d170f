//! The sums over one phase, or over a whole profile.

use std::{collections::BTreeMap, ops::AddAssign};

use serde::{Serialize, Serializer};

use crate::{
    counts::{Counters, Counts, Op, Operation, Source},
    names::Mount,
    record::{
        Totals, Usage,
        usage::{CPU_NS, DESCRIPTORS, IO_PRESSURE_NS, MEMORY_BYTES, REFAULT_BYTES},
    },
};

#[derive(Clone, Debug, Default)]
pub struct Figures {
    /// The time that it lasted, on the node where that was longest.
    pub seconds: f64,
    /// The same, summed over the nodes.
    pub node_seconds: f64,
    pub cpu_ns: Option<u64>,
    /// These two are the highest on any one node.
    pub memory_bytes: Option<u64>,
    pub descriptors: Option<u64>,
    /// Of pages that were read again after they had been evicted.
    pub refault_bytes: u64,
    pub mounts: BTreeMap<Mount, Counters>,
}

pub fn sum(a: Option<u64>, b: Option<u64>) -> Option<u64> {
    a.into_iter().chain(b).reduce(u64::saturating_add)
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
    [CPU_NS, REFAULT_BYTES, MEMORY_BYTES, DESCRIPTORS].into_iter().fold(pressure, summed)
}

impl Figures {
    pub fn add_usage(&mut self, usage: &Usage) {
        self.cpu_ns = sum(self.cpu_ns, usage.get(CPU_NS));
        self.refault_bytes += usage.get(REFAULT_BYTES).unwrap_or(0);
        self.memory_bytes = self.memory_bytes.max(usage.get(MEMORY_BYTES));
        self.descriptors = self.descriptors.max(usage.get(DESCRIPTORS));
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
            ..Totals::default()
        };
        self.counters().iter().for_each(|(op, counters)| totals.add(op, counters));
        totals
    }

    /// The time that its threads had. Many at once have more than the clock shows.
    pub fn thread_seconds(&self) -> f64 {
        let busy_ns = self.totals().io_ns.saturating_add(self.cpu_ns.unwrap_or(0));
        self.node_seconds.max(busy_ns as f64 / 1e9)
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
        self.refault_bytes += other.refault_bytes;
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
            peak_descriptors: Option<u64>,
            cache_share: Option<f64>,
            ops: Ops,
            mounts: Vec<OfMount<'a>>,
        }
        let ops = |all: &Counters| all.iter().map(|(op, it)| (op, Counts::new(op, it))).collect();
        let mounts = self.mounts.iter();
        let all = self.counters();
        let shown = Shown {
            seconds: self.seconds,
            totals: self.totals(),
            peak_descriptors: self.descriptors,
            cache_share: cache_share(&all),
            ops: ops(&all),
            mounts: Vec::from_iter(mounts.map(|(mount, it)| OfMount {
                mount,
                cache_share: cache_share(it),
                ops: ops(it),
            })),
        };
        shown.serialize(out)
    }
}
