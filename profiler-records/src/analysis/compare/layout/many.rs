//! What only a comparison of more than two runs shows.

use super::cells::{each, range};
use crate::{
    analysis::{
        compare::{
            comparison::Comparison,
            variation::{Spread, Variation, judged},
        },
        document::{Entry, Section},
        layout::phase_label,
    },
    text::{
        format::{Measure, duration, percent},
        table::elide,
    },
};

/// With more runs than this, each has a row, and so many phases have a column.
const MOST_COLUMNS: usize = 8;
const HEADING_COLUMNS: usize = 20;

pub fn facts(
    Comparison { runs, variation, most_variable, .. }: &Comparison,
) -> Vec<(&'static str, String)> {
    let show = |Variation { phase, length, .. }: &Variation| {
        let times = range(&[length.min, length.max].map(Some), Measure::Seconds);
        format!("{} ({times})", phase_label(phase))
    };
    let text = match Vec::from_iter(variation.iter().take(most_variable.len()).map(show)) {
        all if all.is_empty() => "no phase's time varies by a percent of the whole".into(),
        all => all.join(", "),
    };
    Vec::from_iter(judged(runs).map(|_| ("Most variable", text)))
}

pub fn sections(comparison: &Comparison) -> Vec<Section> {
    let mut all = vec![phases(comparison)];
    all.extend((comparison.runs.len() > MOST_COLUMNS).then(|| by_run(comparison)));
    all.push(shares(&comparison.variation));
    all
}

fn phases(Comparison { runs, variation, comparable, .. }: &Comparison) -> Section {
    let own = if runs.len() > MOST_COLUMNS { 0 } else { runs.len() };
    let row = |Variation { phase, seconds, length, .. }: &Variation| {
        let spread = [length.min, length.mean, length.max].map(Some);
        let mut cells = each(&spread, Measure::Seconds);
        cells.push(duration(length.deviation));
        cells.extend(each(&seconds[..own], Measure::Seconds));
        [phase_label(phase).to_owned()].into_iter().chain(cells).map(Entry::from).collect()
    };
    let labels = Vec::from_iter(runs[..own].iter().map(|run| heading(&run.label)));
    let headings = ["<Phase", "Least", "Mean", "Most", "Deviation"];
    let headings = Vec::from_iter(headings.into_iter().chain(labels.iter().map(String::as_str)));
    let note = match judged(runs).filter(|_| !comparable) {
        Some(_) => {
            "The most variable is first. The first four figures are without the runs that are left out."
        }
        None => "The most variable is first.",
    };
    Section::table("Time of each phase", note, &headings, variation.iter().map(row).collect())
}

fn by_run(Comparison { runs, variation, .. }: &Comparison) -> Section {
    let phases = &variation[..variation.len().min(MOST_COLUMNS)];
    let columns = Vec::from_iter(phases.iter().map(|it| each(&it.seconds, Measure::Seconds)));
    let rows = runs.iter().enumerate().map(|(at, run)| {
        let cells = columns.iter().map(|column| &column[at]);
        [&run.label].into_iter().chain(cells).map(Entry::from).collect()
    });
    let names = Vec::from_iter(phases.iter().map(|it| heading(phase_label(&it.phase))));
    let headings = Vec::from_iter(["<Run"].into_iter().chain(names.iter().map(String::as_str)));
    let note = "These are the most variable phases, and --json has all.";
    let note = if phases.len() < variation.len() { note } else { "" };
    Section::table("Time in each run", note, &headings, rows.collect())
}

/// A user's name, which must not be taken for the mark of a column of names.
fn heading(name: &str) -> String {
    format!("In {}", elide(name, HEADING_COLUMNS))
}

fn shares(all: &[Variation]) -> Section {
    let mut rows = Vec::new();
    for it in all {
        let spreads = [("time", it.time), ("reads", it.reads), ("writes", it.writes)];
        for (of, Spread { min, mean, max, deviation }) in spreads {
            let [min, max, deviation] = [min, max, deviation].map(|it| percent(it).into());
            let phase = if of == "time" { phase_label(&it.phase) } else { "" };
            rows.push(vec![phase.into(), of.into(), min, Entry::Share(mean), max, deviation]);
        }
    }
    let headings = ["<Phase", "<Share of", "Minimum", "Mean", "Maximum", "Deviation"];
    let note = "Reads and writes are shares of the run's bytes.";
    Section::table("Shares of each phase", note, &headings, rows)
}
