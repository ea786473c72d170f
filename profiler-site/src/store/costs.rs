//! What each job cost: for the rankings, and for the data set's files.

use std::{collections::BTreeSet, rc::Rc};

use anyhow::Result;
use profiler_records::{
    record::{Header, Micros, Summary},
    stats::{Costs, Query, Ranking, Stats},
};
use rusqlite::{Connection, params};
use serde_json::from_str;

use super::file::{Reader, Store};

pub const DAY_US: Micros = 86_400_000_000;
/// Rankings judge jobs that wait for it themselves, as far as those have so many records.
const MOST_UNJUDGED_RECORDS: u32 = 256;

/// A day of the data set.
#[derive(Clone, Copy, Debug)]
pub struct Day {
    pub start_us: Micros,
    pub is_written: bool,
    revision: i64,
}

/// The header is that of the whole job.
pub(super) fn put(db: &Connection, job: i64, header: &Header, costs: &Costs) -> Result<()> {
    let start_us = costs.rows.iter().map(|it| it.start_us).min().unwrap_or(header.start_us);
    let end_us = costs.rows.iter().map(|it| it.end_us).max().unwrap_or(header.start_us + 1);
    // Or a job of weeks would have all its days written again every few minutes.
    let query =
        "SELECT max(?2, coalesce((SELECT end_us FROM costs WHERE job = ?1 AND ?3), ?2) - ?4)";
    let changed_us: Micros = db
        .prepare_cached(query)?
        .query_row(params![job, start_us, header.running, DAY_US / 24], |row| row.get(0))?;
    db.prepare_cached("INSERT OR REPLACE INTO costs VALUES (?, ?, ?, ?, ?)")?.execute(params![
        job,
        start_us,
        end_us,
        header.owner(),
        postcard::to_allocvec(costs)?
    ])?;
    let changed = costs.rows.iter().filter(|it| it.end_us > changed_us);
    for day_us in
        BTreeSet::from_iter(changed.map(|it| it.start_us - it.start_us.rem_euclid(DAY_US)))
    {
        db.prepare_cached(
            "INSERT INTO days VALUES (?, 1, 0) ON CONFLICT DO UPDATE SET revision = revision + 1",
        )?
        .execute([day_us])?;
    }
    Ok(())
}

impl Reader {
    /// With a `reader`, of that user's jobs alone.
    pub fn stats(self: &Rc<Self>, query: &Query, reader: Option<u32>) -> Result<Stats> {
        let (since_us, until_us) =
            (query.since_us.unwrap_or(Micros::MIN), query.until_us.unwrap_or(Micros::MAX));
        let values = params![since_us, until_us, query.all, reader];
        let stale = "SELECT job, records FROM jobs INDEXED BY stale WHERE stale_us NOT NULL
            AND last_us >= ?1 AND start_us <= ?2 AND (?3 OR NOT background) AND coalesce(owner = ?4, ?4 IS NULL) ORDER BY records";
        let stored = match reader {
            None => "SELECT job, costs.user, account, costs FROM costs INDEXED BY costs_by_time CROSS JOIN jobs USING (job)
                WHERE end_us > ?1 AND costs.start_us < ?2 AND (?3 OR NOT background) AND ?4 IS NULL",
            Some(_) => "SELECT job, costs.user, account, costs FROM jobs INDEXED BY by_owner CROSS JOIN costs USING (job)
                WHERE owner = ?4 AND background IN (0, ?3) AND last_us >= ?1 AND costs.start_us < ?2",
        };
        self.at_once(|| {
            let (mut ranking, mut fresh, mut behind) = (Ranking::new(query.clone()), Vec::new(), 0);
            let mut room = MOST_UNJUDGED_RECORDS;
            for (job, records) in self.all(stale, values, |row| Ok(<(i64, u32)>::try_from(row)?))? {
                let Some(left) = room.checked_sub(records) else {
                    behind += 1;
                    continue;
                };
                room = left;
                if let Ok((_, costs)) = self.profile(self.records_of(job)?, None).costs() {
                    let [user, account] = Ranking::user_and_account(&self.summary_of(job)?.header);
                    ranking.add([&user, &account], &costs);
                    fresh.push(job);
                }
            }
            self.all(stored, values, |row| {
                if !fresh.contains(&row.get(0)?) {
                    let names = [row.get_ref(1)?.as_str()?, row.get_ref(2)?.as_str()?];
                    ranking.add(names, &postcard::from_bytes(row.get_ref(3)?.as_blob()?)?);
                }
                Ok(())
            })?;
            let lack = format!("The latest records of {behind} jobs are not counted yet.");
            Ok(Stats { lacks: Vec::from_iter((behind > 0).then_some(lack)), ..ranking.finish() })
        })
    }

    /// The latest first.
    pub fn days(&self) -> Result<Vec<Day>> {
        self.all(
            "SELECT day_us, revision = written, revision FROM days ORDER BY day_us DESC",
            [],
            |row| {
                let (start_us, is_written, revision) = row.try_into()?;
                Ok(Day { start_us, is_written, revision })
            },
        )
    }

    /// Each job that has costs on that day.
    pub fn each_of_day(
        &self,
        day: Day,
        mut visit: impl FnMut(&Header, &Costs) -> Result<()>,
    ) -> Result<()> {
        let query =
            "SELECT summary, costs FROM costs INDEXED BY costs_by_time CROSS JOIN jobs USING (job)
            WHERE end_us > ? AND costs.start_us < ?";
        let each = self.all(query, [day.start_us, day.start_us + DAY_US], |row| {
            let summary: Summary = from_str(row.get_ref(0)?.as_str()?)?;
            visit(&summary.header, &postcard::from_bytes(row.get_ref(1)?.as_blob()?)?)
        });
        each.map(drop)
    }
}

impl Store {
    /// It stays due if it has changed meanwhile.
    pub fn was_written(&self, Day { start_us, revision, .. }: Day) -> Result<()> {
        self.write(|db| {
            Ok(db
                .execute("UPDATE days SET written = ? WHERE day_us = ?", [revision, start_us])
                .map(drop)?)
        })
    }
}
