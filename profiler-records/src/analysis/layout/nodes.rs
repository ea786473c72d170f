//! The sections of a report on several nodes.

use std::cmp::Reverse;

use serde_json::json;

use super::{size, time};
use crate::{
    analysis::{
        document::{Body, Entry, Section, sparkline},
        report::Report,
        spread::NodeShare,
    },
    record::Totals,
    text::{
        format::{bytes, count, duration},
        table::{Align, Table},
    },
};

/// In text; a page shows all.
const NODES_SKETCHED: usize = 16;

type Measure = (&'static str, fn(&Totals) -> Option<u64>, fn(u64, &NodeShare) -> String);

pub fn sections(report: &Report) -> Vec<Section> {
    if report.spread.is_empty() {
        Vec::new()
    } else {
        vec![spread(&report.spread), heatmap(report)]
    }
}

fn spread(nodes: &[NodeShare]) -> Section {
    let measures: [Measure; 9] = [
        ("In I/O", |it| Some(it.io_ns), |ns, _| time(ns)),
        ("Read", |it| Some(it.read_bytes), |it, _| size(it)),
        ("Written", |it| Some(it.write_bytes), |it, _| size(it)),
        ("Metadata calls", |it| Some(it.metadata_calls), |it, _| count(it as f64)),
        ("CPU", |it| it.cpu_ns, |ns, _| time(ns)),
        (
            "Memory",
            |it| it.peak_memory_bytes,
            |it, of| of.memory_measure.unwrap_or_default().show(it),
        ),
        ("Cache", |it| it.peak_cache_bytes, |it, _| format!(">={}", size(it))),
        ("Fetched", |it| it.fetched_bytes_total, |it, _| size(it)),
        ("Major faults", |it| it.major_faults_total, |it, _| count(it as f64)),
    ];
    let row = |(name, measure, show): Measure| {
        let mut known =
            Vec::from_iter(nodes.iter().filter_map(|it| Some((measure(&it.totals)?, it))));
        known.sort_unstable_by_key(|&(value, it)| (value, &it.node));
        let (last, node) = (known.len().checked_sub(1)?, known.last()?.1.node.clone());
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
        measures.into_iter().filter_map(row).collect(),
    )
}

fn heatmap(report: &Report) -> Section {
    let mut slowest: Vec<_> = report.spread.iter().collect();
    slowest.sort_by_key(|node| Reverse(node.totals.io_ns));
    let peak = slowest.iter().flat_map(|node| &node.bytes_per_second).copied().fold(1.0, f32::max);
    let mut sketch = Table::new([
        ("Node", Align::Left),
        ("In I/O", Align::Right),
        ("Start to end", Align::Left),
    ]);
    for node in slowest.iter().take(NODES_SKETCHED) {
        let line = Vec::from_iter(node.bytes_per_second.iter().map(|&rate| Some(rate.into())));
        sketch.push([
            node.node.clone(),
            duration(node.totals.io_ns as f64 / 1e9),
            sparkline(&line, peak.into()),
        ]);
    }
    let rows = report.spread.iter().map(
        |it| json!({"node": crate::text::terminal::inert(&it.node), "rates": it.bytes_per_second}),
    );
    let data = json!({"heatmap": {"seconds": report.total.seconds, "rows": Vec::from_iter(rows)}});
    let note =
        format!("Bytes read and written, up to {} a second on one node.", bytes(peak.into()));
    Section { title: "Nodes over time", note, body: Body::Charts { data, sketch } }
}
