//! What has been found in each hour of each filesystem: its slow spells, their cost, and its sums.

use std::{collections::BTreeMap, ops::Range};

use anyhow::Result;
use profiler_records::{
    blame::{self, Spell, Tide},
    names::Mount,
    record::{Micros, Mounted, load::HOUR_US},
};
use rusqlite::{OptionalExtension, params};
use serde_json::{from_str, to_string};

use super::{
    file::{Reader, Store},
    jobs,
};

pub const MINUTE_US: Micros = 60_000_000;
/// An hour is looked at when no load has come for the first, or has waited for the second.
const QUIET_US: Micros = 1_000_000;
const LONGEST_STALE_US: Micros = MINUTE_US;
const AT_ONCE: u32 = 64;
/// A stored spell names so many of its suspects and victims. Its page finds them all anew.
const NAMED: usize = 3;
/// Of one list. Those that cost least are left out.
const MOST_SPELLS: u32 = 5000;

/// An hour whose spells are behind its load.
pub struct StaleHour {
    hour: i64,
    revision: i64,
    time: Range<Micros>,
    mounted: Mounted,
}

#[derive(Default)]
pub struct Findings {
    spells: Vec<Spell>,
    /// As JSON, by the id of each record.
    setbacks: BTreeMap<String, String>,
    tide: Option<Vec<u8>>,
}

impl StaleHour {
    pub fn assess(&self, reader: &Reader) -> Result<Findings> {
        let found = blame::assess(reader, &self.mounted, &self.time, None)?;
        let is_shared = !Mounted::is_local(&self.mounted.filesystem);
        let tide = is_shared
            .then(|| postcard::to_allocvec(&found.tide(MINUTE_US, &self.time)))
            .transpose()?;
        let mut spells = found.spells;
        for spell in &mut spells {
            spell.suspects.truncate(NAMED);
            spell.victims.truncate(NAMED);
        }
        let mut setbacks = BTreeMap::<_, Vec<_>>::new();
        found.setbacks.into_iter().for_each(|(id, it)| setbacks.entry(id).or_default().push(it));
        let setbacks = setbacks
            .into_iter()
            .map(|(id, all)| Ok((id, to_string(&all)?)))
            .collect::<Result<_>>()?;
        Ok(Findings { spells, setbacks, tide })
    }
}

impl Reader {
    /// Some that are due, those of shared filesystems first, and then those that have waited longest.
    pub fn stale_hours(&self, now_us: Micros) -> Result<Vec<StaleHour>> {
        let query = "SELECT hour, revision, hour_us, name,
                coalesce((SELECT min(path) FROM mounts WHERE filesystem = hours.filesystem), name)
            FROM hours INDEXED BY stale_hours JOIN filesystems USING (filesystem) WHERE stale_us NOT NULL
            AND (abs(?1 - received_us) >= ?2 OR abs(?1 - stale_us) >= ?3) ORDER BY name GLOB 'local:*', stale_us LIMIT ?4";
        self.all(query, params![now_us, QUIET_US, LONGEST_STALE_US, AT_ONCE], |row| {
            let (hour, revision, hour_us, filesystem, path): (_, _, Micros, _, String) =
                row.try_into()?;
            let mounted = Mounted { mount: Mount::new(&path, ""), filesystem };
            Ok(StaleHour { hour, revision, time: hour_us..hour_us + HOUR_US, mounted })
        })
    }

    /// Those that touch this time, on one filesystem or on all, in the order of their starts.
    pub fn spells(&self, filesystem: Option<&str>, time: &Range<Micros>) -> Result<Vec<Spell>> {
        let query = "SELECT spell FROM spells INDEXED BY spells_by_time JOIN hours USING (hour) JOIN filesystems USING (filesystem)
            WHERE start_us BETWEEN ?1 - ?3 AND ?2 AND end_us > ?1 AND coalesce(name = ?4, TRUE)
            ORDER BY spell ->> 'lost_seconds' DESC LIMIT ?5";
        let values = params![time.start, time.end, HOUR_US, filesystem, MOST_SPELLS];
        Ok(blame::join(self.all(query, values, |row| Ok(from_str(row.get_ref(0)?.as_str()?)?))?))
    }

    /// Of a shared filesystem, in steps of whole minutes.
    pub fn tide(&self, filesystem: &str, time: &Range<Micros>, step_us: Micros) -> Result<Tide> {
        let query = "SELECT tide FROM filesystems CROSS JOIN hours USING (filesystem)
            WHERE name = ? AND hour_us > ? AND hour_us < ? AND tide NOT NULL";
        let mut tide = Tide::new(step_us);
        self.all(query, params![filesystem, time.start - HOUR_US, time.end], |row| {
            let mut own: Tide = postcard::from_bytes(row.get_ref(0)?.as_blob()?)?;
            own.levels.retain(|start_us, _| time.contains(&(start_us + MINUTE_US / 2)));
            tide.absorb(&own);
            Ok(())
        })?;
        Ok(tide)
    }
}

impl Store {
    /// An hour that has had load meanwhile stays stale. A job whose setbacks have changed is judged again.
    pub fn keep_findings(&self, all: &[(StaleHour, Findings)], now_us: Micros) -> Result<()> {
        self.write(|db| {
            for (StaleHour { hour, revision, .. }, Findings { spells, setbacks, tide }) in all {
                let statement = "UPDATE hours SET tide = ?, stale_us = iif(revision = ?, NULL, ?) WHERE hour = ?";
                if db.prepare_cached(statement)?.execute(params![tide, revision, now_us, hour])? == 0 {
                    continue;
                }
                db.prepare_cached("DELETE FROM spells WHERE hour = ?")?.execute([hour])?;
                for it in spells {
                    db.prepare_cached("INSERT INTO spells VALUES (?, ?, ?, ?)")?
                        .execute(params![hour, it.start_us, it.end_us, to_string(it)?])?;
                }
                let before: BTreeMap<String, String> = db
                    .prepare_cached("SELECT id, setbacks FROM setbacks JOIN records USING (record) WHERE hour = ?")?
                    .query_map([hour], |row| row.try_into())?
                    .collect::<Result<_, _>>()?;
                for id in before.keys().chain(setbacks.keys()).filter(|&id| before.get(id) != setbacks.get(id)) {
                    let found: Option<(i64, i64)> = (db.prepare_cached("SELECT record, job FROM records WHERE id = ?")?)
                        .query_row([id], |row| row.try_into())
                        .optional()?;
                    let Some((record, job)) = found else { continue };
                    db.prepare_cached("DELETE FROM setbacks WHERE hour = ? AND record = ?")?.execute([*hour, record])?;
                    if let Some(own) = setbacks.get(id) {
                        db.prepare_cached("INSERT INTO setbacks VALUES (?, ?, ?)")?.execute(params![hour, record, own])?;
                    }
                    jobs::make_stale(db, job, now_us)?;
                }
            }
            Ok(())
        })
    }
}
