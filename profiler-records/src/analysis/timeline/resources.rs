//! One record's CPU time, memory and descriptors over time.

use super::{
    Source,
    curve::{Curve, Join},
};
use crate::{
    analysis::figures::combine,
    record::{
        NodeMemory, Record, Usage,
        gpus::is_alone_in,
        usage::{CACHE_BYTES, CPU_NS, DESCRIPTORS, IO_PRESSURE_NS, MEMORY_BYTES},
    },
    text::time::seconds,
};

struct Reading {
    usage: Usage,
    node: Option<NodeMemory>,
    /// Since the one before.
    seconds: f64,
    memory_ceiling: u64,
}

const CURVES: [Source<Reading>; 8] = [
    ("cpus", Join::Sum, |it| it.share(CPU_NS)),
    ("io_pressure", Join::Worst, |it| Some(it.share(IO_PRESSURE_NS)?.min(1.0))),
    ("memory_bytes", Join::Sum, |it| {
        Some(it.usage.get(MEMORY_BYTES)?.min(it.memory_ceiling) as f64)
    }),
    ("cache_bytes", Join::Sum, |it| Some(it.usage.get(CACHE_BYTES)? as f64)),
    ("descriptors", Join::Sum, |it| Some(it.usage.get(DESCRIPTORS)? as f64)),
    ("node_used_bytes", Join::Sum, |it| Some(it.node?.used_bytes as f64)),
    ("node_cached_bytes", Join::Sum, |it| Some(it.node?.cached_bytes as f64)),
    ("node_swapped_bytes", Join::Sum, |it| Some(it.node?.swapped_bytes as f64)),
];

impl Reading {
    fn share(&self, gauge: &'static str) -> Option<f64> {
        Some(self.usage.get(gauge)? as f64 / 1e9 / self.seconds)
    }
}

/// A reading stands for the time since the one before, and the last also for the time after it.
pub fn curves(record: &Record) -> impl Iterator<Item = (&'static str, Join, Curve)> {
    let (memory_ceiling, mut pieces) = (record.memory_ceiling(), Vec::new());
    let mut from_us = record.header.start_us;
    let mut readings =
        record.points.iter().filter(|point| !point.usage.iter().all(is_alone_in)).peekable();
    while let Some(point) = readings.next() {
        let to_us = readings.peek().map_or(record.header.end_us, |_| point.end_us);
        let (usage, seconds) = (combine(&point.usage), seconds(point.end_us - from_us));
        let reading = Reading { usage, node: point.node_memory, seconds, memory_ceiling };
        pieces.push(([from_us, to_us], reading));
        from_us = point.end_us;
    }
    super::traced(&CURVES, pieces)
}
