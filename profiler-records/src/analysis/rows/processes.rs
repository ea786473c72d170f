//! The programs and the ranks of a profile.

use serde::Serialize;

use super::{
    costliest::{Costliest, Sums},
    merged::Merged,
    numbers::Numbers,
};
use crate::record::{Course, Record, Row, listed};

const MOST_PROGRAMS: usize = 1000;
const MOST_RANKS: usize = 4096;

/// Where a record lacks the table, the rest's processes and CPU time are not known.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Program {
    pub name: String,
    pub processes: Option<u64>,
    pub cpu_ns: Option<u64>,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Rank {
    pub rank: Option<u32>,
    pub step: String,
    pub node: String,
    pub cpu_ns: Option<u64>,
    pub over_time: Option<Course>,
}

#[derive(Default)]
struct ActorSums {
    processes: u64,
    cpu_ns: u64,
    records: Numbers,
    over_time: Option<Course>,
}

impl ActorSums {
    fn add(&mut self, processes: u64, cpu_ns: u64) {
        self.processes = self.processes.saturating_add(processes);
        self.cpu_ns = self.cpu_ns.saturating_add(cpu_ns);
    }
}

impl Sums for ActorSums {
    fn take_in(&mut self, dropped: &Self) {
        self.add(dropped.processes, dropped.cpu_ns);
    }
}

#[derive(Default)]
pub struct Programs {
    rows: Costliest<String, ActorSums, MOST_PROGRAMS>,
    /// The records whose rest has calls.
    hiding: Numbers,
}

impl Programs {
    pub fn add(&mut self, record: &Record, number: u32) {
        let rest = record.rest(&record.rows.programs);
        for row in listed(&record.rows.programs).chain(&rest) {
            let sums = self.rows.add(row.name.clone(), row, row.is_short);
            sums.add(row.processes, row.cpu_ns);
            sums.records.insert(number);
            if row.is_rest() && row.work.calls() > 0 {
                self.hiding.insert(number);
            }
        }
    }

    pub fn finish(self) -> Vec<Merged<Program>> {
        let Self { rows, hiding } = self;
        let show = |(name, Merged { own: it, work, is_short, is_rest }): (_, Merged<ActorSums>)| {
            let is_short = is_short || !is_rest && !hiding.is_within(&it.records);
            let [processes, cpu_ns] = [it.processes, it.cpu_ns].map(|figure| work.known(figure));
            let own = Program { name, processes, cpu_ns };
            Merged { own, work, is_short, is_rest }
        };
        rows.finish(MOST_PROGRAMS).map(show).collect()
    }
}

/// By step, rank and node. A rank's calls are all in one record, so no other's rest can hide any.
#[derive(Default)]
pub struct Ranks(Costliest<(String, Option<u32>, String), ActorSums, MOST_RANKS>);

impl Ranks {
    pub fn add(&mut self, record: &Record) {
        for row in listed(&record.rows.ranks).chain(&record.rest(&record.rows.ranks)) {
            let key = (row.step.clone(), row.rank, record.header.node.name.clone());
            let sums = self.0.add(key, row, row.is_short);
            sums.add(0, row.cpu_ns);
            Course::absorb(&mut sums.over_time, row.over_time.as_ref());
        }
    }

    pub fn finish(self) -> Vec<Merged<Rank>> {
        let show = |((step, rank, node), row): (_, Merged<ActorSums>)| {
            let Merged { own: it, work, is_short, is_rest } = row;
            let cpu_ns = work.known(it.cpu_ns);
            let own = Rank { rank, step, node, cpu_ns, over_time: it.over_time };
            Merged { own, work, is_short, is_rest }
        };
        self.0.finish(MOST_RANKS).map(show).collect()
    }
}
