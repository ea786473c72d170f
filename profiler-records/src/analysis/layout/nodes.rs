//! The sections of a report on several nodes.

use std::cmp::Reverse;

use super::{
    lanes::{self, Lane},
    or_dash,
};
use crate::{
    analysis::{
        document::{Entry, Row, Section},
        report::Report,
        spread::{NodeShare, STEPS_PER_COLUMN},
    },
    record::{Micros, Totals},
    text::format::Measure,
};

pub const NODES: &str = "Nodes";

/// Text has the slowest among the lanes.
const ON_PAGE: usize = 5000;

/// A figure of a node, and what to say beside its text.
type Figure = (&'static str, fn(&Totals) -> Option<u64>, Measure, fn(String, &NodeShare) -> String);

const FIGURES: [Figure; 9] = [
    ("In I/O", |it| Some(it.io_ns), Measure::Seconds, |it, _| it),
    ("Read", |it| Some(it.read_bytes), Measure::Bytes, |it, _| it),
    ("Written", |it| Some(it.write_bytes), Measure::Bytes, |it, _| it),
    ("Metadata calls", |it| Some(it.metadata_calls), Measure::Count, |it, _| it),
    ("CPU", |it| it.cpu_ns, Measure::Seconds, |it, _| it),
    (
        "Memory",
        |it| it.peak_memory_bytes,
        Measure::Bytes,
        |it, of| of.memory_measure.unwrap_or_default().qualify(&it),
    ),
    ("Cache", |it| it.peak_cache_bytes, Measure::Bytes, |it, _| format!(">={it}")),
    ("Fetched", |it| it.fetched_bytes_total, Measure::Bytes, |it, _| it),
    ("Major faults", |it| it.major_faults_total, Measure::Count, |it, _| it),
];

/// Totals hold times in nanoseconds.
fn in_units(value: u64, measure: Measure) -> f64 {
    value as f64 / if matches!(measure, Measure::Seconds) { 1e9 } else { 1.0 }
}

pub fn sections(report: &Report) -> [Section; 3] {
    [over_time(report), spread(&report.spread), each(&report.spread)]
}

fn spread(nodes: &[NodeShare]) -> Section {
    let row = |(name, figure, measure, qualify): Figure| {
        let mut known =
            Vec::from_iter(nodes.iter().filter_map(|it| Some((figure(&it.totals)?, it))));
        known.sort_unstable_by_key(|&(value, it)| (value, &it.node));
        let last = known.len().checked_sub(1)?;
        let is_even = last > 0 && known[0].0 == known[last].0;
        let node = if is_even { "-".into() } else { known[last].1.node.clone() };
        let three = [0, last / 2, last].map(|at| known[at]);
        let texts = measure.apart(&three.map(|(value, _)| in_units(value, measure)));
        let [low, middle, high] = [0, 1, 2].map(|at| qualify(texts[at].clone(), three[at].1));
        Some([name.into(), low, middle, high, node].map(Entry::from).into())
    };
    let unmarked = nodes.iter().filter(|node| !node.marked).count();
    let note = match (1..nodes.len()).contains(&unmarked) {
        true => format!(
            "{unmarked} of the nodes set no mark, so all their calls are in (unmarked). Mark with `srun --ntasks-per-node=1 iolens mark`."
        ),
        false => String::new(),
    };
    let headings = ["<On one node", "Least", "Median", "Most", "<Most on"];
    Section::table(
        "Spread across nodes",
        &note,
        &headings,
        FIGURES.into_iter().filter_map(row).collect(),
    )
}

fn each(nodes: &[NodeShare]) -> Section {
    let mut slowest = Vec::from_iter(nodes);
    slowest.sort_by_key(|node| Reverse(node.totals.io_ns));
    let is_known = |it: &&Figure| nodes.iter().any(|node| it.1(&node.totals).is_some());
    let measures = Vec::from_iter(FIGURES.iter().filter(is_known));
    let row = |node: &NodeShare| {
        let cell = |it: &&Figure| {
            or_dash(it.1(&node.totals), |value| it.3(it.2.show(in_units(value, it.2)), node))
        };
        let cells = [node.node.clone()].into_iter().chain(measures.iter().map(cell));
        Row { key: Some(node.node.clone()), ..Row::new(cells.map(Entry::from).collect()) }
    };
    let headings = Vec::from_iter(["<Node"].into_iter().chain(measures.iter().map(|it| it.0)));
    Section::of_rows(NODES, "", &headings, slowest.into_iter().map(row).collect()).with(|grid| {
        grid.sorted_by = Some("In I/O");
        grid.keep(0, ON_PAGE);
    })
}

fn over_time(report: &Report) -> Section {
    let lane = |it: &NodeShare| Lane {
        name: it.node.clone(),
        io_ns: it.totals.io_ns,
        start_us: 0,
        step_us: report.timeline.step_us * STEPS_PER_COLUMN as Micros,
        rates: [&it.io_seconds_per_second, &it.bytes_per_second]
            .map(|line| line.iter().map(|&rate| rate.into()).collect()),
    };
    let all = Vec::from_iter(report.spread.iter().map(lane));
    lanes::section("Nodes over time", "Node", &all, report.end_us - report.start_us)
}
