//! Rates and levels over time, in even steps, summed over the nodes.

mod gpus;

use serde::Serialize;

use self::gpus::GpuLines;
use super::figures::combine;
use crate::{
    counts::Class,
    record::{
        Micros, Record,
        gpus::is_alone_in,
        usage::{CACHE_BYTES, CPU_NS, DESCRIPTORS, IO_PRESSURE_NS, MEMORY_BYTES},
    },
    text::time::seconds,
};

const STEPS: Micros = 480;

/// One value for each step; none where nothing is known.
pub type Line = Vec<Option<f64>>;

#[derive(Debug, Serialize)]
pub struct Timeline {
    pub start_us: Micros,
    pub step_us: Micros,
    /// Those of the node with the most marks.
    pub spans: Vec<NamedSpan>,
    pub read_bytes_per_second: Line,
    pub write_bytes_per_second: Line,
    pub metadata_calls_per_second: Line,
    pub cpus: Line,
    /// The share of time in which some task waited for I/O, on the worst node.
    pub io_pressure: Line,
    pub memory_bytes: Line,
    pub cache_bytes: Line,
    pub descriptors: Line,
    pub node_used_bytes: Line,
    pub node_cached_bytes: Line,
    pub node_swapped_bytes: Line,
    #[serde(flatten)]
    pub gpus: GpuLines,
    #[serde(skip)]
    end_us: Micros,
}

#[derive(Debug, Serialize)]
pub struct NamedSpan {
    pub phase: String,
    pub start_us: Micros,
    pub end_us: Micros,
}

/// One node's line in the making: each step has the mean of what is known in it.
struct Draft<'a> {
    of: &'a Timeline,
    /// The integral, and the time that it covers.
    steps: Vec<(f64, Micros)>,
}

impl Draft<'_> {
    /// Calls `visit` with each step that the time touches, and how much of it that is.
    fn cover(
        &mut self,
        from_us: Micros,
        to_us: Micros,
        visit: impl Fn(&mut (f64, Micros), Micros),
    ) {
        let Timeline { start_us, step_us, end_us, .. } = *self.of;
        let [from_us, to_us] = [from_us, to_us].map(|time| time.clamp(start_us, end_us) - start_us);
        for step in from_us / step_us..(to_us + step_us - 1) / step_us {
            let overlap = to_us.min((step + 1) * step_us) - from_us.max(step * step_us);
            visit(&mut self.steps[step as usize], overlap);
        }
    }

    fn level(&mut self, from_us: Micros, to_us: Micros, value: Option<f64>) {
        if let Some(value) = value {
            self.cover(from_us, to_us, |step, time| {
                *step = (step.0 + value * time as f64, step.1 + time)
            });
        }
    }

    fn line(self) -> Line {
        self.steps.into_iter().map(|(sum, time)| (time > 0).then(|| sum / time as f64)).collect()
    }
}

impl Timeline {
    pub fn new(start_us: Micros, end_us: Micros) -> Self {
        let step_us = (end_us - start_us) / STEPS + 1;
        let line = || vec![None; ((end_us - start_us + step_us - 1) / step_us) as usize];
        Self {
            start_us,
            step_us,
            spans: Vec::new(),
            read_bytes_per_second: line(),
            write_bytes_per_second: line(),
            metadata_calls_per_second: line(),
            cpus: line(),
            io_pressure: line(),
            memory_bytes: line(),
            cache_bytes: line(),
            descriptors: line(),
            node_used_bytes: line(),
            node_cached_bytes: line(),
            node_swapped_bytes: line(),
            gpus: GpuLines::new(line),
            end_us,
        }
    }

    fn draft(&self) -> Draft<'_> {
        Draft { of: self, steps: vec![(0.0, 0); self.cpus.len()] }
    }

    /// The record's bytes read, bytes written and metadata calls per second.
    pub fn rates(&self, record: &Record) -> [Line; 3] {
        let mut drafts = [(); 3].map(|()| self.draft());
        for draft in &mut drafts {
            draft.level(record.header.start_us, record.header.end_us, Some(0.0));
            for gap in &record.gaps {
                // One at either end lies outside the record, where another node may have been counted.
                let [from_us, to_us] = [gap.start_us, gap.end_us]
                    .map(|time| time.clamp(record.header.start_us, record.header.end_us));
                draft.cover(from_us, to_us, |step, time| step.1 -= time);
            }
        }
        for point in &record.points {
            let mut amounts = [0.0; 3];
            for flow in &point.flows {
                match flow.key.op.class() {
                    Some(Class::Read) => amounts[0] += flow.bytes as f64,
                    Some(Class::Write) => amounts[1] += flow.bytes as f64,
                    Some(Class::Metadata) => amounts[2] += flow.calls as f64,
                    _ => {}
                }
            }
            for (draft, amount) in drafts.iter_mut().zip(amounts) {
                let rate = amount / seconds(point.end_us - point.start_us);
                draft
                    .cover(point.start_us, point.end_us, |step, time| step.0 += rate * time as f64);
            }
        }
        drafts.map(Draft::line)
    }

    /// A reading stands for the time since the one before, and the last also for the time after it.
    fn resources(&self, record: &Record) -> [Line; 8] {
        let mut drafts = [(); 8].map(|()| self.draft());
        let ceiling = record.memory_ceiling();
        let mut from_us = record.header.start_us;
        let mut readings =
            record.points.iter().filter(|point| !point.usage.iter().all(is_alone_in)).peekable();
        while let Some(point) = readings.next() {
            let to_us = readings.peek().map_or(record.header.end_us, |_| point.end_us);
            let (usage, node) = (combine(&point.usage), point.node_memory);
            let share = |ns: Option<u64>| Some(ns? as f64 / 1e9 / seconds(point.end_us - from_us));
            let levels = [
                usage.get(MEMORY_BYTES).map(|bytes| bytes.min(ceiling)),
                usage.get(CACHE_BYTES),
                usage.get(DESCRIPTORS),
                node.map(|it| it.used_bytes),
                node.map(|it| it.cached_bytes),
                node.map(|it| it.swapped_bytes),
            ];
            let shares =
                [share(usage.get(CPU_NS)), share(usage.get(IO_PRESSURE_NS)).map(|it| it.min(1.0))];
            let values = shares.into_iter().chain(levels.map(|level| Some(level? as f64)));
            drafts.iter_mut().zip(values).for_each(|(it, value)| it.level(from_us, to_us, value));
            from_us = point.end_us;
        }
        drafts.map(Draft::line)
    }

    pub fn add(&mut self, record: &Record) {
        let [read, write, metadata] = self.rates(record);
        let [cpus, pressure, memory, cache, descriptors, used, cached, swapped] =
            self.resources(record);
        merge(&mut self.io_pressure, pressure, f64::max);
        for (all, line) in [
            (&mut self.read_bytes_per_second, read),
            (&mut self.write_bytes_per_second, write),
            (&mut self.metadata_calls_per_second, metadata),
            (&mut self.cpus, cpus),
            (&mut self.memory_bytes, memory),
            (&mut self.cache_bytes, cache),
            (&mut self.descriptors, descriptors),
            (&mut self.node_used_bytes, used),
            (&mut self.node_cached_bytes, cached),
            (&mut self.node_swapped_bytes, swapped),
        ] {
            merge(all, line, |a, b| a + b);
        }
        self.add_gpus(record);
        if record.marks.len() >= self.spans.len() {
            let named = record.spans().into_iter().map(|span| NamedSpan {
                phase: record.phases[span.phase as usize].clone(),
                start_us: span.start_us,
                end_us: span.end_us,
            });
            self.spans = named.collect();
        }
    }
}

fn merge(all: &mut Line, line: Line, join: fn(f64, f64) -> f64) {
    for (all, value) in all.iter_mut().zip(line) {
        *all = all.iter().copied().chain(value).reduce(join);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        counts::Op,
        record::{Gap, testing::*},
    };

    #[test]
    fn the_area_under_a_rate_is_the_total_and_a_gap_has_no_value() {
        let mut record = Record::of_job("1", "a");
        record.second(&[(Op::Write, calls(Op::Write, 3, 1000, 1))]);
        (0..6).for_each(|_| record.second(&[]));
        record.gaps.push(Gap { start_us: START + 2 * SECOND, end_us: START + 4 * SECOND });
        let mut timeline = Timeline::new(START, record.header.end_us);
        timeline.add(&record);
        timeline.add(&record);

        let line = &timeline.write_bytes_per_second;
        let area = line.iter().flatten().sum::<f64>() * seconds(timeline.step_us);
        assert!((area - 6000.0).abs() < 1e-6, "{area}");
        let at = |time: f64| line[(time / seconds(timeline.step_us)) as usize];
        assert_eq!([0.5, 1.5, 3.0, 6.9].map(at), [Some(6000.0), Some(0.0), None, Some(0.0)]);
    }
}
