//! What a record is of.

use std::{cmp::Ordering, collections::BTreeMap, str::FromStr};

use serde::{Deserialize, Serialize};

use super::{memory::MemoryMeasure, submission::Submission, time::Micros};
use crate::{
    names::ROOT,
    word::{NotAWord, Word, goes_by_name},
};

pub type Tags = BTreeMap<String, String>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    /// With all its steps and containers.
    Job,
    /// One that is in no job.
    Container,
    /// A command under `iolens run`, with its descendants.
    Run,
    /// A login, or another unit in a user's slice.
    Session,
    /// A unit of the system.
    Service,
    /// Whatever is in none of the others.
    Cgroup,
    /// A later release's.
    Later(Word),
}

impl Kind {
    pub const ALL: [Self; 6] =
        [Self::Job, Self::Container, Self::Run, Self::Session, Self::Service, Self::Cgroup];
    /// Those that are listed only when they are asked for.
    pub const BACKGROUND: [Self; 3] = [Self::Session, Self::Service, Self::Cgroup];

    pub fn name(&self) -> &str {
        match self {
            Self::Job => "job",
            Self::Container => "container",
            Self::Run => "run",
            Self::Session => "session",
            Self::Service => "service",
            Self::Cgroup => "cgroup",
            Self::Later(word) => word.as_str(),
        }
    }

    pub fn is_background(self) -> bool {
        Self::BACKGROUND.contains(&self)
    }
}

impl FromStr for Kind {
    type Err = NotAWord;

    fn from_str(name: &str) -> Result<Self, NotAWord> {
        let known = Self::ALL.into_iter().find(|kind| kind.name() == name);
        known.map_or_else(|| Word::new(name).map(Self::Later), Ok)
    }
}

goes_by_name!(Kind);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Header {
    /// Random, and the same in every copy of the record.
    pub id: String,
    pub kind: Kind,
    /// The job's id, the container's label, the run's program, the unit or the cgroup's path.
    pub name: String,
    /// The owner. A record without one is for operators alone.
    pub uid: Option<u32>,
    pub user: String,
    /// Of a run.
    pub command: Vec<String>,
    /// Of a run: as a shell gives it, so 128 plus the number of a signal that ended it.
    pub exit_status: Option<i32>,
    pub start_us: Micros,
    /// While it runs, the time of the last sample.
    pub end_us: Micros,
    pub running: bool,
    /// The usual length of a point. Marks and gaps cut points short.
    pub resolution_us: Micros,
    /// How far the node's clock was ahead. It has been taken off every time in the record.
    pub clock_offset_us: Micros,
    #[serde(flatten)]
    pub node: Node,
    pub tags: Tags,
    #[serde(default)]
    pub memory_measure: MemoryMeasure,
    /// On its node, a small call that took so long has waited for storage. 0 in a record that has no load.
    #[serde(default)]
    pub wait_ns: u32,
    #[serde(flatten)]
    pub submission: Submission,
}

impl Header {
    /// Its name, or the number of a job that has a SLUID for that.
    pub fn number(&self) -> &str {
        if self.submission.job_number.is_empty() { &self.name } else { &self.submission.job_number }
    }

    /// As its scheduler shows it, such as `4711_2.0`.
    pub fn job_id(&self) -> String {
        // PBS and LSF have the task in the id.
        let part = self.submission.part_id().filter(|_| !self.name.ends_with(']'));
        let id = part.unwrap_or_else(|| self.number().into());
        if self.submission.step.is_empty() { id } else { format!("{id}.{}", self.submission.step) }
    }

    /// The order of lists: by start, and then by number, since an array's tasks begin within one sample.
    pub fn order(&self, other: &Self) -> Ordering {
        let [own, other] = [self, other].map(|it| {
            (it.start_us, it.number().len(), it.number(), &it.node.name, it.end_us, &it.id)
        });
        own.cmp(&other)
    }

    /// Whether that is its own id or name, or the id of its family.
    pub fn answers_to(&self, id: &str) -> bool {
        [&self.name, self.number()].contains(&id)
            || self.submission.family() == Some(id)
            || self.submission.part_id().is_some_and(|own| own == id)
    }

    /// The owner's name, or else their number, or else a dash.
    pub fn owner(&self) -> String {
        match (self.user_name(), self.uid) {
            ("", Some(uid)) => uid.to_string(),
            ("", None) => "-".into(),
            (name, _) => name.into(),
        }
    }

    /// The owner, if that can no longer change. A job looks like root's while only its scheduler has run.
    pub fn settled_owner(&self) -> Option<u32> {
        self.uid.filter(|&uid| uid != 0 || self.kind != Kind::Job)
    }

    /// The owner's name, or nothing. Root's needs no lookup, which may have been given up; and only
    /// root has been seen in a job that has no owner.
    pub fn user_name(&self) -> &str {
        let is_roots = self.uid.map_or(self.kind == Kind::Job, |uid| uid == 0);
        if is_roots && self.user.is_empty() { ROOT } else { &self.user }
    }

    /// Takes in what another record of its job tells of the job.
    pub fn learn_from(&mut self, other: &Self) {
        self.learn_owner(other.uid, &other.user);
        self.submission.learn(&other.submission);
        if self.node.cluster.is_empty() {
            self.node.cluster.clone_from(&other.node.cluster);
        }
        self.start_us = self.start_us.min(other.start_us);
        self.end_us = self.end_us.max(other.end_us);
    }

    /// Takes the owner that a part of it has.
    pub fn learn_owner(&mut self, uid: Option<u32>, user: &str) {
        let is_open = self.settled_owner().is_none();
        let is_unnamed = self.uid == uid && self.user.is_empty();
        if uid.is_some() && (is_open && self.uid != uid || is_unnamed) {
            (self.uid, self.user) = (uid, user.into());
        }
    }
}

/// What makes records comparable.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Node {
    /// Its producer name, which by default is its host name.
    #[serde(rename = "node")]
    pub name: String,
    /// Empty if it is not known.
    #[serde(default)]
    pub cluster: String,
    pub kernel: String,
    pub cpu: String,
    pub cpus: u32,
    pub memory_bytes: u64,
    /// Of iolens.
    pub version: String,
    /// `fentry`, `kprobe` or `tracepoint`.
    pub attach: String,
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::Record;

    #[test]
    fn root_is_called_root_though_its_name_was_not_looked_up() {
        let name = |kind, uid| {
            let header =
                Header { kind, uid, user: String::new(), ..Record::of_job("1", "a").header };
            header.user_name().to_owned()
        };
        assert_eq!([name(Kind::Run, Some(0)), name(Kind::Job, None)], ["root"; 2]);
        assert_eq!([name(Kind::Job, Some(7)), name(Kind::Service, None)], [""; 2]);
    }
}
