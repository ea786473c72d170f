//! Giving up a record's files, folders, programs and ranks. Each table still adds up to the totals,
//! so the record stays complete.

use std::{cmp::Reverse, collections::HashMap};

use super::{
    file_count::FileCount,
    path::{parent, upwards},
    rows::{FolderRow, Row, Rows, listed},
};

/// Takes out the cheaper half of a table's rows, if it lists more than `few`.
fn cheaper_half<R: Row>(table: &mut Vec<R>, few: usize, cpu_ns: impl Fn(&R) -> u64) -> Vec<R> {
    let count = listed(table).count();
    if count <= few {
        return Vec::new();
    }
    let cost = |row: &R| (row.work().ns().saturating_add(cpu_ns(row)), row.work().bytes());
    table.sort_by_cached_key(|row| (row.is_rest(), Reverse(cost(row))));
    table.drain(count / 2..count).collect()
}

/// It is last, once the table has been sorted.
fn rest<R: Row>(table: &mut Vec<R>) -> &mut R {
    if !table.last().is_some_and(Row::is_rest) {
        table.push(R::default());
    }
    table.last_mut().expect("it has the rest")
}

fn roll_up(above: &mut FolderRow, row: &FolderRow) {
    let mut count = FileCount::of(above);
    count.absorb(&FileCount::of(row), 0);
    count.put_in(above);
    above.work += &row.work;
}

impl Rows {
    pub fn count(&self) -> usize {
        self.files.len() + self.folders.len() + self.programs.len() + self.ranks.len()
    }

    /// Halves each table that lists more than `few`. Returns false if none did.
    pub(super) fn shed(&mut self, few: usize) -> bool {
        // A file that failed outlasts the others.
        let files = cheaper_half(&mut self.files, few, |it| {
            it.work.grave_error.map_or(0, |_| u64::MAX / 2)
        });
        let folders = cheaper_half(&mut self.folders, few, |_| 0);
        let programs = cheaper_half(&mut self.programs, few, |it| it.cpu_ns);
        let ranks = cheaper_half(&mut self.ranks, few, |it| it.cpu_ns);
        let has_shed = files.len() + folders.len() + programs.len() + ranks.len() > 0;

        files.iter().for_each(|row| rest(&mut self.files).work += &row.work);
        let places = HashMap::<_, _>::from_iter(
            listed(&self.folders).map(|it| it.path.clone()).zip(0_usize..),
        );
        for row in &folders {
            match upwards(parent(&row.path)).find_map(|path| places.get(path)) {
                Some(&at) => roll_up(&mut self.folders[at], row),
                None => roll_up(rest(&mut self.folders), row),
            }
        }
        for row in programs {
            let rest = rest(&mut self.programs);
            rest.work += &row.work;
            rest.processes += row.processes;
            rest.cpu_ns = rest.cpu_ns.saturating_add(row.cpu_ns);
        }
        for row in ranks {
            let rest = rest(&mut self.ranks);
            rest.work += &row.work;
            rest.cpu_ns = rest.cpu_ns.saturating_add(row.cpu_ns);
        }
        has_shed
    }

    /// For each phase's old place, its new one.
    pub(super) fn renumber_phases(&mut self, places: &[u32]) {
        for file in &mut self.files {
            let mut sums = Vec::<(u32, u64)>::new();
            for &(old, ns) in &file.phases {
                match sums.iter_mut().find(|(new, _)| *new == places[old as usize]) {
                    Some((_, sum)) => *sum = sum.saturating_add(ns),
                    None => sums.push((places[old as usize], ns)),
                }
            }
            sums.sort_by_key(|&(_, ns)| Reverse(ns));
            file.phases = sums;
        }
    }
}
