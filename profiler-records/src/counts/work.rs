//! The calls of one file, folder, program or rank.

use std::ops::{AddAssign, Index, IndexMut};

use profiler_common::{Activity, Class, buckets::REQUEST_SIZES};

/// Calls that failed are among the calls and their time, as in a record's totals.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Work {
    pub spent: [Spent; Activity::COUNT],
    pub read: Moved,
    pub written: Moved,
    pub errors: u64,
    /// Of the errors, those of a path that led to nothing.
    pub failed_lookups: u64,
    /// Of the bytes read, those known not to have come from the page cache.
    pub fetched_bytes: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Spent {
    pub calls: u64,
    pub ns: u64,
}

/// The reads or the writes that succeeded. Each that moved bytes from a known place is also in one
/// of the last three, by where the thread's last such call on the file had ended.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Moved {
    pub bytes: u64,
    /// Calls by the bytes that they moved, in the ranges of `REQUEST_BOUNDS`.
    pub sizes: [u64; REQUEST_SIZES],
    /// It began there, or at the start of the file, or it appended.
    pub sequential: u64,
    pub forward: u64,
    pub backward: u64,
}

impl Work {
    pub fn of_class(&self, class: Class) -> Spent {
        let mut sum = Spent::default();
        Activity::ALL.into_iter().filter(|it| it.class() == class).for_each(|it| sum += self[it]);
        sum
    }

    pub fn calls(&self) -> u64 {
        self.spent.iter().map(|it| it.calls).sum()
    }

    pub fn ns(&self) -> u64 {
        self.spent.iter().fold(0, |sum, it| sum.saturating_add(it.ns))
    }

    pub fn bytes(&self) -> u64 {
        self.read.bytes + self.written.bytes
    }
}

impl Index<Activity> for Work {
    type Output = Spent;

    fn index(&self, activity: Activity) -> &Spent {
        &self.spent[activity as usize]
    }
}

impl IndexMut<Activity> for Work {
    fn index_mut(&mut self, activity: Activity) -> &mut Spent {
        &mut self.spent[activity as usize]
    }
}

impl AddAssign for Spent {
    fn add_assign(&mut self, other: Self) {
        self.calls += other.calls;
        self.ns = self.ns.saturating_add(other.ns);
    }
}

impl AddAssign<&Self> for Moved {
    fn add_assign(&mut self, other: &Self) {
        self.bytes += other.bytes;
        self.sizes.iter_mut().zip(other.sizes).for_each(|(own, more)| *own += more);
        self.sequential += other.sequential;
        self.forward += other.forward;
        self.backward += other.backward;
    }
}

impl AddAssign<&Self> for Work {
    fn add_assign(&mut self, other: &Self) {
        self.spent.iter_mut().zip(other.spent).for_each(|(own, more)| *own += more);
        self.read += &other.read;
        self.written += &other.written;
        self.errors += other.errors;
        self.failed_lookups += other.failed_lookups;
        self.fetched_bytes += other.fetched_bytes;
    }
}
