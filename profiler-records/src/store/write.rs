//! Writing and removing records.

use std::{borrow::Borrow, collections::BTreeSet};

use rusqlite::{Connection, ToSql, params_from_iter};

use super::{
    error::{Error, Fault},
    open::Store,
    read::find,
    rows::{Stored, Total},
};
use crate::record::{Loss, Missing, Point, Record, Summary, Totals};

/// How much of a record has changed since it was last saved.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Unsaved {
    /// Its header, the points at hand, and the totals that those add to.
    Counts,
    /// Its lists have grown too.
    Lists,
    /// The points at hand are all that it has, and anything may have changed.
    All,
}

const PARTS: [&str; 9] =
    ["workloads", "mounts", "phases", "marks", "gaps", "losses", "files", "totals", "points"];

impl Store {
    /// Adds a whole record, in place of any with its id.
    pub fn add(&self, record: &Record) -> Result<(), Error> {
        self.atomically(|db| save(db, record, &record.summary().totals, Unsaved::All).map(drop))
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
}

/// Returns the record's row. Its points replace those that begin at the same time.
pub(super) fn save(
    db: &Connection,
    record: &Record,
    sums: &Totals,
    unsaved: Unsaved,
) -> Result<i64, Fault> {
    let (header, complete) = (record.header.clone(), record.is_complete());
    let summary = Summary { header, totals: sums.clone(), complete };
    let known = find(db, &record.header.id)?;
    let (columns, holes) = (Summary::COLUMNS, holes::<Summary>());
    let statement = match known {
        None => format!("INSERT INTO records ({columns}, record) VALUES ({holes}, ?)"),
        Some(_) => format!("UPDATE records SET ({columns}) = ({holes}) WHERE record = ?"),
    };
    let mut statement = db.prepare_cached(&statement)?;
    summary.put(&mut |values| {
        statement.execute(params_from_iter(values.iter().chain([&(&known as &dyn ToSql)])))
    })?;
    let row = known.unwrap_or_else(|| db.last_insert_rowid());

    // After a damaged history was set aside, the new one may have none of the record.
    let unsaved = if known.is_some() { unsaved } else { Unsaved::All };
    if unsaved == Unsaved::All && known.is_some() {
        for table in PARTS {
            db.execute(&format!("DELETE FROM {table} WHERE record = ?"), [row])?;
        }
    }
    if unsaved >= Unsaved::Lists {
        extend(db, row, "workload", &record.workloads)?;
        extend(db, row, "mount", &record.mounts)?;
        extend(db, row, "phase", &record.phases)?;
        extend(db, row, "mark", &record.marks)?;
        extend(db, row, "gap", &record.gaps)?;
        extend(db, row, "file", &record.files)?;
        put::<Loss>(db, row, None, &record.losses)?;
    }
    if unsaved == Unsaved::All {
        put::<Total>(db, row, None, record.totals.iter().map(Total::new))?;
    } else {
        let flows = record.points.iter().flat_map(|point| &point.flows);
        let changed = flows.fold(BTreeSet::new(), |mut keys, flow| {
            keys.insert(&flow.key);
            keys
        });
        let changed = changed.into_iter().filter_map(|key| record.totals.get_key_value(key));
        put::<Total>(db, row, None, changed.map(Total::new))?;
    }
    put::<Point>(db, row, None, &record.points)?;
    Ok(row)
}

fn holes<T: Stored>() -> String {
    vec!["?"; T::COLUMNS.split(',').count()].join(", ")
}

/// Between two savings of all, a record's lists only grow. `position` is the column for the place in one.
fn extend<T: Stored>(db: &Connection, record: i64, position: &str, all: &[T]) -> Result<(), Fault> {
    if all.is_empty() {
        return Ok(());
    }
    let query =
        format!("SELECT coalesce(max({position}) + 1, 0) FROM {} WHERE record = ?", T::TABLE);
    let saved: usize = db.prepare_cached(&query)?.query_row([record], |row| row.get(0))?;
    put::<T>(db, record, Some((position, saved)), all.iter().skip(saved))
}

/// With a `position`, the rows are numbered in that column from that number on.
fn put<T: Stored>(
    db: &Connection,
    record: i64,
    position: Option<(&str, usize)>,
    parts: impl IntoIterator<Item = impl Borrow<T>>,
) -> Result<(), Fault> {
    let (column, hole) =
        position.map_or_else(Default::default, |(it, _)| (format!(", {it}"), ", ?"));
    let mut statement = db.prepare_cached(&format!(
        "INSERT OR REPLACE INTO {} ({}, record{column}) VALUES ({}, ?{hole})",
        T::TABLE,
        T::COLUMNS,
        holes::<T>()
    ))?;
    for (at, part) in (position.map_or(0, |(_, first)| first)..).zip(parts) {
        let keys: [&dyn ToSql; 2] = [&record, &at];
        let keys = &keys[..1 + usize::from(position.is_some())];
        part.borrow()
            .put(&mut |values| statement.execute(params_from_iter(values.iter().chain(keys))))?;
    }
    Ok(())
}
