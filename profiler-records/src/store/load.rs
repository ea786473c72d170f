//! Records' load: its rows, and finding it by time.

use std::ops::Range;

use rusqlite::{Row, params};
use serde_json::to_string;

use super::{
    error::{Error, Fault},
    open::Store,
    read::{all, find, load, parts},
    rows::{Columns, Run, Stored, capped},
};
use crate::record::{
    Header, Micros, Mounted,
    load::{HOUR_US, Hour, Need, Setback},
};

impl Stored for Hour {
    const TABLE: &str = "load";
    const COLUMNS: &str = "mount, start_us, folders, beats";

    fn put(&self, run: Run) -> Result<usize, Fault> {
        Ok(run(params![self.mount, self.start_us, to_string(&self.folders)?, self.beats])?)
    }

    fn take(row: &Row) -> Result<Self, Fault> {
        let mut it = Columns::of(row);
        Ok(Self { mount: it.next()?, start_us: it.next()?, folders: it.json()?, beats: it.next()? })
    }
}

impl Stored for Setback {
    const TABLE: &str = "setbacks";
    const COLUMNS: &str = "mount, start_us, end_us, need, calls, usual_us, lost_us";

    fn put(&self, run: Run) -> Result<usize, Fault> {
        let [calls, usual_us, lost_us] = [self.calls, self.usual_us, self.lost_us].map(capped);
        let Self { mount, start_us, end_us, need, .. } = self;
        Ok(run(params![mount, start_us, end_us, need.name(), calls, usual_us, lost_us])?)
    }

    fn take(row: &Row) -> Result<Self, Fault> {
        let (mount, start_us, end_us, name, calls, usual_us, lost_us): (_, _, _, String, _, _, _) =
            row.try_into()?;
        let need = Need::ALL.into_iter().find(|it| it.name() == name);
        let need = need.ok_or_else(|| Fault::damaged("a setback is of an unknown operation"))?;
        Ok(Self { mount, start_us, end_us, need, calls, usual_us, lost_us })
    }
}

impl Store {
    /// The load alone of the record with this id.
    pub fn load_of(&self, id: &str) -> Result<Vec<Hour>, Error> {
        self.atomically(|db| {
            find(db, id)?.map_or(Ok(Vec::new()), |row| parts(db, row, "start_us, mount"))
        })
    }

    /// Those of the records that ran in this time.
    pub fn mounts_in(&self, time: &Range<Micros>) -> Result<Vec<Mounted>, Error> {
        let query =
            "SELECT DISTINCT path, fstype, filesystem FROM records JOIN mounts USING (record)
            WHERE start_us <= ?2 AND (running OR end_us >= ?1)";
        self.atomically(|db| all(db, query, [time.start, time.end], Mounted::take))
    }

    /// The load on a filesystem in these whole hours, each with its record's id.
    pub fn load_on(
        &self,
        filesystem: &str,
        hours: &[Micros],
    ) -> Result<Vec<(String, Hour)>, Error> {
        let query = "SELECT mount, load.start_us, folders, beats, id
            FROM load CROSS JOIN mounts USING (record, mount) CROSS JOIN records USING (record)
            WHERE load.start_us >= ? AND load.start_us < ? AND filesystem = ?";
        let earlier =
            "SELECT DISTINCT record FROM records INDEXED BY without_load JOIN mounts USING (record)
            WHERE wait_ns = 0 AND end_us >= ? AND start_us < ? AND filesystem = ?";
        self.atomically(|db| {
            let (mut found, mut rows) = (Vec::new(), Vec::<i64>::new());
            for hour in hours {
                let near = params![hour - HOUR_US / 2, hour + HOUR_US / 2, filesystem];
                found.extend(all(db, query, near, |row| Ok((row.get(4)?, Hour::take(row)?)))?);
                let within = params![hour, hour + HOUR_US, filesystem];
                rows.extend(all(db, earlier, within, |row| Ok(row.get::<_, i64>(0)?))?);
            }
            rows.sort_unstable();
            rows.dedup();
            for record in rows.into_iter().filter_map(|row| load(db, row).ok()) {
                found.extend(record.load_on(filesystem, hours));
            }
            Ok(found)
        })
    }

    /// Those that are gone or damaged are left out.
    pub fn headers(&self, ids: &[String]) -> Result<Vec<Header>, Error> {
        let filter = crate::record::Filter { ids: ids.into(), ..Default::default() };
        let found = if ids.is_empty() { Vec::new() } else { self.list(&filter)?.summaries };
        Ok(found.into_iter().map(|it| it.header).collect())
    }
}
