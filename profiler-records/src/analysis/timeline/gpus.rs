//! One record's GPUs over time. Unlike other resources, they are read for every point.

use super::{
    Source,
    curve::{Curve, Join},
};
use crate::{
    record::{Record, gpus::GpuUse},
    text::time::seconds,
};

/// Of what a point had, and how long it was.
const CURVES: [Source<(GpuUse, f64)>; 4] = [
    ("held_gpus", Join::Sum, |(used, seconds)| used.means(*seconds)[0]),
    ("busy_gpus", Join::Sum, |(used, seconds)| used.means(*seconds)[1]),
    ("gpu_watts", Join::Sum, |(used, seconds)| used.means(*seconds)[2]),
    ("gpu_memory_bytes", Join::Sum, |(used, _)| Some(used.memory_bytes? as f64)),
];

pub fn curves(record: &Record) -> impl Iterator<Item = (&'static str, Join, Curve)> {
    let pieces = record.points.iter().map(|it| {
        ([it.start_us, it.end_us], (GpuUse::of(&it.usage), seconds(it.end_us - it.start_us)))
    });
    super::traced(&CURVES, pieces.filter(|(_, (used, _))| !used.is_empty()))
}
