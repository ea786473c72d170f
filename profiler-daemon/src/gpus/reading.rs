//! The cards at one moment, as plain data.

use std::path::Path;

/// The default stands for a driver that does not answer.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reading {
    pub cards: Vec<Card>,
    /// Whether every card answered, and listed its processes.
    pub is_whole: bool,
}

/// What it does not tell is absent.
#[derive(Clone, Debug, Default, PartialEq)]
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

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Process {
    /// None if it cannot be found from the daemon's pid namespace, or has ended.
    pub pid: Option<u32>,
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

impl Card {
    pub fn claim(&self, is_own: impl Fn(&Process) -> bool) -> Option<Claim> {
        let own = Vec::from_iter(self.processes.iter().filter(|it| is_own(it)));
        (!own.is_empty()).then(|| Claim {
            share: own.len() as f64 / self.processes.len() as f64,
            memory_bytes: own.iter().filter_map(|it| it.memory_bytes).reduce(u64::saturating_add),
        })
    }
}

impl Process {
    pub fn is_below(&self, cgroup: &str) -> bool {
        cgroup.starts_with('/') && self.cgroups.iter().any(|own| Path::new(own).starts_with(cgroup))
    }
}
