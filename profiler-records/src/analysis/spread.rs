//! How a profile's I/O is spread over its nodes.

use std::collections::BTreeMap;

use serde::Serialize;

use super::timeline::Lines;
use crate::record::{MemoryMeasure, Micros, Record, Totals};

/// Steps of the timeline in one column of the heatmap.
pub const STEPS_PER_COLUMN: usize = 4;

#[derive(Debug, Default, Serialize)]
pub struct NodeShare {
    pub node: String,
    pub clock_offset_us: Micros,
    #[serde(flatten)]
    pub totals: Totals,
    pub memory_measure: Option<MemoryMeasure>,
    /// Whether a phase was marked there. If not, all its calls are in the phase without a name.
    pub marked: bool,
    /// Read and written, from the timeline's start, in steps of four of its own.
    pub bytes_per_second: Vec<f32>,
    /// The time of the calls that ended, in the same steps.
    pub io_seconds_per_second: Vec<f32>,
}

#[derive(Default)]
pub struct Spread(BTreeMap<String, NodeShare>);

impl Spread {
    pub fn add(&mut self, record: &Record, lines: &Lines) {
        let header = &record.header;
        let share = self.0.entry(header.node.name.clone()).or_default();
        (share.node, share.clock_offset_us) = (header.node.name.clone(), header.clock_offset_us);
        let totals = record.summary().totals;
        let measures = share
            .memory_measure
            .into_iter()
            .chain(totals.peak_memory_bytes.map(|_| header.memory_measure));
        share.memory_measure = measures.reduce(MemoryMeasure::and);
        share.totals += &totals;
        share.marked |= !record.marks.is_empty();
        let add = |columns: &mut Vec<f32>, name: &str| {
            let line = &lines[name];
            columns.resize(line.len().div_ceil(STEPS_PER_COLUMN), 0.0);
            for (column, steps) in columns.iter_mut().zip(line.chunks(STEPS_PER_COLUMN)) {
                *column += steps.iter().flatten().sum::<f64>() as f32 / STEPS_PER_COLUMN as f32;
            }
        };
        add(&mut share.bytes_per_second, "read_bytes_per_second");
        add(&mut share.bytes_per_second, "write_bytes_per_second");
        add(&mut share.io_seconds_per_second, "io_seconds_per_second");
    }

    pub fn memory_of(&self, node: &str) -> Option<u64> {
        self.0.get(node)?.totals.peak_memory_bytes
    }

    /// In the order of their names. One node has no spread.
    pub fn finish(self) -> Vec<NodeShare> {
        if self.0.len() > 1 { self.0.into_values().collect() } else { Vec::new() }
    }
}

/// The lower middle, so that of two nodes the faster is the measure.
pub fn median(nodes: &[NodeShare], measure: impl Fn(&Totals) -> u64) -> u64 {
    let mut values = Vec::from_iter(nodes.iter().map(|node| measure(&node.totals)));
    values.sort_unstable();
    values.get(values.len().saturating_sub(1) / 2).copied().unwrap_or(0)
}
