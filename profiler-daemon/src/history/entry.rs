//! A record in memory: whether its subject still runs, and what that uses.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use profiler_records::{
    names::Workload,
    record::{Kind, Record, micros},
};

use super::{
    caller::{Process, Whereabouts},
    gpus::GpuMeter,
    live::Live,
    node::Template,
    subject::{Subject, kind_and_name},
};
use crate::{
    gauges::{Cgroups, Meter, node},
    increments::{Effort, RunSerial, Sample, Scope},
    uptime::Uptime,
};

/// A session or service can run for months. It gets a new record this often, so that the old ones
/// keep points of half a minute, and can expire.
const LONGEST_BACKGROUND: Duration = Duration::from_secs(8 * 3600);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Running,
    /// It was found gone at this moment. The first sample after that has its last calls.
    Gone(Uptime),
    Finished,
}

pub struct Entry {
    pub live: Live,
    pub subject: Subject,
    pub state: State,
    /// Whether the file shows something that a reader could take for the whole of it, and be wrong.
    pub is_urgent: bool,
    /// That of the scope that told its owner.
    pub serial: u64,
    /// Of a run: the processes that may have been its own, and were not followed.
    pub missed: u64,
    /// The user behind its first task.
    user: u32,
    /// Sessions, services and plain cgroups have none.
    meter: Option<Meter>,
    gpus: GpuMeter,
    /// Its cgroup, while it is known to last as long as that.
    folder: Option<PathBuf>,
    /// Whether the sampler has been told of that folder.
    is_watched: bool,
}

impl Entry {
    fn of(live: Live, subject: Subject, meter: Option<Meter>) -> Self {
        let user = live.header().uid.unwrap_or(0);
        let (state, is_urgent, is_watched) = (State::Running, false, false);
        Self {
            live,
            subject,
            state,
            is_urgent,
            serial: 0,
            missed: 0,
            user,
            meter,
            gpus: GpuMeter::default(),
            folder: None,
            is_watched,
        }
    }

    /// For a scope whose first calls are in this sample, and come after `start`.
    pub fn new(scope: &Scope, template: &Template, sample: &Sample, start: Uptime) -> Self {
        let (kind, name) = kind_and_name(&scope.workload);
        let start_us = (micros(sample.time) - (sample.end.0 - start.0)).max(0);
        let mut live = Live::new(Record::new(template.header(kind, name, start_us)), start);
        // A job's first workload is the job's own cgroup, which holds all its steps.
        let Workload { job_id, scheduler, uid, user, .. } = Workload::clone(&scope.workload);
        let job = Workload { job_id, scheduler, uid, user, ..Workload::plain(&scope.job_cgroup) };
        live.workload(if kind == Kind::Job { &job } else { &scope.workload });
        let meter = (!kind.is_background()).then(|| Meter::new(start));
        Self { user: scope.uid, ..Self::of(live, Subject::of(&scope.workload), meter) }
    }

    /// A run's first workload stands for all of it, and has its resources.
    pub fn of_run(serial: RunSerial, caller: Process, template: &Template) -> Self {
        let (now, header) =
            (Uptime::now(), template.header(Kind::Run, "", micros(std::time::SystemTime::now())));
        let mut live = Live::new(Record::new(header), now);
        live.workload(&Workload { uid: Some(caller.uid), ..Workload::default() });
        let meter = Meter::of_run(caller.pid, now);
        Self::of(live, Subject::Run(serial), Some(meter))
    }

    /// Goes on with a record from the file, which ends at `end`. None if it has no workload.
    pub fn resume(record: Record, end: Uptime) -> Option<Self> {
        let first = record.workloads.first()?;
        let mut meter =
            (!record.header.kind.is_background()).then(|| Meter::resuming(&record, end));
        // Whether a container that has no cgroup of its own still runs shows only when it does I/O.
        let id = first.container_id.get(..12).unwrap_or(&first.container);
        if let Some(meter) =
            meter.as_mut().filter(|_| first.job_id.is_empty() && !first.cgroup.contains(id))
        {
            meter.confine_to(None);
        }
        let subject = Subject::of(first);
        Some(Self::of(Live::new(record, end), subject, meter))
    }

    pub fn kind(&self) -> Kind {
        self.live.header().kind
    }

    /// Whose room it takes.
    pub fn holder(&self) -> u32 {
        self.live.header().settled_owner().unwrap_or(self.user)
    }

    /// Whether the scope is of another user's job that has the same id.
    pub fn is_foreign(&self, scope: &Scope) -> bool {
        let owners = self.live.header().settled_owner().zip(scope.workload.ordinary_owner());
        self.kind() == Kind::Job && owners.is_some_and(|(own, other)| own != other)
    }

    /// Whether that job is the later one.
    pub fn is_before(&self, scope: &Scope) -> bool {
        self.is_foreign(scope) && scope.serial > self.serial
    }

    /// Takes in a scope, and returns the place of its workload.
    pub fn meet(&mut self, scope: &Scope) -> u32 {
        if scope.workload.ordinary_owner().is_some() {
            self.serial = self.serial.max(scope.serial);
        }
        let namespace = scope.namespace().filter(|_| self.kind() == Kind::Container);
        if let Some(meter) = self.meter.as_mut().filter(|_| namespace.is_some()) {
            meter.confine_to(namespace);
        }
        self.live.workload(&scope.workload)
    }

    pub fn add_effort(&mut self, effort: &Effort) {
        if self.kind().is_background() {
            return;
        }
        self.live.add_effort(effort);
        self.learn_submission(effort);
        let workload = self.meet(&effort.scope);
        if let Some(meter) = &mut self.meter {
            self.live.add_usage(meter.learn(&self.live.record, workload, effort));
        }
    }

    fn learn_submission(&mut self, Effort { actor, scope, .. }: &Effort) {
        let header = &mut self.live.record.header;
        if header.kind == Kind::Job
            && let Some(told) = actor.variables.submission(&scope.workload)
        {
            header.submission.learn(&told);
            if header.node.cluster.is_empty() {
                header.node.cluster = actor.variables.cluster();
            }
        }
    }

    /// Whether a process that has been requeued so often is of a later attempt.
    pub fn is_before_restart(&self, restarts: u32) -> bool {
        self.live.header().submission.attempt.is_some_and(|attempt| attempt <= restarts)
    }

    /// Whether its job's cgroup lasted for all of the job, so that its return is another attempt.
    pub fn had_whole_job(&self) -> bool {
        self.live.record.workloads.iter().any(|it| matches!(&*it.step, "batch" | "extern"))
    }

    /// Runs again after it had finished. Slurm removes a job's cgroup whenever the node has none of
    /// its steps, and makes it anew, so that one's counters begin again.
    pub fn reopen(&mut self, start: Uptime) {
        if self.kind() == Kind::Job {
            self.meter = Some(Meter::new(start));
        }
        (self.state, self.is_urgent) = (State::Running, true);
        self.live.set_running(true);
    }

    pub fn finish(&mut self) {
        (self.state, self.is_urgent) = (State::Finished, true);
        self.live.set_running(false);
    }

    /// Whether a process that is there is in it, and may set its marks.
    pub fn holds(&self, place: &Whereabouts) -> bool {
        let Some(meter) = self.meter.as_ref().filter(|_| self.state != State::Finished) else {
            return false;
        };
        let Process { pid, uid } = place.process;
        if self.kind() == Kind::Run {
            return meter.follows(pid);
        }
        let is_inside = |all: &[u32]| place.namespace.is_some_and(|own| all.contains(&own));
        (uid == 0 || self.live.header().uid.is_none_or(|owner| owner == uid))
            && self.cgroups().any(|it| place.is_below(it))
            && meter.namespaces().is_none_or(is_inside)
    }

    fn cgroup(&self) -> &str {
        self.live.record.workloads.first().map_or("", |top| &top.cgroup)
    }

    /// Its own, and those of a job's containers that lie outside it.
    fn cgroups(&self) -> impl Iterator<Item = &str> {
        let others = self
            .live
            .record
            .workloads
            .iter()
            .filter(|it| !it.container.is_empty())
            .map(|it| &*it.cgroup);
        let is_outside =
            |it: &&str| self.kind() == Kind::Job && !Path::new(it).starts_with(self.cgroup());
        [self.cgroup()].into_iter().chain(others.filter(is_outside))
    }

    fn is_alive(&mut self, cgroups: &mut Cgroups) -> bool {
        if self.folder.as_ref().is_some_and(|folder| folder.is_dir()) {
            return true;
        }
        self.is_watched = false;
        // With no cgroup to look at, only its calls tell.
        let Some(folders) = cgroups.folders(self.cgroup()) else {
            return self.live.has_news() || self.kind().is_background();
        };
        match self.meter.as_ref().filter(|meter| meter.namespaces().is_some()) {
            // What does I/O needs no looking for until it stops.
            Some(meter) => self.live.has_news() || !meter.confined_processes(&folders).is_empty(),
            None => {
                let outside = self.cgroups().skip(1).filter_map(|it| cgroups.folders(it)).flatten();
                let first = folders.into_iter().chain(outside).next();
                self.folder = first;
                self.folder.is_some()
            }
        }
    }

    /// Notes that it is gone, if it is.
    pub fn look(&mut self, cgroups: &mut Cgroups) {
        if self.state == State::Running && self.kind() != Kind::Run && !self.is_alive(cgroups) {
            self.state = State::Gone(Uptime::now());
        }
    }

    /// Closes the sample at hand. `outlasted` says that every folder that the sampler watches did.
    pub fn close(&mut self, sample: &Sample, outlasted: bool, cgroups: &mut Cgroups) {
        let (kind, has_news) = (self.kind(), self.live.has_news());
        if let Subject::Run(serial) = self.subject {
            if sample.end <= self.live.start() {
                return;
            }
            // Without it, its caller has ended.
            let Some(run) = sample.runs.iter().find(|run| run.serial == serial) else {
                return self.finish();
            };
            self.meter.iter_mut().for_each(|meter| meter.set_processes(&run.processes));
            self.missed = run.missed;
        } else if sample.is_tick && !kind.is_background() && !(outlasted && self.is_watched) {
            self.look(cgroups);
        }
        self.meter.iter_mut().for_each(|meter| meter.inherited = sample.inherited.clone());
        let is_running = self.state == State::Running;
        if is_running
            && self
                .meter
                .as_ref()
                .is_some_and(|it| it.due(&self.live.record, self.live.moved()) <= sample.end)
        {
            self.read_gauges(cgroups, sample.end);
        }
        if is_running {
            self.read_gpus(sample);
        }
        if has_news || is_running && !kind.is_background() {
            self.live.advance(sample.start, sample.end);
        }
        let is_over = matches!(self.state, State::Gone(found) if found <= sample.end);
        if is_over
            || is_running
                && kind.is_background()
                && sample.end - self.live.start() >= LONGEST_BACKGROUND
        {
            self.finish();
        }
    }

    fn read_gpus(&mut self, sample: &Sample) {
        let Self { meter: Some(meter), live, gpus, .. } = self else { return };
        let usage = gpus.read(sample, live.end(), |it| match live.header().kind {
            // One that has ended since the reading is known by its parent.
            Kind::Run => [it.pid, it.parent].into_iter().flatten().any(|pid| meter.follows(pid)),
            _ => {
                let is_inside = |all: &[u32]| it.namespace.is_some_and(|own| all.contains(&own));
                live.record.workloads.first().is_some_and(|top| it.is_below(&top.cgroup))
                    && meter.namespaces().is_none_or(is_inside)
            }
        });
        live.add_usage(Vec::from_iter(usage));
    }

    fn read_gauges(&mut self, cgroups: &mut Cgroups, now: Uptime) {
        if let Some(meter) = &mut self.meter {
            self.live.add_usage(meter.read(&self.live.record, self.live.moved(), cgroups, now));
            self.live.set_node_memory(node::memory());
        }
    }

    /// Reads its resources at once, for the phase or the run that ends with the last sample.
    pub fn settle(&mut self, cgroups: &mut Cgroups) {
        let end = self.live.end();
        self.read_gauges(cgroups, end);
        self.live.advance(end, end);
    }

    /// When it next needs the recorder awake, unless this cgroup goes before.
    pub fn watch(&mut self) -> Option<(Uptime, Option<PathBuf>)> {
        let meter = self.meter.as_ref().filter(|_| self.state != State::Finished)?;
        self.is_watched = self.state == State::Running && self.folder.is_some();
        let due = if self.is_watched {
            meter.due(&self.live.record, self.live.moved())
        } else {
            Uptime(0)
        };
        Some((due, self.folder.clone()))
    }
}
