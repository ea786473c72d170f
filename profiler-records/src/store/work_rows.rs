//! A record's files, folders, programs and ranks as rows of their tables.

use rusqlite::{Row, ToSql, params};
use serde_json::to_string;

use super::{
    error::Fault,
    rows::{Columns, Run, Stored, capped, optional_json},
};
use crate::{
    counts::{Work, WorkCounts},
    record::{FileRow, FolderRow, MOST_RANKS, ProgramRow, RankRow},
};

/// The columns that all four have, and then a table's own.
macro_rules! columns {
    ($own:literal) => {
        concat!(
            "reads, read_bytes, writes, write_bytes, metadata_calls, errors, ns, opens, failed_lookups, \
             fetched_bytes, sequential, random, calls_by_activity, ns_by_activity, read_sizes, write_sizes, \
             read_order, write_order, error_number, may_be_short, ",
            $own
        )
    };
}

fn put(run: Run, work: &Work, is_short: bool, own: &[&dyn ToSql]) -> Result<usize, Fault> {
    let it = WorkCounts::new(work);
    let common = params![
        it.reads,
        it.read_bytes,
        it.writes,
        it.write_bytes,
        it.metadata_calls,
        it.errors,
        capped(it.ns),
        it.opens,
        it.failed_lookups,
        it.fetched_bytes,
        it.sequential,
        it.random,
        optional_json(&it.calls_by_activity)?,
        optional_json(&it.ns_by_activity)?,
        optional_json(&it.read_sizes)?,
        optional_json(&it.write_sizes)?,
        optional_json(&it.read_order)?,
        optional_json(&it.write_order)?,
        it.error_number,
        is_short,
    ];
    Ok(run(&[common, own].concat())?)
}

fn take_work(it: &mut Columns) -> Result<Work, Fault> {
    let counts = WorkCounts {
        reads: it.next()?,
        read_bytes: it.next()?,
        writes: it.next()?,
        write_bytes: it.next()?,
        metadata_calls: it.next()?,
        errors: it.next()?,
        ns: it.next()?,
        opens: it.next()?,
        failed_lookups: it.next()?,
        fetched_bytes: it.next()?,
        sequential: it.next()?,
        random: it.next()?,
        calls_by_activity: it.json()?,
        ns_by_activity: it.json()?,
        read_sizes: it.json()?,
        write_sizes: it.json()?,
        read_order: it.json()?,
        write_order: it.json()?,
        error_number: it.next()?,
    };
    Ok(counts.work())
}

impl Stored for FileRow {
    const TABLE: &str = "files";
    const COLUMNS: &str =
        columns!("path, mount, size_bytes, first_us, last_us, ranks, phases, programs");

    fn put(&self, run: Run) -> Result<usize, Fault> {
        // Every rank of a node opens the same libraries, so ranges save most of the room.
        let ranges = self.ranks.chunk_by(|a, b| a.checked_add(1) == Some(*b));
        let own = params![
            self.path,
            self.mount,
            capped(self.size_bytes),
            self.first_us,
            self.last_us,
            to_string(&Vec::from_iter(ranges.map(|it| [it[0], it[it.len() - 1]])))?,
            to_string(&self.phases)?,
            to_string(&self.programs)?,
        ];
        put(run, &self.work, self.is_short, own)
    }

    fn take(row: &Row) -> Result<Self, Fault> {
        let mut it = Columns::of(row);
        Ok(Self {
            work: take_work(&mut it)?,
            is_short: it.next()?,
            path: it.next()?,
            mount: it.next()?,
            size_bytes: it.next()?,
            first_us: it.next()?,
            last_us: it.next()?,
            // One too many, for the check to refuse.
            ranks: (it.json::<Vec<[u32; 2]>>()?.into_iter())
                .flat_map(|[first, last]| first..=last)
                .take(MOST_RANKS + 1)
                .collect(),
            phases: it.json()?,
            programs: it.json()?,
        })
    }
}

impl Stored for FolderRow {
    const TABLE: &str = "folders";
    const COLUMNS: &str = columns!("path, mount, files, files_are_estimated, sample");

    fn put(&self, run: Run) -> Result<usize, Fault> {
        let sample = Vec::from_iter(self.sample.iter().flat_map(|hash| hash.to_be_bytes()));
        let own = params![self.path, self.mount, self.files, self.files_are_estimated, sample];
        put(run, &self.work, self.is_short, own)
    }

    fn take(row: &Row) -> Result<Self, Fault> {
        let mut it = Columns::of(row);
        let hashes =
            |all: Vec<u8>| all.as_chunks().0.iter().map(|&it| u32::from_be_bytes(it)).collect();
        Ok(Self {
            work: take_work(&mut it)?,
            is_short: it.next()?,
            path: it.next()?,
            mount: it.next()?,
            files: it.next()?,
            files_are_estimated: it.next()?,
            sample: hashes(it.next()?),
        })
    }
}

impl Stored for ProgramRow {
    const TABLE: &str = "programs";
    const COLUMNS: &str = columns!("name, processes, cpu_ns");

    fn put(&self, run: Run) -> Result<usize, Fault> {
        put(run, &self.work, self.is_short, params![self.name, self.processes, capped(self.cpu_ns)])
    }

    fn take(row: &Row) -> Result<Self, Fault> {
        let mut it = Columns::of(row);
        Ok(Self {
            work: take_work(&mut it)?,
            is_short: it.next()?,
            name: it.next()?,
            processes: it.next()?,
            cpu_ns: it.next()?,
        })
    }
}

impl Stored for RankRow {
    const TABLE: &str = "ranks";
    const COLUMNS: &str = columns!("rank, step, cpu_ns, over_time");

    fn put(&self, run: Run) -> Result<usize, Fault> {
        let over_time = optional_json(&self.over_time)?;
        let own = params![self.rank, self.step, capped(self.cpu_ns), over_time];
        put(run, &self.work, self.is_short, own)
    }

    fn take(row: &Row) -> Result<Self, Fault> {
        let mut it = Columns::of(row);
        Ok(Self {
            work: take_work(&mut it)?,
            is_short: it.next()?,
            rank: it.next()?,
            step: it.next()?,
            cpu_ns: it.next()?,
            over_time: it.json()?,
        })
    }
}
