//! One job, container or run on one node.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Flow, Header, Micros, Point, Summary, Totals, json};
use crate::{
    counts::{Op, OpCounters},
    names::{Mount, Workload},
    record::FileUse,
};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Record {
    #[serde(flatten)]
    pub header: Header,
    pub workloads: Vec<Workload>,
    pub mounts: Vec<Mount>,
    /// Their names. The first is empty, and stands for the time before any mark.
    pub phases: Vec<String>,
    /// In the order of time.
    pub marks: Vec<Mark>,
    pub gaps: Vec<Gap>,
    #[serde(with = "json::totals")]
    pub totals: BTreeMap<Key, OpCounters>,
    /// In the order of time, and apart. Their flows add up to `totals`. Where there is none, nothing happened.
    pub points: Vec<Point>,
    /// Of a run: the busiest first.
    pub files: Vec<FileUse>,
}

/// What a count belongs to. The numbers are positions in the record's lists.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Key {
    pub workload: u32,
    pub phase: u32,
    pub mount: u32,
    #[serde(with = "json::op")]
    pub op: Op,
}

/// A phase begins, and the one before it ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mark {
    pub time_us: Micros,
    pub phase: u32,
}

/// A time in which no daemon was counting.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Gap {
    pub start_us: Micros,
    pub end_us: Micros,
}

/// From one mark to the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    pub phase: u32,
    pub start_us: Micros,
    pub end_us: Micros,
}

impl Record {
    pub fn new(header: Header) -> Self {
        Self {
            header,
            workloads: Vec::new(),
            mounts: Vec::new(),
            phases: vec![String::new()],
            marks: Vec::new(),
            gaps: Vec::new(),
            totals: BTreeMap::new(),
            points: Vec::new(),
            files: Vec::new(),
        }
    }

    /// They cover the record from its start to its end. A phase that is marked twice has two.
    pub fn spans(&self) -> Vec<Span> {
        let first = Mark { time_us: self.header.start_us, phase: 0 };
        let ends = self.marks.iter().map(|mark| mark.time_us).chain([self.header.end_us]);
        (std::iter::once(&first).chain(&self.marks).zip(ends))
            .map(|(mark, end_us)| Span { phase: mark.phase, start_us: mark.time_us, end_us })
            .collect()
    }

    pub fn summary(&self) -> Summary {
        let mut totals = Totals::default();
        self.totals.iter().for_each(|(key, counters)| totals.add(key.op, counters));
        let usage = || self.points.iter().flat_map(|point| &point.usage);
        totals.cpu_ns = usage().filter_map(|usage| usage.cpu_ns).reduce(u64::saturating_add);
        totals.peak_memory_bytes = usage().filter_map(|usage| usage.peak_memory_bytes).max();
        Summary { header: self.header.clone(), totals }
    }

    /// Puts earlier points before those at hand. If some were lost, one point stands for them, so
    /// that the flows still add up to the totals.
    pub fn put_first(&mut self, mut earlier: Vec<Point>) {
        let first_us = self.points.first().map_or(self.header.end_us, |point| point.start_us);
        earlier.retain(|point| point.start_us < first_us);
        self.points.splice(..0, earlier);

        let mut lost = BTreeMap::new();
        for (&key, it) in &self.totals {
            lost.insert(key, [it.ops(), it.errors, it.bytes(), it.ns]);
        }
        for flow in self.points.iter().flat_map(|point| &point.flows) {
            let counts = [flow.calls, flow.errors, flow.bytes, flow.ns];
            for (left, count) in lost.get_mut(&flow.key).into_iter().flatten().zip(counts) {
                *left = left.saturating_sub(count);
            }
        }
        let flows = lost.into_iter().filter(|(_, left)| *left != [0; 4]);
        let flows: Vec<_> = flows
            .map(|(key, [calls, errors, bytes, ns])| Flow {
                calls,
                errors,
                bytes,
                ns,
                ..Flow::new(key)
            })
            .collect();
        let start_us = self.header.start_us;
        match self.points.first_mut() {
            _ if flows.is_empty() => {}
            Some(first) if first.start_us == start_us => {
                flows.into_iter().for_each(|flow| first.add_flow(flow))
            }
            first => {
                let end_us = first.map_or(self.header.end_us, |first| first.start_us);
                self.points.insert(0, Point { start_us, end_us, flows, ..Point::default() });
            }
        }
    }

    /// Takes `offset_us` off every time, for a node whose clock is that far ahead.
    pub fn correct_clock(&mut self, offset_us: Micros) {
        let header = [&mut self.header.start_us, &mut self.header.end_us];
        (header.into_iter())
            .chain(self.marks.iter_mut().map(|mark| &mut mark.time_us))
            .chain(self.gaps.iter_mut().flat_map(|gap| [&mut gap.start_us, &mut gap.end_us]))
            .chain(self.points.iter_mut().flat_map(|it| [&mut it.start_us, &mut it.end_us]))
            .for_each(|time| *time = time.saturating_sub(offset_us));
        self.header.clock_offset_us = self.header.clock_offset_us.saturating_add(offset_us);
    }
}
