//! Calls that took over a second for no reason in their size, and those that never returned.

use std::collections::BTreeMap;

use profiler_common::buckets;

use super::Spot;
use crate::{
    analysis::wall::{activity_of, unfinished},
    counts::{Activity, BUCKETS, Op, OpCounters, Operation, quantile::Scale},
    record::Record,
};

/// The first latency bucket of slow calls: from 1.05 s.
const SLOW: usize = 20;
/// The first size bucket of requests that may rightly be slow: over 8 MiB.
const LARGE: usize = 24;
/// No call moves its data faster.
const MOST_BYTES_PER_NS: u64 = 32;
/// Freeing the blocks of a few large files takes up to so many seconds for each.
const FEW_REMOVALS: u64 = 16;
const REMOVAL_SECONDS: f64 = 20.0;
/// Bytes per second. Syncing, closing, allocating or reading ahead at this rate is no stall.
const FAIR_RATE: f64 = 10e6;

/// Those of one activity on one mount.
#[derive(Clone)]
pub struct Slow {
    pub calls: u64,
    /// Inside them.
    pub seconds: f64,
    /// A lower bound.
    pub longest: f64,
    /// These two are of the operation, phase and node that had most of that time.
    pub op: Operation,
    pub spot: Spot,
    most: f64,
}

/// By mount and activity.
type ByPlace = BTreeMap<(String, Activity), Slow>;

#[derive(Default)]
pub struct SlowCalls {
    pub finished: ByPlace,
    /// Of these only the oldest is known.
    pub unfinished: ByPlace,
}

impl SlowCalls {
    pub fn add(&mut self, record: &Record) {
        for (key, counters) in &record.totals {
            let (activity, calls) = (activity_of(key.op), unexplained(counters));
            if calls == 0 || activity == Activity::Lock || is_fair(record, key.op, counters) {
                continue;
            }
            let slowest = counters.latency.iter().rposition(|&calls| calls > 0).unwrap_or(SLOW);
            let all = counters.latency[SLOW..].iter().sum::<u64>();
            let seconds = slow_seconds(counters) * calls as f64 / all as f64;
            let spot = Spot::of(record, key, |flow| flow.ns.max(flow.pending_ns) >= 1_000_000_000);
            let longest = Scale::Latency.range(slowest).start.max(seconds / calls as f64);
            let slow = Slow { calls, seconds, longest, op: key.op, spot, most: seconds };
            let place = (record.mount(key).path.clone(), activity);
            self.finished.entry(place).and_modify(|it| it.absorb(&slow)).or_insert(slow);
        }
        for flow in unfinished(record) {
            let (op, seconds) = (flow.key.op, flow.pending_ns as f64 / 1e9);
            let mut spot = Spot::of(record, &flow.key, |_| false);
            spot.window.start = spot.window.end - (flow.pending_ns / 1000) as i64;
            let slow = Slow { calls: 1, seconds, longest: seconds, op, spot, most: seconds };
            // An `fcntl` that waits for a lock is pending as a `lock`.
            let activity = if op == Op::Fcntl { Activity::Descriptor } else { activity_of(op) };
            let place = (record.mount(&flow.key).path.clone(), activity);
            self.unfinished.entry(place).and_modify(|it| it.absorb(&slow)).or_insert(slow);
        }
    }
}

impl Slow {
    pub fn absorb(&mut self, other: &Self) {
        let (own, more) = (&self.spot.window, &other.spot.window);
        let window = own.start.min(more.start)..own.end.max(more.end);
        if other.most > self.most {
            (self.op, self.spot, self.most) = (other.op, other.spot.clone(), other.most);
        }
        self.spot.window = window;
        self.calls += other.calls;
        self.seconds += other.seconds;
        self.longest = self.longest.max(other.longest);
    }
}

/// How many of the slow calls were not large. The histograms are apart, but each bounds the number.
fn unexplained(counters: &OpCounters) -> u64 {
    let sum = |buckets: &[u64]| buckets.iter().sum::<u64>();
    let slow = sum(&counters.latency[SLOW..]);
    let Some(transfers) = counters.transfers.as_ref().filter(|it| sum(&it.size[LARGE..]) > 0)
    else {
        return slow;
    };
    let longest_quick = counters.latency[..SLOW].iter().rposition(|&calls| calls > 0).unwrap_or(0);
    let longest_quick_ns = (Scale::Latency.range(longest_quick).end * 1e9) as u64;
    // Of those over a size, no more can have been quick than took long enough, or had the speed.
    let slow_over = |bucket: usize| {
        let bytes = 1 << (bucket - 1);
        let least_rate = buckets::throughput(buckets::rate(bytes, longest_quick_ns));
        let long_enough =
            &counters.latency[buckets::latency(bytes / MOST_BYTES_PER_NS).min(SLOW)..SLOW];
        let quick = sum(long_enough).min(sum(&transfers.throughput[least_rate..]));
        sum(&transfers.size[bucket..]).saturating_sub(quick)
    };
    let large_and_slow = (LARGE..transfers.size.len()).map(slow_over).max().unwrap_or(0);
    // A small call that is slow moves no more than its size in a second.
    let largest_small = transfers.size[..LARGE].iter().rposition(|&calls| calls > 0);
    let crawling = largest_small.map_or(0, |bucket| {
        let fastest = buckets::throughput(buckets::rate(1 << bucket, 1_000_000_000));
        let faster = sum(&transfers.throughput[fastest + 1..]);
        sum(&transfers.size[..LARGE]).min(sum(&transfers.size).saturating_sub(faster))
    });
    slow.saturating_sub(large_and_slow).min(crawling + counters.errors)
}

/// What the quicker calls leave of the whole time, within the bounds of the slow ones' buckets.
fn slow_seconds(counters: &OpCounters) -> f64 {
    let least = |buckets: std::ops::Range<usize>| {
        buckets.map(|at| counters.latency[at] as f64 * Scale::Latency.range(at).start).sum::<f64>()
    };
    let (quick, slow) = (1.5 * least(0..SLOW), least(SLOW..BUCKETS));
    (counters.ns as f64 / 1e9 - quick).clamp(slow, 2.0 * slow)
}

/// Whether calls that act on a whole file or range took no longer than the record's data explains.
fn is_fair(record: &Record, op: Operation, counters: &OpCounters) -> bool {
    let data: &[_] = match op {
        Operation::Known(Op::Fsync | Op::Sync | Op::Close | Op::Allocate) => &[Op::Write],
        Operation::Known(Op::Advise) => &[Op::Read, Op::Write],
        Operation::Known(Op::Unlink | Op::Truncate) => {
            let slow = counters.latency[SLOW..].iter().sum::<u64>();
            return slow <= FEW_REMOVALS && slow_seconds(counters) <= REMOVAL_SECONDS * slow as f64;
        }
        _ => return false,
    };
    let moved = record.totals.iter().filter(|it| data.iter().any(|op| it.0.op == *op));
    counters.ns as f64 / 1e9 <= moved.map(|it| it.1.bytes() as f64).sum::<f64>() / FAIR_RATE
}
