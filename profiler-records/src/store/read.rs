//! Reading records.

use rusqlite::{Connection, OptionalExtension};
use serde::{Deserialize, de::DeserializeOwned};

use super::{Error, Fault, Store, rows};
use crate::record::{Header, Missing, NodeMemory, Point, Record, Summary, json};

impl Store {
    /// The records that are `wanted`, in the order of their starts.
    pub fn list(&self, mut wanted: impl FnMut(&Header) -> bool) -> Result<Vec<Summary>, Error> {
        self.atomically(|db| {
            let mut found = Vec::<Summary>::new();
            rows::each(db, "SELECT * FROM records ORDER BY start_us, node", [], |it: Summary| {
                found.extend(wanted(&it.header).then_some(it));
            })?;
            found.iter().try_for_each(|it| it.header.check()).map_err(Fault::damaged)?;
            Ok(found)
        })
    }

    /// The record with this id, checked.
    pub fn load(&self, id: &str) -> Result<Option<Record>, Error> {
        self.atomically(|db| {
            let Some(row) = find(db, id)? else { return Ok(None) };
            let header = rows::all(db, "SELECT * FROM records WHERE record = ?", [row])?.pop();
            let Some(header) = header else { return Ok(None) };
            let totals = rows::all(db, "SELECT * FROM totals WHERE record = ?", [row])?;
            let record = Record {
                header,
                workloads: list(db, "workload", row)?,
                mounts: list(db, "mount", row)?,
                phases: list(db, "phase", row)?.into_iter().map(|Phase { name }| name).collect(),
                marks: list(db, "mark", row)?,
                gaps: list(db, "gap", row)?,
                files: list(db, "file", row)?,
                totals: json::totals::gather(totals),
                points: points(db, row)?,
            };
            record.check().map_err(|cause| Fault::damaged(format!("record {row}: {cause}")))?;
            Ok(Some(record))
        })
    }

    /// The points alone of the record with this id.
    pub fn points(&self, id: &str) -> Result<Vec<Point>, Error> {
        self.atomically(|db| find(db, id)?.map_or(Ok(Vec::new()), |row| points(db, row)))
    }

    /// The nodes that make a profile partial.
    pub fn missing(&self) -> Result<Vec<Missing>, Error> {
        self.atomically(|db| rows::all(db, "SELECT * FROM missing ORDER BY node", []))
    }

    /// The hosts that gave records, as they were asked for.
    pub fn answered(&self) -> Result<Vec<String>, Error> {
        let query = "SELECT * FROM answered ORDER BY host";
        let all: Vec<Answered> = self.atomically(|db| rows::all(db, query, []))?;
        Ok(all.into_iter().map(|it| it.host).collect())
    }
}

#[derive(Deserialize)]
struct Answered {
    host: String,
}

#[derive(Deserialize)]
struct Phase {
    name: String,
}

pub(super) fn find(db: &Connection, id: &str) -> Result<Option<i64>, Fault> {
    let mut statement = db.prepare_cached("SELECT record FROM records WHERE id = ?")?;
    Ok(statement.query_row([id], |row| row.get(0)).optional()?)
}

fn list<T: DeserializeOwned>(db: &Connection, item: &str, record: i64) -> Result<Vec<T>, Fault> {
    rows::all(db, &format!("SELECT * FROM {item}s WHERE record = ? ORDER BY {item}"), [record])
}

fn points(db: &Connection, record: i64) -> Result<Vec<Point>, Fault> {
    let mut statement = db.prepare_cached(
        "SELECT start_us, end_us, flows, usage, node_used_bytes, node_cached_bytes, node_swapped_bytes
         FROM points WHERE record = ? ORDER BY start_us",
    )?;
    let (mut found, mut points) = (statement.query([record])?, Vec::new());
    while let Some(row) = found.next()? {
        let (flows, usage): (String, String) = (row.get(2)?, row.get(3)?);
        let flows: Vec<rows::FlowRow> = serde_json::from_str(&flows)?;
        let usage: Vec<rows::UsageRow> = serde_json::from_str(&usage)?;
        let node_memory = match (row.get(4)?, row.get(5)?, row.get(6)?) {
            (Some(used_bytes), Some(cached_bytes), Some(swapped_bytes)) => {
                Some(NodeMemory { used_bytes, cached_bytes, swapped_bytes })
            }
            _ => None,
        };
        points.push(Point {
            start_us: row.get(0)?,
            end_us: row.get(1)?,
            flows: flows.into_iter().map(rows::flow).collect::<Result<_, _>>()?,
            usage: usage.into_iter().map(rows::usage).collect(),
            node_memory,
        });
    }
    Ok(points)
}
