//! Turns samples into records, and saves those.

mod requests;

use std::{collections::HashSet, time::Duration};

use profiler_records::{
    names::{OVERFLOW, UNKNOWN},
    record::{Kind, Lack, Micros},
};

use super::{
    archive::{Archive, Inheritance, Moment},
    budget::{self, Relief},
    entries::{Entries, Unseen},
    entry::{Entry, State},
    live::MOST_ROWS,
    node::Template,
    settings::Settings,
};
use crate::{
    gauges::Cgroups,
    increments::{Sample, Wake},
    uptime::Uptime,
};

/// No count stays unsaved for longer. It leaves a second of the ten that are promised.
const FLUSH_PERIOD: Duration = Duration::from_millis(9500);
/// How often expired records and ended elders are looked for.
const TIDY_PERIOD: Duration = Duration::from_secs(60);
/// The runs at one time share these evenly.
const ROWS_OF_RUNS: usize = 4 * MOST_ROWS;
const MOST_ROUTES: usize = 16_384;

const FELL_BEHIND: &str = "the history did not keep up, as when its disk hangs";
pub const UNNAMED: &str = "some calls could not be counted or named";
const DROPPED: &str = "finished records could not be saved, and there was no room to hold them";

pub struct Recorder {
    template: Template,
    entries: Entries,
    /// Without it only runs are recorded.
    archive: Option<Archive>,
    cgroups: Cgroups,
    budget_bytes: usize,
    /// The end of the first sample, and that of the last.
    began: Option<Moment>,
    now: Moment,
    interval: Duration,
    flushed: Uptime,
    tidied: Option<Uptime>,
    /// Set whenever it has.
    pub has_saved: bool,
}

impl Recorder {
    pub fn new(settings: Settings) -> Self {
        Self::within(settings, Cgroups::default(), budget::MOST_BYTES)
    }

    pub fn within(settings: Settings, cgroups: Cgroups, budget_bytes: usize) -> Self {
        Self {
            template: Template::new(&settings),
            entries: Entries::default(),
            archive: settings.storage.map(Archive::new),
            cgroups,
            budget_bytes,
            began: None,
            now: Moment::default(),
            interval: Duration::ZERO,
            flushed: Uptime(0),
            tidied: None,
            has_saved: false,
        }
    }

    /// `outlasted` says that every folder of the last [`Self::wake`] did.
    pub fn observe(&mut self, mut sample: Sample, outlasted: bool) {
        (self.now, self.interval) = (Moment::end_of(&sample), sample.interval);
        self.template.interval_us = sample.interval.as_micros() as Micros;
        if self.template.follow_host_name() {
            for entry in self.entries.iter_mut().filter(|entry| entry.kind() != Kind::Run) {
                self.archive.iter_mut().for_each(|archive| archive.take_back(&mut entry.live));
                entry.live.rename_node(&self.template.node.name);
            }
        }
        let elders = sample.elders.as_mut().map(std::mem::take);
        if let Some(elders) = elders {
            self.begin_counting(
                &sample,
                Unseen { elders, span: [sample.start, sample.end], told: HashSet::new() },
            );
        }
        self.entries.add(&sample, &self.template, self.archive.as_mut());
        if sample.elders.is_some() {
            return self.flush();
        }
        self.note_losses(&sample);

        let runs = self.entries.iter().filter(|entry| entry.kind() == Kind::Run).count();
        for entry in self.entries.iter_mut().filter(|entry| entry.state != State::Finished) {
            entry.close(&sample, outlasted, &mut self.cgroups);
            if entry.kind() == Kind::Run {
                if entry.missed > 0 {
                    entry.live.lose(Lack::Processes, sample.start);
                }
                let most_rows = MOST_ROWS.min(ROWS_OF_RUNS / runs);
                if entry.live.is_too_long(most_rows) {
                    entry.live.shorten(most_rows);
                }
            }
        }
        if sample.end >= self.next_flush() {
            self.flush();
        } else if self.archive.as_ref().is_none_or(|archive| archive.trouble().is_none()) {
            self.save(false);
        }
        self.let_go();
        self.keep_within_budget();
    }

    /// Not all calls up to this sample's end were counted.
    fn begin_counting(&mut self, sample: &Sample, unseen: Unseen) {
        self.entries.unseen = unseen;
        if self.began.is_none() {
            (self.began, self.template.node.attach) = (Some(self.now), sample.attach.into());
            self.entries.unseen.span[0] = Uptime(0);
            return self.open();
        }
        let mut told = HashSet::new();
        for entry in self.entries.iter_mut().filter(|entry| entry.state != State::Finished) {
            entry.live.add_gap(sample.start, sample.end);
            told.insert(entry.subject.clone());
        }
        self.entries.unseen.told = told;
        self.add_outage(sample.start, sample.end, FELL_BEHIND);
    }

    /// Calls that are in no record, or in that of `(overflow)` or `(unknown)`, may be anybody's.
    fn note_losses(&mut self, sample: &Sample) {
        let is_nameless = |cgroup: &str| [OVERFLOW, UNKNOWN].contains(&cgroup);
        let has_nameless = sample.increments.iter().any(|it| {
            it.scope.anchor.is_none()
                && !it.calls.is_empty()
                && is_nameless(&it.scope.workload.cgroup)
        });
        let Some(since) = sample.lost_since.or(has_nameless.then_some(sample.start)) else {
            return;
        };
        let running = self.entries.iter_mut().filter(|entry| entry.state != State::Finished);
        running.for_each(|entry| entry.live.lose(Lack::Calls, since));
        self.add_outage(since, sample.end, UNNAMED);
    }

    fn add_outage(&mut self, start: Uptime, end: Uptime, cause: &str) {
        if let Some(archive) = &mut self.archive {
            archive.add_outage(start, end, self.now, cause);
        }
    }

    /// Opens the file if need be, and makes up for what it lacks.
    fn open(&mut self) {
        let Some((archive, began)) = self.archive.as_mut().zip(self.began) else { return };
        if let Some(Inheritance { running, stopped }) = archive.open(began, self.interval) {
            let unseen = &mut self.entries.unseen;
            unseen.span[0] = unseen.span[0].max(stopped.unwrap_or_default());
            for mut entry in running {
                // A new record has begun while the file could not be opened.
                if self.entries.newest(&entry.subject).is_some() {
                    entry.finish();
                } else if entry.state == State::Running {
                    self.entries.unseen.told.insert(entry.subject.clone());
                }
                // Or a sample that comes before the first tick would take it past its end.
                if entry.kind() == Kind::Job {
                    entry.look(&mut self.cgroups);
                }
                self.entries.admit(entry);
            }
        }
        if archive.was_replaced(self.now) {
            let kept = self.entries.iter_mut().filter(|entry| entry.kind() != Kind::Run);
            kept.for_each(|entry| archive.take_back(&mut entry.live));
        }
    }

    fn next_flush(&self) -> Uptime {
        self.flushed + FLUSH_PERIOD.saturating_sub(self.interval)
    }

    /// Saves everything, and does the chores that can wait as long.
    pub fn flush(&mut self) {
        let now = self.now.uptime;
        self.flushed = now;
        self.open();
        let background = self.entries.iter_mut().filter(|entry| entry.kind().is_background());
        background.for_each(|entry| entry.look(&mut self.cgroups));
        self.save(true);
        if self.entries.routes() > MOST_ROUTES {
            self.entries.forget_routes();
        }
        if self.tidied.is_none_or(|tidied| now - tidied >= TIDY_PERIOD) {
            self.tidied = Some(now);
            self.entries.unseen.elders.forget_ended();
            if self.weight() < self.budget_bytes / 2 {
                self.entries.iter_mut().for_each(|entry| entry.live.widen_rows());
            }
        }
        self.archive.iter_mut().for_each(|archive| archive.expire(now));
    }

    /// Saves what is urgent, or with `all` whatever has changed. Returns false if that failed.
    fn save(&mut self, all: bool) -> bool {
        let is_due = |entry: &Entry| {
            entry.kind() != Kind::Run && entry.live.unsaved.is_some() && (all || entry.is_urgent)
        };
        if let Some(archive) = &mut self.archive
            && (all || self.entries.iter().any(is_due))
        {
            let running = self.entries.iter().filter(|entry| entry.state == State::Running).count();
            let most_rows = archive.most_rows(running);
            let mut due = Vec::from_iter(self.entries.iter_mut().filter(|entry| is_due(entry)));
            for live in due
                .iter_mut()
                .map(|entry| &mut entry.live)
                .filter(|it| it.needs_rewriting(most_rows))
            {
                archive.take_back(live);
                live.shorten(most_rows);
            }
            if !archive.save(&mut due, all.then_some(self.now)) {
                return false;
            }
            make_room(archive, &mut self.entries);
            self.has_saved = true;
        }
        true
    }

    /// Of the finished records, only those stay that wait to be saved.
    fn let_go(&mut self) {
        self.entries.retain(|entry| {
            entry.state != State::Finished
                || entry.live.unsaved.is_some() && entry.kind() != Kind::Run
        });
    }

    /// About the memory that its records take.
    pub fn weight(&self) -> usize {
        self.entries.iter().map(|entry| entry.live.weight()).sum()
    }

    fn keep_within_budget(&mut self) {
        if self.weight() <= self.budget_bytes {
            return;
        }
        // Some way below it, so that the next sample need not do this again.
        let aim = self.budget_bytes - self.budget_bytes / 16;
        let mut is_saved = true;
        loop {
            // A disk that has just failed is not waited for at each step.
            is_saved = is_saved && self.save(true);
            self.let_go();
            let Some(excess) = self.weight().checked_sub(aim + 1) else { return };
            if let Relief::Dropped([start, end]) =
                budget::relieve(&mut self.entries, self.archive.as_mut(), excess)
            {
                tracing::warn!("the history has dropped some records: {DROPPED}");
                self.add_outage(start, end, DROPPED);
            }
        }
    }

    /// Finds the jobs and containers that have ended. The next sample finishes their records.
    pub fn look(&mut self) {
        self.entries.iter_mut().for_each(|entry| entry.look(&mut self.cgroups));
    }

    /// Whether a job or container has ended, and a sample is all that its record waits for.
    pub fn wants_a_sample(&self) -> bool {
        let waits =
            |entry: &Entry| matches!(entry.state, State::Gone(_)) && !entry.kind().is_background();
        self.entries.iter().any(waits)
    }

    pub fn wake(&mut self) -> Wake {
        let mut wake = Wake { at: self.next_flush(), folders: Vec::new() };
        for (due, folder) in self.entries.iter_mut().filter_map(Entry::watch) {
            wake.at = wake.at.min(due);
            wake.folders.extend(folder);
        }
        wake
    }

    /// Saves everything. If it cannot, it says what is lost.
    pub fn stop(&mut self) -> Result<(), String> {
        if self.began.is_some() {
            self.flush();
        }
        let Some(trouble) = self.archive.as_ref().and_then(Archive::trouble) else { return Ok(()) };
        let is_lost = |entry: &&Entry| entry.live.unsaved.is_some() && entry.kind() != Kind::Run;
        match self.entries.iter().filter(is_lost).count() {
            0 => Ok(()),
            lost => Err(format!(
                "{lost} records are lost or cut short, since they could not be saved: {trouble}"
            )),
        }
    }
}

/// Keeps the file within its size. Only the recorder can take detail from a running record.
fn make_room(archive: &mut Archive, entries: &mut Entries) {
    let mut bare = Vec::new();
    while let Some(id) = archive.make_room(&bare) {
        entries.forget_routes();
        let has_given = entries.with_id(&id).is_some_and(|entry| {
            budget::shed(entry, Some(archive)) && archive.save(&mut [entry], None)
        });
        bare.extend((!has_given).then_some(id));
    }
}
