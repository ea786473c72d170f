//! A row of a report.

use std::cmp::Reverse;

use serde::{Serialize, Serializer};

use crate::counts::{Work, WorkCounts};

#[derive(Clone, Debug, Default)]
pub struct Merged<T> {
    /// Its key, and what only its table has.
    pub own: T,
    pub work: Work,
    /// Whether some of its calls may be in another row.
    pub is_short: bool,
    pub is_rest: bool,
}

/// By time, and then by bytes. The least is the costliest.
pub fn order(work: &Work) -> Reverse<(u64, u64)> {
    Reverse((work.ns(), work.bytes()))
}

impl<T> Merged<T> {
    pub fn counts(&self) -> WorkCounts {
        if self.is_rest { WorkCounts::of_rest(&self.work) } else { WorkCounts::new(&self.work) }
    }
}

impl<T: Serialize> Serialize for Merged<T> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Shown<'a, T> {
            #[serde(flatten)]
            own: &'a T,
            may_be_short: bool,
            #[serde(flatten)]
            counts: WorkCounts,
        }
        Shown { own: &self.own, may_be_short: self.is_short, counts: self.counts() }.serialize(out)
    }
}
