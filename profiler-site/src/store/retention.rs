//! Keeping the database within its age and its size, and ending the records of nodes that have fallen silent.

use anyhow::Result;
use profiler_records::record::{Gap, Micros, load::HOUR_US};
use rusqlite::{Connection, OptionalExtension, params};

use super::{
    arrival::Arrival,
    file::{Reader, Store},
};
use crate::{protocol, settings::Retention};

/// Jobs that go in one transaction, for which arrivals wait.
const AT_ONCE: u32 = 200;
/// Sessions and services are many, and only explain what happened beside jobs.
const OLDEST_BACKGROUND_US: Micros = 31 * 24 * HOUR_US;
/// A running record that has not come again for so long has lost its node. An idle service is not sent.
const SILENCES_US: [Micros; 2] = [2 * HOUR_US, 12 * HOUR_US];

pub struct Size {
    pub jobs: u64,
    pub stale_jobs: u64,
    pub bytes: u64,
}

impl Reader {
    pub fn size(&self) -> Result<Size> {
        let query = "SELECT (SELECT count(*) FROM jobs WHERE background = 0),
            (SELECT count(*) FROM jobs WHERE stale_us NOT NULL)";
        let (jobs, stale_jobs) = self.db().query_row(query, [], |row| row.try_into())?;
        Ok(Size { jobs, stale_jobs, bytes: used_bytes(self.db())? })
    }
}

fn used_bytes(db: &Connection) -> Result<u64> {
    let query = "SELECT (page_count - freelist_count) * page_size
        FROM pragma_page_count, pragma_freelist_count, pragma_page_size";
    Ok(db.prepare_cached(query)?.query_row([], |row| row.get(0))?)
}

impl Store {
    /// Returns how many jobs went. A job's age counts from when its last record came.
    pub fn retain(
        &self,
        Retention { max_age, max_bytes }: Retention,
        now_us: Micros,
    ) -> Result<usize> {
        let age_us = Micros::try_from(max_age.as_micros()).unwrap_or(Micros::MAX);
        let mut removed = 0;
        for (background, age_us) in [(false, age_us), (true, age_us.min(OLDEST_BACKGROUND_US))] {
            let statement = "DELETE FROM jobs WHERE job IN
                (SELECT job FROM jobs WHERE background = ? AND received_us < ? LIMIT ?)";
            let values = params![background, now_us.saturating_sub(age_us), AT_ONCE];
            while let more @ 1.. = self.write(|db| Ok(db.execute(statement, values)?))? {
                removed += more;
            }
        }
        for (table, key) in [("hours", "hour"), ("mounts", "filesystem, path, fstype")] {
            let statement = format!(
                "DELETE FROM {table} WHERE ({key}) IN (SELECT {key} FROM {table} WHERE received_us < ? LIMIT ?)"
            );
            let values = params![now_us.saturating_sub(age_us), AT_ONCE];
            while self.write(|db| Ok(db.execute(&statement, values)?))? > 0 {}
        }
        let reader = self.reader()?;
        if used_bytes(reader.db())? > max_bytes {
            // Some way below it, so that this is seldom needed.
            removed += self.make_room(&reader, max_bytes - max_bytes / 50)?;
        }
        Ok(removed)
    }

    /// Takes the oldest jobs of whoever holds most, so that one user's flood costs no other.
    fn make_room(&self, reader: &Reader, most_bytes: u64) -> Result<usize> {
        let query =
            "SELECT owner, background, sum(bytes) FROM jobs INDEXED BY by_owner GROUP BY 1, 2";
        let mut holdings: Vec<(Option<u32>, bool, i64)> = (reader.db().prepare(query)?)
            .query_map([], |row| row.try_into())?
            .collect::<Result<_, _>>()?;
        let mut removed = 0;
        while !holdings.is_empty() && used_bytes(reader.db())? > most_bytes {
            self.write(|db| {
                for _ in 0..AT_ONCE {
                    let most = (0..holdings.len()).max_by_key(|&at| holdings[at].2);
                    let Some(at) = most.filter(|_| used_bytes(db).is_ok_and(|it| it > most_bytes)) else { break };
                    let (owner, background, bytes) = &mut holdings[at];
                    let mut oldest = db.prepare_cached(
                        "DELETE FROM jobs WHERE job = (SELECT job FROM jobs
                         WHERE owner IS ? AND background = ? ORDER BY last_us LIMIT 1) RETURNING bytes",
                    )?;
                    match oldest.query_row(params![*owner, *background], |row| row.get::<_, i64>(0)).optional()? {
                        Some(freed) => (*bytes, removed) = (*bytes - freed, removed + 1),
                        None => _ = holdings.swap_remove(at),
                    }
                }
                Ok(())
            })?;
        }
        Ok(removed)
    }

    /// The server has been listening since `since_us`. A later copy still replaces what this ends.
    pub fn end_silent(&self, since_us: Micros, now_us: Micros) -> Result<()> {
        let reader = self.reader()?;
        let mut statement = reader.db().prepare(
            "SELECT id, body FROM records INDEXED BY still_running JOIN jobs USING (job) JOIN bodies USING (record)
             WHERE running AND records.received_us < ?2 AND max(records.received_us, ?1) < iif(background, ?3, ?2) LIMIT ?4",
        )?;
        let [job_us, background_us] = SILENCES_US.map(|it| now_us - it);
        let mut rows = statement.query(params![since_us, job_us, background_us, AT_ONCE])?;
        let mut ended = Vec::new();
        while let Some(row) = rows.next()? {
            let Ok(mut record) = protocol::unpack(&row.get::<_, Vec<u8>>(1)?) else { continue };
            let start_us = record.header.end_us;
            record.gaps.push(Gap { start_us, end_us: now_us.max(start_us) });
            record.header.running = false;
            ended.extend(protocol::pack(&record)?.map(|body| Arrival::new(&record, body, 0)));
        }
        if ended.is_empty() { Ok(()) } else { self.take_in(&ended, now_us).map(drop) }
    }
}
