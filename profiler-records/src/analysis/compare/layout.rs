//! A comparison as a document.

use super::changes::{Change, Comparison, PhaseChange, Run, Spread, Variation};
use crate::{
    analysis::{
        document::{Document, Entry, Section},
        layout::{phase_label, resources},
    },
    text::{
        format::{bytes, count, duration},
        table::elide,
    },
};

/// The JSON has all of them.
const CHANGES_SHOWN: usize = 20;
const METADATA_COLUMNS: usize = 80;

pub fn describe(comparison: &Comparison) -> Document {
    let Comparison { runs, most_variable, .. } = comparison;
    let (title, facts, own) = match (&runs[..], comparison.phase_changes.first()) {
        ([first, second], largest) => {
            let whole = change([first.total.seconds, second.total.seconds], duration);
            let largest = largest
                .map(|it| format!("{}: {}", phase_label(&it.phase), change(it.seconds, duration)));
            let facts =
                [("Time", whole)].into_iter().chain(largest.map(|it| ("Largest change", it)));
            let sections = vec![phases(&comparison.phase_changes), calls(&comparison.changes)];
            (format!("From {} to {}", first.label, second.label), facts.collect(), sections)
        }
        _ => {
            let names =
                Vec::from_iter(most_variable.iter().map(|name| phase_label(name))).join(", ");
            let names = if names.is_empty() {
                "no phase's share varies by a percent".into()
            } else {
                names
            };
            (
                format!("{} runs", runs.len()),
                vec![("Most variable", names)],
                vec![shares(&comparison.variation)],
            )
        }
    };
    let sections =
        [totals(runs)].into_iter().chain(own).chain([used(comparison), metadata(comparison)]);
    let lacks =
        runs.iter().flat_map(|run| run.lacks.iter().map(|it| format!("{}: {it}", run.label)));
    Document {
        title,
        lacks: lacks.collect(),
        facts,
        sections: sections.collect(),
        ..Document::default()
    }
}

/// Such as `+1.20 s (+40%)`.
fn change([before, after]: [f64; 2], show: fn(f64) -> String) -> String {
    let sign = if after < before { "-" } else { "+" };
    match (after - before).abs() {
        0.0 => "none".into(),
        size if before == 0.0 => format!("+{} (new)", show(size)),
        size => format!("{sign}{} ({sign}{:.0}%)", show(size), 100.0 * size / before),
    }
}

fn pair([before, after]: [f64; 2], show: fn(f64) -> String) -> Entry {
    match before == after {
        true => show(before).into(),
        false => format!("{} to {}", show(before), show(after)).into(),
    }
}

fn totals(runs: &[Run]) -> Section {
    let row = |Run { label, total, .. }: &Run| {
        let sums = total.totals();
        let [read, written] = [sums.read_bytes, sums.write_bytes].map(|it| bytes(it as f64));
        let times = [total.seconds, sums.io_ns as f64 / 1e9].map(duration);
        [label.clone()]
            .into_iter()
            .chain(times)
            .chain([read, written, sums.metadata_calls.to_string()])
            .map(Entry::from)
            .collect()
    };
    Section::table(
        "Runs",
        "",
        &["<Run", "Time", "In I/O", "Read", "Written", "Metadata"],
        runs.iter().map(row).collect(),
    )
}

/// Of the whole runs, and of two runs' phases if they have marks.
fn used(Comparison { runs, phase_changes, .. }: &Comparison) -> Section {
    let mut rows = Vec::new();
    for PhaseChange { phase, .. } in phase_changes.iter().filter(|_| phase_changes.len() > 1) {
        rows.extend(
            runs.iter()
                .filter_map(|run| Some((vec![phase_label(phase), &run.label], run.phase(phase)?))),
        );
    }
    rows.extend(runs.iter().map(|run| (vec!["(all)", &run.label], &run.total)));
    resources::table(&["<Phase", "<Run"], rows)
}

fn phases(all: &[PhaseChange]) -> Section {
    let row = |it: &PhaseChange| {
        let [time, inside] = [it.seconds, it.io_seconds]
            .map(|both| [pair(both, duration), change(both, duration).into()]);
        [phase_label(&it.phase).into()].into_iter().chain(time).chain(inside).collect()
    };
    Section::table(
        "Phases",
        "",
        &["<Phase", "Time", "Change", "In I/O", "Change"],
        all.iter().map(row).collect(),
    )
}

fn calls(all: &[Change]) -> Section {
    let row = |it: &Change| {
        let mut row =
            Vec::from([phase_label(&it.phase), &it.mount.path, it.op.name()].map(Entry::from));
        row.extend([pair(it.seconds, duration), change(it.seconds, duration).into()]);
        row.extend([
            pair(it.calls.map(|it| it as f64), count),
            pair(it.bytes.map(|it| it as f64), bytes),
        ]);
        row
    };
    let more = all
        .len()
        .checked_sub(CHANGES_SHOWN + 1)
        .map(|more| format!("--json has {} smaller ones.", more + 1));
    let headings = ["<Phase", "<Mount", "<Call", "Time", "Change", "Calls", "Bytes"];
    Section::table(
        "Calls",
        &more.unwrap_or_default(),
        &headings,
        all.iter().take(CHANGES_SHOWN).map(row).collect(),
    )
}

fn shares(all: &[Variation]) -> Section {
    let mut rows = Vec::new();
    for it in all {
        for (at, (of, spread)) in
            [("time", it.time), ("reads", it.reads), ("writes", it.writes)].into_iter().enumerate()
        {
            let Spread { min, mean, max, deviation } = spread;
            let [min, max, deviation] =
                [min, max, deviation].map(|it| format!("{:.1}%", 100.0 * it).into());
            let phase = if at == 0 { phase_label(&it.phase) } else { "" };
            rows.push(vec![phase.into(), of.into(), min, Entry::Share(mean), max, deviation]);
        }
    }
    let note = "Reads and writes are shares of the run's bytes. The most variable phase is first.";
    Section::table(
        "Shares of each phase",
        note,
        &["<Phase", "<Share of", "Minimum", "Mean", "Maximum", "Deviation"],
        rows,
    )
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
