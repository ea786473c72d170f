//! What only a comparison of two runs shows.

use super::cells::{change, more, range, times};
use crate::{
    analysis::{
        compare::{
            changes::{Change, PhaseChange},
            comparison::Comparison,
            run::Run,
        },
        document::{Entry, Section},
        layout::phase_label,
    },
    text::format::Measure,
};

const CALLS_SHOWN: usize = 20;

/// Runs that are not comparable get their figures, and no difference.
pub fn facts(comparison: &Comparison, runs: [&Run; 2]) -> Vec<(&'static str, String)> {
    let show = |both: [Option<f64>; 2]| match change(both, Measure::Seconds, true) {
        change if comparison.comparable && change.starts_with(['+', '-']) && change != "-" => {
            format!("{}, {change}", range(&both, Measure::Seconds))
        }
        _ => range(&both, Measure::Seconds),
    };
    let seconds = |ns: Option<u64>| Some(ns? as f64 / 1e9);
    let mut facts = vec![
        ("Time", show(runs.map(|it| Some(it.total.seconds)))),
        ("In I/O", show(runs.map(|it| seconds(Some(it.total.totals().io_ns))))),
        ("CPU time", show(runs.map(|it| seconds(it.total.cpu_ns)))),
    ];
    facts.retain(|(_, text)| text != "-");
    let [before, after] = runs.map(|it| it.nodes[0]);
    facts.extend((before != after).then(|| ("Nodes", format!("{before} to {after}"))));
    if let [largest, _, ..] = &comparison.phase_changes[..]
        && comparison.comparable
    {
        let change = change(largest.seconds.map(Some), Measure::Seconds, true);
        facts.push(("Largest change", format!("{}: {change}", phase_label(&largest.phase))));
    }
    facts
}

pub fn phases(
    Comparison { phase_changes, comparable, .. }: &Comparison,
    runs: [&Run; 2],
) -> Section {
    let row = |it: &PhaseChange| {
        let known = |both: [f64; 2]| [0, 1].map(|at| runs[at].phase(&it.phase).map(|_| both[at]));
        let all = [known(it.seconds), known(it.io_seconds), it.cpu_seconds];
        let cells = all.into_iter().flat_map(|both| times(both, *comparable));
        [phase_label(&it.phase).into()].into_iter().chain(cells).collect()
    };
    let headings = ["<Phase", "Time", "Change", "In I/O", "Change", "CPU", "Change"];
    Section::table("Phases", "", &headings, phase_changes.iter().map(row).collect())
}

pub fn calls(Comparison { changes, comparable, .. }: &Comparison) -> Section {
    let row = |it: &Change| {
        let mut row =
            Vec::from([phase_label(&it.phase), &it.mount.path, it.op.name()].map(Entry::from));
        row.extend(times(it.seconds.map(Some), *comparable));
        for (both, measure) in [(it.calls, Measure::Count), (it.bytes, Measure::Bytes)] {
            row.push(range(&both.map(|it| Some(it as f64)), measure).into());
        }
        row
    };
    let headings = ["<Phase", "<Mount", "<Call", "Time", "Change", "Calls", "Bytes"];
    let rows = changes.iter().take(CALLS_SHOWN).map(row).collect();
    Section::table("Calls", &more(changes.len(), CALLS_SHOWN), &headings, rows)
}
