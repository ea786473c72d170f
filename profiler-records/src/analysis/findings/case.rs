//! The places that have one cause in common, and how to name them together.

use std::collections::BTreeMap;

use super::{claim::Claim, place::Place};
use crate::{
    analysis::wall::Window,
    counts::{Activity, Work},
    text::{
        format::{count, duration},
        table::elide,
        terminal::inert,
    },
};

/// A name stands for a case if it has this share of the cost.
pub const MOST: f64 = 2.0 / 3.0;
const NAME_COLUMNS: usize = 200;

#[derive(Default)]
pub struct Case {
    /// Each with the number of its place.
    pub claims: Vec<(usize, Claim)>,
    /// On the clock.
    pub seconds: f64,
    /// The costliest place.
    pub top: Place,
    /// The sums of all places.
    pub work: Work,
    pub files: u64,
    pub path: Option<String>,
    pub folder: Option<String>,
    pub mount: Option<String>,
    pub program: Option<String>,
    pub rank: Option<u32>,
    pub node: Option<String>,
    pub phase: Option<String>,
    pub window: Option<Window>,
}

impl Case {
    /// Its file, its folder or else its mount.
    pub fn name(&self) -> String {
        let known = [&self.folder, &self.path, &self.mount].into_iter().flatten().next();
        known.map_or_else(|| "several mounts".into(), |it| shown(it))
    }

    /// The same, to follow a verb: `/a/b`, `files in /a` or the mount.
    pub fn object(&self) -> String {
        match (&self.path, &self.folder) {
            (Some(path), Some(_)) => {
                format!("files in {} (most of all {})", self.name(), shown(path))
            }
            (Some(_), None) => self.name(),
            (None, Some(_)) => format!("files in {}", self.name()),
            (None, None) => self.name(),
        }
    }

    /// Who did it, to begin a sentence.
    pub fn subject(&self) -> String {
        match (self.program.as_deref().map(shown), self.rank) {
            (Some(program), Some(rank)) => format!("{program} (rank {rank})"),
            (Some(program), None) => program,
            (None, Some(rank)) => format!("Rank {rank}"),
            (None, None) => "The job".into(),
        }
    }

    pub fn calls(&self, activity: Activity) -> String {
        count(self.work[activity].calls as f64)
    }

    /// The mean time of a call.
    pub fn each(&self, activity: Activity) -> String {
        duration(self.work[activity].ns as f64 / 1e9 / self.work[activity].calls.max(1) as f64)
    }

    /// For the end of a sentence that tells only of the costliest file.
    pub fn others(&self) -> String {
        match self.files.saturating_sub(1) {
            0 => String::new(),
            1 => "; one more file fared alike".into(),
            more => format!("; {} more files fared alike", count(more as f64)),
        }
    }
}

/// A user's name, short enough for a sentence.
pub fn shown(name: &str) -> String {
    elide(&inert(name), NAME_COLUMNS)
}

/// The value that has most of the weight, if one has.
pub fn prevailing<T: Ord>(votes: impl IntoIterator<Item = (Option<T>, f64)>) -> Option<T> {
    let mut sums = BTreeMap::<_, f64>::new();
    votes.into_iter().for_each(|(value, weight)| *sums.entry(value).or_default() += weight);
    let all = sums.values().sum::<f64>();
    sums.into_iter().find(|it| it.1 >= MOST * all)?.0
}

/// The deepest path or phase that has this share of the weight, with all below it.
pub fn holder<'a>(votes: impl IntoIterator<Item = (&'a str, f64)>, share: f64) -> Option<&'a str> {
    let (mut sums, mut all) = (BTreeMap::<_, f64>::new(), 0.0);
    for (name, weight) in votes {
        let above = name.match_indices('/').filter(|it| it.0 > 0).map(|(at, _)| &name[..at]);
        above.chain([name]).for_each(|it| *sums.entry(it).or_default() += weight);
        all += weight;
    }
    let holders = sums.into_iter().filter(|it| it.1 >= share * all);
    let depth = |name: &str| name.matches('/').count();
    holders.max_by(|a, b| depth(a.0).cmp(&depth(b.0)).then(a.1.total_cmp(&b.1))).map(|it| it.0)
}
