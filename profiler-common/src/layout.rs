//! The keys and values of the maps. `docs/architecture.md` tells how they work together.

use crate::{Field, Interface, Op, Source, buckets::BUCKETS, errnos::Errnos, syscall::Syscall};

/// Stands for an origin (a task's cgroups and container) or a mount. The kernel announces once
/// what each token means.
pub type Token = u64;

pub mod token {
    use super::Token;

    /// Not watched.
    pub const IGNORED: Token = 0;
    /// There was no cell for it.
    pub const OVERFLOW: Token = 1;
    /// The probe could not tell.
    pub const UNKNOWN: Token = 2;

    /// Makes a token of a hash, apart from those above.
    pub const fn from_hash(hash: u64) -> Token {
        hash | 1 << 63
    }
}

/// What is known of a token: the values of the `TOKENS` map.
pub mod verdict {
    pub const ANNOUNCED: u32 = 1;
    pub const IGNORED: u32 = 2;
    /// An origin that is in no job, container or run, and so has no tallies.
    pub const PLAIN: u32 = 3;
}

/// Set before the programs are loaded. The verifier takes these as constants.
#[derive(Clone, Copy)]
#[cfg_attr(not(target_arch = "bpf"), derive(zerocopy::FromBytes, zerocopy::IntoBytes))]
#[repr(C)]
pub struct Constants {
    /// Starts every hash.
    pub seed: u64,
    /// The number of cells.
    pub cells: u32,
    /// The inode number of the host's mount namespace.
    pub host_namespace: u32,
    /// Whether a cgroup under no rule is watched.
    pub watch_by_default: u32,
    /// Bit N is set if files whose `i_mode >> 12` is N are counted.
    pub file_kinds: u32,
    /// The bit of [`Field::TaskAbi`] that marks a 32-bit system call, whose number means another call.
    pub compat_bit: u32,
    /// `O_DIRECT`, which differs between architectures; 0 if the sources of reads are not wanted.
    pub direct_flag: u32,
    pub page_bytes: u32,
    /// The inode number of the daemon's pid namespace.
    pub pid_namespace: u32,
    /// Whether the kernel has the fields that tracepoint mode needs to walk a path.
    pub walks: u32,
    /// `O_NOFOLLOW`, which differs between architectures.
    pub nofollow_flag: u32,
    /// Whether the kernel preempts its own code, so that a hook may have been skipped.
    pub may_skip: u32,
    pub padding: u32,
    /// Indexed by [`Field`].
    pub offsets: [u32; Field::COUNT.next_multiple_of(2)],
    /// Indexed by the system call's number.
    pub syscalls: [Syscall; SYSCALLS],
}

pub const SYSCALLS: usize = 512;

/// The most probes that a site can add. They count as the operations after those of [`Op`].
pub const MAX_SITES: usize = 16;

/// The only value of the `CONTROL` map, which the daemon maps into its memory.
#[repr(C, align(64))]
pub struct Control {
    /// While this stands, what threads and routes have cached is valid. The daemon adds 1 when it
    /// retires cells or tokens; the kernel adds [`Control::MOVED`].
    pub epoch: u64,
    /// Set by the kernel after it adds to `REQUESTS`, and cleared by the daemon before it looks there.
    pub new_requests: u64,
    /// Set by the daemon while `FOLLOWED` may have entries.
    pub following: u64,
    /// Set by the daemon if the end of `task_work_run` is hooked.
    pub sees_task_work: u64,
    /// Set by the daemon if the site wants no names of files.
    pub hides_names: u64,
    /// Keeps the counters below out of the cache line that every call reads.
    pub padding: [u64; 3],
    /// Announcements that found the ring buffer full.
    pub unannounced: u64,
    /// Calls of threads that found no room in the thread tables.
    pub untracked: u64,
    /// Asynchronous requests that found no room, or whose end was not seen.
    pub lost_requests: u64,
    /// Calls whose end was not seen.
    pub lost_ends: u64,
    /// Calls of site probes whose beginning had been evicted.
    pub lost_site_calls: u64,
    /// Processes of runs that found no room in `FOLLOWED`.
    pub unfollowed: u64,
    pub cells: Shares,
    pub tallies: Shares,
    /// The bytes in the ring buffer that tell of tallies and processes.
    pub unread: Shares,
    /// The sum of [`Slot::spilled`].
    pub spilled: u64,
    /// 1 for each slot that a thread holds, so that the daemon need not look into the others.
    pub held: [u8; SLOTS as usize],
}

impl Control {
    /// A task's origin may have changed. Routes stay valid.
    pub const MOVED: u64 = 1 << 32;
}

/// How much of something is in use. The kernel adds, and the daemon takes away.
#[repr(C)]
pub struct Shares {
    pub all: u64,
    pub by_account: [u64; ACCOUNTS],
}

/// Room is shared out among this many accounts, by user id. Account 0 is root's alone.
pub const ACCOUNTS: usize = 1024;

pub const fn account_of(uid: u32) -> u32 {
    if uid == 0 { 0 } else { 1 + uid % (ACCOUNTS as u32 - 1) }
}

/// What one cell counts. With the CPU in the key, no two CPUs write one cache line, and only the
/// pairs in use take room.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(not(target_arch = "bpf"), derive(zerocopy::FromBytes, zerocopy::IntoBytes))]
#[repr(C)]
pub struct CellKey {
    pub origin: Token,
    pub mount: Token,
    pub cpu: u32,
    /// An [`Op`], or [`Op::COUNT`] plus the number of a site probe.
    pub op: u32,
}

/// The counts since the daemon last took them. The kernel adds and the daemon swaps in zero, both
/// atomically, so nothing falls between the two.
#[repr(C, align(64))]
pub struct Cell {
    pub key: CellKey,
    pub account: u32,
    /// Set by the kernel once the key is written, and cleared by the daemon when it frees the cell.
    pub taken: u32,
    /// Added to last, and by at least 1, so the daemon need look no further while it is 0.
    pub ns: u64,
    pub errors: u64,
    /// The sum of `buckets::rate`.
    pub rates: u64,
    /// Its first keys end this cache line. The rest fills the next, which only a failure touches.
    pub errnos: Errnos,
    pub by_interface: [u64; Interface::COUNT],
    pub by_source: [u64; Source::COUNT],
    pub latency: [u32; BUCKETS],
    pub size: [u32; BUCKETS],
    pub throughput: [u32; BUCKETS],
}

/// The first cells, one per operation and site probe, count what got no other cell. They are never free.
pub const OVERFLOW_CELLS: u32 = (Op::COUNT + MAX_SITES) as u32;

/// A cell's index must fit in a route.
pub const CELL_BITS: u32 = 17;
/// In place of a cell's index: the call is not counted.
pub const NO_CELL: u32 = (1 << CELL_BITS) - 1;

/// A call that has begun.
#[derive(Clone, Copy)]
#[cfg_attr(not(target_arch = "bpf"), derive(zerocopy::FromBytes, zerocopy::IntoBytes))]
#[repr(C)]
pub struct Call {
    /// On the monotonic clock. 0 if there is no call.
    pub start_ns: u64,
    pub cell: u32,
    /// An [`Op`].
    pub op: u8,
    /// An [`Interface`].
    pub interface: u8,
    /// How a read's [`Source`] will be told.
    pub rule: u8,
    pub traits: u8,
    /// The index of the [`crate::tally::Tally`] that it uses, or 0.
    pub tally: u32,
    /// A [`crate::Activity`].
    pub activity: u8,
    /// One of [`crate::tally::order`].
    pub order: u8,
    pub padding: u16,
}

impl Call {
    /// Its mount is where a path lookup ends.
    pub const BY_PATH: u8 = 1;
    pub const WAITS_FOR_LOCK: u8 = 2;
    /// A close that has returned, but whose work is not done.
    pub const HELD: u8 = 4;
    /// A hook has seen where its lookup ended.
    pub const LOOKED_UP: u8 = 8;
    /// Others can begin before it ends, so its tally's place in the file has been moved on already.
    pub const OVERLAPS: u8 = 16;
    /// A signal has ended it, and the kernel has yet to decide whether the program will know.
    pub const INTERRUPTED: u8 = 32;
}

/// An asynchronous request in flight: a value of `REQUESTS`, whose key is its address in the kernel.
#[derive(Clone, Copy)]
#[cfg_attr(not(target_arch = "bpf"), derive(zerocopy::FromBytes, zerocopy::IntoBytes))]
#[repr(C)]
pub struct Request {
    pub call: Call,
    /// The submitter's own mark, which tells a second attempt from a new request at the same address.
    pub tag: u64,
    /// The thread that last worked on it.
    pub tid: u32,
    /// A [`Source`].
    pub source: u32,
}

/// What tells whether a thread's read came from the page cache.
#[derive(Clone, Copy)]
#[cfg_attr(not(target_arch = "bpf"), derive(zerocopy::FromBytes, zerocopy::IntoBytes))]
#[repr(C)]
pub struct Reading {
    pub file: u64,
    /// What the thread had fetched, and how often it had slept, when the read began.
    pub before: u64,
    /// For how many more reads from the cache it may be in the middle of a pass through a cold file.
    pub patience: u64,
}

/// What the probes remember of a thread, from its first call until it exits.
#[derive(Clone, Copy)]
#[cfg_attr(not(target_arch = "bpf"), derive(zerocopy::FromBytes, zerocopy::IntoBytes))]
#[repr(C)]
pub struct Thread {
    pub tid: u32,
    pub account: u32,
    /// `origin` and `context` are valid while the next three match the kernel's.
    pub epoch: u64,
    pub cgroups: u64,
    pub namespaces: u64,
    pub origin: Token,
    /// All that the thread adds to the tag of a route.
    pub context: u64,
    /// The verifier allows no arithmetic on a pointer until it has passed through a map.
    pub scratch: u64,
    pub call: Call,
    pub reading: Reading,
    /// The writing half of a call that copies between two files.
    pub second: Call,
    /// A fault can come in the middle of another call.
    pub fault: Call,
    /// The page whose fault is to be tried again, and how long it has taken so far.
    pub retry_address: u64,
    pub retry_ns: u64,
    /// Its process, by the id in the first pid namespace, once the daemon has been told of that. Else 0.
    pub process: u32,
    /// That of the system call that `call` is, where hooks may be skipped.
    pub number: u16,
    /// That of a call that is [`Call::HELD`] or [`Call::INTERRUPTED`].
    pub held_result: i16,
    /// The address of the AIO or io_uring request that it is working on.
    pub request: u64,
    /// All that the thread adds to the tag of a tally, or 0 if it has none.
    pub salt: u64,
    /// Stands for where the last lookup of `call` ended.
    pub looked_up: u64,
    /// How long a call that is [`Call::INTERRUPTED`] took.
    pub interrupted_ns: u64,
}

/// Slots for threads, indexed by the low bits of the thread id.
pub const SLOTS: u32 = 8192;

#[repr(C, align(64))]
pub struct Slot {
    /// The threads that hold the slot or are trying to. One that finds itself alone has it.
    pub claims: u32,
    /// The threads of this slot that live in the `SPILLED` map because it was taken.
    pub spilled: u32,
    pub thread: Thread,
}

const _: () = assert!(size_of::<Cell>() == 576 && size_of::<Slot>() == 256);
