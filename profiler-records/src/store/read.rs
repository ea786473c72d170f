//! Reading records.

use rusqlite::{Connection, OptionalExtension, Params, Row, params};
use serde_json::to_string;

use super::{
    error::{Error, Fault},
    open::Store,
    rows::{Stored, Total},
};
use crate::record::{Filter, Kind, MOST_RANKS, MOST_ROWS, Missing, Point, Record, Rows, Summary};

#[derive(Debug, Default)]
pub struct Listed {
    /// In the order of their starts.
    pub summaries: Vec<Summary>,
    /// Each is of one record, which may be one of those that were asked for.
    pub damaged: Vec<Error>,
}

impl Store {
    /// Those of some ids or names are found by an index.
    pub fn list(&self, filter: &Filter) -> Result<Listed, Error> {
        let hidden = Vec::from_iter(Kind::ALL.into_iter().filter(|&it| !filter.admits_kind(it)));
        let among = |column| format!("{column} IN (SELECT value FROM json_each(?1))");
        let (indexed, keys) = match (&filter.ids[..], &filter.names[..]) {
            ([], []) => ("?1 = '[]'".into(), Vec::new()),
            ([], _) => {
                let columns = ["name", "job_number", "array_job_id", "het_job_id"];
                (columns.map(among).join(" OR "), filter.stems())
            }
            _ => (among("id"), filter.ids.iter().map(String::as_str).collect()),
        };
        let query = format!(
            "SELECT {} FROM records WHERE ({indexed}) AND (?2 IS NULL OR uid = ?2)
             AND kind NOT IN (SELECT value FROM json_each(?3))",
            Summary::COLUMNS
        );
        self.atomically(|db| {
            let mut listed = Listed::default();
            each(
                db,
                &query,
                params![to_string(&keys)?, filter.reader, to_string(&hidden)?],
                |row| {
                    match summary(row) {
                        Ok(found) => {
                            listed.summaries.extend(filter.admits(&found.header).then_some(found))
                        }
                        Err(fault) => listed.damaged.push(self.error(fault)),
                    }
                    Ok(())
                },
            )?;
            let order = |it: &Summary| (it.header.start_us, it.header.node.name.clone());
            listed.summaries.sort_by_cached_key(order);
            Ok(listed)
        })
    }

    /// The record with this id, checked.
    pub fn load(&self, id: &str) -> Result<Option<Record>, Error> {
        self.atomically(|db| find(db, id)?.map(|row| load(db, row)).transpose())
    }

    /// The points alone of the record with this id.
    pub fn points(&self, id: &str) -> Result<Vec<Point>, Error> {
        self.atomically(|db| {
            let Some(row) = find(db, id)? else { return Ok(Vec::new()) };
            let header = head(db, row)?.header;
            parts(db, row, "start_us")
                .map_err(|fault| fault.of_record([id, &header.name, &header.node.name]))
        })
    }

    /// How many files, folders, programs and ranks the record with this id lists.
    pub fn listed_rows(&self, id: &str) -> Result<u64, Error> {
        let query = "SELECT (SELECT count(*) FROM files WHERE record = ?1 AND path <> '')
            + (SELECT count(*) FROM folders WHERE record = ?1 AND path <> '')
            + (SELECT count(*) FROM programs WHERE record = ?1 AND name <> '')
            + (SELECT count(rank) FROM ranks WHERE record = ?1)";
        self.atomically(|db| {
            Ok(db.prepare_cached(query)?.query_row([find(db, id)?], |row| row.get(0))?)
        })
    }

    /// The nodes that make a profile partial.
    pub fn missing(&self) -> Result<Vec<Missing>, Error> {
        let missing = |row: &Row| Ok(Missing { node: row.get(0)?, cause: row.get(1)? });
        self.atomically(|db| all(db, "SELECT node, cause FROM missing ORDER BY node", [], missing))
    }

    /// The hosts that gave records, as they were asked for.
    pub fn answered(&self) -> Result<Vec<String>, Error> {
        self.atomically(|db| all(db, "SELECT host FROM answered ORDER BY host", [], String::take))
    }
}

fn each(
    db: &Connection,
    query: &str,
    params: impl Params,
    mut visit: impl FnMut(&Row) -> Result<(), Fault>,
) -> Result<(), Fault> {
    let mut statement = db.prepare_cached(query)?;
    let mut rows = statement.query(params)?;
    while let Some(row) = rows.next()? {
        visit(row)?;
    }
    Ok(())
}

pub(super) fn all<T>(
    db: &Connection,
    query: &str,
    params: impl Params,
    take: impl Fn(&Row) -> Result<T, Fault>,
) -> Result<Vec<T>, Fault> {
    let mut all = Vec::new();
    each(db, query, params, |row| take(row).map(|value| all.push(value)))?;
    Ok(all)
}

pub(super) fn find(db: &Connection, id: &str) -> Result<Option<i64>, Fault> {
    let mut statement = db.prepare_cached("SELECT record FROM records WHERE id = ?")?;
    Ok(statement.query_row([id], |row| row.get(0)).optional()?)
}

fn summary(row: &Row) -> Result<Summary, Fault> {
    Summary::take(row).map_err(|fault| {
        let text = |column| {
            let at = Summary::COLUMNS.split(", ").position(|it| it == column);
            at.and_then(|at| row.get::<_, String>(at).ok()).unwrap_or_else(|| "?".into())
        };
        fault.of_record([&text("id"), &text("name"), &text("node")])
    })
}

fn head(db: &Connection, record: i64) -> Result<Summary, Fault> {
    let query = format!("SELECT {} FROM records WHERE record = ?", Summary::COLUMNS);
    all(db, &query, [record], summary)?
        .pop()
        .ok_or_else(|| Fault::damaged("a record's row is lost"))
}

pub(super) fn parts<T: Stored>(db: &Connection, record: i64, order: &str) -> Result<Vec<T>, Fault> {
    let query =
        format!("SELECT {} FROM {} WHERE record = ? ORDER BY {order}", T::COLUMNS, T::TABLE);
    all(db, &query, [record], T::take)
}

/// It reads one row too many, for the check to refuse.
fn table<T: Stored>(
    db: &Connection,
    record: i64,
    order: &str,
    most: usize,
) -> Result<Vec<T>, Fault> {
    parts(db, record, &format!("{order} LIMIT {}", most + 1))
}

pub(super) fn load(db: &Connection, row: i64) -> Result<Record, Fault> {
    let header = head(db, row)?.header;
    let read = || {
        let mut record = Record {
            header: header.clone(),
            workloads: parts(db, row, "workload")?,
            mounts: parts(db, row, "mount")?,
            phases: parts(db, row, "phase")?,
            marks: parts(db, row, "mark")?,
            gaps: parts(db, row, "gap")?,
            losses: parts(db, row, "what")?,
            rows: Rows {
                files: table(db, row, "file", MOST_ROWS)?,
                folders: table(db, row, "folder", MOST_ROWS)?,
                programs: table(db, row, "program", MOST_ROWS)?,
                ranks: table(db, row, "position", MOST_RANKS)?,
            },
            totals: parts(db, row, "workload")?.into_iter().map(Total::parts).collect(),
            points: parts(db, row, "start_us")?,
            load: parts(db, row, "start_us, mount")?,
            setbacks: parts(db, row, "setback")?,
        };
        record.losses.sort_by_key(|loss| loss.what);
        record.check().map_err(Fault::damaged)?;
        Ok(record)
    };
    read().map_err(|fault: Fault| fault.of_record([&header.id, &header.name, &header.node.name]))
}
