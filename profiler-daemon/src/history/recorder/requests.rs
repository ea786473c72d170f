//! What others ask of the recorder between samples: records, runs and marks.

use std::collections::HashSet;

use profiler_records::{
    names::Workload,
    profile::listing::Listing,
    record::{Filter, Kind, Record},
};

use super::Recorder;
use crate::{
    history::{
        answers::{BusiestFiles, Error, Here, RunRecord},
        archive::{Archive, Moment},
        caller::{Process, Whereabouts},
        entries::Entries,
        entry::{Entry, State},
        marks::{self, Wish},
        subject::{Subject, kind_and_name},
    },
    increments::RunSerial,
    uptime::Uptime,
};

const NO_HISTORY: &str = "this node keeps no history: `enabled` is false under [history]";
const OUTSIDE: &str = "this process is in no job, container or run of yours that is recorded";

/// For a reader that needs less than whole records.
pub struct Contents<'a> {
    pub entries: &'a Entries,
    pub archive: &'a mut Archive,
    pub began: Uptime,
    pub now: Moment,
}

impl Recorder {
    pub fn archive(&mut self) -> Result<&mut Archive, Error> {
        self.archive.as_mut().ok_or(Error::NotRecorded(NO_HISTORY))
    }

    pub fn contents(&mut self) -> Result<Contents<'_>, Error> {
        let archive = self.archive.as_mut().ok_or(Error::NotRecorded(NO_HISTORY))?;
        let began = self.began.unwrap_or_default().uptime;
        Ok(Contents { entries: &self.entries, archive, began, now: self.now })
    }

    /// The same, with every sample in it.
    pub fn saved_archive(&mut self) -> Result<&mut Archive, Error> {
        if self.flushed < self.now.uptime {
            self.flush();
        }
        self.archive()
    }

    pub fn list(&mut self, filter: &Filter) -> Listing {
        let Some(archive) = &mut self.archive else {
            return Listing { trouble: Some(NO_HISTORY.into()), ..Listing::default() };
        };
        let mut listing = archive.list(filter);
        let unsaved =
            self.entries.iter().filter(|it| it.live.unsaved.is_some() && it.kind() != Kind::Run);
        let unsaved = Vec::from_iter(unsaved.map(|entry| &entry.live));
        let newer: HashSet<_> = unsaved.iter().map(|live| &live.header().id).collect();
        listing.jobs.retain(|saved| !newer.contains(&saved.header.id));
        listing
            .jobs
            .extend(unsaved.iter().filter(|it| filter.admits(it.header())).map(|it| it.summary()));
        listing.jobs.sort_by(|a, b| a.header.order(&b.header));
        self.open();
        listing
    }

    /// With a `reader`, only if that user may see it.
    pub fn load(&mut self, id: &str, reader: Option<u32>) -> Result<Record, Error> {
        let Listing { jobs, mut damaged, .. } =
            self.list(&Filter { reader, ..Filter::with_id(id) });
        let Some(archive) = self.archive.as_mut().filter(|_| !jobs.is_empty()) else {
            return Err(damaged.pop().map_or(Error::NotFound, |it| Error::Damaged(it.cause)));
        };
        match self.entries.with_id(id) {
            Some(entry) => Ok(archive.whole(&mut entry.live)),
            None => archive.load(id),
        }
    }

    /// With a `reader`, only if that user may see them.
    pub fn files(&mut self, of: &Workload, reader: Option<u32>) -> Result<BusiestFiles, Error> {
        if self.archive.is_none() {
            return Err(Error::NotRecorded(NO_HISTORY));
        }
        if kind_and_name(of).0.is_background() {
            return Err(Error::NotRecorded(
                "files are recorded only for jobs, containers and runs",
            ));
        }
        let entry = self.entries.newest(&Subject::of(of)).filter(|it| it.state != State::Finished);
        let ended = Error::NotRecorded("it does not run now; `iolens report` shows its files");
        let live = &mut entry.ok_or(ended)?.live;
        if !(Filter { reader, ..Filter::default() }).admits(live.header()) {
            return Err(Error::Private);
        }
        Ok(BusiestFiles { end_us: live.header().end_us, files: live.files() })
    }

    /// The innermost run that the process is in, or else its job or container. That record's
    /// resources are read at once, since a report on it follows.
    pub fn here(&mut self, place: &Whereabouts) -> Result<Here, Error> {
        let uid = place.process.uid;
        let is_own = |entry: &Entry| uid == 0 || entry.live.header().uid == Some(uid);
        let around = self.entries.iter_mut().filter(|it| it.holds(place) && is_own(it));
        let Some(entry) = around.max_by_key(|it| (it.kind() == Kind::Run, it.live.start())) else {
            return Err(Error::NotRecorded(if self.archive.is_some() {
                OUTSIDE
            } else {
                NO_HISTORY
            }));
        };
        entry.settle(&mut self.cgroups);
        Ok(Here { kind: entry.kind(), id: entry.live.header().id.clone() })
    }

    /// Returns the id of its record.
    pub fn begin_run(&mut self, run: RunSerial, caller: Process) -> String {
        let entry = Entry::of_run(run, caller, &self.template);
        let id = entry.live.header().id.clone();
        self.entries.admit(entry);
        id
    }

    pub fn find_run(&mut self, id: &str, caller: Process) -> Result<RunSerial, Error> {
        let may_see =
            |entry: &&mut Entry| caller.uid == 0 || entry.live.header().uid == Some(caller.uid);
        match self.entries.with_id(id).filter(may_see).map(|entry| &entry.subject) {
            Some(&Subject::Run(serial)) => Ok(serial),
            _ => Err(Error::NotFound),
        }
    }

    /// The run's record up to the last sample. With `end`, that is all of it.
    pub fn run(&mut self, run: RunSerial, end: bool) -> Result<RunRecord, Error> {
        let entry = self.entries.newest(&Subject::Run(run)).ok_or(Error::NotFound)?;
        if end {
            entry.settle(&mut self.cgroups);
            entry.finish();
        }
        Ok(RunRecord { record: entry.live.with_rows().clone(), missed_processes: entry.missed })
    }

    /// Begins a phase after the last sample. Returns the names of the records that are now in it.
    pub fn mark(&mut self, wish: Wish) -> Result<Vec<String>, Error> {
        let (mut outcomes, mut has_own_record) = (Vec::new(), false);
        for entry in self.entries.iter_mut().filter(|entry| entry.holds(&wish.place)) {
            has_own_record |= entry.kind() != Kind::Run;
            let header = entry.live.header();
            let mut outcome =
                Ok(format!("{} {}", header.kind.name(), header.name).trim_end().to_owned());
            if !marks::is_present(&entry.live, &wish.name) {
                entry.settle(&mut self.cgroups);
                // One record's limit must not keep the mark from the others.
                outcome = marks::mark(&mut entry.live, &wish.name).and(outcome);
            }
            outcomes.push(outcome);
        }
        if self.archive.is_some() && !has_own_record {
            self.entries.early.hold(wish);
        }
        outcomes.into_iter().collect()
    }

    /// A mark was not heard when it was set.
    pub fn miss(&mut self, wish: &Wish) {
        let held = self.entries.iter_mut().filter(|entry| entry.holds(&wish.place));
        let lives =
            held.map(|entry| &mut entry.live).filter(|live| !marks::is_present(live, &wish.name));
        lives.for_each(|live| marks::refuse(live, wish.time));
    }
}
