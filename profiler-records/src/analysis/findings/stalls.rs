//! Calls that took over a second, for no reason in their size.

use std::collections::BTreeMap;

use super::{Finding, Kind, Scene};
use crate::{
    counts::{Op, OpCounters, Operation, quantile::Scale},
    record::Record,
    text::format::{count, duration},
};

/// The first latency bucket of slow calls: from 1.05 s.
const SLOW: usize = 20;
/// The first size bucket of requests that may rightly be slow: over 8 MiB.
const LARGE: usize = 24;
/// Bytes per second. Syncing or closing at this rate is no stall.
const FAIR_RATE: f64 = 10e6;
/// The size of a call that has not returned is not known, so it gets longer.
const UNFINISHED_SECONDS: f64 = 10.0;

pub struct Unfinished {
    op: Operation,
    mount: String,
    seconds: f64,
}

pub fn note_unfinished(record: &Record, by_phase: &mut BTreeMap<String, Unfinished>) {
    let last = record.points.last().filter(|point| point.end_us == record.header.end_us);
    for flow in last.into_iter().flat_map(|point| &point.flows) {
        let (phase, seconds) =
            (&record.phases[flow.key.phase as usize], flow.pending_ns as f64 / 1e9);
        // With as much time counted, it has returned within the point.
        if seconds >= UNFINISHED_SECONDS
            && flow.ns < flow.pending_ns
            && by_phase.get(phase).is_none_or(|known| known.seconds < seconds)
        {
            let mount = record.mount(&flow.key).path.clone();
            by_phase.insert(phase.clone(), Unfinished { op: flow.key.op, mount, seconds });
        }
    }
}

fn slow_calls(counters: &OpCounters) -> u64 {
    let large = counters.transfers.as_ref().map_or(0, |it| it.size[LARGE..].iter().sum());
    counters.latency[SLOW..].iter().sum::<u64>().saturating_sub(large)
}

pub fn find(scene: &Scene, unfinished: Option<&Unfinished>) -> Option<Finding> {
    if let Some(Unfinished { op, mount, seconds }) = unfinished {
        let (op, age) = (op.name(), duration(*seconds));
        let evidence = format!("A call of {op} on {mount} had not returned after {age}.");
        return Some(Finding::new(Kind::Stalls, *seconds, evidence));
    }
    let fair_ns = scene.of(&[Op::Write]).bytes() as f64 / FAIR_RATE * 1e9;
    let is_writeback = |op, it: &OpCounters| {
        matches!(op, Operation::Known(Op::Fsync | Op::Close)) && it.ns as f64 <= fair_ns
    };
    let stalled =
        || scene.all.iter().filter(|&(op, it)| slow_calls(it) > 0 && !is_writeback(op, it));
    // Each call counts for the start of its bucket.
    let least = |bucket| Scale::Latency.range(bucket).start;
    let seconds = |it: &OpCounters| {
        (SLOW..).zip(&it.latency[SLOW..]).map(|(at, &n)| least(at) * n as f64).sum::<f64>()
    };
    let (op, worst) = stalled().max_by(|a, b| seconds(a.1).total_cmp(&seconds(b.1)))?;
    let evidence = format!(
        "Calls of over a second: {}. The worst were of {} on {}, and the longest took over {}.",
        count(stalled().map(|(_, it)| slow_calls(it) as f64).sum()),
        op.name(),
        scene.mount(&[op], slow_calls),
        duration(least(worst.latency.iter().rposition(|&calls| calls > 0)?)),
    );
    Some(Finding::new(Kind::Stalls, stalled().map(|(_, it)| seconds(it)).sum(), evidence))
}
