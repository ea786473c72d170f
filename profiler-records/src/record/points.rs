//! A record's time series, and how it is kept short without losing a count.

use serde::{Deserialize, Serialize};

use super::{time::Micros, usage::Usage};
use crate::counts::Operation;

/// What a count belongs to. The numbers are positions in the record's lists.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Key {
    pub workload: u32,
    pub phase: u32,
    pub mount: u32,
    pub op: Operation,
}

/// What happened from one moment to another.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Point {
    pub start_us: Micros,
    pub end_us: Micros,
    /// In the order of their keys.
    pub flows: Vec<Flow>,
    /// In the order of workload and phase. Resources are read less often than I/O, so many points have none.
    pub usage: Vec<Usage>,
    pub node_memory: Option<NodeMemory>,
}

/// The calls that finished in a point.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Flat")]
pub struct Flow {
    #[serde(flatten)]
    pub key: Key,
    pub calls: u64,
    pub errors: u64,
    pub bytes: u64,
    pub ns: u64,
    /// The greatest age that a call was seen to have before it returned; 0 if under a quarter of a second.
    pub pending_ns: u64,
}

/// Most of a record is flows, and serde copies all the fields beside a flattened one before it reads them.
#[derive(Deserialize)]
struct Flat {
    workload: u32,
    phase: u32,
    mount: u32,
    op: Operation,
    calls: u64,
    errors: u64,
    bytes: u64,
    ns: u64,
    pending_ns: u64,
}

impl From<Flat> for Flow {
    fn from(flat: Flat) -> Self {
        let Flat { workload, phase, mount, op, calls, errors, bytes, ns, pending_ns } = flat;
        Self { key: Key { workload, phase, mount, op }, calls, errors, bytes, ns, pending_ns }
    }
}

/// Each is the highest reading in the point.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct NodeMemory {
    pub used_bytes: u64,
    pub cached_bytes: u64,
    pub swapped_bytes: u64,
}

impl Flow {
    pub fn new(key: Key) -> Self {
        Self { key, calls: 0, errors: 0, bytes: 0, ns: 0, pending_ns: 0 }
    }
}

impl Point {
    pub fn is_empty(&self) -> bool {
        self.flows.is_empty() && self.usage.is_empty()
    }

    /// A measure of the room that it takes.
    pub fn rows(&self) -> usize {
        self.flows.len() + self.usage.len()
    }

    pub fn add_flow(&mut self, more: Flow) {
        match self.flows.binary_search_by_key(&more.key, |flow| flow.key) {
            Err(at) => self.flows.insert(at, more),
            Ok(at) => {
                let flow = &mut self.flows[at];
                flow.calls += more.calls;
                flow.errors += more.errors;
                flow.bytes += more.bytes;
                flow.ns = flow.ns.saturating_add(more.ns);
                flow.pending_ns = flow.pending_ns.max(more.pending_ns);
            }
        }
    }

    pub fn add_usage(&mut self, more: Usage) {
        let place = |usage: &Usage| (usage.workload, usage.phase);
        match self.usage.binary_search_by_key(&place(&more), place) {
            Err(at) => self.usage.insert(at, more),
            Ok(at) => self.usage[at].absorb(more),
        }
    }

    pub fn add_node_memory(&mut self, more: NodeMemory) {
        let memory = self.node_memory.get_or_insert_default();
        memory.used_bytes = memory.used_bytes.max(more.used_bytes);
        memory.cached_bytes = memory.cached_bytes.max(more.cached_bytes);
        memory.swapped_bytes = memory.swapped_bytes.max(more.swapped_bytes);
    }

    /// Whether a point from `start_us` on belongs with this one, where points are `resolution_us` long.
    pub fn shares_window(&self, start_us: Micros, resolution_us: Micros) -> bool {
        self.start_us.div_euclid(resolution_us) == start_us.div_euclid(resolution_us)
    }

    pub fn absorb(&mut self, later: Self) {
        self.end_us = later.end_us;
        later.flows.into_iter().for_each(|flow| self.add_flow(flow));
        later.usage.into_iter().for_each(|usage| self.add_usage(usage));
        later.node_memory.into_iter().for_each(|memory| self.add_node_memory(memory));
    }
}

/// Merges the points that begin in one multiple of `resolution_us`. Those multiples are the same on
/// every node. Flows keep their phases apart, so each phase's sums stay exact.
pub fn coarsen(points: Vec<Point>, resolution_us: Micros) -> Vec<Point> {
    let mut merged = Vec::<Point>::new();
    for point in points {
        match merged.last_mut() {
            Some(last) if last.shares_window(point.start_us, resolution_us) => last.absorb(point),
            _ => merged.push(point),
        }
    }
    merged
}
