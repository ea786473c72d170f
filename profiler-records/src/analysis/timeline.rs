//! Rates and levels over time, joined over the nodes.

mod curve;
mod flows;
mod gpus;
mod resources;

use std::collections::BTreeMap;

use serde::Serialize;

use self::curve::{Curve, Join};
use crate::record::{Micros, Record};

const STEPS: Micros = 480;

/// One value for each step; none where nothing is known.
pub type Line = Vec<Option<f64>>;
/// By their names in JSON.
pub type Lines = BTreeMap<&'static str, Line>;

/// A curve's name, how nodes are joined in it, and its value in one piece of a record's time.
type Source<Piece> = (&'static str, Join, fn(&Piece) -> Option<f64>);

#[derive(Debug, Serialize)]
pub struct Timeline {
    pub start_us: Micros,
    pub step_us: Micros,
    /// Those of the node with the most marks.
    pub spans: Vec<NamedSpan>,
    /// In even steps.
    #[serde(flatten)]
    pub lines: Lines,
    /// The same, changing where the records' points and phases do.
    pub curves: BTreeMap<&'static str, Curve>,
    #[serde(skip)]
    steps: usize,
}

#[derive(Debug, Serialize)]
pub struct NamedSpan {
    pub phase: String,
    pub start_us: Micros,
    pub end_us: Micros,
}

/// The pieces must be in the order of time, and apart.
fn traced<Piece, Pieces: IntoIterator<Item = ([Micros; 2], Piece)>>(
    sources: &[Source<Piece>],
    pieces: Pieces,
) -> std::vec::IntoIter<(&'static str, Join, Curve)> {
    let mut all = Vec::from_iter(sources.iter().map(|it| (it.0, it.1, Curve::default())));
    for ([from_us, to_us], piece) in pieces {
        for ((.., curve), (.., value)) in all.iter_mut().zip(sources) {
            curve.push(from_us, to_us, value(&piece));
        }
    }
    all.into_iter()
}

impl Timeline {
    pub fn new(start_us: Micros, end_us: Micros) -> Self {
        let step_us = (end_us - start_us) / STEPS + 1;
        let steps = ((end_us - start_us + step_us - 1) / step_us) as usize;
        let (lines, curves) = Default::default();
        Self { start_us, step_us, spans: Vec::new(), lines, curves, steps }
    }

    /// Returns the lines of that record alone.
    pub fn add(&mut self, record: &Record) -> Lines {
        if record.marks.len() >= self.spans.len() {
            let named = record.spans().into_iter().map(|span| NamedSpan {
                phase: record.phases[span.phase as usize].clone(),
                start_us: span.start_us,
                end_us: span.end_us,
            });
            self.spans = named.collect();
        }
        let marks = Vec::from_iter(self.spans.iter().map(|span| span.start_us));
        let all = flows::curves(record).chain(resources::curves(record));
        let mut lines = Lines::new();
        for (name, join, curve) in all.chain(gpus::curves(record)) {
            let joined = self.lines.entry(name).or_insert_with(|| vec![None; self.steps]);
            let whole = self.curves.entry(name).or_default();
            if curve.changes().is_empty() {
                lines.insert(name, vec![None; self.steps]);
                continue;
            }
            let own = curve.means(self.start_us, self.step_us, self.steps);
            joined.iter_mut().zip(&own).for_each(|(all, own)| *all = join.of(*all, *own));
            whole.join(&curve, join, &marks);
            lines.insert(name, own);
        }
        lines
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        counts::Op,
        record::{Gap, testing::*},
        text::time::seconds,
    };

    fn timeline_of(records: &[&Record]) -> Timeline {
        let mut timeline = Timeline::new(START, records[0].header.end_us);
        records.iter().for_each(|record| _ = timeline.add(record));
        timeline
    }

    /// With times in seconds from the start.
    fn changes(timeline: &Timeline, name: &str) -> Vec<(f64, Option<f64>)> {
        let all = timeline.curves[name].changes().iter();
        all.map(|&(time_us, value)| (seconds(time_us - START), value)).collect()
    }

    #[test]
    fn the_area_under_a_rate_is_the_total_and_a_gap_has_no_value() {
        let mut record = Record::of_job("1", "a");
        record.second(&[(Op::Write, calls(Op::Write, 3, 1000, 1))]);
        (0..6).for_each(|_| record.second(&[]));
        record.gaps.push(Gap { start_us: START + 2 * SECOND, end_us: START + 4 * SECOND });
        let timeline = timeline_of(&[&record, &record]);

        let line = &timeline.lines["write_bytes_per_second"];
        let area = line.iter().flatten().sum::<f64>() * seconds(timeline.step_us);
        assert!((area - 6000.0).abs() < 1e-6, "{area}");
        let at = |time: f64| line[(time / seconds(timeline.step_us)) as usize];
        assert_eq!([0.5, 1.5, 3.0, 6.9].map(at), [Some(6000.0), Some(0.0), None, Some(0.0)]);
        assert_eq!(
            changes(&timeline, "write_bytes_per_second"),
            [(0.0, Some(6000.0)), (1.0, Some(0.0)), (2.0, None), (4.0, Some(0.0)), (7.0, None)]
        );
    }

    #[test]
    fn a_short_phase_keeps_its_rate_also_when_its_points_are_merged_with_others() {
        let mut record = Record::of_job("1", "a");
        record.second(&[(Op::Stat, calls(Op::Stat, 1, 0, 1))]);
        record.header.end_us += 499 * SECOND;
        record.mark("save");
        record.lasting(SECOND / 4, &[(Op::Write, calls(Op::Write, 25, 1000, 1))]);
        record.mark("idle");
        record.second(&[(Op::Stat, calls(Op::Stat, 1, 0, 1))]);

        let expected = [(0.0, Some(0.0)), (500.0, Some(1e5)), (500.25, Some(0.0)), (501.25, None)];
        assert_eq!(changes(&timeline_of(&[&record]), "write_bytes_per_second"), expected);
        record.shorten(|points| points.len() == 1);
        assert_eq!(changes(&timeline_of(&[&record]), "write_bytes_per_second"), expected);
    }

    #[test]
    fn latency_is_the_slowest_nodes_and_failures_add_up() {
        let [fast, slow] = [1_000_000, 250_000_000].map(|ns| {
            let mut record = Record::of_job("1", "a");
            record.second(&[(Op::Read, calls(Op::Read, 2, 1, ns))]);
            record.second(&[(Op::Write, failures(Op::Write, &[(28, 3)]))]);
            record
        });
        let timeline = timeline_of(&[&fast, &slow]);
        assert_eq!(changes(&timeline, "read_latency_seconds"), [(0.0, Some(0.25)), (1.0, None)]);
        assert_eq!(
            changes(&timeline, "data_errors_per_second"),
            [(0.0, Some(0.0)), (1.0, Some(6.0)), (2.0, None)]
        );
    }
}
