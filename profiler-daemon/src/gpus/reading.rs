//! The cards at one moment, as plain data.

use std::{path::Path, sync::Arc, time::Duration};

use profiler_records::record::usage::sum;
use serde::{Deserialize, Serialize};

use crate::uptime::Uptime;

/// The default stands for a driver that does not answer.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Reading {
    pub cards: Vec<Card>,
    /// Whether every card answered, and listed its processes.
    pub is_whole: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Timed {
    pub reading: Arc<Reading>,
    pub time: Uptime,
    /// It says nothing of a moment that is further than this from its own.
    pub reach: Duration,
}

/// What it does not tell is absent.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Card {
    pub index: u32,
    pub uuid: String,
    pub model: String,
    /// The share of time in which a kernel ran.
    pub utilisation: Option<f64>,
    pub watts: Option<f64>,
    pub used_bytes: Option<u64>,
    pub total_bytes: Option<u64>,
    pub processes: Vec<Process>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Process {
    /// None if it cannot be found from the daemon's pid namespace.
    pub pid: Option<u32>,
    pub parent: Option<u32>,
    /// One for each hierarchy, as labels.
    pub cgroups: Vec<String>,
    /// Its mount namespace.
    pub namespace: Option<u32>,
    pub memory_bytes: Option<u64>,
}

/// What some of a card's processes have of it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Claim {
    /// Their share of its processes.
    pub share: f64,
    pub memory_bytes: Option<u64>,
}

impl Timed {
    /// How much of this time it speaks for.
    pub fn covers(&self, from: Uptime, to: Uptime) -> Duration {
        let earliest = Uptime(self.time.0 - self.reach.as_micros() as i64);
        to.min(self.time + self.reach) - from.max(earliest)
    }
}

impl Card {
    /// `own` are some of its processes.
    pub fn claim(&self, own: &[&Process]) -> Claim {
        Claim {
            share: own.len() as f64 / self.processes.len().max(1) as f64,
            memory_bytes: own.iter().map(|it| it.memory_bytes).fold(None, sum),
        }
    }
}

impl Process {
    pub fn is_below(&self, cgroup: &str) -> bool {
        cgroup.starts_with('/') && self.cgroups.iter().any(|own| Path::new(own).starts_with(cgroup))
    }
}
