//! The counters of one thread on one file or folder, for jobs, containers and runs.

use crate::{Activity, buckets::REQUEST_SIZES};

/// The first stands for none, and is never used.
pub const TALLIES: u32 = 16_384;

/// The kernel takes a free one and announces what it is of. The daemon swaps zeros into its counts.
///
/// To free it, the daemon clears `tag` and then finds no `users`. To use it, a call adds itself to
/// `users` and then finds its `tag`. So one of the two always sees the other.
#[repr(C, align(64))]
pub struct Tally {
    pub tag: u64,
    pub users: u32,
    /// A hash of the names above its file, which tells that from a later one at the same address.
    pub ancestry: u32,
    /// When a call last ended. It is set after the counts, so the daemon need look no further while it is 0.
    pub last_ns: u64,
    /// The greatest that its file is known to have had.
    pub size: u64,
    /// Where the last read and the last write ended, or [`NOWHERE`].
    pub next: [u64; 2],
    pub counts: Counts,
}

/// Pairs are of reads and of writes.
#[derive(Clone, Copy)]
#[cfg_attr(not(target_arch = "bpf"), derive(zerocopy::FromBytes, zerocopy::IntoBytes))]
#[repr(C)]
pub struct Counts {
    pub bytes: [u64; 2],
    pub ns: [u64; Activity::COUNT],
    /// Bytes read from storage or directly.
    pub fetched: u64,
    /// By [`order`].
    pub orders: [[u32; 3]; 2],
    pub sizes: [[u32; REQUEST_SIZES]; 2],
    /// Without those that are in `sizes`.
    pub calls: [u32; Activity::COUNT],
    pub errors: u32,
    pub failed_lookups: u32,
    /// The last [grave](crate::errnos::is_grave) error, or 0.
    pub error_number: u32,
}

const _: () = assert!(size_of::<Tally>() == 320);

/// In place of an offset: it is not known.
pub const NOWHERE: u64 = u64::MAX;

/// Where a read or write begins, seen from the end of the thread's last one on that file.
pub mod order {
    pub const SEQUENTIAL: u8 = 0;
    pub const FORWARD: u8 = 1;
    pub const BACKWARD: u8 = 2;
    pub const UNKNOWN: u8 = 3;
}

/// What a tally is of.
pub mod target {
    pub const FILE: u32 = 0;
    pub const FOLDER: u32 = 1;
    /// The files of a folder that found no room.
    pub const WITHIN: u32 = 2;
    /// Whatever found no room even so.
    pub const UNLISTED: u32 = 3;
    pub const NAMELESS: u32 = 4;
}
