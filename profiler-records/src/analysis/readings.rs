//! A record's resources from one reading to the next.

use super::figures::combine;
use crate::{
    record::{
        Micros, NodeMemory, Point, Record, Usage,
        usage::{CACHE_BYTES, CPU_NS, DESCRIPTORS, IO_PRESSURE_NS, MEMORY_BYTES},
    },
    text::time::seconds,
};

/// What held for a stretch of time.
#[derive(Clone, Copy, Debug)]
pub struct Reading {
    pub start_us: Micros,
    pub end_us: Micros,
    pub cpus: Option<f64>,
    pub io_pressure: Option<f64>,
    pub memory_bytes: Option<u64>,
    pub cache_bytes: Option<u64>,
    pub descriptors: Option<u64>,
    pub node: Option<NodeMemory>,
}

/// Other points have only what the kernel told of processes, which comes in lumps, or GPUs.
fn is_reading(point: &Point) -> bool {
    let levels = [MEMORY_BYTES, CACHE_BYTES, DESCRIPTORS, IO_PRESSURE_NS];
    let has_level = |usage: &Usage| levels.iter().any(|gauge| usage.get(gauge).is_some());
    point.node_memory.is_some() || point.usage.iter().any(has_level)
}

/// A reading stands for the time since the one before, and the last also for the time after it. A
/// point in which a process held more memory is a stretch of its own.
pub fn of(record: &Record) -> Vec<Reading> {
    let (ceiling, mut all) = (record.memory_ceiling(), Vec::new());
    let has_cpu = |point: &Point| point.usage.iter().any(|usage| usage.get(CPU_NS).is_some());
    let last = record.points.iter().rposition(|point| is_reading(point) || has_cpu(point));
    let mut groups =
        record.points[..last.map_or(0, |at| at + 1)].split_inclusive(is_reading).peekable();
    let mut start_us = record.header.start_us;
    while let Some(group @ [.., point]) = groups.next() {
        let share = |ns: u64| ns as f64 / 1e9 / seconds(point.end_us - start_us);
        let cpu_ns = group.iter().flat_map(|it| &it.usage).filter_map(|it| it.get(CPU_NS));
        let usage = combine(&point.usage);
        let mut rest = Reading {
            start_us,
            end_us: groups.peek().map_or(record.header.end_us, |_| point.end_us),
            cpus: cpu_ns.reduce(u64::saturating_add).map(share),
            io_pressure: usage.get(IO_PRESSURE_NS).map(|ns| share(ns).min(1.0)),
            memory_bytes: usage.get(MEMORY_BYTES).map(|bytes| bytes.min(ceiling)),
            cache_bytes: usage.get(CACHE_BYTES),
            descriptors: usage.get(DESCRIPTORS),
            node: point.node_memory,
        };
        for &Point { start_us, end_us, ref usage, .. } in group {
            let memory_bytes = record.peak_memory(usage);
            if memory_bytes > rest.memory_bytes {
                all.push(Reading { end_us: start_us, ..rest });
                all.push(Reading { start_us, end_us, memory_bytes, ..rest });
                rest.start_us = end_us;
            }
        }
        all.push(rest);
        start_us = point.end_us;
    }
    all.retain(|it| it.start_us < it.end_us);
    all
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::{testing::*, usage::PEAK_MEMORY_BYTES};

    #[test]
    fn a_process_that_ends_between_readings_leaves_no_hole_and_shows_only_if_it_held_more() {
        let mut record = Record::of_job("1", "a");
        for (cpu_ns, peak, memory) in [(0, 1, None), (3, 90, None), (0, 50, Some(50)), (2, 7, None)]
        {
            record.second(&[(crate::counts::Op::Write, calls(crate::counts::Op::Write, 1, 1, 1))]);
            let usage = Usage::new(0, 0).with(CPU_NS, Some(cpu_ns * 1_000_000_000));
            let usage = usage.with(PEAK_MEMORY_BYTES, Some(peak)).with(MEMORY_BYTES, memory);
            record.points.last_mut().unwrap().add_usage(usage);
        }
        let shown = |it: &Reading| {
            ((it.end_us - START) / SECOND, it.cpus.unwrap(), it.memory_bytes.unwrap())
        };
        assert_eq!(
            Vec::from_iter(of(&record).iter().map(shown)),
            [(1, 1.0, 50), (2, 1.0, 90), (3, 1.0, 50), (4, 2.0, 7)]
        );
    }
}
