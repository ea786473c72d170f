//! What is known to be missing from a record, a profile or a history.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::time::Micros;
use crate::word::{NotAWord, Word, goes_by_name};

/// A time in which no daemon was counting. One at the beginning or the end lies outside the record.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Gap {
    pub start_us: Micros,
    pub end_us: Micros,
}

/// What a record lacks from some time on, although a daemon was counting.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Loss {
    pub what: Lack,
    pub since_us: Micros,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Lack {
    /// The node could not count some calls, or not tell whose they were.
    Calls,
    /// Processes of a run were not followed.
    Processes,
    Phases,
    Workloads,
    Mounts,
    /// Points were merged or early load dropped to make room, or lost with a damaged file.
    Timeline,
    /// A later release's.
    Later(Word),
}

impl Lack {
    pub const ALL: [Self; 6] =
        [Self::Calls, Self::Processes, Self::Phases, Self::Workloads, Self::Mounts, Self::Timeline];

    /// Whether the totals are exact all the same.
    pub fn is_detail(self) -> bool {
        matches!(self, Self::Phases | Self::Workloads | Self::Mounts | Self::Timeline)
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Calls => "calls",
            Self::Processes => "processes",
            Self::Phases => "phases",
            Self::Workloads => "workloads",
            Self::Mounts => "mounts",
            Self::Timeline => "timeline",
            Self::Later(word) => word.as_str(),
        }
    }
}

impl FromStr for Lack {
    type Err = NotAWord;

    fn from_str(name: &str) -> Result<Self, NotAWord> {
        let known = Self::ALL.into_iter().find(|lack| lack.name() == name);
        known.map_or_else(|| Word::new(name).map(Self::Later), Ok)
    }
}

goes_by_name!(Lack);

/// A time of which a node's history may lack whole jobs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Outage {
    pub start_us: Micros,
    pub end_us: Micros,
    pub cause: String,
}

/// A node whose record a profile should hold, and does not. It makes the profile partial.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Missing {
    pub node: String,
    pub cause: String,
}
