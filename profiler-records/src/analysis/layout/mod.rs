//! A report as a document.

mod calls;
mod charts;
mod costliest;
mod findings;
pub mod gpus;
mod lanes;
mod nodes;
mod outline;
pub mod resources;
mod rows;
mod tasks;

use self::outline::Outline;
use super::{
    document::{Document, Entry, Section},
    figures::{Figures, cache_share},
    report::Report,
};
use crate::{
    record::Node,
    text::{
        format::{bytes, duration, percent, some_of},
        table::{Align, elide},
        time::local_time,
    },
};

const PHASES: &str = "Phases";
const SHARED: &str = "; files, folders and programs that other steps may share are in the rest";
const COMMAND_COLUMNS: usize = 200;

pub fn describe(report: &Report) -> Document {
    let outline = Outline::of(report);
    let parts = outline.labelled();
    let mut sections =
        vec![findings::section(report, &outline), costliest::section(report, &outline)];
    sections.extend(report.family.iter().flat_map(tasks::sections));
    sections.extend([
        charts::of_calls(report),
        phases(report, &outline),
        outline.nest(gpus::section(&parts)),
    ]);
    sections.extend(nodes::sections(report));
    sections.extend(rows::sections(report));
    sections.extend([
        calls::failures(report),
        calls::transfers(report, &outline),
        calls::others(report, &outline),
        outline.nest(resources::section(&parts)),
        charts::of_resources(report),
    ]);
    Document {
        title: title(report),
        lacks: report.lacks.clone(),
        verdict: report.verdict.text.clone(),
        facts: facts(report),
        sections,
    }
}

fn title(Report { kind, job_id, submission, family, .. }: &Report) -> String {
    let is_array = family.is_some() && !submission.array_job_id.is_empty();
    let kind = if is_array { "array" } else { kind.name() };
    match &*submission.job_name {
        "" => format!("{kind} {job_id}"),
        name => format!("{kind} {job_id} ({name})"),
    }
}

pub fn phase_label(name: &str) -> &str {
    if name.is_empty() { "(unmarked)" } else { name }
}

fn facts(report: &Report) -> Vec<(&'static str, String)> {
    let nodes = |text: fn(&Node) -> String| some_of(report.nodes.iter().map(text));
    let end = if report.running { "now (still running)".into() } else { local_time(report.end_us) };
    let uid = report.uid.map(|uid| uid.to_string()).unwrap_or_default();
    let ([cpu, memory], own) = (resources::facts(report), &report.submission);
    let mut facts = vec![
        ("Command", elide(&command_line(&report.command), COMMAND_COLUMNS)),
        ("Status", report.exit_status.map(|status| status.to_string()).unwrap_or_default()),
        ("User", if report.user.is_empty() { uid } else { report.user.clone() }),
        ("Account", own.account.clone()),
        ("Partition", own.partition.clone()),
        ("Attempt", own.attempt.filter(|&it| it > 1).map(|it| it.to_string()).unwrap_or_default()),
        ("Step", if own.step.is_empty() { String::new() } else { format!("{}{SHARED}", own.step) }),
        (
            "Time",
            format!("{} to {end}, {}", local_time(report.start_us), duration(report.total.seconds)),
        ),
        cpu,
        memory,
        gpus::fact(&report.total),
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

fn phases(report: &Report, outline: &Outline) -> Section {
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
    let rows = outline.labelled().into_iter().map(row).collect();
    let section = Section::table(PHASES, note, &headings, rows).with(|grid| {
        if outline.is_by_length() {
            grid.sorted_by = Some("Time");
            grid.columns.insert(1, ("Order".into(), Align::Right));
            let numbers = outline.parts.iter().map(|part| part.number.to_string());
            for (row, number) in grid.rows.iter_mut().zip(numbers.chain([String::new()])) {
                row.cells.insert(1, number.into());
            }
        }
    });
    outline.nest(section)
}
