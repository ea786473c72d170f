//! The sections of a report on several nodes.

use std::cmp::Reverse;

use super::{
    lanes::{self, Lane},
    or_dash, size, time,
};
use crate::{
    analysis::{
        document::{Entry, Row, Section},
        report::Report,
        spread::{NodeShare, STEPS_PER_COLUMN},
    },
    record::{Micros, Totals},
    text::format::count,
};

pub const NODES: &str = "Nodes";

/// Text has the slowest among the lanes.
const ON_PAGE: usize = 5000;

type Measure = (&'static str, fn(&Totals) -> Option<u64>, fn(u64, &NodeShare) -> String);

const MEASURES: [Measure; 9] = [
    ("In I/O", |it| Some(it.io_ns), |ns, _| time(ns)),
    ("Read", |it| Some(it.read_bytes), |it, _| size(it)),
    ("Written", |it| Some(it.write_bytes), |it, _| size(it)),
    ("Metadata calls", |it| Some(it.metadata_calls), |it, _| count(it as f64)),
    ("CPU", |it| it.cpu_ns, |ns, _| time(ns)),
    ("Memory", |it| it.peak_memory_bytes, |it, of| of.memory_measure.unwrap_or_default().show(it)),
    ("Cache", |it| it.peak_cache_bytes, |it, _| format!(">={}", size(it))),
    ("Fetched", |it| it.fetched_bytes_total, |it, _| size(it)),
    ("Major faults", |it| it.major_faults_total, |it, _| count(it as f64)),
];

pub fn sections(report: &Report) -> [Section; 3] {
    [over_time(report), spread(&report.spread), each(&report.spread)]
}

fn spread(nodes: &[NodeShare]) -> Section {
    let row = |(name, measure, show): Measure| {
        let mut known =
            Vec::from_iter(nodes.iter().filter_map(|it| Some((measure(&it.totals)?, it))));
        known.sort_unstable_by_key(|&(value, it)| (value, &it.node));
        let last = known.len().checked_sub(1)?;
        let is_even = last > 0 && known[0].0 == known[last].0;
        let node = if is_even { "-".into() } else { known[last].1.node.clone() };
        let [low, middle, high] = [0, last / 2, last].map(|at| show(known[at].0, known[at].1));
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
        MEASURES.into_iter().filter_map(row).collect(),
    )
}

fn each(nodes: &[NodeShare]) -> Section {
    let mut slowest = Vec::from_iter(nodes);
    slowest.sort_by_key(|node| Reverse(node.totals.io_ns));
    let is_known = |it: &&Measure| nodes.iter().any(|node| it.1(&node.totals).is_some());
    let measures = Vec::from_iter(MEASURES.iter().filter(is_known));
    let row = |node: &NodeShare| {
        let cell = |it: &&Measure| or_dash(it.1(&node.totals), |value| it.2(value, node));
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
