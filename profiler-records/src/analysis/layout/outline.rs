//! A report's phases as a tree, and the tables that have a row for each.

use std::collections::HashMap;

use super::phase_label;
use crate::analysis::{
    document::{Entry, Grid, Row, Section, Stretch},
    figures::Figures,
    report::Report,
};

/// Up to this many are in the order of time. More are in that of their lengths.
const FEW: usize = 16;
const IN_TEXT: usize = 20;
const ON_PAGE: usize = 5000;

pub struct Part<'a> {
    pub name: &'a str,
    pub depth: usize,
    /// From 1, in the order of their beginnings.
    pub number: usize,
    pub figures: &'a Figures,
    pub io_ns: u64,
}

pub struct Outline<'a> {
    /// Each is followed by its parts. There is none if there were no marks.
    pub parts: Vec<Part<'a>>,
    report: &'a Report,
    /// From each phase's first beginning to its last end.
    stretches: HashMap<&'a str, Stretch>,
}

/// The phases that this is a part of, from the top, and then itself.
fn lineage(name: &str) -> impl Iterator<Item = &str> {
    name.match_indices('/').map(|(at, _)| &name[..at]).chain([name])
}

impl<'a> Outline<'a> {
    pub fn of(report: &'a Report) -> Self {
        let is_marked = report.phases.iter().any(|phase| !phase.name.is_empty());
        let phases = report.phases.iter().filter(|_| is_marked).zip(1..);
        let mut parts = Vec::from_iter(phases.map(|(it, number)| Part {
            name: &it.name,
            depth: it.name.matches('/').count(),
            number,
            figures: &it.figures,
            io_ns: it.figures.totals().io_ns,
        }));
        if parts.len() > FEW {
            let place = |it: &Part| ((-1e6 * it.figures.seconds) as i64, !it.io_ns, it.number);
            let places = HashMap::<_, _>::from_iter(parts.iter().map(|it| (it.name, place(it))));
            parts
                .sort_by_cached_key(|it| Vec::from_iter(lineage(it.name).map(|it| places.get(it))));
        }
        let mut stretches = HashMap::<_, Stretch>::new();
        for span in &report.timeline.spans {
            let [from_us, to_us] = [span.start_us, span.end_us].map(|it| it - report.start_us);
            for name in lineage(&span.phase) {
                stretches.entry(name).or_insert([from_us, to_us])[1] = to_us;
            }
        }
        Self { parts, report, stretches }
    }

    pub fn is_by_length(&self) -> bool {
        self.parts.len() > FEW
    }

    pub fn stretch(&self, phase: &str) -> Option<Stretch> {
        self.stretches.get(phase).copied()
    }

    /// The phases and then the whole, with their labels.
    pub fn labelled(&self) -> Vec<(&'a str, &'a Figures)> {
        let phases = self.parts.iter().map(|it| (phase_label(it.name), it.figures));
        phases.chain([("(all)", &self.report.total)]).collect()
    }

    /// A row of this phase, with its label among the cells.
    pub fn row(&self, part: &Part, cells: Vec<Entry>) -> Row {
        let nodes = self.report.nodes.len().max(1) as f64;
        Row {
            depth: part.depth,
            key: Some(part.name.into()),
            stretch: self.stretch(part.name),
            cost: part.figures.seconds + part.io_ns as f64 / 1e9 / nodes,
            ..Row::new(cells)
        }
    }

    /// Nests and bounds a table whose rows are of those that are `labelled`, or of some and the whole.
    pub fn nest(&self, section: Section) -> Section {
        let parts =
            HashMap::<_, _>::from_iter(self.parts.iter().map(|it| (phase_label(it.name), it)));
        section.with(|grid: &mut Grid| {
            let Some((whole, phases)) = grid.rows.split_last_mut() else { return };
            whole.is_foot = !phases.is_empty();
            for row in phases {
                if let Some(part) = row.cells[0].text().and_then(|label| parts.get(&*label)) {
                    *row = self.row(part, std::mem::take(&mut row.cells));
                }
            }
            grid.keep(IN_TEXT, ON_PAGE);
        })
    }
}
