//! Several records of one node: a job that left it and came back, or tasks that ran side by side.

use std::collections::HashMap;

use super::figures::{Figures, sum};
use crate::profile::{Header, Micros};

/// What a record's figures are of.
#[derive(PartialEq, Eq, Hash)]
pub enum Part {
    Total,
    /// A phase without its parts, and with them.
    Own(String),
    Whole(String),
}

/// Only the nodes that have more than one record.
pub struct Lanes(HashMap<String, Lane>);

/// Records that overlap in time make one turn.
#[derive(Default)]
pub struct Lane {
    turn_end_us: Micros,
    parts: HashMap<Part, Sums>,
}

#[derive(Default)]
struct Sums {
    earlier_seconds: f64,
    /// These are of the present turn.
    seconds: f64,
    memory_bytes: Option<u64>,
    descriptors: Option<u64>,
}

impl Lanes {
    pub fn new<'a>(headers: impl Iterator<Item = &'a Header>) -> Self {
        let mut names = Vec::from_iter(headers.map(|header| &header.node.name));
        names.sort_unstable();
        let repeated = names.windows(2).filter(|pair| pair[0] == pair[1]);
        Self(repeated.map(|pair| (pair[0].clone(), Lane::default())).collect())
    }

    /// The lane of the next record. They come in the order of their starts.
    pub fn enter(&mut self, header: &Header) -> Option<&mut Lane> {
        let lane = self.0.get_mut(&header.node.name)?;
        if header.start_us >= lane.turn_end_us {
            for sums in lane.parts.values_mut() {
                *sums = Sums {
                    earlier_seconds: sums.earlier_seconds + sums.seconds,
                    ..Sums::default()
                };
            }
        }
        lane.turn_end_us = lane.turn_end_us.max(header.end_us);
        Some(lane)
    }
}

impl Lane {
    /// Makes a record's time and peaks those of its node so far. Turns add their times, and the
    /// records of one turn their peaks.
    pub fn widen(&mut self, part: Part, figures: &mut Figures) {
        let sums = self.parts.entry(part).or_default();
        sums.seconds = sums.seconds.max(figures.seconds);
        sums.memory_bytes = sum(sums.memory_bytes, figures.memory_bytes);
        sums.descriptors = sum(sums.descriptors, figures.descriptors);
        figures.seconds = sums.earlier_seconds + sums.seconds;
        (figures.memory_bytes, figures.descriptors) = (sums.memory_bytes, sums.descriptors);
    }
}

#[cfg(test)]
mod tests {
    use crate::{
        analysis::{Analysis, Report},
        profile::{
            Record, Usage,
            testing::{SECOND, calls},
        },
        snapshot::Op,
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
            record.points[0].add_usage(Usage {
                phase: 1,
                memory_bytes: Some(100),
                ..Usage::default()
            });
            record
        });
        let others = Vec::from_iter(records[1..].iter().map(|it| &it.header));
        let mut analysis = Analysis::new(&records[0].header, &others, Vec::new());
        records.iter().for_each(|record| analysis.add(record));
        analysis.finish()
    }

    #[test]
    fn on_one_node_turns_add_their_times_and_tasks_their_memory() {
        let solve = |it: Report| (it.phases[0].figures.seconds, it.phases[0].figures.memory_bytes);
        assert_eq!(solve(report([("a", 0, 0), ("b", 0, 0)])), (2.0, Some(100)));
        assert_eq!(solve(report([("a", 0, 0), ("a", 400, 0)])), (4.0, Some(100)));
        assert_eq!(solve(report([("a", 0, 0), ("a", 1, 0), ("a", 400, 0)])), (4.0, Some(200)));
    }

    #[test]
    fn tasks_have_the_status_of_the_first_that_failed() {
        assert_eq!(report([("a", 0, 0), ("a", 0, 3), ("b", 0, 4)]).exit_status, Some(3));
    }
}
