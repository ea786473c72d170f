//! What one record's threads did in each step of time.

use std::collections::HashMap;

use super::{Grid, STEPS, Window};
use crate::{
    counts::{Activity, Op, OpCounters, Operation, Source},
    record::{Flow, Key, Micros, Record, gpus::GpuUse, usage::CPU_NS},
    text::time::seconds,
};

/// A slow machine takes up to this many times the usual CPU time for a call.
const SLOW_MACHINE: f64 = 5.0;
/// The size of a call that has not returned is not known, so it may take this long.
const UNFINISHED_NS: u64 = 10_000_000_000;

/// In seconds, summed over threads. Those of GPUs count only as a ratio.
#[derive(Clone, Default)]
pub struct Effort {
    pub io: [f64; Activity::COUNT],
    cpu: f64,
    /// The part of `cpu` that was inside calls: likely, and at most.
    cpu_in_calls: [f64; 2],
    gpus_held: f64,
    gpus_busy: f64,
}

/// Totals do not tell an `fcntl` on a lock from the others, but only those take time.
pub fn activity_of(op: Operation) -> Activity {
    match op {
        Operation::Known(Op::Fcntl) => Activity::Lock,
        Operation::Known(op) => Activity::of(op),
        Operation::Later(_) => Activity::Descriptor,
    }
}

/// About what the kernel computes for calls that move these bytes, of which some are `fetched`.
/// The rest of their time is waiting. No gauge tells the two apart.
pub fn on_cpu_seconds(calls: u64, bytes: u64, fetched: u64) -> f64 {
    calls as f64 * 8e-6 + bytes.saturating_sub(fetched) as f64 * 0.8e-9 + fetched as f64 * 0.2e-9
}

/// The calls that had long been under way when the record ended. Their time is in `pending_ns`.
pub fn unfinished(record: &Record) -> impl Iterator<Item = &Flow> {
    let last = record.points.last().filter(|point| point.end_us == record.header.end_us);
    let flows = last.map_or(&[][..], |point| &point.flows);
    flows.iter().filter(move |flow| {
        let finished = flows.iter().filter(|it| as_pending(it.key) == as_pending(flow.key));
        // With as much time counted, it has returned within the point.
        flow.pending_ns >= UNFINISHED_NS && finished.map(|it| it.ns).max() < Some(flow.pending_ns)
    })
}

/// An `fcntl` is pending under `lock` while it waits for one, and finishes under its own name.
fn as_pending(key: Key) -> Key {
    if key.op == Op::Fcntl { Key { op: Op::Lock.into(), ..key } } else { key }
}

/// Of the calls' time, the share that was on the CPU: likely, and at most.
fn cpu_shares(counters: &OpCounters) -> [f64; 2] {
    let by_source = counters.transfers.as_ref().map(|it| it.by_source).unwrap_or_default();
    let fetched = by_source[Source::Storage as usize] + by_source[Source::Direct as usize];
    let share =
        on_cpu_seconds(counters.ops(), counters.bytes(), fetched) * 1e9 / counters.ns.max(1) as f64;
    [share, share * SLOW_MACHINE].map(|it| it.min(1.0))
}

/// A call counts in the point where it ended, and may have begun long before.
fn lasted(flow: &Flow, point: Window, pending_before_ns: u64) -> Window {
    let micros = |ns: u64| (ns / 1000) as Micros;
    let middle_us = point.start.midpoint(point.end);
    let pending_ns = if flow.ns >= pending_before_ns { pending_before_ns } else { 0 };
    let from_us =
        (point.start - micros(pending_ns)).min(middle_us - micros(flow.ns / flow.calls.max(1)));
    if from_us < point.start {
        from_us..(from_us + micros(flow.ns)).clamp(middle_us, point.end)
    } else {
        point
    }
}

impl Effort {
    pub(super) fn of(record: &Record, grid: Grid) -> Vec<Self> {
        let header = &record.header;
        let mut steps = vec![Self::default(); STEPS as usize];
        let mut spread = |window: Window, add: &dyn Fn(&mut Self, f64)| {
            let end_us = window.end.min(header.end_us).max(header.start_us + 1);
            let window = window.start.clamp(header.start_us, end_us - 1)..end_us;
            let length = seconds(window.end - window.start);
            grid.cover(&window).for_each(|(at, time)| add(&mut steps[at], time / length));
        };
        let shares = HashMap::<_, _>::from_iter(
            record.totals.iter().map(|(key, counters)| (key, cpu_shares(counters))),
        );
        let (mut before, mut read_us, mut cpus) = (&[][..], header.start_us, 0.0);
        for point in &record.points {
            let window = point.start_us..point.end_us;
            let pending = Vec::from_iter(before.iter().filter(|it: &&Flow| it.pending_ns > 0));
            for flow in point.flows.iter().filter(|it| it.ns > 0) {
                let same = pending.iter().filter(|it| as_pending(it.key) == as_pending(flow.key));
                let pending_ns = same.map(|it| it.pending_ns).max().unwrap_or(0);
                let [likely, most] = shares.get(&flow.key).copied().unwrap_or_default();
                spread(lasted(flow, window.clone(), pending_ns), &|step, part| {
                    let time = part * flow.ns as f64 / 1e9;
                    step.io[activity_of(flow.key.op) as usize] += time;
                    step.cpu_in_calls[0] += likely * time;
                    step.cpu_in_calls[1] += most * time;
                });
            }
            before = &point.flows;
            let readings = point.usage.iter().filter_map(|it| it.get(CPU_NS));
            if let Some(ns) = readings.reduce(u64::saturating_add) {
                spread(read_us..point.end_us, &|step, part| step.cpu += part * ns as f64 / 1e9);
                cpus = ns as f64 / 1e9 / seconds((point.end_us - read_us).max(1));
                read_us = point.end_us;
            }
            let gpus = GpuUse::of(&point.usage);
            if let Some(utilisation) = gpus.utilisation() {
                spread(window, &|step, part| {
                    step.gpus_held += part * gpus.held_ns as f64;
                    step.gpus_busy += part * gpus.held_ns as f64 * utilisation;
                });
            }
        }
        // A running record's last reading can be a while ago, and that while was no waiting.
        if header.running && read_us < header.end_us {
            let unread = cpus * seconds(header.end_us - read_us);
            spread(read_us..header.end_us, &|step, part| step.cpu += part * unread);
        }
        for flow in unfinished(record) {
            let window = header.end_us - (flow.pending_ns / 1000) as Micros..header.end_us;
            spread(window, &|step, part| {
                step.io[activity_of(flow.key.op) as usize] += part * flow.pending_ns as f64 / 1e9;
            });
        }
        steps
    }

    /// The CPU time outside calls, in a step of this length. In doubt, it is what one thread had room for.
    pub fn computing(&self, length: f64) -> f64 {
        let [likely, least] = self.cpu_in_calls.map(|inside| (self.cpu - inside).max(0.0));
        likely.min(least.max(length - self.io.iter().sum::<f64>()))
    }

    pub fn gpu_idle_share(&self) -> Option<f64> {
        (self.gpus_held > 0.0).then(|| 1.0 - self.gpus_busy / self.gpus_held)
    }
}
