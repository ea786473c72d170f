//! The tree of phases in Caliper's "json-split" form. Of the forms that Hatchet loads, it is one
//! that Thicket takes as a list of files, and that carries the facts by which runs are grouped.

use std::{
    collections::{BTreeMap, HashMap},
    io::Write,
};

use anyhow::Result;
use serde_json::{Value, json};

use crate::{
    analysis::{Report, figures::Figures},
    counts::Class,
    text::terminal::inert,
};

/// The same in every file, since Thicket joins trees by their names.
const ROOT: &str = "total";

struct Node {
    label: String,
    parent: Option<usize>,
    inclusive: Vec<Metric>,
}

#[derive(Clone, Copy)]
struct Metric {
    name: &'static str,
    /// A count, or nanoseconds: whole numbers leave no crumbs when the parts are taken off.
    value: u64,
    is_time: bool,
}

impl Metric {
    fn shown(self) -> Value {
        if self.is_time { json!(self.value as f64 / 1e9) } else { json!(self.value) }
    }
}

fn metrics(figures: &Figures, total: &Figures) -> Vec<Metric> {
    let (totals, counters) = (figures.totals(), figures.counters());
    let time = |name, value| Metric { name, value, is_time: true };
    let count = |name, value| Metric { name, value, is_time: false };
    let mut all = vec![
        time("time", (figures.seconds * 1e6).round() as u64 * 1000),
        time("io_time", totals.io_ns),
        time("read_time", counters.of_class(Class::Read).ns),
        time("write_time", counters.of_class(Class::Write).ns),
        time("metadata_time", counters.of_class(Class::Metadata).ns),
        time("sync_time", counters.of_class(Class::Sync).ns),
        count("reads", totals.reads),
        count("read_bytes", totals.read_bytes),
        count("writes", totals.writes),
        count("write_bytes", totals.write_bytes),
        count("metadata_calls", totals.metadata_calls),
        count("errors", totals.errors),
    ];
    all.extend(total.cpu_ns.map(|_| time("cpu_time", totals.cpu_ns.unwrap_or(0))));
    all.extend((total.gpus.held_ns > 0).then(|| time("gpu_time", figures.gpus.held_ns)));
    all.extend(
        total.gpus.busy_ns.map(|_| time("gpu_busy_time", figures.gpus.busy_ns.unwrap_or(0))),
    );
    all
}

/// Each after its parent. A phase without a name of its own, such as the time before the first
/// mark, has no node: it is its parent's exclusive part.
fn tree(report: &Report) -> Vec<Node> {
    let named = report.phases.iter().filter(|it| !it.name.is_empty() && !it.name.ends_with('/'));
    // Hatchet joins two trees wrongly unless siblings are in the order of their labels.
    let mut by_labels = BTreeMap::from([(Vec::new(), &report.total)]);
    let mut labels_of = HashMap::<_, Vec<_>>::new();
    for phase in named {
        let name = &*phase.name;
        let (mut labels, own) = (name.rmatch_indices('/'))
            .find_map(|(at, _)| Some((labels_of.get(&name[..at])?.clone(), &name[at + 1..])))
            .unwrap_or((Vec::new(), name));
        // Hatchet prints its trees to a terminal. Doubled backslashes keep two names apart.
        labels.push(inert(own.replace('\\', r"\\")));
        labels_of.insert(name, labels.clone());
        by_labels.insert(labels, &phase.figures);
    }
    let places = HashMap::<_, _>::from_iter(by_labels.keys().map(Vec::as_slice).zip(0..));
    let node = |(labels, figures): (&Vec<String>, &&Figures)| Node {
        label: labels.last().map_or(ROOT, |it| it).into(),
        parent: labels.split_last().map(|(_, above)| places[above]),
        inclusive: metrics(figures, &report.total),
    };
    by_labels.iter().map(node).collect()
}

pub fn write(report: &Report, mut out: impl Write) -> Result<()> {
    let nodes = tree(report);
    let mut exclusive = Vec::from_iter(nodes.iter().map(|node| node.inclusive.clone()));
    for node in &nodes {
        let Some(parent) = node.parent else { continue };
        for (own, part) in exclusive[parent].iter_mut().zip(&node.inclusive) {
            // Parts that were longest on different nodes can add up to more than the whole.
            own.value = own.value.saturating_sub(part.value);
        }
    }
    let data = nodes.iter().zip(&exclusive).enumerate().map(|(at, (node, own))| {
        let values = own.iter().chain(&node.inclusive).map(|it| it.shown());
        Vec::from_iter(values.chain([json!(at), json!(at)]))
    });
    let names = || nodes[0].inclusive.iter().map(|it| it.name);
    let columns = (names().map(String::from).chain(names().map(|it| format!("{it} (inc)"))))
        .chain(["Node order", "path"].map(String::from));
    let columns = Vec::from_iter(columns);
    let shown = nodes.iter().map(|node| {
        let mut shown = json!({"column": "path", "label": node.label});
        node.parent.into_iter().for_each(|parent| shown["parent"] = parent.into());
        shown
    });
    let mut all = json!({
        "columns": columns,
        "column_metadata": Vec::from_iter(columns.iter().map(|it| json!({"is_value": it != "path"}))),
        "nodes": Vec::from_iter(shown),
        "data": Vec::from_iter(data),
        "kind": report.kind,
        "name": report.name,
        "user": report.user,
        "command": report.command.join(" "),
        "exit_status": report.exit_status,
        "start_us": report.start_us,
        "node_count": report.nodes.len(),
        "complete": report.complete,
    });
    report.tags.iter().for_each(|(key, value)| all[format!("tag:{key}")] = json!(value));
    writeln!(out, "{all}")?;
    Ok(out.flush()?)
}
