//! A report as a document.

mod gpus;
mod nodes;
pub mod resources;
mod rows;

use std::cmp::Reverse;

use serde_json::json;

use super::{
    document::{Body, Document, Entry, Notice, Section, peak, sparkline},
    figures::{Figures, cache_share},
    findings::Finding,
    report::Report,
};
use crate::{
    counts::{Op, OpCounters, Operation, quantile::Scale},
    names::UNKNOWN,
    record::Node,
    text::{
        format::{bytes, count, duration, percent, some_of},
        table::{Align, Table, elide},
        time::local_time,
    },
};

/// The JSON has all of them.
const FINDINGS_SHOWN: usize = 12;
const FAILURES_SHOWN: usize = 20;
const CALLS_SHOWN_PER_PHASE: usize = 3;
const COMMAND_COLUMNS: usize = 200;

pub fn describe(report: &Report) -> Document {
    let mut sections =
        vec![findings(report), phases(report), resources::section(report), over_time(report)];
    sections.push(gpus::section(&parts(report)));
    sections.extend(nodes::sections(report));
    sections.extend(rows::sections(report));
    sections.extend([transfers(report), other_calls(report), failed_calls(report)]);
    Document {
        title: format!("{} {}", report.kind.name(), report.name),
        lacks: report.lacks.clone(),
        facts: facts(report),
        sections,
    }
}

pub fn phase_label(name: &str) -> &str {
    if name.is_empty() { "(unmarked)" } else { name }
}

fn facts(report: &Report) -> Vec<(&'static str, String)> {
    let nodes = |text: fn(&Node) -> String| some_of(report.nodes.iter().map(text));
    let end = if report.running { "now (still running)".into() } else { local_time(report.end_us) };
    let uid = report.uid.map(|uid| uid.to_string()).unwrap_or_default();
    let [cpu, memory] = resources::facts(report);
    let mut facts = vec![
        ("Command", elide(&command_line(&report.command), COMMAND_COLUMNS)),
        ("Status", report.exit_status.map(|status| status.to_string()).unwrap_or_default()),
        ("User", if report.user.is_empty() { uid } else { report.user.clone() }),
        (
            "Time",
            format!("{} to {end}, {}", local_time(report.start_us), duration(report.total.seconds)),
        ),
        cpu,
        memory,
        ("Cluster", nodes(|node| node.cluster.clone())),
        ("Nodes", nodes(|node| node.name.clone())),
        (
            "Machine",
            nodes(|it| {
                format!(
                    "{} x {}, {}, Linux {}",
                    it.cpus,
                    it.cpu,
                    bytes(it.memory_bytes as f64),
                    it.kernel
                )
            }),
        ),
        ("Images", some_of(&report.images)),
        ("Tags", some_of(report.tags.iter().map(|(key, value)| format!("{key}={value}")))),
        ("iolens", nodes(|node| format!("{} in {} mode", node.version, node.attach))),
    ];
    facts.retain(|(_, value)| !value.is_empty());
    facts
}

/// As a shell would take it.
fn command_line(words: &[String]) -> String {
    let is_plain = |letter: char| letter.is_alphanumeric() || "_-+=/.,:@%".contains(letter);
    let quoted = |word: &String| match !word.is_empty() && word.chars().all(is_plain) {
        true => word.clone(),
        false => format!("'{}'", word.replace('\'', r"'\''")),
    };
    Vec::from_iter(words.iter().map(quoted)).join(" ")
}

fn or_dash<T>(value: Option<T>, show: impl FnOnce(T) -> String) -> String {
    value.map_or_else(|| "-".into(), show)
}

fn time(ns: u64) -> String {
    duration(ns as f64 / 1e9)
}

fn size(amount: u64) -> String {
    bytes(amount as f64)
}

fn findings(report: &Report) -> Section {
    let all = &report.findings;
    let by_tracepoints = report.nodes.iter().any(|node| node.attach == "tracepoint");
    let notice = |finding: &Finding| Notice {
        title: match &finding.phase {
            Some(phase) => format!("{} in {}", finding.kind.title(), phase_label(phase)),
            None => finding.kind.title().into(),
        },
        paragraphs: vec![finding.evidence.clone(), finding.advice.into()],
    };
    let note = match all.len() {
        0 if by_tracepoints => {
            "None in what was counted. Tracepoint mode misses AIO, io_uring and mapped files."
                .into()
        }
        0 if report.complete => "None: the I/O looks healthy.".into(),
        0 => "None in what was counted.".into(),
        1..=FINDINGS_SHOWN => String::new(),
        more => format!("--json has {} more, which cost less.", more - FINDINGS_SHOWN),
    };
    let body = Body::Notices(all.iter().take(FINDINGS_SHOWN).map(notice).collect());
    Section { title: "Findings", note, body }
}

/// The phases and then the whole, or the whole alone if there were no marks.
fn parts(report: &Report) -> Vec<(&str, &Figures)> {
    let marked = report.phases.iter().any(|phase| !phase.name.is_empty());
    let phases =
        report.phases.iter().filter(|_| marked).map(|it| (phase_label(&it.name), &it.figures));
    phases.chain([("(all)", &report.total)]).collect()
}

fn phases(report: &Report) -> Section {
    let row = |(name, figures): (&str, &Figures)| {
        let totals = figures.totals();
        vec![
            name.into(),
            duration(figures.seconds).into(),
            Entry::Share(figures.seconds / report.total.seconds.max(1e-6)),
            time(totals.io_ns).into(),
            or_dash(totals.cpu_ns, time).into(),
            size(totals.read_bytes).into(),
            or_dash(cache_share(&figures.counters()), percent).into(),
            size(totals.write_bytes).into(),
            totals.metadata_calls.to_string().into(),
        ]
    };
    let headings =
        ["<Phase", "Time", "Share", "In I/O", "CPU", "Read", "Cached", "Written", "Metadata"];
    let note = "In I/O and CPU add up all threads, and In I/O both sides of a copy.";
    Section::table("Phases", note, &headings, parts(report).into_iter().map(row).collect())
}

fn over_time(Report { timeline, total, .. }: &Report) -> Section {
    let lines = [
        ("Read per second", &timeline.read_bytes_per_second, bytes as fn(f64) -> String),
        ("Written per second", &timeline.write_bytes_per_second, bytes),
        ("Metadata per second", &timeline.metadata_calls_per_second, count),
        ("Busy GPUs", &timeline.gpus.busy_gpus, count),
        ("GPU memory", &timeline.gpus.gpu_memory_bytes, bytes),
        ("GPU power", &timeline.gpus.gpu_watts, gpus::watts),
        ("Memory", &timeline.memory_bytes, bytes),
        ("Cache", &timeline.cache_bytes, bytes),
        ("Descriptors", &timeline.descriptors, count),
    ];
    let mut sketch =
        Table::new([("", Align::Left), ("Peak", Align::Right), ("Start to end", Align::Left)]);
    for (name, line, show) in lines {
        if let Some(peak) = peak(line).filter(|&peak| peak > 0.0) {
            sketch.push([name.into(), show(peak), sparkline(line, peak)]);
        }
    }
    let body = Body::Charts { data: json!({ "timeline": timeline }), sketch };
    Section { title: "Over time", note: resources::note_over_time(total), body }
}

/// A row for each mount and operation that `wanted` picks: of a phase the `most` costliest, and of the whole all.
fn per_call(
    report: &Report,
    (wanted, most): (fn(Operation) -> bool, usize),
    cells: impl Fn(&OpCounters, Option<f64>) -> Vec<Entry>,
) -> Vec<Vec<Entry>> {
    let mut rows = Vec::new();
    for (phase, figures) in parts(report) {
        let mounts = figures.mounts.iter();
        let calls = mounts.flat_map(|(mount, all)| all.iter().map(move |it| (mount, all, it)));
        let mut calls: Vec<_> = calls.filter(|(_, _, (op, _))| wanted(*op)).collect();
        calls.sort_by_key(|(_, _, (_, counters))| Reverse(counters.ns));
        calls.truncate(if std::ptr::eq(figures, &report.total) { usize::MAX } else { most });
        for (at, (mount, all, (op, counters))) in calls.into_iter().enumerate() {
            let latency = |q| or_dash(Scale::Latency.quantile(&counters.latency, q), duration);
            let names = [if at == 0 { phase } else { "" }, &mount.path, op.name()];
            let mut row = Vec::from(names.map(Entry::from));
            row.push(counters.ops().to_string().into());
            row.extend(cells(counters, cache_share(all).filter(|_| op == Op::Read)));
            row.extend([time(counters.ns), latency(0.5), latency(0.99)].map(Entry::from));
            row.push(Entry::Bars(Scale::Latency, counters.latency.into()));
            rows.push(row);
        }
    }
    rows
}

fn transfers(report: &Report) -> Section {
    let rows = per_call(report, (Operation::moves_data, usize::MAX), |counters, cached| {
        let sizes = counters.transfers.as_ref().map(|it| it.size).unwrap_or_default();
        let calls = sizes.iter().sum::<u64>();
        vec![
            size(counters.bytes()).into(),
            or_dash(counters.bytes().checked_div(calls), size).into(),
            Entry::Bars(Scale::Size, sizes.into()),
            or_dash(cached, percent).into(),
        ]
    });
    let headings = [
        "<Phase",
        "<Mount",
        "<Call",
        "Calls",
        "Bytes",
        "Mean size",
        "<Sizes, 1 B to 2 GiB",
        "Cached",
        "Time",
        "p50",
        "p99",
        "<Latencies, 1 us to 1 h",
    ];
    Section::table("Reads and writes", "", &headings, rows)
}

fn other_calls(report: &Report) -> Section {
    let rows = per_call(report, (|op| !op.moves_data(), CALLS_SHOWN_PER_PHASE), |it, _| {
        vec![it.errors.to_string().into()]
    });
    let headings = [
        "<Phase",
        "<Mount",
        "<Call",
        "Calls",
        "Failed",
        "Time",
        "p50",
        "p99",
        "<Latencies, 1 us to 1 h",
    ];
    let has_unknown = report.total.mounts.keys().any(|mount| mount.path == UNKNOWN);
    let notes = [
        (parts(report).len() > 1, "Of a phase, the three costliest are shown."),
        (has_unknown, "(unknown) has the calls whose mount the kernel's hooks did not show."),
    ];
    let note = Vec::from_iter(notes.iter().filter(|note| note.0).map(|note| note.1)).join(" ");
    Section::table("Other calls", &note, &headings, rows)
}

fn failed_calls(report: &Report) -> Section {
    let mut all = Vec::new();
    for (mount, counters) in &report.total.mounts {
        for (op, counters) in counters.iter() {
            all.extend(counters.failures().map(|(errno, calls)| (mount, op, errno, calls)));
        }
    }
    all.sort_by_key(|&(.., calls)| Reverse(calls));
    let rows = all.iter().take(FAILURES_SHOWN).map(|(mount, op, errno, calls)| {
        let error = errno.map_or_else(|| UNKNOWN.into(), |it| it.to_string());
        [mount.path.clone(), op.name().into(), error, calls.to_string()].map(Entry::from).into()
    });
    let note = match all.len() {
        0..=FAILURES_SHOWN => String::new(),
        more => format!("--json has {} more, which are rarer.", more - FAILURES_SHOWN),
    };
    Section::table("Failed calls", &note, &["<Mount", "<Call", "<Error", "Calls"], rows.collect())
}
