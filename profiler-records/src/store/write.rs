//! Writing and removing records.

use std::collections::BTreeSet;

use rusqlite::{Connection, OptionalExtension, params};
use serde::Serialize;
use serde_json::{json, to_string};

use super::{Error, Fault, Store, open::log_bytes, read::find, rows};
use crate::{
    counts::{Counts, OpCounters},
    record::{Key, Micros, Missing, Point, Record, Summary, Totals},
};

/// SQLite's integers are signed. Many threads that wait for weeks could add up to more.
const LONGEST_NS: u64 = i64::MAX as u64;

/// What has changed in a record since it was last saved, besides its end and its last points.
#[derive(Debug, Default)]
pub struct Unsaved {
    /// Whether one of its lists has.
    pub lists: bool,
    pub totals: BTreeSet<Key>,
    /// Whether the points at hand are all that it has.
    pub all_points: bool,
}

impl Store {
    /// Adds a whole record, in place of any with its id.
    pub fn add(&self, record: &Record) -> Result<(), Error> {
        let totals = record.totals.keys().copied().collect();
        let all = Unsaved { lists: true, totals, all_points: true };
        self.atomically(|db| {
            db.execute("DELETE FROM records WHERE id = ?", [&record.header.id])?;
            save(db, record, &record.summary().totals, &all)
        })
    }

    /// Brings records up to date, all or none. Their points replace those that begin at the same time.
    pub fn update<'a>(
        &self,
        records: impl IntoIterator<Item = (&'a Record, &'a Totals, &'a Unsaved)>,
    ) -> Result<(), Error> {
        self.atomically(|db| {
            (records.into_iter())
                .try_for_each(|(record, sums, unsaved)| save(db, record, sums, unsaved))
        })
    }

    pub fn remove(&self, id: &str) -> Result<(), Error> {
        self.atomically(|db| Ok(db.execute("DELETE FROM records WHERE id = ?", [id]).map(drop)?))
    }

    pub fn add_answered(&self, host: &str) -> Result<(), Error> {
        let statement = "INSERT OR IGNORE INTO answered VALUES (?)";
        self.atomically(|db| Ok(db.execute(statement, [host]).map(drop)?))
    }

    pub fn add_missing(&self, missing: &Missing) -> Result<(), Error> {
        let statement = "INSERT OR REPLACE INTO missing VALUES (?, ?)";
        self.atomically(|db| {
            Ok(db.execute(statement, [&missing.node, &missing.cause]).map(drop)?)
        })
    }

    /// Removes the finished records that ended before a time, and then the oldest until the rest fit
    /// in `most_bytes` beside the write-ahead log.
    pub fn trim(&self, before_us: Micros, most_bytes: u64) -> Result<(), Error> {
        let most_bytes = most_bytes - log_bytes(most_bytes);
        self.atomically(|db| {
            let mut removed = db
                .prepare_cached("DELETE FROM records WHERE NOT running AND end_us < ?")?
                .execute([before_us])?;
            let oldest = "SELECT record FROM records WHERE NOT running ORDER BY end_us LIMIT 1";
            while used_bytes(db)? > most_bytes {
                let found = db.query_row(oldest, [], |row| row.get::<_, i64>(0)).optional()?;
                let Some(record) = found else { break };
                removed += db.execute("DELETE FROM records WHERE record = ?", [record])?;
            }
            if removed > 0 {
                // It gives one page back at each step.
                let mut shrink = db.prepare("PRAGMA incremental_vacuum")?;
                let mut steps = shrink.query([])?;
                while steps.next()?.is_some() {}
            }
            Ok(())
        })
    }
}

fn used_bytes(db: &Connection) -> Result<u64, Fault> {
    let pragma = |name| db.pragma_query_value(None, name, |row| row.get::<_, u64>(0));
    Ok(pragma("page_count")?.saturating_sub(pragma("freelist_count")?) * pragma("page_size")?)
}

fn save(db: &Connection, record: &Record, sums: &Totals, unsaved: &Unsaved) -> Result<(), Fault> {
    let header = &record.header;
    let known = find(db, &header.id)?;
    let row = match known {
        Some(row) => row,
        None => {
            let summary = Summary { header: header.clone(), totals: sums.clone() };
            rows::insert(db, "records", &[], &summary)?;
            db.last_insert_rowid()
        }
    };
    db.prepare_cached(
        "UPDATE records SET uid = ?, user = ?, end_us = ?, running = ?, resolution_us = ?, reads = ?,
         read_bytes = ?, writes = ?, write_bytes = ?, metadata_calls = ?, errors = ?, io_ns = ?,
         cpu_ns = ?, peak_memory_bytes = ? WHERE record = ?",
    )?
    .execute(params![
        header.uid,
        header.user,
        header.end_us,
        header.running,
        header.resolution_us,
        sums.reads,
        sums.read_bytes,
        sums.writes,
        sums.write_bytes,
        sums.metadata_calls,
        sums.errors,
        sums.io_ns.min(LONGEST_NS),
        sums.cpu_ns,
        sums.peak_memory_bytes,
        row
    ])?;
    if unsaved.lists || known.is_none() {
        extend(db, "workload", row, &record.workloads)?;
        extend(db, "mount", row, &record.mounts)?;
        extend(db, "phase", row, record.phases.iter().map(|name| json!({ "name": name })))?;
        extend(db, "mark", row, &record.marks)?;
        extend(db, "gap", row, &record.gaps)?;
        extend(db, "file", row, &record.files)?;
    }
    // After a damaged history was set aside, the new one has none of the record.
    let totals = record.totals.iter().filter(|it| known.is_none() || unsaved.totals.contains(it.0));
    for (key, counters) in totals {
        save_total(db, row, key, counters)?;
    }
    if unsaved.all_points {
        db.execute("DELETE FROM points WHERE record = ?", [row])?;
    }
    record.points.iter().try_for_each(|point| save_point(db, row, point))
}

/// A record's lists only ever grow.
fn extend(
    db: &Connection,
    item: &str,
    record: i64,
    all: impl IntoIterator<Item = impl Serialize>,
) -> Result<(), Fault> {
    let table = format!("{item}s");
    let saved: usize = db
        .prepare_cached(&format!("SELECT count(*) FROM {table} WHERE record = ?"))?
        .query_row([record], |row| row.get(0))?;
    (0..).zip(all).skip(saved).try_for_each(|(at, value)| {
        rows::insert(db, &table, &[("record", record), (item, at)], &value)
    })
}

fn save_total(db: &Connection, record: i64, key: &Key, counters: &OpCounters) -> Result<(), Fault> {
    let counts = Counts::new(key.op, counters);
    db.prepare_cached(
        "INSERT OR REPLACE INTO totals VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
    )?
    .execute(params![
        record,
        key.workload,
        key.phase,
        key.mount,
        key.op.name(),
        counts.calls,
        counts.errors,
        counts.ns.min(LONGEST_NS),
        to_string(&counts.latency)?,
        counts.bytes,
        counts.bytes_by_interface.as_ref().map(to_string).transpose()?,
        counts.bytes_by_source.as_ref().map(to_string).transpose()?,
        counts.size.as_ref().map(to_string).transpose()?,
        counts.throughput.as_ref().map(to_string).transpose()?,
    ])?;
    Ok(())
}

fn save_point(db: &Connection, record: i64, point: &Point) -> Result<(), Fault> {
    let memory = point.node_memory;
    db.prepare_cached("INSERT OR REPLACE INTO points VALUES (?, ?, ?, ?, ?, ?, ?, ?)")?.execute(
        params![
            record,
            point.start_us,
            point.end_us,
            to_string(&point.flows.iter().map(rows::flow_row).collect::<Vec<_>>())?,
            to_string(&point.usage.iter().map(rows::usage_row).collect::<Vec<_>>())?,
            memory.map(|it| it.used_bytes),
            memory.map(|it| it.cached_bytes),
            memory.map(|it| it.swapped_bytes),
        ],
    )?;
    Ok(())
}
