//! Giving up a record's detail to make room. Its totals by mount and operation stay exact.

use std::mem::take;

use super::{
    load::HOUR_US,
    losses::Lack,
    points::{Flow, Key, Point, coarsen},
    time::Micros,
    usage::{CPU_NS, FETCHED_BYTES, MAJOR_FAULTS, Usage},
    whole::Record,
};
use crate::names::{OVERFLOW, Workload};

/// A file, folder, program or rank takes the room of about this many flows.
const FLOWS_PER_ROW: usize = 6;
/// A table's last rows are worth more than the other detail.
const FEW_ROWS: usize = 16;
/// So are the last hours of its load.
const LAST_LOAD_US: Micros = 48 * HOUR_US;
const BYTES_PER_FLOW: usize = 48;

impl Record {
    /// Takes one step, and writes any loss into the record. It must have all its points.
    /// Returns false if no detail was left.
    pub fn shed(&mut self) -> bool {
        let rows: usize = self.points.iter().map(Point::rows).sum();
        // However few the points, each total needs a flow. So merging them cannot help for long.
        let is_long = rows > 2 * self.totals.len();
        let is_wide = FLOWS_PER_ROW * self.rows.count() > rows / 4;
        let is_mostly_load =
            self.load_bytes() > BYTES_PER_FLOW * (rows + FLOWS_PER_ROW * self.rows.count());
        is_mostly_load
            && self.load.first().is_some_and(|it| it.start_us < self.header.end_us - LAST_LOAD_US)
            && self.shed_load()
            || is_wide && self.rows.shed(FEW_ROWS)
            || is_long && self.merge_points()
            || self.merge_phases()
            || self.merge_points()
            || self.merge_workloads()
            || self.rows.shed(0)
            || self.shed_load()
    }

    /// The earlier half goes.
    fn shed_load(&mut self) -> bool {
        let has_shed = self.load.drain(..self.load.len().div_ceil(2)).count() > 0;
        if has_shed {
            self.lose(Lack::Timeline, self.header.start_us);
        }
        has_shed
    }

    /// Doubles the length of the points until `fit` holds, or one is left.
    pub fn shorten(&mut self, fit: impl Fn(&[Point]) -> bool) {
        while self.points.len() > 1 && !fit(&self.points) {
            let length_us = self.header.end_us - self.header.start_us;
            if self.header.resolution_us > length_us {
                // A multiple of every resolution could lie inside it.
                let last = self.points.split_off(1);
                return last.into_iter().for_each(|point| self.points[0].absorb(point));
            }
            self.header.resolution_us *= 2;
            self.points = coarsen(take(&mut self.points), self.header.resolution_us);
        }
    }

    fn merge_points(&mut self) -> bool {
        let before = self.points.len();
        self.shorten(|points| points.len() <= before / 4);
        if before > 1 {
            self.lose(Lack::Timeline, self.header.start_us);
        }
        before > 1
    }

    /// The half of the phases that spent least time in I/O become one, `(overflow)`.
    fn merge_phases(&mut self) -> bool {
        let mut costs = vec![0_u64; self.phases.len()];
        for (key, counters) in &self.totals {
            costs[key.phase as usize] = costs[key.phase as usize].saturating_add(counters.ns);
        }
        let mut named = Vec::from_iter((1..costs.len()).filter(|&at| self.phases[at] != OVERFLOW));
        if named.is_empty() {
            return false;
        }
        named.sort_by_key(|&at| costs[at]);
        named.truncate(named.len().div_ceil(2));

        let mut names = take(&mut self.phases);
        named.into_iter().for_each(|at| names[at] = OVERFLOW.into());
        let mut overflow = None;
        let places = Vec::from_iter(names.into_iter().map(|name| {
            let next = self.phases.len() as u32;
            let place = if name == OVERFLOW { *overflow.get_or_insert(next) } else { next };
            self.phases.extend((place == next).then_some(name));
            place
        }));
        self.marks.iter_mut().for_each(|mark| mark.phase = places[mark.phase as usize]);
        self.marks.dedup_by_key(|mark| mark.phase);
        self.rows.renumber_phases(&places);
        let first = self.marks.iter().find(|mark| Some(mark.phase) == overflow);
        self.lose(Lack::Phases, first.map_or(self.header.start_us, |mark| mark.time_us));
        self.regroup(
            |key| Key { phase: places[key.phase as usize], ..key },
            |mut usage| {
                usage.phase = places[usage.phase as usize];
                usage
            },
        );
        true
    }

    /// All but the first, which stands for the whole, become `(overflow)`.
    fn merge_workloads(&mut self) -> bool {
        if self.workloads.len() <= 2 {
            return false;
        }
        self.workloads.truncate(1);
        self.workloads.push(Workload::plain(OVERFLOW));
        self.lose(Lack::Workloads, self.header.start_us);
        self.regroup(
            |key| Key { workload: key.workload.min(1), ..key },
            // Levels that were read at different times have no sum.
            |usage| match usage.workload {
                0 => usage,
                _ => [CPU_NS, FETCHED_BYTES, MAJOR_FAULTS]
                    .into_iter()
                    .fold(Usage::new(1, usage.phase), |it, gauge| it.with(gauge, usage.get(gauge))),
            },
        );
        true
    }

    fn regroup(&mut self, key: impl Fn(Key) -> Key, usage: impl Fn(Usage) -> Usage) {
        for (old, counters) in take(&mut self.totals) {
            *self.totals.entry(key(old)).or_default() += &counters;
        }
        for point in &mut self.points {
            for flow in take(&mut point.flows) {
                point.add_flow(Flow { key: key(flow.key), ..flow });
            }
            take(&mut point.usage).into_iter().for_each(|old| point.add_usage(usage(old)));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        counts::{Activity, Op, Spent, Work},
        record::{
            FileRow, FolderRow, ProgramRow, RankRow, Row,
            testing::{calls, failures},
        },
    };

    #[test]
    fn every_step_keeps_the_totals_and_the_costliest_phase_goes_last() {
        let mut record = Record::of_job("1", "a");
        record.workloads.extend(["/job/a", "/job/b"].map(Workload::plain));
        for step in 1..=100 {
            record.mark(&format!("step {step}"));
            (0..5).for_each(|_| record.second(&[(Op::Write, calls(Op::Write, 1, step, step))]));
        }
        let (mut last_named, totals) = (String::new(), record.summary().totals);
        assert_eq!(totals.write_bytes, 5 * 5050);

        while record.shed() {
            record.check().unwrap();
            let flows = record.points.iter().flat_map(|point| &point.flows);
            assert_eq!(flows.map(|flow| flow.bytes).sum::<u64>(), 5 * 5050);
            assert_eq!((record.summary().totals, record.is_complete()), (totals.clone(), false));
            for (key, counters) in &record.totals {
                let name = &record.phases[key.phase as usize];
                if let Some(step) = name.strip_prefix("step ") {
                    assert_eq!(counters.bytes(), 5 * step.parse::<u64>().unwrap());
                    last_named.clone_from(name);
                }
            }
        }
        assert_eq!((&*last_named, &record.phases[1..]), ("step 100", &[OVERFLOW.to_owned()][..]));
        assert_eq!([record.points.len(), record.totals.len(), record.marks.len()], [1; 3]);
        let lacks = Vec::from_iter(record.losses.iter().map(|loss| loss.what));
        assert_eq!(lacks, [Lack::Phases, Lack::Workloads, Lack::Timeline]);
    }

    #[test]
    fn rows_go_first_and_last_and_each_table_keeps_its_sums() {
        let mut record = Record::of_job("1", "a");
        for number in 1..=100 {
            record.mark(&format!("step {number}"));
            record.second(&[(Op::Write, calls(Op::Write, 1, 0, number.into()))]);
            let mut work = Work::default();
            work[Activity::Write] = Spent { calls: 1, ns: number.into() };
            let (rows, name) = (&mut record.rows, number.to_string());
            let folder = if number == 100 { "/a".into() } else { format!("/a/{name}") };
            let (path, phases) = (format!("{folder}/out"), vec![(number, number.into())]);
            rows.files.push(FileRow { path, work: work.clone(), phases, ..FileRow::default() });
            let row = FolderRow { work: work.clone(), files: 1, ..FolderRow::default() };
            rows.folders.push(FolderRow { path: folder, sample: vec![number], ..row });
            let row = ProgramRow { work: work.clone(), processes: 1, ..ProgramRow::default() };
            rows.programs.push(ProgramRow { name, ..row });
            rows.ranks.push(RankRow { rank: Some(number), work, cpu_ns: 2, ..RankRow::default() });
        }
        fn ns(table: &[impl Row]) -> u64 {
            table.iter().map(|row| row.work().ns()).sum()
        }

        assert!(record.shed() && record.is_complete());
        let top = &record.rows.folders[0];
        assert_eq!((&*top.path, top.files, top.work.ns()), ("/a", 51, 100 + 1275));
        while record.shed() {
            record.check().unwrap();
            let rows = &record.rows;
            let sums = [ns(&rows.files), ns(&rows.folders), ns(&rows.programs), ns(&rows.ranks)];
            assert_eq!(sums, [5050; 4]);
            for (phase, ns) in rows.files.iter().flat_map(|it| &it.phases) {
                let name = &record.phases[*phase as usize];
                assert!([OVERFLOW, &format!("step {ns}")].contains(&&**name));
            }
        }
        let rows = &record.rows;
        let (folder, program, rank) = (&rows.folders[0], &rows.programs[0], &rows.ranks[0]);
        assert_eq!(
            (rows.count(), folder.files, program.processes, rank.cpu_ns),
            (4, 100, 100, 200)
        );
        assert_eq!(folder.sample, Vec::from_iter(1..=64));
    }

    #[test]
    fn errors_keep_their_numbers_through_every_step_and_through_json() {
        let mut record = Record::of_job("1", "a");
        for step in 1..=10 {
            record.mark(&format!("step {step}"));
            record.second(&[(Op::Open, failures(Op::Open, &[(13, 1), (2, step)]))]);
        }
        while record.shed() {}

        let json = serde_json::to_value(&record).unwrap();
        assert_eq!(json["totals"][0]["errors_by_number"], serde_json::json!({"2": 55, "13": 10}));
        assert_eq!(serde_json::from_str::<Record>(&json.to_string()).unwrap(), record);
    }
}
