//! The sections on a report's files, folders, programs and ranks.

use super::phase_label;
use crate::{
    analysis::{
        document::{Entry, Section},
        report::Report,
        rows::{File, Folder, Merged, Program, Rank},
    },
    counts::{Activity, Work},
    record::usage::sum,
    text::format::{bytes, duration, percent},
};

const FILES_SHOWN: usize = 20;
const OTHERS_SHOWN: usize = 12;
const COUNTS: [&str; 7] = ["Time", "Reads", "Read", "Writes", "Written", "Metadata", "Failed"];
const UNKNOWN: &str = "-";

pub fn sections(report: &Report) -> [Section; 4] {
    let tables = &report.tables;
    [files(report), folders(&tables.folders), programs(&tables.programs), ranks(&tables.ranks)]
}

fn files(report: &Report) -> Section {
    let all = &report.tables.files;
    let has_ranks = all.iter().any(|it| it.own.ranks > Some(0));
    let has_phases = report.phases.iter().any(|phase| !phase.name.is_empty());
    let has_programs = report.tables.programs.iter().filter(|it| !it.is_rest).count() > 1;
    let columns = [
        ("<Mostly", true),
        ("Size", true),
        ("Sequential", true),
        ("Ranks", has_ranks),
        ("Nodes", report.nodes.len() > 1),
        ("<Phase", has_phases),
        ("<Program", has_programs),
        ("<File", true),
    ];
    let cells = |Merged { own, work, is_rest, .. }: &Merged<File>| {
        let all = [
            mostly(work).map(String::from),
            work.known_size(own.size_bytes).filter(|_| !is_rest).map(|it| bytes(it as f64)),
            work.sequential_share().map(percent),
            own.ranks.map(|it| it.to_string()),
            own.nodes.map(|it| it.to_string()),
            own.phase.as_deref().map(|it| phase_label(it).into()),
            own.program.clone().filter(|name| !name.is_empty()),
            Some(if *is_rest { "(other files, and folders)".into() } else { own.path.clone() }),
        ];
        all.into_iter().zip(columns).filter(|(_, column)| column.1).map(|it| it.0).collect()
    };
    let headings = Vec::from_iter(columns.iter().filter(|it| it.1).map(|it| it.0));
    let sequential = (report.sequential_share)
        .map(|it| format!("{} of the reads and writes were sequential.", percent(it)));
    let shown = shown(all, FILES_SHOWN, |_, _| {});
    section("Busiest files", &shown, &headings, cells, sequential)
}

/// What took most of a file's time.
fn mostly(work: &Work) -> Option<&'static str> {
    let costliest = Activity::ALL.into_iter().max_by_key(|&it| work[it].ns);
    Some(match costliest.filter(|&it| work.unsplit.is_none() && work[it].ns > 0)? {
        Activity::Metadata => "metadata",
        Activity::Descriptor => "other",
        activity => activity.name(),
    })
}

fn folders(all: &[Merged<Folder>]) -> Section {
    let shown = shown(all, OTHERS_SHOWN, |rest, more| {
        rest.files = sum(rest.files, more.files);
        rest.files_are_estimated |= more.files_are_estimated;
    });
    let cells = |Merged { own, work, is_rest, .. }: &Merged<Folder>| {
        let about = if own.files_are_estimated { "~" } else { "" };
        vec![
            work.known(work.failed_lookups).map(|it| it.to_string()),
            work.known(own.files).flatten().map(|files| format!("{about}{files}")),
            Some(if *is_rest { "(other folders)".into() } else { own.path.clone() }),
        ]
    };
    let note = "A folder has all below it, but for the other folders that --json lists.".into();
    section("Folders", &shown, &["Not found", "Files", "<Folder"], cells, Some(note))
}

fn programs(all: &[Merged<Program>]) -> Section {
    let shown = shown(all, OTHERS_SHOWN, |rest, more| {
        rest.processes = sum(rest.processes, more.processes);
        rest.cpu_ns = sum(rest.cpu_ns, more.cpu_ns);
    });
    let cells = |Merged { own, work, is_rest, .. }: &Merged<Program>| {
        vec![
            work.known(own.cpu_ns).flatten().map(time),
            work.known(own.processes).flatten().map(|it| it.to_string()),
            Some(if *is_rest { "(other programs)".into() } else { own.name.clone() }),
        ]
    };
    section("Programs", &shown, &["CPU", "Processes", "<Program"], cells, None)
}

fn ranks(all: &[Merged<Rank>]) -> Section {
    let shown = shown(all, OTHERS_SHOWN, |rest, more| rest.cpu_ns = sum(rest.cpu_ns, more.cpu_ns));
    let cells = |Merged { own, work, .. }: &Merged<Rank>| {
        vec![
            work.known(own.cpu_ns).flatten().map(time),
            Some(own.step.clone()),
            Some(own.node.clone()),
            Some(own.rank.map_or("(others)".into(), |rank| rank.to_string())),
        ]
    };
    let times = Vec::from_iter(all.iter().filter(|it| !it.is_rest).map(|it| it.work.ns()));
    let note = (times.len() > OTHERS_SHOWN).then(|| {
        let [middle, least] = [times.len() / 2, times.len() - 1].map(|at| time(times[at]));
        let ranks = times.len();
        format!("Of the {ranks} ranks in --json, the median spent {middle} in I/O and the least {least}.")
    });
    section("Ranks", &shown, &["CPU", "<Step", "<Node", "<Rank"], cells, note)
}

fn time(ns: u64) -> String {
    duration(ns as f64 / 1e9)
}

/// The first rows, and one for all others. A table that names nothing is not worth showing.
fn shown<T: Clone + Default>(
    all: &[Merged<T>],
    most: usize,
    add: impl Fn(&mut T, &T),
) -> Vec<Merged<T>> {
    let (first, others) = all.split_at(all.partition_point(|it| !it.is_rest).min(most));
    let mut rest = Merged { is_rest: true, ..Merged::default() };
    for other in others {
        rest.work += &other.work;
        add(&mut rest.own, &other.own);
    }
    first.iter().cloned().chain((!first.is_empty() && !others.is_empty()).then_some(rest)).collect()
}

/// The columns that all four have, and then a table's own.
fn section<T>(
    title: &'static str,
    rows: &[Merged<T>],
    headings: &[&str],
    cells: impl Fn(&Merged<T>) -> Vec<Option<String>>,
    note: Option<String>,
) -> Section {
    let row = |row: &Merged<T>| {
        let (it, mark) = (row.counts(), if row.is_short { ">=" } else { "" });
        let counts = [
            Some(format!("{mark}{}", time(it.ns))),
            Some(it.reads.to_string()),
            Some(bytes(it.read_bytes as f64)),
            Some(it.writes.to_string()),
            Some(bytes(it.write_bytes as f64)),
            it.metadata_calls.map(|calls| calls.to_string()),
            it.errors.map(|calls| calls.to_string()),
        ];
        let all = counts.into_iter().chain(cells(row));
        all.map(|cell| Entry::from(cell.unwrap_or(UNKNOWN.into()))).collect()
    };
    let short = "A row with >= may be short: some of its calls may be in another.";
    let short = rows.iter().any(|it| it.is_short).then(|| short.to_owned());
    let note = Vec::from_iter(note.into_iter().chain(short)).join(" ");
    Section::table(title, &note, &[&COUNTS, headings].concat(), rows.iter().map(row).collect())
}
