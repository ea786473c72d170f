//! Sorts each snapshot's changes into records, and saves those.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
    time::{Duration, Instant, SystemTime},
};

use profiler_records::{
    names::OVERFLOW,
    record::{Header, Micros, Record, Summary, micros},
};
use serde::{Deserialize, Serialize};

use super::{
    Error, Process, RunRecord, Settings,
    disk::Disk,
    gauges::{Gauges, Whereabouts},
    live::{Clock, Live, MOST_CELLS},
    marks::{self, Early},
    node::{Origin, uptime_us},
    runs::Runs,
    subjects::{Name, Subject},
};
use crate::snapshot::{self, Home, RunSerial, Series, SeriesId, Snapshot};

/// No count stays unsaved for longer. It leaves a second of the ten that are promised.
const FLUSH_PERIOD: Duration = Duration::from_millis(9500);
/// An ended record stays at hand for this long, for its last counts.
const AT_HAND: Duration = Duration::from_secs(300);
/// Ended records that are held while they cannot be saved. The oldest go.
const MOST_UNSAVED: usize = 1024;
/// About what a cell of a point takes in the file.
const CELL_BYTES: u64 = 48;

const OVERFLOWED: &str = "some I/O of the last day counted under (overflow), so jobs may lack it or be missing; raise `limits.series`";

fn is_recent(moment: Option<Instant>) -> bool {
    moment.is_some_and(|it| it.elapsed() < Duration::from_secs(24 * 3600))
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Listing {
    pub jobs: Vec<Summary>,
    /// Why the list may be incomplete.
    pub trouble: Option<String>,
}

/// A series as it last was.
struct Seen {
    series: Arc<Series>,
    /// The key of the subject that its last counts went to.
    subject: Option<u64>,
}

pub struct Recorder {
    pub origin: Origin,
    pub runs: Runs,
    disk: Option<Disk>,
    gauges: Gauges,
    /// In the order of their beginnings.
    subjects: BTreeMap<u64, Subject>,
    newest: HashMap<Name, u64>,
    last_key: u64,
    seen: BTreeMap<SeriesId, Seen>,
    early: Early,
    /// When calls last went to `(overflow)`, which has no record.
    overflowed: Option<Instant>,
    /// When the last snapshot was taken, and when the records were last saved.
    observed: Option<Instant>,
    flushed: Instant,
}

impl Recorder {
    pub fn new(settings: Settings) -> Self {
        Self {
            origin: Origin::new(&settings),
            runs: Runs::default(),
            disk: settings.storage.map(Disk::new),
            gauges: Gauges::default(),
            subjects: BTreeMap::new(),
            newest: HashMap::new(),
            last_key: 0,
            seen: BTreeMap::new(),
            early: Early::default(),
            overflowed: None,
            observed: None,
            flushed: Instant::now(),
        }
    }

    pub fn observe(&mut self, snapshot: &Snapshot) {
        self.observe_for(snapshot, |_| false, |_| false);
    }

    /// Resources are read at once for the subjects and runs that the two tests pick.
    fn observe_for(
        &mut self,
        snapshot: &Snapshot,
        picks_subject: impl Fn(&Subject) -> bool,
        picks_run: impl Fn(&snapshot::Run) -> bool,
    ) {
        let now = snapshot.clock;
        if snapshot.sequence == 0 {
            return;
        }
        // A sample that a caller asked for can arrive after a later one, which has all its counts.
        if let Some(last) = self.observed.filter(|&last| last >= now) {
            let picked = self.subjects.values_mut().filter(|subject| picks_subject(subject));
            picked.for_each(|subject| subject.advance(&mut self.gauges, last, true));
            let picked = snapshot.runs.iter().filter(|run| picks_run(run));
            return picked.for_each(|run| self.runs.read(run.serial, &mut self.gauges, last));
        }
        let previous = self.observed.replace(now);
        self.origin.interval_us = snapshot.interval.as_micros() as Micros;
        if previous.is_none() {
            self.origin.node.attach = snapshot.attach.into();
            self.flush(now);
        }
        self.runs.observe(snapshot, &mut self.gauges, picks_run);
        if self.disk.is_none() {
            return;
        }
        self.sort_changes(snapshot, previous.unwrap_or(now));
        for subject in self.subjects.values_mut() {
            let read_now = picks_subject(subject);
            subject.advance(&mut self.gauges, now, read_now);
        }
        if now + snapshot.interval - self.flushed > FLUSH_PERIOD {
            self.flush(now);
        }
    }

    fn sort_changes(&mut self, snapshot: &Snapshot, previous: Instant) {
        let mut homes = HashMap::new();
        for series in &snapshot.series {
            let (before, key) = match self.seen.get(&series.id) {
                Some(seen) if Arc::ptr_eq(&seen.series, series) => continue,
                Some(seen) => {
                    let has_same_owner = Arc::ptr_eq(&seen.series.workload, &series.workload);
                    (Some(Arc::clone(&seen.series)), seen.subject.filter(|_| has_same_owner))
                }
                None => (None, None),
            };
            let is_settled = |key: &u64| self.subjects.get(key).is_some_and(Subject::is_settled);
            let key = key.filter(is_settled).or_else(|| {
                let name = Name::of(&series.workload)?;
                if homes.is_empty() {
                    homes.extend(snapshot.homes.iter().map(|it| (Arc::as_ptr(&it.workload), it)));
                }
                let home = homes.get(&Arc::as_ptr(&series.workload))?;
                Some(self.subject_for(name, home, snapshot, previous))
            });
            if let Some(subject) = key.and_then(|key| self.subjects.get_mut(&key)) {
                subject.live.add(before.as_ref(), series);
            } else if series.workload.cgroup == OVERFLOW
                && !is_recent(self.overflowed.replace(snapshot.clock))
            {
                tracing::warn!("{OVERFLOWED}");
            }
            self.seen.insert(series.id, Seen { series: Arc::clone(series), subject: key });
        }
        if self.seen.len() > snapshot.series.len() {
            self.seen.retain(|id, _| snapshot.series.binary_search_by_key(id, |it| it.id).is_ok());
        }
    }

    /// The key of the subject that takes the workload's counts, which begins at `start` if it is new.
    fn subject_for(&mut self, name: Name, home: &Arc<Home>, at: &Snapshot, start: Instant) -> u64 {
        if let Some(&key) = self.newest.get(&name)
            && let Some(known) = self.subjects.get_mut(&key)
        {
            if known.takes(home, &mut self.gauges, start) {
                return key;
            }
            known.set_running(false, at.clock);
        }
        let mut new = Subject::new(home, &self.origin, Clock(at.clock, micros(at.time)), start);
        if let Some(phase) = self.early.take(|place| new.holds(place)) {
            new.live.mark(&phase);
        }
        self.admit(name, new)
    }

    fn admit(&mut self, name: Name, subject: Subject) -> u64 {
        self.last_key += 1;
        self.subjects.insert(self.last_key, subject);
        self.newest.insert(name, self.last_key);
        self.last_key
    }

    /// Takes up the records that an earlier daemon left running.
    fn resume(&mut self, now: Instant) {
        let Some(disk) = &mut self.disk else { return };
        let own: HashSet<_> = self.subjects.values().map(|it| &it.live.header().id).collect();
        let left = disk.read(|store| store.list(|it| it.running && !own.contains(&it.id)));
        let load = |it: Summary| disk.read(|store| store.load(&it.header.id)).flatten();
        for record in Vec::from_iter(left.into_iter().flatten().filter_map(load)) {
            let clock = Clock(Instant::now(), micros(SystemTime::now()));
            let is_of_this_boot = record.header.end_us > clock.1 - uptime_us();
            let mut subject = Subject::resume(record, clock, now);
            match subject.name().filter(|name| is_of_this_boot && !self.newest.contains_key(name)) {
                Some(name) => drop(self.admit(name, subject)),
                // It ended with the node, or a new record has begun while the file could not be opened.
                None => {
                    subject.set_running(false, now);
                    self.last_key += 1;
                    self.subjects.insert(self.last_key, subject);
                }
            }
        }
    }

    pub fn flush(&mut self, now: Instant) {
        self.flushed = now;
        if self.disk.as_mut().is_some_and(Disk::open) {
            self.resume(now);
        }
        self.recover();
        let Some(disk) = &mut self.disk else { return };
        let (max_bytes, max_age) = (disk.settings().max_bytes, disk.settings().max_age);
        // The running records leave half of the room to the finished ones.
        let running = self.subjects.values().filter(|it| it.ended.is_none()).count().max(1);
        let most_cells = MOST_CELLS.min((max_bytes / 2 / CELL_BYTES) as usize / running);
        for live in self.subjects.values_mut().map(|subject| &mut subject.live) {
            live.settle();
            if live.unsaved.is_some() && live.is_too_long(most_cells, true) {
                let saved = disk.read(|store| store.points(&live.header().id));
                saved.into_iter().for_each(|saved| live.take_back(saved));
                live.shorten(most_cells);
            }
        }
        let lives = self.subjects.values().map(|subject| &subject.live);
        let changed = lives.filter_map(|it| Some((&it.record, &it.sums, it.unsaved.as_ref()?)));
        let oldest = SystemTime::now().checked_sub(max_age).map_or(0, micros);
        if disk.write(|store| store.update(changed).and(store.trim(oldest, max_bytes))) {
            self.subjects.values_mut().for_each(|subject| subject.live.was_saved());
        }
        self.let_go(now);
    }

    /// Makes up for what was lost with a damaged file. Totals are whole; earlier points become one.
    fn recover(&mut self) {
        if self.disk.as_mut().is_some_and(|disk| std::mem::take(&mut disk.was_lost)) {
            self.subjects.values_mut().for_each(|subject| subject.live.take_back(Vec::new()));
        }
    }

    fn let_go(&mut self, now: Instant) {
        let ended = self.subjects.values().filter(|it| it.ended.is_some());
        let mut excess = ended.count().saturating_sub(MOST_UNSAVED);
        let mut lost = 0;
        self.subjects.retain(|_, subject| {
            let Some(ended) = subject.ended else { return true };
            let is_saved = subject.live.unsaved.is_none();
            if excess == 0 && (!is_saved || now - ended < AT_HAND) {
                return true;
            }
            excess = excess.saturating_sub(1);
            lost += usize::from(!is_saved);
            false
        });
        self.newest.retain(|_, key| self.subjects.contains_key(key));
        if lost > 0 {
            tracing::warn!(
                "the history has dropped {lost} finished records that it could not save"
            );
        }
    }

    pub fn list(&mut self, wanted: impl Fn(&Header) -> bool) -> Listing {
        let Some(disk) = &mut self.disk else {
            let trouble = "this node keeps no history: `enabled` is false under [history]";
            return Listing { jobs: Vec::new(), trouble: Some(trouble.into()) };
        };
        // What is saved is listed from the file, or retention would seem not to apply to it.
        let lives = self.subjects.values_mut().map(|subject| &mut subject.live);
        let unsaved = lives.filter(|live| live.unsaved.is_some());
        let mut jobs: Vec<_> = unsaved.map(Live::summary).collect();
        let own: HashSet<_> = jobs.iter().map(|it| it.header.id.clone()).collect();
        jobs.retain(|it| wanted(&it.header));
        let saved = disk.read(|store| store.list(|it| !own.contains(&it.id) && wanted(it)));
        jobs.extend(saved.into_iter().flatten());
        jobs.sort_by_key(|it| it.header.start_us);
        let trouble =
            disk.trouble.as_ref().map(|it| format!("the history is not being saved: {it}"));
        let trouble = trouble.or(is_recent(self.overflowed).then(|| OVERFLOWED.into()));
        self.recover();
        Listing { jobs, trouble }
    }

    pub fn load(&mut self, id: &str) -> Option<Record> {
        let disk = self.disk.as_mut()?;
        let mut lives = self.subjects.values_mut().map(|subject| &mut subject.live);
        let record = match lives.find(|live| live.header().id == id) {
            Some(live) => Some(live.whole(disk.read(|store| store.points(id)).unwrap_or_default())),
            None => disk.read(|store| store.load(id)).flatten(),
        };
        self.recover();
        record
    }

    pub fn run(&mut self, at: &Snapshot, run: RunSerial, end: bool) -> Result<RunRecord, Error> {
        self.observe_for(at, |_| false, |it| end && it.serial == run);
        self.runs.record(run, end)
    }

    /// Returns the names of the records that are now in the phase.
    pub fn mark(&mut self, at: &Snapshot, by: Process, name: String) -> Result<Vec<String>, Error> {
        let place = Whereabouts::of(by).ok_or(crate::sampler::Refusal::Stranger)?;
        let holds = |subject: &Subject| subject.ended.is_none() && subject.holds(&place);
        self.observe_for(at, holds, |run| run.processes.contains(&by.pid));

        let is_own = |live: &Live| live.header().uid == Some(by.uid);
        let own =
            self.subjects.values().filter(|it| holds(it) || it.ended.is_none() && is_own(&it.live));
        let own = own.map(|it| &it.live).chain(self.runs.all().filter(|live| is_own(live)));
        let totals = own.map(|live| live.record.totals.len()).sum();
        if self.disk.is_some() && !self.subjects.values().any(holds) {
            self.early.hold(place.clone(), name.clone(), at.clock);
        }
        let subjects = self.subjects.values_mut().filter(|it| holds(it)).map(|it| &mut it.live);
        let outcomes = subjects.chain(self.runs.holding(by.pid)).map(|live| {
            marks::mark(live, &name, totals)?;
            let header = live.header();
            Ok(format!("{} {}", header.kind.name(), header.name).trim_end().to_owned())
        });
        // One record's limit must not keep the mark from the others.
        Vec::from_iter(outcomes).into_iter().collect()
    }
}
