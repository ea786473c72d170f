//! Records' load, by filesystem and hour. It is the ledger that blame asks.

use std::ops::Range;

use anyhow::Result;
use profiler_records::{
    blame::Ledger,
    names::Mount,
    record::{
        Header, Micros, Mounted, Record, Summary,
        load::{HOUR_US, Hour, hour_of, reaches_storage},
    },
};
use rusqlite::{Connection, OptionalExtension, Row, params};
use serde_json::{from_str, to_string};

use super::file::Reader;

const ROW_BYTES: usize = 80;

/// The part of an arrival that is kept by filesystem.
pub(super) struct Load {
    mounts: Vec<Mounted>,
    hours: Vec<Hour>,
}

impl Load {
    pub(super) fn of(record: &Record) -> Self {
        Self { mounts: record.mounts.clone(), hours: record.load_or_estimate().into_owned() }
    }

    /// The header has been corrected by `offset_us`. Returns how many bytes the record has gained.
    pub(super) fn add(
        &self,
        db: &Connection,
        record: i64,
        header: &Header,
        offset_us: Micros,
        now_us: Micros,
    ) -> Result<i64> {
        let filesystems = self.mounts.iter().map(|it| add_mount(db, it, header, now_us));
        let (filesystems, mut gained) = (filesystems.collect::<Result<Vec<_>>>()?, 0);
        for hour in &self.hours {
            let hour = Hour { start_us: hour.start_us.saturating_sub(offset_us), ..hour.clone() };
            let (filesystem, hour_us) = (filesystems[hour.mount as usize], hour.nominal_us());
            let folders = to_string(&hour.folders)?;
            let before: Option<(Vec<u8>, String)> = db
                .prepare_cached(
                    "SELECT beats, folders FROM load WHERE record = ? AND start_us = ? AND mount = ?",
                )?
                .query_row(params![record, hour.start_us, hour.mount], |row| row.try_into())
                .optional()?;
            if before.as_ref().is_some_and(|it| it.0 == hour.beats && it.1 == folders) {
                continue;
            }
            gained += (hour.beats.len() + ROW_BYTES) as i64
                - before.map_or(0, |it| it.0.len() + ROW_BYTES) as i64;
            let Hour { start_us, mount, beats, .. } = &hour;
            db.prepare_cached("INSERT OR REPLACE INTO load VALUES (?, ?, ?, ?, ?, ?, ?)")?
                .execute(params![record, start_us, mount, filesystem, hour_us, folders, beats])?;
            // Those of no known filesystem have nothing to do with each other.
            if self.mounts[*mount as usize].filesystem.is_empty() {
                continue;
            }
            // With a corrected clock it lies in two hours.
            for touched_us in [*start_us, start_us + HOUR_US - 1].map(hour_of) {
                db.prepare_cached(
                    "INSERT OR IGNORE INTO hours (filesystem, hour_us, received_us) VALUES (?, ?, ?)",
                )?
                .execute([filesystem, touched_us, now_us])?;
            }
            // It also shows what is usual in the hours beside it.
            db.prepare_cached(
                "UPDATE hours SET received_us = ?3, stale_us = coalesce(stale_us, ?3), revision = revision + 1
                 WHERE filesystem = ?1 AND hour_us BETWEEN ?2 - ?4 AND ?2 + ?4",
            )?
            .execute([filesystem, hour_us, now_us, HOUR_US])?;
        }
        Ok(gained)
    }
}

/// Returns the number of its filesystem.
fn add_mount(
    db: &Connection,
    Mounted { mount, filesystem }: &Mounted,
    header: &Header,
    now_us: Micros,
) -> Result<i64> {
    let name = if reaches_storage(&mount.fstype) { &**filesystem } else { "" };
    db.prepare_cached("INSERT OR IGNORE INTO filesystems (name) VALUES (?)")?.execute([name])?;
    let number = db
        .prepare_cached("SELECT filesystem FROM filesystems WHERE name = ?")?
        .query_row([name], |row| row.get(0))?;
    db.prepare_cached(
        "INSERT INTO mounts VALUES (?1, ?2, ?3, ?4, ?5, ?6) ON CONFLICT DO UPDATE
         SET start_us = min(start_us, ?4), end_us = max(end_us, ?5), received_us = ?6",
    )?
    .execute(params![
        number,
        mount.path,
        mount.fstype,
        header.start_us,
        header.end_us,
        now_us
    ])?;
    Ok(number)
}

fn hour(row: &Row) -> Result<Hour> {
    let folders = from_str(row.get_ref(2)?.as_str()?)?;
    Ok(Hour { mount: row.get(0)?, start_us: row.get(1)?, folders, beats: row.get(3)? })
}

impl Reader {
    /// Gives a record all of its load, and what slow spells cost it.
    pub(super) fn complete(&self, row: i64, record: &mut Record) -> Result<()> {
        if record.header.wait_ns > 0 {
            let query = "SELECT mount, start_us, folders, beats FROM load WHERE record = ? ORDER BY start_us, mount";
            record.load = self.all(query, [row], hour)?;
            record.load.retain(|it| (it.mount as usize) < record.mounts.len());
        }
        let query = "SELECT setbacks FROM setbacks JOIN hours USING (hour) WHERE record = ? ORDER BY hour_us";
        let all =
            self.all(query, [row], |row| Ok(from_str::<Vec<_>>(row.get_ref(0)?.as_str()?)?))?;
        record.setbacks = all.concat();
        record.setbacks.retain(|it| (it.mount as usize) < record.mounts.len());
        Ok(())
    }
}

impl Ledger for Reader {
    fn mounts(&self, time: &Range<Micros>) -> Result<Vec<Mounted>> {
        // A running record may not have come for a while.
        let query = "SELECT path, fstype, name FROM mounts JOIN filesystems USING (filesystem)
            WHERE start_us <= ? AND end_us >= ?";
        self.all(query, [time.end, time.start - HOUR_US], |row| {
            Ok(Mounted {
                mount: Mount { path: row.get(0)?, fstype: row.get(1)? },
                filesystem: row.get(2)?,
            })
        })
    }

    fn load(&self, filesystem: &str, hours: &[Micros]) -> Result<Vec<(String, Hour)>> {
        let query = "SELECT mount, start_us, folders, beats, id FROM filesystems
            CROSS JOIN load INDEXED BY load_by_hour USING (filesystem) CROSS JOIN records USING (record)
            WHERE name = ? AND hour_us IN (SELECT value FROM json_each(?))";
        self.all(query, [filesystem, &to_string(hours)?], |row| Ok((row.get(4)?, hour(row)?)))
    }

    fn headers(&self, ids: &[String]) -> Result<Vec<Header>> {
        let query = "SELECT summary FROM records WHERE id IN (SELECT value FROM json_each(?))";
        self.all(query, [to_string(ids)?], |row| {
            Ok(from_str::<Summary>(row.get_ref(0)?.as_str()?)?.header)
        })
    }

    fn troubled(&self, time: &Range<Micros>) -> Result<Option<Vec<(String, Range<Micros>)>>> {
        let query = "SELECT name, start_us, end_us FROM spells JOIN hours USING (hour) JOIN filesystems USING (filesystem)
                WHERE start_us BETWEEN ?1 - ?3 AND ?2
            UNION SELECT name, hour_us, hour_us + ?3 FROM hours INDEXED BY stale_hours JOIN filesystems USING (filesystem)
                WHERE stale_us NOT NULL AND hour_us BETWEEN ?1 - ?3 AND ?2";
        self.all(query, [time.start, time.end, HOUR_US], |row| {
            Ok((row.get(0)?, row.get(1)?..row.get(2)?))
        })
        .map(Some)
    }
}
