//! One record's calls over time.

use std::collections::BTreeMap;

use super::{
    Source,
    curve::{Curve, Join},
};
use crate::{
    counts::Class,
    record::{Flow, Micros, Record, Span},
    text::time::seconds,
};

/// What happened in a second, for each class of calls.
#[derive(Clone, Copy, Default)]
struct Rates {
    classes: [Sums; Class::COUNT],
    oldest_seconds: f64,
}

#[derive(Clone, Copy, Default)]
struct Sums {
    calls: f64,
    errors: f64,
    bytes: f64,
    seconds: f64,
}

const DATA: [Class; 4] = [Class::Read, Class::Write, Class::Sync, Class::Fault];
const OTHERS: [Class; 2] = [Class::Metadata, Class::Descriptor];

const CURVES: [Source<Rates>; 11] = [
    ("read_bytes_per_second", Join::Sum, |it| it.sum(&[Class::Read], |it| it.bytes)),
    ("write_bytes_per_second", Join::Sum, |it| it.sum(&[Class::Write], |it| it.bytes)),
    ("metadata_calls_per_second", Join::Sum, |it| it.sum(&[Class::Metadata], |it| it.calls)),
    ("io_seconds_per_second", Join::Sum, |it| it.sum(&Class::ALL, |it| it.seconds)),
    ("data_errors_per_second", Join::Sum, |it| it.sum(&DATA, |it| it.errors)),
    ("other_errors_per_second", Join::Sum, |it| it.sum(&OTHERS, |it| it.errors)),
    ("read_latency_seconds", Join::Worst, |it| it.latency(Class::Read)),
    ("write_latency_seconds", Join::Worst, |it| it.latency(Class::Write)),
    ("metadata_latency_seconds", Join::Worst, |it| it.latency(Class::Metadata)),
    ("sync_latency_seconds", Join::Worst, |it| it.latency(Class::Sync)),
    ("pending_seconds", Join::Worst, |it| Some(it.oldest_seconds).filter(|&it| it > 0.0)),
];

impl Rates {
    fn add(&mut self, flow: &Flow, lasted_us: Micros) {
        let sums = &mut self.classes[flow.key.op.class().unwrap_or(Class::Descriptor) as usize];
        let rate = |amount: u64| amount as f64 / seconds(lasted_us);
        sums.calls += rate(flow.calls);
        sums.errors += rate(flow.errors);
        sums.bytes += rate(flow.bytes);
        sums.seconds += rate(flow.ns) / 1e9;
        self.oldest_seconds = self.oldest_seconds.max(flow.pending_ns as f64 / 1e9);
    }

    fn sum(&self, classes: &[Class], figure: fn(&Sums) -> f64) -> Option<f64> {
        Some(classes.iter().map(|&class| figure(&self.classes[class as usize])).sum())
    }

    fn latency(&self, class: Class) -> Option<f64> {
        let Sums { calls, seconds, .. } = self.classes[class as usize];
        (calls > 0.0).then(|| seconds / calls)
    }
}

/// A point that was merged from several can span marks. Its flows still know their phases, and each
/// is spread over only the time that its phase had there.
pub fn curves(record: &Record) -> impl Iterator<Item = (&'static str, Join, Curve)> {
    let (counted, mut pieces) = (counted(record), Vec::new());
    let idle = |from_us, to_us| within(&counted, from_us, to_us).map(|it| (it, Rates::default()));
    let mut at_us = record.header.start_us;
    for point in &record.points {
        let (start_us, end_us) = (point.start_us, point.end_us);
        pieces.extend(idle(at_us, start_us));
        let mut parts = Vec::from_iter(within(&counted, start_us, end_us));
        if parts.is_empty() {
            parts.push(Span { phase: 0, start_us, end_us });
        }
        let mut phases = BTreeMap::<_, (Micros, Rates)>::new();
        parts
            .iter()
            .for_each(|it| phases.entry(it.phase).or_default().0 += it.end_us - it.start_us);
        let all_us = phases.values().map(|it| it.0).sum();
        for flow in &point.flows {
            match phases.get_mut(&flow.key.phase) {
                Some((lasted_us, rates)) => rates.add(flow, *lasted_us),
                None => phases.values_mut().for_each(|(_, rates)| rates.add(flow, all_us)),
            }
        }
        pieces.extend(parts.into_iter().map(|part| (part, phases[&part.phase].1)));
        at_us = end_us;
    }
    pieces.extend(idle(at_us, record.header.end_us));
    super::traced(&CURVES, pieces.into_iter().map(|(it, rates)| ([it.start_us, it.end_us], rates)))
}

/// The record's spans without its gaps.
fn counted(record: &Record) -> Vec<Span> {
    let (spans, mut all) = (record.spans(), Vec::new());
    let mut gaps = Vec::from_iter(record.gaps.iter().map(|gap| (gap.start_us, gap.end_us)));
    gaps.sort_unstable();
    let mut at_us = record.header.start_us;
    for (start_us, end_us) in gaps.into_iter().chain([(Micros::MAX, Micros::MAX)]) {
        all.extend(within(&spans, at_us, start_us));
        at_us = at_us.max(end_us);
    }
    all
}

fn within(spans: &[Span], from_us: Micros, to_us: Micros) -> impl Iterator<Item = Span> {
    (spans[spans.partition_point(|it| it.end_us <= from_us)..].iter())
        .take_while(move |it| it.start_us < to_us)
        .map(move |it| Span {
            start_us: it.start_us.max(from_us),
            end_us: it.end_us.min(to_us),
            ..*it
        })
        .filter(|it| it.start_us < it.end_us)
}
