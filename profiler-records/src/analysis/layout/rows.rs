//! The sections on a report's files, folders, programs and ranks.

use super::{
    lanes::{self, Lane},
    phase_label, time,
};
use crate::{
    analysis::{
        document::{Entry, Medium, Row, Section, Stretch},
        report::Report,
        rows::{File, Folder, Merged, Program, Rank},
    },
    counts::{Activity, Work},
    record::{Course, usage::sum},
    text::{
        format::{bytes, percent},
        time::seconds,
    },
};

pub const FILES: &str = "Busiest files";
pub const FOLDERS: &str = "Folders";
pub const PROGRAMS: &str = "Programs";
pub const RANKS: &str = "Ranks";

/// In text; a page has all.
const FILES_SHOWN: usize = 20;
const OTHERS_SHOWN: usize = 12;
const COUNTS: [&str; 7] = ["Time", "Reads", "Read", "Writes", "Written", "Metadata", "Failed"];
const UNKNOWN: &str = "-";

pub fn sections(report: &Report) -> [Section; 5] {
    let tables = &report.tables;
    [
        files(report),
        folders(&tables.folders),
        programs(&tables.programs),
        ranks_over_time(report),
        ranks(&tables.ranks),
    ]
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
    let place = |it: &File| {
        let stretch = it.first_us.zip(it.last_us).map(|(first_us, last_us)| [first_us, last_us]);
        (it.path.clone(), stretch.map(|both| both.map(|it| it - report.start_us)))
    };
    let shown = shown(all, FILES_SHOWN, |_, _| {});
    section(FILES, &shown, &headings, (cells, place), sequential)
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
    let place = |it: &Folder| (it.path.clone(), None);
    section(FOLDERS, &shown, &["Not found", "Files", "<Folder"], (cells, place), Some(note))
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
    let place = |it: &Program| (it.name.clone(), None);
    section(PROGRAMS, &shown, &["CPU", "Processes", "<Program"], (cells, place), None)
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
    let place = |it: &Rank| (rank_key(it), None);
    section(RANKS, &shown, &["CPU", "<Step", "<Node", "<Rank"], (cells, place), None)
}

pub fn rank_key(Rank { rank, step, node, .. }: &Rank) -> String {
    format!("{rank:?} {step} {node}")
}

/// For each row of ranks. It names the step and the node if there are several.
pub fn rank_labels(report: &Report) -> impl Iterator<Item = String> {
    let all = &report.tables.ranks;
    let has_steps = all.iter().any(|it| !it.is_rest && it.own.step != all[0].own.step);
    all.iter().map(move |Merged { own, .. }| {
        let step = if has_steps { format!(" of step {}", own.step) } else { String::new() };
        let node = if report.nodes.len() > 1 { format!(" on {}", own.node) } else { String::new() };
        format!("rank {}{step}{node}", own.rank.unwrap_or_default())
    })
}

fn ranks_over_time(report: &Report) -> Section {
    let all = report.tables.ranks.iter().zip(rank_labels(report));
    let mut all = Vec::from_iter(all.filter(|it| !it.0.is_rest));
    all.sort_by_key(|(row, _)| (&row.own.step, row.own.rank, &row.own.node));
    let has_any = all.iter().any(|(row, _)| row.own.over_time.is_some());
    let lane = |(row, name): (&Merged<Rank>, String)| {
        let course = row.own.over_time.clone().unwrap_or(Course::new(report.start_us));
        let Course { start_us, step_us, ns, bytes } = course;
        let rates = [(ns, 1e9), (bytes, 1.0)].map(|(sums, unit)| {
            sums.into_iter().map(|sum| sum as f64 / unit / seconds(step_us)).collect()
        });
        Lane { name, io_ns: row.work.ns(), start_us: start_us - report.start_us, step_us, rates }
    };
    let all = Vec::from_iter(all.into_iter().filter(|_| has_any).map(lane));
    lanes::section("Ranks over time", "Rank", &all, report.end_us - report.start_us)
}

/// Text has the first rows and one for all others, and a page has all. A table that names nothing is not worth showing.
fn shown<T: Clone + Default>(
    all: &[Merged<T>],
    most: usize,
    add: impl Fn(&mut T, &T),
) -> Vec<(Merged<T>, Option<Medium>)> {
    let (first, others) = all.split_at(all.partition_point(|it| !it.is_rest).min(most));
    if first.is_empty() {
        return Vec::new();
    }
    let mut rest = Merged { is_rest: true, ..Merged::default() };
    for other in others {
        rest.work += &other.work;
        add(&mut rest.own, &other.own);
    }
    (first.iter().map(|row| (row.clone(), None)))
        .chain(others.iter().map(|row| (row.clone(), Some(Medium::Page))))
        .chain((!others.is_empty()).then_some((rest, Some(Medium::Text))))
        .collect()
}

/// The columns that all four have, and then a table's own, which end with its name.
/// `place` gives a row's key and its time.
fn section<T>(
    title: &'static str,
    rows: &[(Merged<T>, Option<Medium>)],
    headings: &[&str],
    (cells, place): (
        impl Fn(&Merged<T>) -> Vec<Option<String>>,
        impl Fn(&T) -> (String, Option<Stretch>),
    ),
    note: Option<String>,
) -> Section {
    let row = |(row, only_in): &(Merged<T>, _)| {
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
        let cells = all.map(|cell| Entry::from(cell.unwrap_or(UNKNOWN.into()))).collect();
        let (key, stretch) = place(&row.own);
        Row { key: Some(key), stretch, is_foot: row.is_rest, only_in: *only_in, ..Row::new(cells) }
    };
    let short = "A row with >= may be short: some of its calls may be in another.";
    let short = rows.iter().any(|it| it.0.is_short).then(|| short.to_owned());
    let note = Vec::from_iter(note.into_iter().chain(short)).join(" ");
    Section::of_rows(title, &note, &[&COUNTS, headings].concat(), rows.iter().map(row).collect())
        .with(|grid| (grid.name, grid.sorted_by) = (grid.columns.len() - 1, Some("Time")))
}
