//! The charts of a report's timeline.

use serde::Serialize;
use serde_json::{Value, json};

use super::{gpus::watts, phase_label, resources};
use crate::{
    analysis::{
        document::{Body, Section, sparkline},
        report::Report,
    },
    text::{
        format::{bytes, count, duration},
        table::{Align, Table},
        terminal::inert,
    },
};

/// `page/format.js` knows each by its name.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Unit {
    Bytes,
    Bandwidth,
    Count,
    /// Seconds in a second.
    Load,
    Rate,
    Seconds,
    Watts,
}

impl Unit {
    fn show(self, value: f64) -> String {
        match self {
            Self::Bytes | Self::Bandwidth => bytes(value),
            Self::Count | Self::Rate => count(value),
            Self::Load | Self::Seconds => duration(value),
            Self::Watts => watts(value),
        }
    }
}

/// Its name in the timeline, its label in a chart, and that in text if text shows it.
type Line = (&'static str, &'static str, &'static str);
type Chart = (&'static str, Unit, &'static [Line]);

#[rustfmt::skip]
const OF_CALLS: [Chart; 6] = [
    ("Bandwidth", Unit::Bandwidth, &[
        ("read_bytes_per_second", "read", "Read per second"),
        ("write_bytes_per_second", "written", "Written per second"),
    ]),
    ("Time of all threads", Unit::Load, &[
        ("io_seconds_per_second", "in I/O", "In I/O per second"),
        ("cpus", "on a CPU", ""),
    ]),
    ("GPUs", Unit::Count, &[("busy_gpus", "busy", "Busy GPUs"), ("held_gpus", "held", "")]),
    ("Latency", Unit::Seconds, &[
        ("read_latency_seconds", "read", "Mean read"),
        ("write_latency_seconds", "write", "Mean write"),
        ("metadata_latency_seconds", "metadata", ""),
        ("sync_latency_seconds", "sync", ""),
        ("pending_seconds", "oldest unfinished", "Oldest unfinished call"),
    ]),
    ("Metadata", Unit::Rate, &[("metadata_calls_per_second", "calls", "Metadata per second")]),
    ("Failed calls", Unit::Rate, &[
        ("other_errors_per_second", "lookups and others", ""),
        ("data_errors_per_second", "reads, writes and syncs", "Failed I/O per second"),
    ]),
];

#[rustfmt::skip]
const OF_RESOURCES: [Chart; 6] = [
    ("Memory", Unit::Bytes, &[
        ("memory_bytes", "memory", "Memory"),
        ("cache_bytes", "page cache", "Cache"),
    ]),
    ("GPU memory", Unit::Bytes, &[("gpu_memory_bytes", "memory", "GPU memory")]),
    ("GPU power", Unit::Watts, &[("gpu_watts", "power", "GPU power")]),
    ("I/O pressure", Unit::Count, &[("io_pressure", "share of time waiting", "")]),
    ("Open descriptors", Unit::Count, &[("descriptors", "descriptors", "Descriptors")]),
    ("The nodes' memory", Unit::Bytes, &[
        ("node_used_bytes", "used", ""),
        ("node_cached_bytes", "cached", ""),
        ("node_swapped_bytes", "swapped", ""),
    ]),
];

/// Its data also has the length and the phases that all of a page's charts share.
pub fn of_calls(report: &Report) -> Section {
    let slowest = if report.nodes.len() > 1 { ", on the node where it was longest" } else { "" };
    let note = format!("A call counts when it ends. Latency is the mean time of a call{slowest}.");
    let (charts, sketch) = draw(report, &OF_CALLS);
    let spans = report.timeline.spans.iter().filter(|it| it.start_us < it.end_us);
    let spans = spans.map(|it| (it.start_us - report.start_us, inert(phase_label(&it.phase))));
    let is_marked = report.timeline.spans.len() > 1;
    let spans = Vec::from_iter(spans.filter(|_| is_marked));
    let axis = json!({"length": report.end_us - report.start_us, "phases": spans});
    let data = json!({"axis": axis, "charts": charts});
    Section { title: "Over time", note, body: Body::Charts { data, sketch } }
}

pub fn of_resources(report: &Report) -> Section {
    let (charts, sketch) = draw(report, &OF_RESOURCES);
    let data = if charts.is_empty() { Value::Null } else { json!({"charts": charts}) };
    let note = resources::note_over_time(&report.total);
    Section { title: "Resources over time", note, body: Body::Charts { data, sketch } }
}

/// Those that ever leave zero.
fn draw(Report { timeline, start_us, .. }: &Report, all: &[Chart]) -> (Vec<Value>, Table) {
    let mut sketch =
        Table::new([("", Align::Left), ("Peak", Align::Right), ("Start to end", Align::Left)]);
    let mut charts = Vec::new();
    for &(title, unit, lines) in all {
        let mut drawn = Vec::new();
        for (colour, &(name, label, in_text)) in lines.iter().enumerate() {
            let Some(curve) = timeline.curves.get(name) else { continue };
            let Some(peak) = curve.peak().filter(|&peak| peak > 0.0) else { continue };
            let changes = curve.changes().iter();
            let times = Vec::from_iter(changes.clone().map(|it| it.0 - start_us));
            let values = Vec::from_iter(changes.map(|it| it.1.map(rounded)));
            drawn.push(json!({"label": label, "colour": colour, "times": times, "values": values}));
            if !in_text.is_empty() {
                let line = &timeline.lines[name];
                let highest = line.iter().flatten().copied().fold(0.0, f64::max);
                sketch.push([in_text.into(), unit.show(peak), sparkline(line, highest)]);
            }
        }
        if !drawn.is_empty() {
            charts.push(json!({"title": title, "unit": unit, "lines": drawn}));
        }
    }
    (charts, sketch)
}

/// With no more digits than a page needs.
pub fn rounded(value: f64) -> Value {
    if value == 0.0 || value >= 1e4 {
        return json!(value.round() as u64);
    }
    let scale = 10_f64.powi(4 - value.log10().floor() as i32);
    json!((value * scale).round() / scale)
}
