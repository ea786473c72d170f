//! Taking in records, each once, and finding the job that each belongs to.

use anyhow::Result;
use profiler_records::{
    profile::groups::Known,
    record::{Header, Kind, Micros, Record, Summary},
};
use rusqlite::{Connection, ErrorCode, OptionalExtension, params};
use serde_json::{from_str, to_string};

use super::{file::Store, jobs, load::Load};

/// About what a record takes beside its body: its summaries and its entries in the indexes.
const OVERHEAD_BYTES: usize = 2500;

/// Its length, its calls, whether it has finished, whether it is complete, and its rows.
type Fullness = (Micros, u64, bool, bool, usize);

/// A record that has been checked.
pub struct Arrival {
    pub summary: Summary,
    fullness: Fullness,
    body: Vec<u8>,
    load: Load,
    offset_us: Micros,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    Stored,
    /// This copy was there, or a fuller one.
    Known,
    /// It would be no use to send it again.
    Refused(String),
}

impl Arrival {
    /// `body` is the record, packed. Its node's clock was `offset_us` ahead.
    pub fn new(record: &Record, body: Vec<u8>, offset_us: Micros) -> Self {
        let (summary, header) = (record.summary(), &record.header);
        let calls = record.totals.values().fold(0_u64, |sum, it| sum.saturating_add(it.ops()));
        let length_us = header.end_us - header.start_us;
        let fullness = (length_us, calls, !header.running, summary.complete, record.rows.count());
        Self { summary, fullness, body, load: Load::of(record), offset_us }
    }
}

impl Store {
    /// They are on the disk when it returns. One that is at fault costs no other.
    pub fn take_in(&self, all: &[Arrival], now_us: Micros) -> Result<Vec<Outcome>> {
        self.write(|transaction| {
            let mut take = |arrival| {
                let part = transaction.savepoint()?;
                match take(&part, arrival, now_us) {
                    Ok(outcome) => Ok(part.commit().map(|()| outcome)?),
                    Err(error) if is_the_stores(&error) => Err(error),
                    Err(error) => Ok(Outcome::Refused(format!("{error:#}"))),
                }
            };
            all.iter().map(&mut take).collect()
        })
    }
}

fn is_the_stores(error: &anyhow::Error) -> bool {
    let code = error.downcast_ref().and_then(rusqlite::Error::sqlite_error_code);
    code.is_some_and(|it| !matches!(it, ErrorCode::ConstraintViolation | ErrorCode::TooBig))
}

struct Earlier {
    record: i64,
    job: i64,
    owner: Option<u32>,
    offset_us: Micros,
    fullness: String,
    bytes: usize,
}

fn take(db: &Connection, arrival: &Arrival, now_us: Micros) -> Result<Outcome> {
    let Arrival { fullness, body, .. } = arrival;
    let mut summary = arrival.summary.clone();
    let header = &mut summary.header;
    let earlier = earlier(db, &header.id)?;
    if let Some(earlier) = &earlier {
        if from_str::<Fullness>(&earlier.fullness)? >= *fullness {
            return Ok(Outcome::Known);
        }
        let is_same = earlier.owner.is_none() || earlier.owner == header.settled_owner();
        anyhow::ensure!(is_same, "another user has a record with its id");
    }
    // The first stands, so that a record does not move in time as it grows.
    let offset_us = earlier.as_ref().map_or(arrival.offset_us, |it| it.offset_us);
    for time_us in [&mut header.start_us, &mut header.end_us] {
        *time_us = time_us.saturating_sub(offset_us);
    }
    header.clock_offset_us = header.clock_offset_us.saturating_add(offset_us);
    header.check()?;

    let header = &summary.header;
    let known = match header.kind {
        Kind::Job => job_of(db, header)?,
        _ => earlier.as_ref().map(|it| it.job),
    };
    let job = known.map_or_else(|| jobs::add(db, &summary), Ok)?;
    let record: i64 = db
        .prepare_cached(
            "INSERT INTO records VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9) ON CONFLICT DO UPDATE
             SET (job, owner, running, received_us, fullness, summary) = (?3, ?4, ?5, ?6, ?8, ?9)
             RETURNING record",
        )?
        .query_row(
            params![
                earlier.as_ref().map(|it| it.record),
                header.id,
                job,
                header.settled_owner(),
                header.running,
                now_us,
                offset_us,
                to_string(fullness)?,
                to_string(&summary)?
            ],
            |row| row.get(0),
        )?;
    db.prepare_cached("INSERT OR REPLACE INTO bodies VALUES (?, ?)")?
        .execute(params![record, body])?;
    jobs::widen(db, job, header)?;
    if earlier.as_ref().is_some_and(|it| it.owner != header.settled_owner()) {
        // Root's processes named them.
        db.execute("UPDATE load SET folders = '[]' WHERE record = ?", [record])?;
    }
    let load_bytes = arrival.load.add(db, record, header, offset_us, now_us)?;
    jobs::count(db, job, [1, (body.len() + OVERHEAD_BYTES) as i64 + load_bytes], now_us)?;
    if let Some(Earlier { job, bytes, .. }) = earlier {
        jobs::count(db, job, [-1, -((bytes + OVERHEAD_BYTES) as i64)], now_us)?;
    }
    Ok(Outcome::Stored)
}

fn earlier(db: &Connection, id: &str) -> Result<Option<Earlier>> {
    let query = "SELECT record, job, owner, offset_us, fullness, length(body)
        FROM records JOIN bodies USING (record) WHERE id = ?";
    let found = db.prepare_cached(query)?.query_row([id], |row| {
        let (record, job, owner, offset_us, fullness, bytes) = row.try_into()?;
        Ok(Earlier { record, job, owner, offset_us, fullness, bytes })
    });
    Ok(found.optional()?)
}

/// Of the jobs with its id that it can belong to, the nearest in time.
fn job_of(db: &Connection, header: &Header) -> Result<Option<i64>> {
    let mut statement = db.prepare_cached(
        "SELECT job, summary FROM jobs WHERE kind = 'job'
         AND job IN (SELECT job FROM names WHERE name IN (?1, ?2) AND role = 'own')
         ORDER BY max(0, start_us - ?4, ?3 - start_us - elapsed_us), job",
    )?;
    let mut rows =
        statement.query(params![header.name, header.number(), header.start_us, header.end_us])?;
    while let Some(row) = rows.next()? {
        let job: Summary = from_str(&row.get::<_, String>(1)?)?;
        if Known::of(&job.header, 0).may_have(header) {
            return Ok(Some(row.get(0)?));
        }
    }
    Ok(None)
}
