//! Tells the calls that storage served from those that a cache did.

use serde::{Deserialize, Serialize};

use crate::counts::{Class, Histogram, Op, OpCounters, Source};

/// On real hardware, a small call that a cache serves is quicker than this.
pub const USUAL_WAIT_NS: u32 = 32_000;
/// Copying so many bytes can take as long again.
const COPIED_BYTES: u64 = 16 << 10;
/// Listing a large folder from the cache takes as long as so many small calls.
const LISTING: u64 = 32;
/// Fewer waits than one in so many calls are those of a busy CPU, unless they are very long.
const CALLS_PER_STRAY_WAIT: u64 = 100;
const LONG_WAIT_US: u64 = 100_000;

/// Whether a filesystem of this type has anything behind it but memory.
pub fn reaches_storage(fstype: &str) -> bool {
    !["", "tmpfs", "ramfs", "devtmpfs", "hugetlbfs", "proc", "sysfs", "cgroup", "cgroup2"]
        .contains(&fstype)
}

/// Operations that ask about the same of storage. They are stored by their place here.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Need {
    Read,
    Write,
    Fsync,
    Lookup,
    Change,
    /// NFS writes a file back as it is closed, and Lustre tells its metadata server.
    Close,
}

impl Need {
    pub const ALL: [Self; 6] =
        [Self::Read, Self::Write, Self::Fsync, Self::Lookup, Self::Change, Self::Close];

    /// None for what does not wait for storage. A lock waits for another process.
    pub fn of(op: Op) -> Option<Self> {
        use Op::{Access, Close, Getxattr, Open, Readdir, Readlink, Stat, Statfs};
        Some(match (op, op.class()) {
            (Open | Stat | Readdir | Getxattr | Readlink | Access | Statfs, _) => Self::Lookup,
            (Close, _) => Self::Close,
            (_, Class::Read | Class::Fault) => Self::Read,
            (_, Class::Write) => Self::Write,
            (_, Class::Sync) => Self::Fsync,
            (_, Class::Metadata) => Self::Change,
            (_, Class::Descriptor) => return None,
        })
    }

    pub fn name(self) -> &'static str {
        ["read", "write", "fsync", "lookup", "change", "close"][self as usize]
    }

    /// For a sentence.
    pub fn plural(self) -> &'static str {
        ["reads", "writes", "syncs", "lookups", "metadata changes", "closes"][self as usize]
    }

    /// About the seconds for which so much keeps modest storage busy. They put unlike loads in one order.
    pub fn weigh(self, stored: f64, waits: f64) -> f64 {
        match self {
            Self::Read | Self::Write => stored / 500e6 + waits * 50e-6,
            Self::Fsync => stored * 2e-3,
            Self::Lookup | Self::Change | Self::Close => stored * 0.2e-3,
        }
    }
}

/// Some calls of one operation.
#[derive(Default)]
pub struct Counted {
    pub errors: u64,
    pub bytes: u64,
    pub ns: u64,
    pub latency: Histogram,
    pub by_source: [u64; Source::COUNT],
    /// The age of a call that has not returned.
    pub pending_ns: u64,
}

impl From<&OpCounters> for Counted {
    fn from(it: &OpCounters) -> Self {
        let by_source = it.transfers.as_ref().map_or_else(Default::default, |it| it.by_source);
        let OpCounters { errors, ns, latency, .. } = *it;
        Self { errors, bytes: it.bytes(), ns, latency, by_source, pending_ns: 0 }
    }
}

/// The calls of one need. They are stored in the order of these fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Demand {
    pub need: Need,
    /// These two count what a cache served too.
    pub calls: u64,
    pub bytes: u64,
    /// The calls that waited for storage, and their time.
    pub waits: u64,
    pub wait_us: u64,
    /// What storage had to do, now or later: bytes of reads and writes, and otherwise calls.
    pub stored: u64,
    /// The greatest age that a call was seen to have before it returned.
    pub pending_us: u64,
}

impl Demand {
    /// A small call that took `wait_ns` has waited for storage.
    pub fn of(op: Op, counted: &Counted, wait_ns: u32) -> Option<Self> {
        let Counted { errors, bytes, ns, latency, by_source, pending_ns } = counted;
        let (need, calls) = (Need::of(op)?, latency.iter().sum::<u64>());
        let size = bytes / calls.max(1);
        let work = if op == Op::Readdir { LISTING } else { 1 + size / COPIED_BYTES };
        let bar_ns = u64::from(wait_ns).saturating_mul(work);
        let (mut waits, share) = slower_than(latency, bar_ns);
        let mut wait_us = (*ns as f64 * share / 1e3) as u64;
        let [cached, fetched, direct, unknown] = *by_source;
        let is_stray = waits < calls / CALLS_PER_STRAY_WAIT && wait_us < waits * LONG_WAIT_US;
        if direct > bytes / 2 {
            (waits, wait_us) = (calls, ns / 1000);
        } else if is_stray || cached > 0 && cached == *bytes {
            (waits, wait_us) = (0, 0);
        }
        let stored = match (op, need) {
            (Op::Fault, _) => waits * 4096,
            (_, Need::Read) => fetched + direct + unknown.min(waits.saturating_mul(size)),
            (_, Need::Write) => *bytes,
            (Op::Unlink | Op::Mkdir | Op::Rmdir | Op::Rename | Op::Link, _) => {
                waits.max(calls.saturating_sub(*errors))
            }
            // These often change nothing, and then they are as quick as a lookup.
            (_, Need::Change) => match slower_than(latency, bar_ns / 4).0 {
                changes if changes > calls / 2 => changes,
                _ => waits,
            },
            _ => waits,
        };
        let pending_us = pending_ns / 1000;
        Some(Self { need, calls, bytes: *bytes, waits, wait_us, stored, pending_us })
    }

    /// Whether caches served all of it.
    pub fn is_idle(&self) -> bool {
        self.waits | self.stored | self.pending_us == 0
    }

    pub fn weight(&self) -> f64 {
        self.need.weigh(self.stored as f64, self.waits as f64)
    }

    /// Whether these are writes that the page cache took, and that storage gets later.
    pub fn is_deferred(&self) -> bool {
        self.need == Need::Write && self.waits <= self.calls / 2
    }

    pub fn add(&mut self, more: &Self) {
        for (sum, more) in [
            (&mut self.calls, more.calls),
            (&mut self.bytes, more.bytes),
            (&mut self.waits, more.waits),
            (&mut self.wait_us, more.wait_us),
            (&mut self.stored, more.stored),
        ] {
            *sum = sum.saturating_add(more);
        }
        self.pending_us = self.pending_us.max(more.pending_us);
    }
}

/// How many calls took at least so long, and their share of the time.
fn slower_than(latency: &Histogram, bar_ns: u64) -> (u64, f64) {
    let first = (bar_ns / 1000).max(2).next_power_of_two().ilog2() as usize;
    let (mut slow, mut slow_time, mut time) = (0, 0.0, 0.0);
    for (bucket, &calls) in latency.iter().enumerate().filter(|it| *it.1 > 0) {
        let own = calls as f64 * (1_u64 << bucket) as f64;
        time += own;
        if bucket >= first {
            (slow, slow_time) = (slow + calls, slow_time + own);
        }
    }
    (slow, if slow > 0 { slow_time / time } else { 0.0 })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::testing::calls;

    /// The waits and what is stored, of calls of these numbers, sizes and times.
    fn demand(op: Op, source: Source, all: &[(u64, u64, u64)]) -> (u64, u64) {
        let mut sum = OpCounters::default();
        all.iter().for_each(|&(count, bytes, ns)| sum += &calls(op, count, bytes, ns));
        let mut counted = Counted { by_source: [0; Source::COUNT], ..Counted::from(&sum) };
        counted.by_source[source as usize] = if op == Op::Read { sum.bytes() } else { 0 };
        let it = Demand::of(op, &counted, USUAL_WAIT_NS).unwrap();
        (it.waits, it.stored)
    }

    #[test]
    fn what_a_cache_serves_is_no_load_even_if_a_busy_cpu_holds_some_of_it_up() {
        let opens = [(100_000, 0, 2000), (300, 0, 4_000_000)];
        assert_eq!(demand(Op::Open, Source::Unknown, &opens), (0, 0));
        assert_eq!(demand(Op::Create, Source::Unknown, &opens), (0, 0));
        assert_eq!(demand(Op::Read, Source::Cache, &[(10, 4096, 9_000_000)]), (0, 0));
        assert_eq!(demand(Op::Read, Source::Unknown, &[(10, 1 << 20, 200_000)]), (0, 0));
        assert_eq!(demand(Op::Readdir, Source::Unknown, &[(1000, 0, 400_000)]), (0, 0));
        assert_eq!(demand(Op::Fsync, Source::Unknown, &[(1000, 0, 1500)]), (0, 0));
    }

    #[test]
    fn what_storage_must_do_is_load_however_quickly_the_call_returns() {
        assert_eq!(demand(Op::Write, Source::Unknown, &[(10, 1 << 20, 300_000)]), (0, 10 << 20));
        assert_eq!(demand(Op::Unlink, Source::Unknown, &[(500, 0, 5000)]), (0, 500));
        assert_eq!(demand(Op::Create, Source::Unknown, &[(500, 0, 12_000)]), (0, 500));
        assert_eq!(demand(Op::Read, Source::Direct, &[(10, 4096, 20_000)]), (10, 40_960));
        assert_eq!(demand(Op::Read, Source::Unknown, &[(10, 4096, 900_000)]), (10, 40_960));
        assert_eq!(demand(Op::Stat, Source::Unknown, &[(80, 0, 900), (20, 0, 300_000)]), (20, 20));
    }
}
