//! What a finding is judged on.

use crate::{
    analysis::figures::Figures,
    counts::{Counters, OpCounters, Operation},
};

/// One phase, without its parts.
pub struct Scene<'a> {
    pub figures: &'a Figures,
    pub all: Counters,
}

impl Scene<'_> {
    pub fn of(&self, ops: &[impl Into<Operation> + Copy]) -> OpCounters {
        sum(&self.all, ops)
    }

    pub fn share(&self, ns: u64) -> f64 {
        (ns as f64 / 1e9 / self.figures.thread_seconds()).min(1.0)
    }

    /// On each node.
    pub fn rate(&self, calls: u64) -> f64 {
        calls as f64 / self.figures.node_seconds
    }

    /// The mount that has the most of some measure.
    pub fn mount(
        &self,
        ops: &[impl Into<Operation> + Copy],
        measure: impl Fn(&OpCounters) -> u64,
    ) -> &str {
        let mounts = self.figures.mounts.iter();
        mounts.max_by_key(|(_, all)| measure(&sum(all, ops))).map_or("", |(mount, _)| &mount.path)
    }
}

fn sum(all: &Counters, ops: &[impl Into<Operation> + Copy]) -> OpCounters {
    let mut sum = OpCounters::default();
    ops.iter().filter_map(|&op| all.get(op)).for_each(|counters| sum += counters);
    sum
}
