//! A job's row. Each arrival keeps right what the job is found by; its sums and its gist follow later.

use anyhow::{Context, Result};
use profiler_records::{
    profile::{
        groups::joined,
        listing::{Gist, image_names, last_us},
    },
    record::{Header, Micros, Summary},
    stats::Costs,
};
use rusqlite::{Connection, params};
use serde_json::{from_str, to_string};

use super::{
    costs,
    file::{Reader, Store},
};

/// A job is judged when no record has come for the first, or has been stale for the second.
const QUIET_US: Micros = 1_000_000;
const LONGEST_STALE_US: Micros = 120_000_000;
/// With more records a job is large, and must not hold up the others.
const MOST_OF_SMALL: u32 = 32;

const COLUMNS: &str = "kind, background, name, owner, user, cluster, job_name, account, partition, start_us, \
    last_us, elapsed_us, read_bytes, write_bytes, metadata_calls, summary";
const VALUES: &str = "?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15, ?16, ?17";

/// A job whose sums and gist are behind its records.
#[derive(Clone, Copy, Debug)]
pub struct Stale {
    pub job: i64,
    revision: i64,
}

pub(super) fn add(db: &Connection, summary: &Summary) -> Result<i64> {
    put(db, None, summary)
}

fn put(db: &Connection, job: Option<i64>, summary: &Summary) -> Result<i64> {
    let Summary { header, totals, .. } = summary;
    let own = &header.submission;
    let statement = match job {
        None => format!("INSERT INTO jobs (job, {COLUMNS}) VALUES (?1, {VALUES})"),
        Some(_) => format!("UPDATE jobs SET ({COLUMNS}) = ({VALUES}) WHERE job = ?1"),
    };
    db.prepare_cached(&statement)?.execute(params![
        job,
        header.kind,
        header.kind.is_background(),
        header.job_id(),
        header.settled_owner(),
        header.user_name(),
        header.node.cluster,
        own.job_name,
        own.account,
        own.partition,
        header.start_us,
        last_us(summary),
        header.end_us - header.start_us,
        totals.read_bytes,
        totals.write_bytes,
        totals.metadata_calls,
        to_string(summary)?
    ])?;
    let job = job.unwrap_or_else(|| db.last_insert_rowid());
    set_names(db, job, "own", [&header.name, header.number()])?;
    set_names(db, job, "part", own.family().into_iter().chain(own.part_id().as_deref()))?;
    Ok(job)
}

fn set_names<'a>(
    db: &Connection,
    job: i64,
    role: &str,
    names: impl IntoIterator<Item = &'a str>,
) -> Result<()> {
    let keys = params![job, role, to_string(&Vec::from_iter(names))?];
    for statement in [
        "DELETE FROM names WHERE job = ?1 AND role = ?2 AND name NOT IN (SELECT value FROM json_each(?3))",
        "INSERT OR IGNORE INTO names SELECT ?2, value, ?1 FROM json_each(?3)",
    ] {
        db.prepare_cached(statement)?.execute(keys)?;
    }
    Ok(())
}

/// Takes in what one of its records says of it, in a time that does not grow with their number.
pub(super) fn widen(db: &Connection, job: i64, more: &Header) -> Result<()> {
    let text: String = (db.prepare_cached("SELECT summary FROM jobs WHERE job = ?")?)
        .query_row([job], |row| row.get(0))?;
    let mut summary: Summary = from_str(&text)?;
    let header = &mut summary.header;
    header.learn_from(more);
    header.running = db
        .prepare_cached("SELECT 1 FROM records WHERE job = ? AND owner IS ? AND running = 1")?
        .exists(params![job, header.settled_owner()])?;
    put(db, Some(job), &summary).map(drop)
}

/// It has gained so many records and bytes. Without any it goes.
pub(super) fn count(db: &Connection, job: i64, more: [i64; 2], now_us: Micros) -> Result<()> {
    db.prepare_cached(
        "UPDATE jobs SET records = records + ?2, bytes = bytes + ?3, received_us = ?4,
         stale_us = coalesce(stale_us, ?4), revision = revision + 1 WHERE job = ?1",
    )?
    .execute(params![job, more[0], more[1], now_us])?;
    db.prepare_cached("DELETE FROM jobs WHERE job = ? AND records = 0")?.execute([job])?;
    Ok(())
}

pub(super) fn make_stale(db: &Connection, job: i64, now_us: Micros) -> Result<()> {
    let statement =
        "UPDATE jobs SET stale_us = coalesce(stale_us, ?), revision = revision + 1 WHERE job = ?";
    Ok(db.prepare_cached(statement)?.execute([now_us, job]).map(drop)?)
}

impl Reader {
    /// In the order of their starts. Where a job has an owner, those of the nodes on which only root
    /// ran are left out: their rows name root's files.
    pub fn records_of(&self, job: i64) -> Result<Vec<Summary>> {
        let mut statement = self.db().prepare_cached(
            "SELECT summary FROM records WHERE job = ?1 AND owner IS (SELECT max(owner) FROM records WHERE job = ?1)",
        )?;
        let texts = statement.query_map([job], |row| row.get::<_, String>(0))?;
        let mut all = texts.map(|it| Ok(from_str(&it?)?)).collect::<Result<Vec<Summary>>>()?;
        all.sort_by(|a, b| a.header.order(&b.header));
        if self.has_inherited_claim(&all)? {
            all.iter_mut().for_each(|it| it.header.submission.leave_array());
        }
        Ok(all)
    }

    /// As in `groups::drop_inherited_claims`.
    fn has_inherited_claim(&self, records: &[Summary]) -> Result<bool> {
        let mut headers = records.iter().map(|it| &it.header);
        let Some(own) = headers.find(|it| it.submission.array_task_id.is_some()) else {
            return Ok(false);
        };
        let mut statement = self.db().prepare_cached(
            "SELECT 1 FROM names AS task CROSS JOIN jobs USING (job) CROSS JOIN names AS own USING (job)
             WHERE task.name = ? AND task.role = 'part' AND owner IS ? AND cluster = ?
             AND own.role = 'own' AND CAST(own.name AS INTEGER) BETWEEN 1 AND CAST(? AS INTEGER) - 1",
        )?;
        let task = own.submission.part_id();
        Ok(statement.exists(params![task, own.settled_owner(), own.node.cluster, own.number()])?)
    }

    /// Over all its records, as they are now.
    pub(super) fn summary_of(&self, job: i64) -> Result<Summary> {
        joined(&Vec::from_iter(&self.records_of(job)?)).context("a job has lost its records")
    }

    /// Some large or small ones that are due to be judged.
    pub fn stale(&self, large: bool, now_us: Micros) -> Result<Vec<Stale>> {
        let mut statement = self.db().prepare_cached(
            "SELECT job, revision FROM jobs INDEXED BY stale WHERE stale_us NOT NULL AND (records > ?2) = ?3
             AND (abs(?1 - received_us) >= ?4 OR abs(?1 - stale_us) >= ?5) ORDER BY stale_us LIMIT ?6",
        )?;
        let most = if large { 1 } else { 64 };
        let values = params![now_us, MOST_OF_SMALL, large, QUIET_US, LONGEST_STALE_US, most];
        let all = statement
            .query_map(values, |row| Ok(Stale { job: row.get(0)?, revision: row.get(1)? }))?;
        Ok(all.collect::<Result<_, _>>()?)
    }
}

impl Store {
    /// Each comes with its records, its gist and its costs. One that has had a record meanwhile stays stale.
    pub fn judge(&self, all: &[(Stale, Vec<Summary>, Gist, Costs)], now_us: Micros) -> Result<()> {
        self.write(|db| {
            for (Stale { job, revision }, records, gist, costs) in all {
                let mut statement = db.prepare_cached(
                    "UPDATE jobs SET gist = ?, finding = ?, io_share = ?, at_stake_seconds = ?,
                     stale_us = iif(revision = ?, NULL, ?) WHERE job = ? RETURNING stale_us IS NULL",
                )?;
                let Gist { finding, io_share, at_stake_seconds, images, .. } = gist;
                let figures = [io_share, at_stake_seconds].map(|it| it.max(0.0));
                let values =
                    params![to_string(gist)?, finding, figures[0], figures[1], revision, now_us, job];
                let found = statement.query_map(values, |row| row.get::<_, bool>(0))?.next();
                let Some(is_fresh) = found.transpose()? else { continue };
                let names = images.iter().flat_map(|it| image_names(it));
                let names = Vec::from_iter(names.map(str::to_ascii_lowercase));
                set_names(db, *job, "image", names.iter().map(String::as_str))?;
                let Some(mut summary) = joined(&Vec::from_iter(records)) else { continue };
                costs::put(db, *job, &summary.header, costs)?;
                if is_fresh {
                    let it = &mut summary.totals;
                    for sum in [&mut it.read_bytes, &mut it.write_bytes, &mut it.metadata_calls] {
                        *sum = (*sum).min(i64::MAX as u64);
                    }
                    put(db, Some(*job), &summary)?;
                }
            }
            Ok(())
        })
    }
}
