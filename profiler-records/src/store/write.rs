//! Writing and removing records.

use std::{
    borrow::Borrow,
    collections::BTreeSet,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash},
};

use rusqlite::{Connection, OptionalExtension, ToSql, params, params_from_iter};

use super::{
    error::{Error, Fault},
    open::Store,
    read::find,
    rows::{Stored, Total},
};
use crate::record::{Loss, Missing, Point, Record, Rows, Summary, Totals, load::Hour};

/// How much of a record has changed since it was last saved.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Unsaved {
    /// Its header, its rows, the points and the load at hand, and the totals that those add to.
    Counts,
    /// Its lists have grown too.
    Lists,
    /// The points and the load at hand are all that it has, and anything may have changed.
    All,
}

const PARTS: &str = "workloads mounts phases marks gaps losses totals points files folders programs ranks digests load setbacks";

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
    let summary = record.summary_with(sums.clone());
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
        for table in PARTS.split(' ') {
            db.execute(&format!("DELETE FROM {table} WHERE record = ?"), [row])?;
        }
    }
    if unsaved >= Unsaved::Lists {
        extend(db, row, "workload", &record.workloads)?;
        extend(db, row, "mount", &record.mounts)?;
        extend(db, row, "phase", &record.phases)?;
        extend(db, row, "mark", &record.marks)?;
        extend(db, row, "gap", &record.gaps)?;
        extend(db, row, "setback", &record.setbacks)?;
        put::<Loss>(db, row, &record.losses)?;
    }
    if unsaved == Unsaved::All {
        put::<Total>(db, row, record.totals.iter().map(Total::new))?;
    } else {
        let flows = record.points.iter().flat_map(|point| &point.flows);
        let changed = flows.fold(BTreeSet::new(), |mut keys, flow| {
            keys.insert(&flow.key);
            keys
        });
        let changed = changed.into_iter().filter_map(|key| record.totals.get_key_value(key));
        put::<Total>(db, row, changed.map(Total::new))?;
    }
    put::<Point>(db, row, &record.points)?;
    put::<Hour>(db, row, &record.load)?;
    let (Rows { files, folders, programs, ranks }, goes_on) = (&record.rows, record.header.running);
    revise(db, row, "file", files, goes_on)?;
    revise(db, row, "folder", folders, goes_on)?;
    revise(db, row, "program", programs, goes_on)?;
    revise(db, row, "position", ranks, goes_on)?;
    Ok(row)
}

/// Writes the rows that differ from those saved, which are few in most running jobs. While the
/// record `goes_on`, a digest of each row is kept to tell.
fn revise<T: Stored + Hash>(
    db: &Connection,
    record: i64,
    position: &str,
    all: &[T],
    goes_on: bool,
) -> Result<(), Fault> {
    let keys = params![record, T::TABLE];
    let saved: Option<Vec<u8>> = db
        .prepare_cached("SELECT digests FROM digests WHERE record = ? AND of_table = ?")?
        .query_row(keys, |row| row.get(0))
        .optional()?;
    let digest = |row| BuildHasherDefault::<DefaultHasher>::new().hash_one(row).to_le_bytes();
    let digests = Vec::from_iter(all.iter().map(digest));
    if goes_on && saved.as_deref() == Some(digests.as_flattened()) {
        return Ok(());
    }
    let (saved, _) = saved.as_deref().unwrap_or_default().as_chunks();
    let changed = all.iter().enumerate().filter(|&(at, _)| saved.get(at) != Some(&digests[at]));
    put_at::<T>(db, record, Some(position), changed)?;
    db.prepare_cached(&format!("DELETE FROM {} WHERE record = ? AND {position} >= ?", T::TABLE))?
        .execute(params![record, all.len()])?;
    if goes_on {
        db.prepare_cached("INSERT OR REPLACE INTO digests VALUES (?, ?, ?)")?.execute(params![
            record,
            T::TABLE,
            digests.as_flattened()
        ])?;
    } else {
        db.prepare_cached("DELETE FROM digests WHERE record = ? AND of_table = ?")?
            .execute(keys)?;
    }
    Ok(())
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
    put_at::<T>(db, record, Some(position), all.iter().enumerate().skip(saved))
}

fn put<T: Stored>(
    db: &Connection,
    record: i64,
    parts: impl IntoIterator<Item = impl Borrow<T>>,
) -> Result<(), Fault> {
    put_at::<T>(db, record, None, parts.into_iter().enumerate())
}

/// With a `position`, each row's number goes in that column.
fn put_at<T: Stored>(
    db: &Connection,
    record: i64,
    position: Option<&str>,
    parts: impl Iterator<Item = (usize, impl Borrow<T>)>,
) -> Result<(), Fault> {
    let (column, hole) = position.map_or_else(Default::default, |it| (format!(", {it}"), ", ?"));
    let mut statement = db.prepare_cached(&format!(
        "INSERT OR REPLACE INTO {} ({}, record{column}) VALUES ({}, ?{hole})",
        T::TABLE,
        T::COLUMNS,
        holes::<T>()
    ))?;
    for (at, part) in parts {
        let keys: [&dyn ToSql; 2] = [&record, &at];
        let keys = &keys[..1 + usize::from(position.is_some())];
        part.borrow()
            .put(&mut |values| statement.execute(params_from_iter(values.iter().chain(keys))))?;
    }
    Ok(())
}
