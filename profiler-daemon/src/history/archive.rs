//! The records in the file: saving them, finding them again, and knowing what they cannot have.
//!
//! The file has a clock of its own, which is never stepped. Ages and lengths are measured by it, so
//! a wrong wall clock expires nothing and stretches no job.

use std::{
    fs,
    time::{Duration, SystemTime},
};

use profiler_records::{
    profile::{Damage, listing::Listing},
    record::{Filter, Gap, Kind, Micros, Outage, Record, micros},
    store::{self, Backlog, Change, Progress, Store, Unsent},
};

use super::{
    answers::Error,
    disk::Disk,
    entry::Entry,
    live::{Live, MOST_ROWS, Saved},
    settings::Storage,
};
use crate::{increments::Sample, uptime::Uptime};

const NOT_RUNNING: &str = "the daemon was not running";
const NODE_DOWN: &str = "the node was down, or the daemon had not started";
const NOT_SAVED: &str =
    "the daemon could not save its records, as on a full disk, and then stopped";
const DAMAGED: &str = "the history was damaged, and only what could be read was kept";

/// Outages of one cause that are closer than this are one.
const NEARBY_US: Micros = 60_000_000;
/// About what a flow takes in the file.
const ROW_BYTES: u64 = 48;

/// One moment on both of the node's clocks.
#[derive(Clone, Copy, Default)]
pub struct Moment {
    pub uptime: Uptime,
    pub time_us: Micros,
}

impl Moment {
    pub fn end_of(sample: &Sample) -> Self {
        Self { uptime: sample.end, time_us: micros(sample.time) }
    }

    fn at(self, other: Uptime) -> Micros {
        self.time_us + other.0 - self.uptime.0
    }
}

/// What an earlier daemon left.
pub struct Inheritance {
    pub running: Vec<Entry>,
    /// From when nothing is known, if it left anything.
    pub stopped: Option<Uptime>,
}

pub struct Archive {
    disk: Disk,
    boot: String,
    /// The file's clock at the node's boot. None until the file has been opened.
    steady_boot_us: Option<Micros>,
    /// Those that are not saved yet, and the last that was, each with its end.
    outages: Vec<(Outage, Uptime)>,
    has_unsaved_outages: bool,
}

impl Archive {
    pub fn new(settings: Storage) -> Self {
        let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
        let (disk, boot) = (Disk::new(settings), boot.trim().into());
        Self { disk, boot, steady_boot_us: None, outages: Vec::new(), has_unsaved_outages: false }
    }

    pub fn steady_boot_us(&self) -> Option<Micros> {
        self.steady_boot_us
    }

    pub fn trouble(&self) -> Option<&str> {
        self.disk.trouble.as_deref()
    }

    /// Opens the file if need be. The first time, it takes over from the daemon that counted before `began`.
    pub fn open(&mut self, began: Moment, interval: Duration) -> Option<Inheritance> {
        let has_opened = self.disk.open();
        if let Some(steady_boot_us) = self.steady_boot_us {
            let ahead_us = steady_boot_us - began.at(Uptime(0));
            has_opened.then(|| self.disk.read(|store| store.adopt(ahead_us)));
            return None;
        }
        let progress = self.disk.read(|store| store.progress())?;
        let is_same_boot = progress.as_ref().is_none_or(|it| it.boot == self.boot);
        let steady_boot_us = match &progress {
            Some(it) if is_same_boot => it.steady_boot_us,
            // Later than any record, of which some are saved ahead of the rest.
            Some(it) => (Uptime(it.steady_saved_us + NEARBY_US) + interval).0,
            None => began.at(Uptime(0)),
        };
        self.disk.read(|store| store.adopt(steady_boot_us - began.at(Uptime(0))))?;
        let left = self.disk.read(|store| store.running())?;
        self.steady_boot_us = Some(steady_boot_us);

        // A history of format 1 has no progress, and its clock starts as the wall clock.
        let unsaved_us = self.disk.left_unsaved.map(micros);
        let last_end_us = left.iter().map(|(_, end_us)| *end_us).max().or(unsaved_us);
        let saved = progress.map(|it| (it.saved_us, it.steady_saved_us));
        let saved = saved.or(last_end_us.map(|end_us| (end_us, end_us)));
        let stopped = saved.map(|(start_us, steady_us)| {
            let stopped = Uptime(steady_us - steady_boot_us).min(began.uptime);
            let (end_us, cause) = match is_same_boot {
                true => (start_us + began.uptime.0 - stopped.0, NOT_RUNNING),
                false => (began.time_us.max(start_us), NODE_DOWN),
            };
            let cause = if unsaved_us.is_some() { NOT_SAVED } else { cause };
            self.note(Outage { start_us, end_us, cause: cause.into() }, began.uptime);
            stopped
        });

        let resume = |(id, steady_end_us): (String, Micros)| {
            let end = Uptime(steady_end_us - steady_boot_us).min(began.uptime);
            let mut entry = Entry::resume(self.load(&id).ok()?, end)?;
            if is_same_boot && end >= Uptime(0) {
                // A service that is idle is not saved, yet was being counted.
                let last = stopped.filter(|_| entry.kind().is_background()).unwrap_or(end).max(end);
                entry.live.add_gap(last, began.uptime);
            } else {
                let start_us = entry.live.header().end_us;
                entry.live.record.gaps.push(Gap { start_us, end_us: began.time_us.max(start_us) });
                entry.finish();
            }
            Some(entry)
        };
        Some(Inheritance { running: left.into_iter().filter_map(resume).collect(), stopped })
    }

    pub fn load(&mut self, id: &str) -> Result<Record, Error> {
        match self.disk.read_record(|store| store.load(id)) {
            Some(Err(damage)) => {
                tracing::warn!("{damage}");
                self.disk.read(|store| store.give_up(id));
                Err(Error::Damaged(damage.fault.to_string()))
            }
            found => found.and_then(|it| it.ok()?).ok_or(Error::NotFound),
        }
    }

    /// The id, the owner and the end of the finished record with this name that ended last.
    pub fn last(&mut self, kind: Kind, name: &str) -> Option<(String, Option<u32>, Uptime)> {
        let (id, uid, steady_end_us) = self.disk.read(|store| store.last(kind, name))??;
        Some((id, uid, Uptime(steady_end_us - self.steady_boot_us?)))
    }

    /// Notes that whole jobs of this time may be missing.
    pub fn add_outage(&mut self, start: Uptime, end: Uptime, now: Moment, cause: &str) {
        self.note(
            Outage { start_us: now.at(start), end_us: now.at(end), cause: cause.into() },
            end,
        );
    }

    fn note(&mut self, outage: Outage, end: Uptime) {
        let is_near = |(known, _): &&mut (Outage, Uptime)| {
            known.cause == outage.cause
                && (known.start_us..=known.end_us + NEARBY_US).contains(&outage.start_us)
        };
        match self.outages.iter_mut().rfind(is_near) {
            Some((known, known_end)) => {
                (known.end_us, *known_end) = (known.end_us.max(outage.end_us), end.max(*known_end))
            }
            None => {
                tracing::info!("the history may lack jobs of a time in which {}", outage.cause);
                self.outages.push((outage, end));
            }
        }
        self.has_unsaved_outages = true;
    }

    /// Those that ended after this moment, in order, each with its end.
    pub fn outages(&mut self, after: Option<Uptime>) -> Vec<(Outage, Uptime)> {
        let boot_us = self.steady_boot_us.unwrap_or(0);
        let after_us = after.map_or(Micros::MIN, |it| it.0 + boot_us);
        let mut all =
            Vec::from_iter(self.outages.iter().filter(|(_, end)| Some(*end) > after).cloned());
        let is_same = |a: &Outage, b: &Outage| (a.start_us, &a.cause) == (b.start_us, &b.cause);
        for (saved, steady_end_us) in
            self.disk.read(|store| store.outages(after_us)).unwrap_or_default()
        {
            if !self.outages.iter().any(|(own, _)| is_same(own, &saved)) {
                all.push((saved, Uptime(steady_end_us - boot_us)));
            }
        }
        all.sort_by_key(|(_, end)| *end);
        all
    }

    /// What is in the file, and the outages in the filter's time.
    pub fn list(&mut self, filter: &Filter) -> Listing {
        let listed = self.disk.read(|store| store.list(filter)).unwrap_or_default();
        let outages = self.outages(None).into_iter().map(|(outage, _)| outage);
        Listing {
            jobs: listed.summaries,
            trouble: self.trouble().map(|it| format!("the history is not being saved: {it}")),
            outages: outages.filter(|it| filter.admits_times(it.start_us, it.end_us)).collect(),
            damaged: listed.damaged.into_iter().map(Damage::from).collect(),
        }
    }

    pub fn whole(&mut self, live: &mut Live) -> Record {
        let saved = self.saved(live);
        live.whole(saved)
    }

    pub fn take_back(&mut self, live: &mut Live) {
        let saved = self.saved(live);
        live.take_back(saved);
    }

    fn saved(&mut self, live: &Live) -> Saved {
        let id = &live.header().id;
        let read =
            |store: &Store| Ok(Saved { points: store.points(id)?, load: store.load_of(id)? });
        (!live.has_all_points()).then(|| self.disk.read(read)).flatten().unwrap_or_default()
    }

    /// Whether a new file has taken the place of a damaged one since this was last asked.
    pub fn was_replaced(&mut self, now: Moment) -> bool {
        let was_replaced = std::mem::take(&mut self.disk.was_replaced);
        if was_replaced {
            let oldest =
                SystemTime::now().checked_sub(self.disk.settings().max_age).map_or(0, micros);
            let outage = Outage {
                start_us: oldest.min(now.time_us),
                end_us: now.time_us,
                cause: DAMAGED.into(),
            };
            self.note(outage, now.uptime);
        }
        was_replaced
    }

    /// The rows that each of this many running records may have. They leave half of the room to the finished ones.
    pub fn most_rows(&self, running: usize) -> usize {
        MOST_ROWS.min((self.disk.settings().max_bytes / 2 / ROW_BYTES) as usize / running.max(1))
    }

    /// Saves these. With `all_until`, nothing else has changed up to that moment.
    pub fn save(&mut self, entries: &mut [&mut Entry], all_until: Option<Moment>) -> bool {
        let Some(steady_boot_us) = self.steady_boot_us else { return false };
        entries.iter_mut().for_each(|entry| _ = entry.live.with_rows());
        let changes = entries.iter().filter_map(|entry| {
            let Live { record, sums, unsaved, .. } = &entry.live;
            let steady_end_us = steady_boot_us + entry.live.end().0;
            Some(Change {
                record,
                sums,
                unsaved: (*unsaved)?,
                holder: entry.holder(),
                steady_end_us,
            })
        });
        let outages = self.outages.iter().filter(|_| self.has_unsaved_outages);
        let outages = Vec::from_iter(outages.map(|(it, end)| (it.clone(), steady_boot_us + end.0)));
        let progress = all_until.map(|Moment { uptime, time_us }| Progress {
            boot: self.boot.clone(),
            steady_boot_us,
            steady_saved_us: steady_boot_us + uptime.0,
            saved_us: time_us,
        });
        if self.disk.read(|store| store.update(changes, &outages, progress.as_ref())).is_none() {
            return false;
        }
        for entry in entries {
            entry.live.was_saved();
            entry.is_urgent = false;
        }
        self.has_unsaved_outages = false;
        if let Some(now) = all_until {
            self.outages.retain(|(_, end)| now.uptime.0 - end.0 <= NEARBY_US);
            self.disk.is_up_to_date();
        }
        true
    }

    pub fn with_store<T>(
        &mut self,
        work: impl FnOnce(&Store) -> Result<T, store::Error>,
    ) -> Result<T, Error> {
        let found = self.disk.read(work);
        found.ok_or_else(|| {
            Error::Damaged(self.trouble().unwrap_or("the history is not open").into())
        })
    }

    pub fn unsent(&mut self, most_finished: usize) -> Result<(Vec<Unsent>, Backlog), Error> {
        let boot = [
            self.steady_boot_us.unwrap_or(Micros::MAX),
            micros(SystemTime::now()) - Uptime::now().0,
        ];
        self.with_store(|store| Ok((store.unsent(most_finished, boot)?, store.backlog()?)))
    }

    pub fn expire(&mut self, now: Uptime) {
        let age_us = (Uptime(0) + self.disk.settings().max_age).0;
        if let Some(steady_boot_us) = self.steady_boot_us {
            self.disk.read(|store| store.expire((steady_boot_us + now.0).saturating_sub(age_us)));
        }
    }

    /// Returns the id of a running record that must give up detail first, unless it is `bare`.
    pub fn make_room(&mut self, bare: &[String]) -> Option<String> {
        let max_bytes = self.disk.settings().max_bytes;
        self.disk.read(|store| store.make_room(max_bytes, bare))?
    }
}
