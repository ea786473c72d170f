//! A job or container that is being recorded: whether it still runs, and what it uses.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use profiler_records::{
    names::Workload,
    record::{Kind, Record},
};

use super::{
    gauges::{Gauges, Meter, Whereabouts},
    live::{Clock, Live},
    node::Origin,
};
use crate::snapshot::Home;

/// A container's last counts come within this time of its end. Later ones are those of its next start.
const AFTERMATH: Duration = Duration::from_secs(10);

/// What the workloads of one record have in common.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Name(Kind, String, String);

impl Name {
    /// None for a workload that is neither in a job nor a container.
    pub fn of(workload: &Workload) -> Option<Self> {
        let Workload { cgroup, container, job_id, scheduler, .. } = workload;
        match (job_id.is_empty(), container.is_empty()) {
            (false, _) => Some(Self(Kind::Job, scheduler.clone(), job_id.clone())),
            (true, false) => Some(Self(Kind::Container, cgroup.clone(), container.clone())),
            (true, true) => None,
        }
    }
}

pub struct Subject {
    pub live: Live,
    meter: Meter,
    /// When it was found to have ended.
    pub ended: Option<Instant>,
    /// Of a record from an earlier daemon that has shown no sign of life yet: when counting began again.
    resumed: Option<Instant>,
}

impl Subject {
    /// A job's first workload is the job's own cgroup, which holds all its steps.
    pub fn new(home: &Arc<Home>, origin: &Origin, clock: Clock, start: Instant) -> Self {
        let Workload { job_id, scheduler, uid, user, container, .. } =
            Workload::clone(&home.workload);
        let (kind, name) = match job_id.is_empty() {
            true => (Kind::Container, &container),
            false => (Kind::Job, &job_id),
        };
        let mut live = Live::new(origin.header(kind, name, clock.at(start)), clock);
        let job = Workload { job_id, scheduler, uid, user, ..Workload::plain(&home.job_cgroup) };
        live.workload(if kind == Kind::Job { &job } else { &home.workload });
        let mut new = Self { live, meter: Meter::new(start), ended: None, resumed: None };
        new.set_home(home);
        new
    }

    /// Goes on with a record that an earlier daemon left running.
    pub fn resume(record: Record, clock: Clock, counting_since: Instant) -> Self {
        let mut meter = Meter::resuming(&record, counting_since);
        // Whether a container that has no cgroup of its own still runs shows only when it does I/O.
        let has_own_cgroup = |it: &Workload| {
            let id = it.container_id.get(..12).unwrap_or(&it.container);
            !it.job_id.is_empty() || it.cgroup.contains(id)
        };
        if !record.workloads.first().is_some_and(has_own_cgroup) {
            meter.confine_to(Some(Vec::new()));
        }
        Self { live: Live::of(record, clock), meter, ended: None, resumed: Some(counting_since) }
    }

    pub fn name(&self) -> Option<Name> {
        Name::of(self.live.record.workloads.first()?)
    }

    fn set_home(&mut self, home: &Home) {
        if let Some((uid, user)) = &home.later_owner {
            self.live.record.header.learn_owner(Some(*uid), user);
        }
        if home.workload.job_id.is_empty() {
            self.meter.confine_to(home.namespaces.clone());
        }
    }

    /// Whether a series that has counted here may go on doing so, with no look at its home.
    pub fn is_settled(&self) -> bool {
        self.ended.is_none() && !self.meter.is_confined()
    }

    /// Whether a process that is there is in it, and may set its marks.
    pub fn holds(&self, place: &Whereabouts) -> bool {
        let is_owner = place.uid == 0 || self.live.header().uid.is_none_or(|uid| uid == place.uid);
        is_owner && self.meter.holds(&self.live.record, place)
    }

    /// Whether the workload's counts since `previous` are its own, and not those of a later one of the same name.
    pub fn takes(&mut self, home: &Home, gauges: &mut Gauges, previous: Instant) -> bool {
        let header = self.live.header();
        let is_job = header.kind == Kind::Job;
        let other = if is_job { home.owner() } else { home.workload.uid };
        if header.settled_owner().zip(other).is_some_and(|(own, other)| own != other) {
            return false;
        }
        self.set_home(home);
        let Some(ended) = self.ended.filter(|_| self.resumed.is_none()) else { return true };
        if !is_job {
            return previous - ended < AFTERMATH && !self.meter.is_alive(&self.live.record, gauges);
        }
        // Slurm removes a job's cgroup whenever the node has none of its steps, and makes it anew.
        self.live.advance(previous);
        self.set_running(true, previous);
        self.meter = Meter::new(previous);
        true
    }

    /// Closes the sample at hand.
    pub fn advance(&mut self, gauges: &mut Gauges, now: Instant, read_now: bool) {
        let has_news = self.live.has_news();
        if self.ended.is_some() && !has_news {
            return;
        }
        // What does I/O needs no looking for until it stops.
        let is_alive = match self.ended {
            None => has_news || self.meter.is_alive(&self.live.record, gauges),
            Some(_) => self.resumed.is_some(),
        };
        if let Some(since) = self.resumed.take_if(|_| is_alive) {
            self.live.skip_to(since);
        }
        if is_alive && (read_now || self.meter.is_due(&self.live.record, now)) {
            if read_now {
                self.live.settle();
            }
            let usage = self.meter.read(&self.live.record, gauges, now);
            self.live.add_usage(usage, gauges.node_memory(now));
        }
        if is_alive || has_news {
            self.live.advance(now);
        }
        self.set_running(is_alive, now);
    }

    pub fn set_running(&mut self, running: bool, now: Instant) {
        self.ended = (!running).then_some(now);
        self.live.record.header.running = running;
        self.live.change();
    }
}
