//! The maps with which the probes follow a command and its descendants.

/// Tells apart the runs that are followed at one time. 0 is none.
pub type RunId = u16;

/// Processes that can be followed at once, over all runs.
pub const FOLLOWED: u32 = 16_384;
/// Files that the kernel can count at once, over all runs.
pub const FILES: u32 = 8192;
/// Runs at one time.
pub const RUNS: u32 = 1024;

/// A value of `FOLLOWED`, whose key is a process's id in the daemon's pid namespace. The two differ
/// for the process that asked for a run: its children are in the run, and it is not.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(not(target_arch = "bpf"), derive(zerocopy::FromBytes, zerocopy::IntoBytes))]
#[repr(C)]
pub struct Followed {
    pub own: Membership,
    pub children: Membership,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(not(target_arch = "bpf"), derive(zerocopy::FromBytes, zerocopy::IntoBytes))]
#[repr(C)]
pub struct Membership {
    /// A [`RunId`].
    pub run: u32,
    /// The user who will read the run's profile.
    pub owner: u32,
}

/// A key of `FILES`: a hash of the file, then its run, then two bits that are 0. A call in progress
/// keeps its [`order`] in those.
pub mod file_key {
    use super::RunId;

    pub const ORDER_BITS: u64 = 3;

    pub const fn new(hash: u64, run: RunId) -> u64 {
        (hash | 1) << 18 | of_the_rest(run)
    }

    /// Counts the run's files that have no entry. The daemon makes it.
    pub const fn of_the_rest(run: RunId) -> u64 {
        (run as u64) << 2
    }

    pub const fn run(key: u64) -> RunId {
        (key >> 2) as RunId
    }
}

/// Whether a call begins where the thread's last one on that file ended.
pub mod order {
    pub const UNKNOWN: u64 = 0;
    pub const SEQUENTIAL: u64 = 1;
    pub const RANDOM: u64 = 2;
}

/// A value of `FILES`: the reads and writes that succeeded.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(not(target_arch = "bpf"), derive(zerocopy::FromBytes, zerocopy::IntoBytes))]
#[repr(C)]
pub struct FileCounts {
    /// Reads, then writes.
    pub calls: [u64; 2],
    pub bytes: [u64; 2],
    pub ns: u64,
    pub sequential: u64,
    pub random: u64,
    /// Bytes read from storage or directly.
    pub fetched: u64,
    /// The greatest that the file had when it was read.
    pub size: u64,
}
