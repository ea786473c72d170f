//! One record's CPU time, memory and descriptors over time.

use super::{
    Source,
    curve::{Curve, Join},
};
use crate::{
    analysis::readings::{self, Reading},
    record::Record,
};

const CURVES: [Source<Reading>; 8] = [
    ("cpus", Join::Sum, |it| it.cpus),
    ("io_pressure", Join::Worst, |it| it.io_pressure),
    ("memory_bytes", Join::Sum, |it| Some(it.memory_bytes? as f64)),
    ("cache_bytes", Join::Sum, |it| Some(it.cache_bytes? as f64)),
    ("descriptors", Join::Sum, |it| Some(it.descriptors? as f64)),
    ("node_used_bytes", Join::Sum, |it| Some(it.node?.used_bytes as f64)),
    ("node_cached_bytes", Join::Sum, |it| Some(it.node?.cached_bytes as f64)),
    ("node_swapped_bytes", Join::Sum, |it| Some(it.node?.swapped_bytes as f64)),
];

pub fn curves(record: &Record) -> impl Iterator<Item = (&'static str, Join, Curve)> {
    let pieces = readings::of(record).into_iter().map(|it| ([it.start_us, it.end_us], it));
    super::traced(&CURVES, pieces)
}
