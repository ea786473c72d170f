//! The programs that have taken most time, in calls or on a CPU.

use profiler_records::{counts::Work, record::ProgramRow};

use super::{
    hash::hash,
    room::{Room, after_eviction},
    sieve::Sieve,
    table::{More, Row, Table},
};

#[derive(Default)]
struct Program {
    processes: u64,
    cpu_ns: u64,
}

impl More for Program {
    fn other_ns(&self) -> u64 {
        self.cpu_ns
    }
}

impl Program {
    fn add(&mut self, processes: u64, cpu_ns: u64) {
        self.processes += processes;
        self.cpu_ns = self.cpu_ns.saturating_add(cpu_ns);
    }
}

#[derive(Default)]
pub struct Programs {
    table: Table<String, Program>,
    rest: Row<Program>,
    evicted: Sieve,
    /// Whether the rows that it was taken up with may have left some out.
    was_full: bool,
}

impl Programs {
    pub fn resume(rows: Vec<ProgramRow>) -> Self {
        let mut programs = Self::default();
        for ProgramRow { name, work, is_short, processes, cpu_ns } in rows {
            let more = Program { processes, cpu_ns };
            *programs.row(&name) = Row { work, is_short, credit_ns: 0, more };
        }
        Self { was_full: programs.rest.work.calls() + programs.rest.more.processes > 0, ..programs }
    }

    /// An empty name is the rest.
    fn row(&mut self, name: &str) -> &mut Row<Program> {
        if name.is_empty() {
            return &mut self.rest;
        }
        self.table
            .row(name, || (name.into(), self.was_full || self.evicted.may_have(|| hash(name))))
    }

    pub fn add(&mut self, name: &str, work: &Work) {
        self.row(name).work += work;
    }

    pub fn add_effort(&mut self, name: &str, processes: u64, cpu_ns: u64) {
        self.row(name).more.add(processes, cpu_ns);
    }

    pub fn keep_within(&mut self, room: Room) {
        if self.table.rows.len() <= room.programs() {
            return;
        }
        for (name, row) in self.table.evict(after_eviction(room.programs())) {
            self.rest.work += &row.work;
            self.rest.more.add(row.more.processes, row.more.cpu_ns);
            self.evicted.insert(hash(&name), room.sieve_bytes());
        }
    }

    pub fn shrink(&mut self, room: Room) {
        self.keep_within(room);
        self.table.rows.shrink_to_fit();
        self.evicted.fit(room.sieve_bytes());
    }

    pub fn weight(&self) -> usize {
        self.table.weight() + 64 * self.table.rows.len() + self.evicted.weight()
    }

    /// The costliest first, and the rest.
    pub fn rows(&self) -> (Vec<ProgramRow>, ProgramRow) {
        let row = |name: &str, row: &Row<Program>| ProgramRow {
            name: name.into(),
            work: row.work.clone(),
            is_short: row.is_short,
            processes: row.more.processes,
            cpu_ns: row.more.cpu_ns,
        };
        let rows = self.table.by_cost().into_iter().map(|(name, it)| row(name, it));
        (rows.collect(), row("", &self.rest))
    }
}
