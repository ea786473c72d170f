//! The sections on each operation of each mount.

use std::cmp::Reverse;

use super::{or_dash, outline::Outline, phase_label, size, time};
use crate::{
    analysis::{
        document::{Entry, Row, Section},
        figures::{Figures, cache_share},
        report::Report,
    },
    counts::{Op, OpCounters, Operation, quantile::Scale},
    names::UNKNOWN,
    text::format::{duration, percent},
};

pub const TRANSFERS: &str = "Reads and writes";
pub const OTHERS: &str = "Other calls";
pub const FAILURES: &str = "Failed calls";

const IN_TEXT: usize = 24;
const ON_PAGE: usize = 1000;

/// Makes a row's own cells from its counters, and the share of its bytes that were cached.
type Cells = fn(&OpCounters, Option<f64>) -> Vec<Entry>;

/// A row for each mount and operation that is `wanted`, with its phases as its parts.
fn per_call(
    (report, outline): (&Report, &Outline),
    (title, note): (&'static str, &str),
    wanted: fn(Operation) -> bool,
    (headings, own): (&[&str], Cells),
) -> Section {
    let mounts = report.total.mounts.iter();
    let calls = mounts.flat_map(|(mount, all)| all.iter().map(move |(op, it)| (mount, op, it.ns)));
    let mut calls = Vec::from_iter(calls.filter(|it| wanted(it.1)));
    calls.sort_by_key(|&(.., ns)| Reverse(ns));

    let mut rows = Vec::new();
    for (mount, op, _) in calls {
        let cells = |name: String, figures: &Figures| {
            let all = figures.mounts.get(mount)?;
            let counters = all.get(op)?;
            let latency = |q| or_dash(counters.latency_quantile(q), duration);
            let mut cells = vec![name.into(), counters.ops().to_string().into()];
            cells.extend(own(counters, cache_share(all).filter(|_| op == Op::Read)));
            cells.extend([time(counters.ns), latency(0.5), latency(0.99)].map(Entry::from));
            cells.push(Entry::Bars(Scale::Latency, counters.latency.into()));
            Some((cells, counters.ns as f64))
        };
        let whole = cells(format!("{} on {}", op.name(), mount.path), &report.total);
        let key = || Some(mount.path.clone());
        rows.extend(whole.map(|(cells, cost)| Row { key: key(), cost, ..Row::new(cells) }));
        rows.extend(outline.parts.iter().filter_map(|part| {
            let (cells, cost) = cells(phase_label(part.name).into(), part.figures)?;
            Some(Row { key: None, cost, depth: part.depth + 1, ..outline.row(part, cells) })
        }));
    }
    let name = if outline.parts.is_empty() { "<Call" } else { "<Call, and its phases" };
    let times = ["Time", "p50", "p99", "<Latencies, 1 us to 1 h"];
    Section::of_rows(title, note, &[&[name, "Calls"], headings, &times].concat(), rows).with(|it| {
        it.sorted_by = Some("Time");
        it.keep(IN_TEXT, ON_PAGE);
    })
}

pub fn transfers(report: &Report, outline: &Outline) -> Section {
    let cells: Cells = |counters, cached| {
        let sizes = counters.transfers.as_ref().map(|it| it.size).unwrap_or_default();
        let calls = sizes.iter().sum::<u64>();
        vec![
            size(counters.bytes()).into(),
            or_dash(counters.bytes().checked_div(calls), size).into(),
            Entry::Bars(Scale::Size, sizes.into()),
            or_dash(cached, percent).into(),
        ]
    };
    let headings = ["Bytes", "Mean size", "<Sizes, 1 B to 2 GiB", "Cached"];
    per_call((report, outline), (TRANSFERS, ""), Operation::moves_data, (&headings, cells))
}

pub fn others(report: &Report, outline: &Outline) -> Section {
    let note = match report.total.mounts.keys().any(|mount| mount.path == UNKNOWN) {
        true => "(unknown) has the calls whose mount the kernel's hooks did not show.",
        false => "",
    };
    let cells: Cells = |it, _| vec![it.errors.to_string().into()];
    per_call((report, outline), (OTHERS, note), |op| !op.moves_data(), (&["Failed"], cells))
}

pub fn failures(report: &Report) -> Section {
    let mut all = Vec::new();
    for (mount, counters) in &report.total.mounts {
        for (op, counters) in counters.iter() {
            all.extend(counters.failures().map(|(errno, calls)| (mount, op, errno, calls)));
        }
    }
    // One write that failed matters more than any number of lookups.
    all.sort_by_key(|&(_, op, _, calls)| Reverse((op.moves_data(), calls)));
    let rows = all.iter().map(|(mount, op, errno, calls)| {
        let error = errno.map_or_else(|| UNKNOWN.into(), |it| it.to_string());
        let cells = [mount.path.clone(), op.name().into(), error, calls.to_string()];
        Row { key: Some(mount.path.clone()), ..Row::new(cells.map(Entry::from).into()) }
    });
    Section::of_rows(FAILURES, "", &["<Mount", "<Call", "<Error", "Calls"], rows.collect())
        .with(|grid| grid.keep(IN_TEXT, ON_PAGE))
}
