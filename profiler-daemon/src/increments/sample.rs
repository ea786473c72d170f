//! The increments of one sample, as plain data.

use std::{
    sync::Arc,
    time::{Duration, SystemTime},
};

use foldhash::HashMap;
use profiler_records::counts::Op;

use super::{
    detail::{Detail, Effort},
    scope::{RunSerial, Scope, Volume},
};
use crate::{calls::Calls, gpus, identity::Elders, uptime::Uptime};

/// A sample can have several of one scope, volume and operation, since each CPU counts for itself.
#[derive(Debug)]
pub struct Increment {
    pub scope: Arc<Scope>,
    pub volume: Arc<Volume>,
    pub op: Op,
    pub calls: Calls,
    /// The age of a call that has not returned, or 0.
    pub pending_ns: u64,
    /// The scope's run, and those around it.
    pub runs: Box<[RunSerial]>,
}

/// The calls that a site probe saw.
#[derive(Debug)]
pub struct ProbeIncrement {
    pub scope: Arc<Scope>,
    pub probe: Arc<str>,
    pub calls: Calls,
}

/// A command that is followed, with the runs inside it.
#[derive(Debug)]
pub struct Run {
    pub serial: RunSerial,
    /// In rising order.
    pub processes: Vec<u32>,
    /// Processes of any run that the kernel had no room to follow, since this one began.
    pub missed: u64,
}

/// By the id of each known process, the bytes that it got from its maker and may still share with that.
pub type Inherited = Arc<HashMap<u32, u64>>;

/// Every call that finished from one moment to another.
#[derive(Debug)]
pub struct Sample {
    pub start: Uptime,
    pub end: Uptime,
    /// The wall clock at its end.
    pub time: SystemTime,
    pub interval: Duration,
    /// `fentry`, `kprobe` or `tracepoint`.
    pub attach: &'static str,
    /// False for one that a caller asked for between two ticks.
    pub is_tick: bool,
    pub increments: Vec<Increment>,
    pub probes: Vec<ProbeIncrement>,
    /// Of jobs, containers and runs.
    pub details: Vec<Detail>,
    pub efforts: Vec<Effort>,
    pub inherited: Inherited,
    pub runs: Vec<Run>,
    /// In the order of time. Empty on a node without a driver.
    pub gpus: Vec<gpus::Timed>,
    /// Whether it has the first counts of some scope.
    pub has_new_scope: bool,
    /// From when calls are known to have gone uncounted, if some have.
    pub lost_since: Option<Uptime>,
    /// Present if it has only some of the calls of its time, as the first sample does. They are what
    /// was at work before its end.
    pub elders: Option<Elders>,
}

impl Sample {
    pub fn new(start: Uptime, end: Uptime, interval: Duration, attach: &'static str) -> Self {
        Self {
            start,
            end,
            time: SystemTime::now(),
            interval,
            attach,
            is_tick: true,
            increments: Vec::new(),
            probes: Vec::new(),
            details: Vec::new(),
            efforts: Vec::new(),
            inherited: Inherited::default(),
            runs: Vec::new(),
            gpus: Vec::new(),
            has_new_scope: false,
            lost_since: None,
            elders: None,
        }
    }

    /// Becomes one with the samples that follow it. No count is lost, but when each was made.
    pub fn absorb(mut self, later: impl IntoIterator<Item = Self>) -> Self {
        let mut all = std::mem::take(&mut self.increments);
        for mut sample in later {
            all.append(&mut sample.increments);
            self.details.append(&mut sample.details);
            self.efforts.append(&mut sample.efforts);
            let lost_since = self.lost_since.or(sample.lost_since);
            let Self { start, details, efforts, .. } = self;
            self = Self { start, lost_since, details, efforts, ..sample };
        }
        let mut places = HashMap::<_, usize>::default();
        for more in all {
            let key = (more.scope.serial, more.volume.serial, more.op, more.runs.clone());
            match *places.entry(key).or_insert(self.increments.len()) {
                at if at == self.increments.len() => self.increments.push(more),
                at => {
                    let sum = &mut self.increments[at];
                    sum.calls.absorb(&more.calls);
                    sum.pending_ns = sum.pending_ns.max(more.pending_ns);
                }
            }
        }
        self
    }
}
