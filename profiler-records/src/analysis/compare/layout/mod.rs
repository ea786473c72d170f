//! A comparison as a document.

mod cells;
mod many;
mod two;

use self::cells::{each, more, range, times};
use super::{
    changes::PhaseChange,
    comparison::Comparison,
    rows::{FileChange, FindingChange},
    run::Run,
};
use crate::{
    analysis::{
        document::{Document, Entry, Section},
        figures::Figures,
        layout::{gpus, phase_label, resources},
    },
    record::{Totals, gpus::GpuUse},
    text::{
        format::{Measure, some_of},
        table::elide,
    },
};

const FILES_SHOWN: usize = 12;
const METADATA_COLUMNS: usize = 80;

pub fn describe(comparison: &Comparison) -> Document {
    let runs = &comparison.runs;
    let (title, facts, own) = match &runs[..] {
        [first, second] => (
            format!("From {} to {}", first.label, second.label),
            two::facts(comparison, [first, second]),
            vec![two::phases(comparison, [first, second]), two::calls(comparison)],
        ),
        _ => (format!("{} runs", runs.len()), many::facts(comparison), many::sections(comparison)),
    };
    let mut gpus_of_all = GpuUse::default();
    runs.iter().for_each(|run| gpus_of_all += run.total.gpus);
    let mut sections = vec![totals(runs), findings(comparison)];
    sections.extend(own);
    sections.extend([
        files(comparison),
        resources::table(&["<Phase", "<Run"], parts(comparison)),
        gpus::table(&["<Phase", "<Run"], parts(comparison), &gpus_of_all),
        metadata(comparison),
    ]);
    let lacks =
        runs.iter().flat_map(|run| run.lacks.iter().map(|it| format!("{}: {it}", run.label)));
    Document {
        title,
        lacks: lacks.collect(),
        verdict: comparison.headline.clone(),
        facts,
        sections,
    }
}

fn totals(runs: &[Run]) -> Section {
    let sums = Vec::from_iter(runs.iter().map(|run| run.total.totals()));
    let column = |measure, unit: f64, of: fn(&Totals) -> Option<u64>| {
        each(&Vec::from_iter(sums.iter().map(|it| Some(of(it)? as f64 / unit))), measure)
    };
    let columns = [
        each(&Vec::from_iter(runs.iter().map(|it| Some(it.total.seconds))), Measure::Seconds),
        column(Measure::Seconds, 1e9, |it| Some(it.io_ns)),
        column(Measure::Seconds, 1e9, |it| it.cpu_ns),
        column(Measure::Bytes, 1.0, |it| Some(it.read_bytes)),
        column(Measure::Bytes, 1.0, |it| Some(it.write_bytes)),
    ];
    let row = |(at, run): (usize, &Run)| {
        let about = if run.files_are_estimated { "~" } else { "" };
        let mut row = vec![run.label.clone()];
        row.extend(columns.iter().map(|column| column[at].clone()));
        row.extend([
            sums[at].metadata_calls.to_string(),
            run.files.map_or("-".into(), |files| format!("{about}{files}")),
            run.findings.len().to_string(),
            if run.doubts.is_empty() { "-".into() } else { run.doubts.join(", ") },
        ]);
        row.into_iter().map(Entry::from).collect()
    };
    let headings = [
        "<Run", "Time", "In I/O", "CPU", "Read", "Written", "Metadata", "Files", "Findings",
        "<Doubts",
    ];
    Section::table("Runs", "", &headings, runs.iter().enumerate().map(row).collect())
}

/// Which runs have a value.
fn presence(runs: &[Run], values: &[Option<f64>]) -> Entry {
    let present = Vec::from_iter(runs.iter().zip(values).filter(|it| it.1.is_some()));
    match present[..] {
        [(run, _)] => format!("only {}", run.label).into(),
        [_, _] if runs.len() == 2 => "both".into(),
        _ => format!("{} of {}", present.len(), runs.len()).into(),
    }
}

fn findings(Comparison { runs, findings, .. }: &Comparison) -> Section {
    let row = |FindingChange { kind, seconds, paths }: &FindingChange| {
        let (time, found) = (range(seconds, Measure::Seconds), presence(runs, seconds));
        vec![kind.title().into(), time.into(), found, some_of(paths).into()]
    };
    let rows = findings.iter().map(row).collect();
    Section::table("Findings", "", &["<Finding", "Time at stake", "<Found in", "<Where"], rows)
}

fn files(Comparison { runs, files, comparable, .. }: &Comparison) -> Section {
    let row = |it: &FileChange| {
        let mut row = match it.seconds[..] {
            [before, after] => times([before, after], *comparable).into(),
            _ => vec![range(&it.seconds, Measure::Seconds).into(), presence(runs, &it.seconds)],
        };
        let counts = [&it.calls, &it.read_bytes, &it.write_bytes];
        for (all, measure) in
            counts.into_iter().zip([Measure::Count, Measure::Bytes, Measure::Bytes])
        {
            let all = Vec::from_iter(all.iter().map(|&it| Some(it? as f64)));
            row.push(range(&all, measure).into());
        }
        row.push(Entry::from(&*it.path));
        row
    };
    let second = if runs.len() == 2 { "Change" } else { "<Listed in" };
    let note = "A run lists only its busiest files, so one that it does not list may still have been used.";
    let note = format!("{note} {}", more(files.len(), FILES_SHOWN));
    let rows = files.iter().take(FILES_SHOWN).map(row).collect();
    Section::table(
        "Files",
        note.trim_end(),
        &["Time", second, "Calls", "Read", "Written", "<File"],
        rows,
    )
}

/// The whole runs, after two runs' phases if they have marks.
fn parts(Comparison { runs, phase_changes, .. }: &Comparison) -> Vec<(Vec<&str>, &Figures)> {
    let mut rows = Vec::new();
    for PhaseChange { phase, .. } in phase_changes.iter().filter(|_| phase_changes.len() > 1) {
        rows.extend(
            runs.iter()
                .filter_map(|run| Some((vec![phase_label(phase), &run.label], run.phase(phase)?))),
        );
    }
    rows.extend(runs.iter().map(|run| (vec!["(all)", &run.label], &run.total)));
    rows
}

fn metadata(Comparison { runs, differing, .. }: &Comparison) -> Section {
    let mut rows = Vec::new();
    for key in differing {
        let value = |run| Run::fact(run, key);
        let shared = |run| {
            value(run).chars().zip(value(&runs[0]).chars()).take_while(|(a, b)| a == b).count()
        };
        // A long value is shown from a little before where they begin to differ.
        let skipped =
            runs.iter().map(shared).min().unwrap_or(0).saturating_sub(METADATA_COLUMNS / 3);
        for (at, run) in runs.iter().enumerate() {
            let shown = String::from_iter(
                (skipped > 0).then_some('…').into_iter().chain(value(run).chars().skip(skipped)),
            );
            rows.push(
                [if at == 0 { key } else { "" }, &run.label, &elide(&shown, METADATA_COLUMNS)]
                    .map(Entry::from)
                    .into(),
            );
        }
    }
    Section::table("Metadata that differs", "", &["<What", "<Run", "<Value"], rows)
}
