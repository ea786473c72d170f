//! The calls of one file, folder, program or rank.

use std::ops::{AddAssign, Index, IndexMut};

use profiler_common::{Activity, Class, buckets::REQUEST_SIZES};

use super::errno::Errno;

/// Calls that failed are among the calls and their time, as in a record's totals.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Work {
    pub spent: [Spent; Activity::COUNT],
    pub read: Moved,
    pub written: Moved,
    pub errors: u64,
    /// Of the errors, those of a path that led to nothing.
    pub failed_lookups: u64,
    /// One of the errors that was [grave](Errno::is_grave).
    pub grave_error: Option<Errno>,
    /// Of the bytes read, those known not to have come from the page cache.
    pub fetched_bytes: u64,
    /// With it, only the calls of each class, the bytes, the errors and the sums of time and order hold.
    pub unsplit: Option<Unsplit>,
}

/// Of calls that are known only in sum: those of a file before format 4, and those in no row.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Unsplit {
    pub ns: u64,
    pub sequential: u64,
    pub random: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Spent {
    pub calls: u64,
    pub ns: u64,
}

/// The reads or the writes that succeeded. Each that moved bytes from a known place is also in one
/// of the last three, by where the thread's last such call on the file had ended.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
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

    /// Reads and writes.
    pub fn transfers(&self) -> u64 {
        self[Activity::Read].calls + self[Activity::Write].calls
    }

    pub fn ns(&self) -> u64 {
        let unsplit = self.unsplit.unwrap_or_default().ns;
        self.spent.iter().fold(unsplit, |sum, it| sum.saturating_add(it.ns))
    }

    /// A figure of its row that calls which are known only in sum do not have.
    pub fn known<T>(&self, figure: T) -> Option<T> {
        self.unsplit.is_none().then_some(figure)
    }

    /// Before format 4, a file's size was taken only at its reads.
    pub fn known_size(&self, size_bytes: u64) -> Option<u64> {
        (self.unsplit.is_none() || size_bytes > 0).then_some(size_bytes)
    }

    pub fn sequential(&self) -> u64 {
        self.read.sequential + self.written.sequential + self.unsplit.unwrap_or_default().sequential
    }

    pub fn random(&self) -> u64 {
        let jumps = |it: &Moved| it.forward + it.backward;
        jumps(&self.read) + jumps(&self.written) + self.unsplit.unwrap_or_default().random
    }

    /// Of the reads and writes whose place is known, the share that went on where the last had ended.
    pub fn sequential_share(&self) -> Option<f64> {
        let (sequential, random) = (self.sequential() as f64, self.random() as f64);
        (sequential + random > 0.0).then(|| sequential / (sequential + random))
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
        self.grave_error = self.grave_error.max(other.grave_error);
        self.fetched_bytes += other.fetched_bytes;
        if let Some(more) = other.unsplit {
            let own = self.unsplit.get_or_insert_default();
            own.ns = own.ns.saturating_add(more.ns);
            own.sequential += more.sequential;
            own.random += more.random;
        }
    }
}
