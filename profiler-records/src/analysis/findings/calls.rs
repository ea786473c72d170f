//! Calls that are too small, too many, or in vain.

use super::{
    finding::{Finding, Kind},
    scene::Scene,
};
use crate::{
    counts::{Class, Op, OpCounters},
    text::format::{bytes, count, duration, percent},
};

/// The last size bucket of small requests: up to 16 KiB.
const SMALL: usize = 14;

/// Such as `1.20 s, 40% of the time`.
fn cost(scene: &Scene, ns: u64) -> String {
    format!("{}, {} of the time", duration(ns as f64 / 1e9), percent(scene.share(ns)))
}

fn small_calls(counters: &OpCounters) -> u64 {
    counters.transfers.as_ref().map_or(0, |transfers| transfers.size[..=SMALL].iter().sum())
}

pub fn small_requests(scene: &Scene, op: Op) -> Option<Finding> {
    let counters = scene.of(&[op]);
    let (small, all) = (small_calls(&counters), counters.ops().saturating_sub(counters.errors));
    let matters = scene.rate(small) >= 100.0 || scene.share(counters.ns) >= 0.05;
    (small >= 1000 && small as f64 >= 0.8 * all as f64 && matters).then(|| {
        let evidence = format!(
            "{} of {} {}s were of 16 KiB or less, most on {}. The mean was {}, and they took {}.",
            percent(small as f64 / all as f64),
            count(all as f64),
            op.name(),
            scene.mount(&[op], small_calls),
            bytes(counters.bytes() as f64 / all as f64),
            cost(scene, counters.ns),
        );
        let kind = if op == Op::Read { Kind::SmallReads } else { Kind::SmallWrites };
        Finding::new(kind, counters.ns as f64 / 1e9, evidence)
    })
}

/// A sync that follows much data takes its time for that data, and is no fault.
pub fn frequent_fsync(scene: &Scene) -> Option<Finding> {
    let syncs = scene.of(&[Op::Fsync]);
    let each = scene.of(&[Op::Write]).bytes() as f64 / syncs.ops() as f64;
    let is_storm = syncs.ops() >= 100 && scene.rate(syncs.ops()) >= 10.0;
    let is_costly = syncs.ops() >= 20 && scene.share(syncs.ns) >= 0.1;
    (each < f64::from(1 << 20) && (is_storm || is_costly)).then(|| {
        let evidence = format!(
            "{} fsyncs, one for each {} written, most on {}, took {}.",
            count(syncs.ops() as f64),
            bytes(each),
            scene.mount(&[Op::Fsync], OpCounters::ops),
            cost(scene, syncs.ns),
        );
        Finding::new(Kind::FrequentFsync, syncs.ns as f64 / 1e9, evidence)
    })
}

pub fn metadata_time(scene: &Scene) -> Option<Finding> {
    let metadata = Vec::from_iter(Class::Metadata.ops());
    let all = scene.of(&metadata);
    // Removing one large file is slow too, but has no remedy.
    let is_much = all.ops() >= 2000 || all.ops() >= 100 && all.ns >= 1_000_000_000;
    let (worst, counters) =
        metadata.iter().map(|&op| (op, scene.of(&[op]))).max_by_key(|it| it.1.ns)?;
    (is_much && scene.share(all.ns) >= 0.1).then(|| {
        let evidence = format!(
            "{} metadata calls, most on {}, took {}. The costliest was {}: {} calls of {} each.",
            count(all.ops() as f64),
            scene.mount(&metadata, |it| it.ns),
            cost(scene, all.ns),
            worst.name(),
            count(counters.ops() as f64),
            duration(counters.ns as f64 / 1e9 / counters.ops() as f64),
        );
        Finding::new(Kind::MetadataTime, all.ns as f64 / 1e9, evidence)
    })
}

pub fn failed_lookups(scene: &Scene) -> Option<Finding> {
    const LOOKUPS: [Op; 3] = [Op::Open, Op::Stat, Op::Access];
    let all = scene.of(&LOOKUPS);
    let share = all.errors as f64 / all.ops() as f64;
    let matters = scene.rate(all.errors) >= 100.0 || scene.share(all.ns) >= 0.05;
    (all.errors >= 1000 && share >= 0.3 && matters).then(|| {
        let evidence = format!(
            "{} of {} calls of open, stat and access failed, most on {}. All together took {}.",
            percent(share),
            count(all.ops() as f64),
            scene.mount(&LOOKUPS, |it| it.errors),
            cost(scene, all.ns),
        );
        Finding::new(Kind::FailedLookups, share * all.ns as f64 / 1e9, evidence)
    })
}
