//! Several records of one node: a job that left it and came back, or tasks that ran side by side.

use std::collections::{BTreeMap, HashMap};

use super::figures::Figures;
use crate::{
    record::{Header, Micros, Record},
    text::time::seconds,
};

/// Only the nodes that have more than one record.
pub struct Lanes(HashMap<String, Lane>);

#[derive(Default)]
struct Lane {
    records: Vec<Stretch>,
    phases: BTreeMap<String, Vec<Stretch>>,
}

struct Stretch {
    start_us: Micros,
    end_us: Micros,
    /// Memory and descriptors, at their highest.
    peaks: [u64; 2],
}

impl Stretch {
    fn new(start_us: Micros, end_us: Micros, figures: &Figures) -> Self {
        let peaks = [figures.memory_bytes, figures.descriptors].map(|it| it.unwrap_or(0));
        Self { start_us, end_us, peaks }
    }
}

impl Lanes {
    pub fn new<'a>(headers: impl Iterator<Item = &'a Header>) -> Self {
        let mut names = Vec::from_iter(headers.map(|header| &header.node.name));
        names.sort_unstable();
        let repeated = names.windows(2).filter(|pair| pair[0] == pair[1]);
        Self(repeated.map(|pair| (pair[0].clone(), Lane::default())).collect())
    }

    /// With the figures of each of its phases, and of all.
    pub fn add(&mut self, record: &Record, phases: &[(Option<Micros>, Figures)], total: &Figures) {
        let header = &record.header;
        let Some(lane) = self.0.get_mut(&header.node.name) else { return };
        lane.records.push(Stretch::new(header.start_us, header.end_us, total));
        for span in record.spans() {
            let at = span.phase as usize;
            let stretch = Stretch::new(span.start_us, span.end_us, &phases[at].1);
            lane.phases.entry(record.phases[at].clone()).or_default().push(stretch);
        }
    }

    pub fn widen_total(&self, total: &mut Figures) {
        self.0.values().for_each(|lane| widen(total, &lane.records));
    }

    /// The peak of memory of a node's records that overlap, if it has several.
    pub fn memory_of(&self, node: &str) -> Option<u64> {
        let mut figures = Figures { memory_bytes: Some(0), ..Figures::default() };
        widen(&mut figures, &self.0.get(node)?.records);
        figures.memory_bytes.filter(|&bytes| bytes > 0)
    }

    /// The figures of a phase with its parts.
    pub fn widen_phase(&self, name: &str, figures: &mut Figures) {
        for lane in self.0.values() {
            let parts = lane.phases.range(format!("{name}/")..format!("{name}0")).map(|it| it.1);
            widen(figures, lane.phases.get(name).into_iter().chain(parts).flatten());
        }
    }
}

/// Raises the figures to the time that any of the stretches lasted, and to the peaks of those that overlap.
fn widen<'a>(figures: &mut Figures, all: impl IntoIterator<Item = &'a Stretch>) {
    let lasting = all.into_iter().filter(|it| it.start_us < it.end_us);
    let edges = lasting.flat_map(|it| [(it.start_us, 1, it.peaks), (it.end_us, -1, it.peaks)]);
    let mut edges = Vec::from_iter(edges);
    edges.sort_unstable();
    let (mut open, mut last_us, mut covered_us, mut levels) = (0, 0, 0, [0_i128; 2]);
    for (time_us, sign, peaks) in edges {
        covered_us += if open > 0 { time_us - last_us } else { 0 };
        (open, last_us) = (open + sign, time_us);
        let highest = [&mut figures.memory_bytes, &mut figures.descriptors];
        for ((level, peak), highest) in levels.iter_mut().zip(peaks).zip(highest) {
            *level += sign * i128::from(peak);
            *highest = highest.map(|it| it.max(u64::try_from(*level).unwrap_or(u64::MAX)));
        }
    }
    figures.seconds = figures.seconds.max(seconds(covered_us));
}

#[cfg(test)]
mod tests {
    use crate::{
        analysis::{Analysis, Report},
        counts::Op,
        record::{
            Record, Usage,
            testing::{SECOND, calls},
            usage::MEMORY_BYTES,
        },
    };

    /// Each record has a node, a start and a status, and is in `solve` for two seconds with 100 bytes of memory.
    fn report<const N: usize>(records: [(&str, i64, i32); N]) -> Report {
        let records = records.map(|(node, start, status)| {
            let mut record = Record::of_job("1", node);
            record.header.start_us += start * SECOND;
            (record.header.end_us, record.header.exit_status) =
                (record.header.start_us, Some(status));
            record.mark("solve");
            (0..2).for_each(|_| record.second(&[(Op::Write, calls(Op::Write, 1, 1, 1))]));
            record.points[0].add_usage(Usage::new(0, 1).with(MEMORY_BYTES, Some(100)));
            record
        });
        let others = Vec::from_iter(records[1..].iter().map(|it| &it.header));
        let mut analysis = Analysis::new(&records[0].header, &others);
        records.iter().for_each(|record| analysis.add(record));
        analysis.finish(Vec::new())
    }

    #[test]
    fn on_one_node_a_phase_lasts_while_any_record_is_in_it_and_those_at_once_add_their_memory() {
        let solve = |it: Report| (it.phases[0].figures.seconds, it.phases[0].figures.memory_bytes);
        assert_eq!(solve(report([("a", 0, 0), ("b", 0, 0)])), (2.0, Some(100)));
        assert_eq!(solve(report([("a", 0, 0), ("a", 400, 0)])), (4.0, Some(100)));
        assert_eq!(solve(report([("a", 0, 0), ("a", 1, 0), ("a", 400, 0)])), (5.0, Some(200)));
        let staggered = [0, 1, 2, 3].map(|start| ("a", start, 0));
        assert_eq!(solve(report(staggered)), (5.0, Some(200)));
    }

    #[test]
    fn tasks_have_the_status_of_the_first_that_failed() {
        assert_eq!(report([("a", 0, 0), ("a", 0, 3), ("b", 0, 4)]).exit_status, Some(3));
    }
}
