//! The maps with which the probes follow a command and its descendants.

/// Tells apart the runs that are followed at one time. 0 is none.
pub type RunId = u16;

/// Processes that can be followed at once, over all runs.
pub const FOLLOWED: u32 = 16_384;
/// Runs at one time.
pub const RUNS: u32 = 1024;

/// A value of `FOLLOWED`, whose key is a process's id in the daemon's pid namespace. The two differ
/// for the process that asked for a run: its children are in the run, and it is not.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(not(target_arch = "bpf"), derive(zerocopy::FromBytes, zerocopy::IntoBytes))]
#[repr(C)]
pub struct Followed {
    pub own: RunId,
    pub children: RunId,
}
