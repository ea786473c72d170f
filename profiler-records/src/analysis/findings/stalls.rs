//! Calls that took over a second, for no reason in their size. Those that waited for a lock
//! are told apart, since the filesystem is not to blame for them.

use std::collections::BTreeMap;

use super::{
    finding::{Finding, Kind},
    scene::Scene,
};
use crate::{
    counts::{Op, OpCounters, Operation, quantile::Scale},
    record::{Key, Record},
    text::format::{count, duration},
};

/// The first latency bucket of slow calls: from 1.05 s.
const SLOW: usize = 20;
/// The first size bucket of requests that may rightly be slow: over 8 MiB.
const LARGE: usize = 24;
/// Bytes per second. Syncing, closing, allocating or reading ahead at this rate is no stall.
const FAIR_RATE: f64 = 10e6;
/// The size of a call that has not returned is not known, so it gets longer.
const UNFINISHED_SECONDS: f64 = 10.0;

/// The oldest call that had not returned when a record ended, by phase and by what it is a case of.
#[derive(Default)]
pub struct Unfinished(BTreeMap<(String, Kind), Call>);

struct Call {
    op: Operation,
    mount: String,
    seconds: f64,
}

impl Unfinished {
    pub fn add(&mut self, record: &Record) {
        let last = record.points.last().filter(|point| point.end_us == record.header.end_us);
        let flows = last.map_or(&[][..], |point| &point.flows);
        for flow in flows {
            let (op, seconds) = (flow.key.op, flow.pending_ns as f64 / 1e9);
            // An `fcntl` is pending under `lock` while it waits for one, and finishes under its own name.
            let as_fcntl = Key { op: Op::Fcntl.into(), ..flow.key };
            let finished = flows
                .iter()
                .filter(|it| it.key == flow.key || op == Op::Lock && it.key == as_fcntl);
            // With as much time counted, it has returned within the point.
            if seconds < UNFINISHED_SECONDS
                || finished.map(|it| it.ns).max() >= Some(flow.pending_ns)
            {
                continue;
            }
            let kind = if op == Op::Lock { Kind::LockWaits } else { Kind::Stalls };
            let place = (record.phases[flow.key.phase as usize].clone(), kind);
            if self.0.get(&place).is_none_or(|known| known.seconds < seconds) {
                let mount = record.mount(&flow.key).path.clone();
                self.0.insert(place, Call { op, mount, seconds });
            }
        }
    }
}

fn slow_calls(counters: &OpCounters) -> u64 {
    let large = counters.transfers.as_ref().map_or(0, |it| it.size[LARGE..].iter().sum());
    counters.latency[SLOW..].iter().sum::<u64>().saturating_sub(large)
}

/// Whether calls that act on a whole file or range took no longer than the phase's data explains.
fn is_fair(scene: &Scene, op: Operation, counters: &OpCounters) -> bool {
    let data: &[_] = match op {
        Operation::Known(Op::Fsync | Op::Sync | Op::Close | Op::Allocate) => &[Op::Write],
        Operation::Known(Op::Advise) => &[Op::Read, Op::Write],
        _ => return false,
    };
    counters.ns as f64 <= scene.of(data).bytes() as f64 / FAIR_RATE * 1e9
}

/// `kind` is [`Kind::Stalls`] or [`Kind::LockWaits`].
pub fn find(scene: &Scene, phase: &str, unfinished: &Unfinished, kind: Kind) -> Option<Finding> {
    let of_locks = kind == Kind::LockWaits;
    if let Some(Call { op, mount, seconds }) = unfinished.0.get(&(phase.into(), kind)) {
        let (op, age) = (op.name(), duration(*seconds));
        let evidence = match of_locks {
            true => format!("A call was still waiting for a lock on {mount} after {age}."),
            false => format!("A call of {op} on {mount} had not returned after {age}."),
        };
        return Some(Finding::new(kind, *seconds, evidence));
    }
    let locks = |op| matches!(op, Operation::Known(Op::Lock | Op::Fcntl));
    let stalled = || {
        let of_kind = scene.all.iter().filter(|&(op, _)| locks(op) == of_locks);
        of_kind.filter(|&(op, it)| slow_calls(it) > 0 && !is_fair(scene, op, it))
    };
    // Each call counts for the start of its bucket.
    let least = |bucket| Scale::Latency.range(bucket).start;
    let seconds = |it: &OpCounters| {
        (SLOW..).zip(&it.latency[SLOW..]).map(|(at, &n)| least(at) * n as f64).sum::<f64>()
    };
    let (op, worst) = stalled().max_by(|a, b| seconds(a.1).total_cmp(&seconds(b.1)))?;
    let evidence = format!(
        "{} of over a second: {}. The worst were of {} on {}, and the longest took over {}.",
        if of_locks { "Waits" } else { "Calls" },
        count(stalled().map(|(_, it)| slow_calls(it) as f64).sum()),
        op.name(),
        scene.mount(&[op], slow_calls),
        duration(least(worst.latency.iter().rposition(|&calls| calls > 0)?)),
    );
    Some(Finding::new(kind, stalled().map(|(_, it)| seconds(it)).sum(), evidence))
}
