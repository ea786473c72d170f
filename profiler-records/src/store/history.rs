//! What only a daemon's history has: its progress, its outages, and records that are still growing.
//! Times named `steady` are on the history's own clock, which is never stepped.

use rusqlite::{OptionalExtension, Row, params};

use super::{
    error::{Error, Fault},
    open::Store,
    read::{all, load},
    write::{Unsaved, save},
};
use crate::record::{Kind, Micros, Outage, Record, Totals};

/// The oldest go. A daemon that crashes every few seconds for a day makes as many.
const MOST_OUTAGES: u32 = 10_000;

/// Up to when everything that was counted is in the file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Progress {
    /// The kernel's id for the boot in which that was.
    pub boot: String,
    pub steady_boot_us: Micros,
    pub steady_saved_us: Micros,
    pub saved_us: Micros,
}

/// A record to bring up to date.
pub struct Change<'a> {
    pub record: &'a Record,
    pub sums: &'a Totals,
    pub unsaved: Unsaved,
    /// The user whose room it takes.
    pub holder: u32,
    pub steady_end_us: Micros,
}

impl Store {
    /// Saves all of it or nothing. Each outage comes with its steady end.
    pub fn update<'a>(
        &self,
        changes: impl IntoIterator<Item = Change<'a>>,
        outages: &[(Outage, Micros)],
        progress: Option<&Progress>,
    ) -> Result<(), Error> {
        self.atomically(|db| {
            for Change { record, sums, unsaved, holder, steady_end_us } in changes {
                let row = save(db, record, sums, unsaved)?;
                db.prepare_cached(
                    "INSERT OR REPLACE INTO keeping VALUES (?, ?, ?, NULL, NULL, random())",
                )?
                .execute(params![row, holder, steady_end_us])?;
            }
            for (Outage { start_us, end_us, cause }, steady_end_us) in outages {
                db.execute(
                    "INSERT OR REPLACE INTO outages VALUES (?, ?, ?, ?)",
                    params![start_us, end_us, cause, steady_end_us],
                )?;
                db.execute(
                    "DELETE FROM outages WHERE steady_end_us <
                     (SELECT steady_end_us FROM outages ORDER BY 1 DESC LIMIT 1 OFFSET ?)",
                    [MOST_OUTAGES],
                )?;
            }
            if let Some(Progress { boot, steady_boot_us, steady_saved_us, saved_us }) = progress {
                db.prepare_cached("INSERT OR REPLACE INTO progress VALUES (1, ?, ?, ?, ?)")?
                    .execute(params![boot, steady_boot_us, steady_saved_us, saved_us])?;
            }
            Ok(())
        })
    }

    pub fn progress(&self) -> Result<Option<Progress>, Error> {
        let query = "SELECT boot, steady_boot_us, steady_saved_us, saved_us FROM progress";
        let progress = |row: &Row| {
            let (boot, steady_boot_us, steady_saved_us, saved_us) = row.try_into()?;
            Ok(Progress { boot, steady_boot_us, steady_saved_us, saved_us })
        };
        self.atomically(|db| Ok(db.query_row(query, [], progress).optional()?))
    }

    /// Those that ended after a steady time, in order, each with its steady end.
    pub fn outages(&self, after_steady_us: Micros) -> Result<Vec<(Outage, Micros)>, Error> {
        let query = "SELECT start_us, end_us, cause, steady_end_us FROM outages
            WHERE steady_end_us > ? ORDER BY steady_end_us";
        let outage = |row: &Row| {
            let (start_us, end_us, cause, steady_end_us) = row.try_into()?;
            Ok((Outage { start_us, end_us, cause }, steady_end_us))
        };
        self.atomically(|db| all(db, query, [after_steady_us], outage))
    }

    /// Takes charge of records that came from elsewhere, such as a file of format 1. The steady clock
    /// is `ahead_us` ahead of theirs.
    pub fn adopt(&self, ahead_us: Micros) -> Result<(), Error> {
        let statement = "INSERT INTO keeping
            SELECT record, coalesce(uid, 0), end_us + ?, NULL, NULL, 0 FROM records
            WHERE record NOT IN (SELECT record FROM keeping)";
        self.atomically(|db| Ok(db.execute(statement, [ahead_us]).map(drop)?))
    }

    /// The id and the steady end of each record that has not finished.
    pub fn running(&self) -> Result<Vec<(String, Micros)>, Error> {
        let query =
            "SELECT id, steady_end_us FROM records JOIN keeping USING (record) WHERE running";
        self.atomically(|db| all(db, query, [], |row| Ok(row.try_into()?)))
    }

    /// The id, the owner and the steady end of the finished record with this name that ended last.
    pub fn last(
        &self,
        kind: Kind,
        name: &str,
    ) -> Result<Option<(String, Option<u32>, Micros)>, Error> {
        let query = "SELECT id, uid, steady_end_us FROM records CROSS JOIN keeping USING (record)
            WHERE name = ? AND kind = ? AND NOT running ORDER BY steady_end_us DESC LIMIT 1";
        self.atomically(|db| {
            Ok(all(db, query, params![name, kind], |row| Ok(row.try_into()?))?.pop())
        })
    }

    /// Leaves a damaged record where it is, but no longer as one that runs or is complete.
    pub fn give_up(&self, id: &str) -> Result<(), Error> {
        let statement = "UPDATE records SET running = FALSE, complete = FALSE WHERE id = ?";
        self.atomically(|db| Ok(db.execute(statement, [id]).map(drop)?))
    }

    /// Copies the records and outages that can still be read in a damaged history. Returns how many records.
    pub fn salvage(&self, damaged: &Self) -> Result<usize, Error> {
        // A scan would stop at the first bad page, so each is asked for by its number.
        let end = |which| {
            let query = format!("SELECT {which}(record) FROM records");
            damaged.db.query_row(&query, [], |row| row.get::<_, i64>(0)).ok()
        };
        let (first, last) = (end("min").unwrap_or(1), end("max"));
        // Far more than a history holds. It bounds the search where the numbers are themselves wrong.
        const SEARCHED: i64 = 2_000_000;
        let rows = last.map_or(first..=first.saturating_add(SEARCHED), |last| {
            first.max(last.saturating_sub(SEARCHED))..=last
        });
        let outages = damaged.outages(Micros::MIN).unwrap_or_default();
        self.update([], &outages, None)?;
        self.atomically(|db| {
            let mut copied = 0;
            for record in rows.filter_map(|row| load(&damaged.db, row).ok()) {
                save(db, &record, &record.summary().totals, Unsaved::All)?;
                copied += 1;
            }
            Ok::<_, Fault>(copied)
        })
    }
}
