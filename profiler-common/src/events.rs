//! The records of the ring buffer. They say once what a token stands for: first its paths, then
//! the record that completes it.

use crate::{layout::Token, runs::RunId};

pub mod kind {
    /// A [`super::Path`] of an origin in one cgroup hierarchy, from the root down.
    pub const CGROUP: u32 = 1;
    /// A [`super::Path`] to where a mount is attached, from the last component up.
    pub const MOUNT_POINT: u32 = 2;
    /// A [`super::Path`] to the directory of its filesystem that a mount shows or that is an origin's root, from the last component up.
    pub const MOUNT_ROOT: u32 = 3;
    /// An [`super::Origin`].
    pub const ORIGIN: u32 = 4;
    /// A [`super::Mount`].
    pub const MOUNT: u32 = 5;
    /// A piece of the [`super::Environment`] of an origin that could be a container.
    pub const ENVIRONMENT: u32 = 6;
    /// A [`super::Tally`], and its path from the last component up.
    pub const TALLY: u32 = 7;
    /// A [`super::Process`] that has a new program or was not known, with its arguments and variables.
    pub const STARTED: u32 = 8;
    /// A [`super::Process`] that was made by one that is known. It has no token.
    pub const FORKED: u32 = 9;
    /// A [`super::Process`] that is known, and may have a new origin.
    pub const MOVED: u32 = 10;
    /// A [`super::Process`] of which a thread is ending. It has no token.
    pub const ENDED: u32 = 11;
    /// The same, once that thread's CPU time is final.
    pub const FREED: u32 = 12;
    /// A [`super::Process`] that may be about to give up memory. It has no token.
    pub const HOLDING: u32 = 13;
}

/// Begins every record.
#[derive(Clone, Copy)]
#[cfg_attr(not(target_arch = "bpf"), derive(zerocopy::FromBytes, zerocopy::IntoBytes))]
#[repr(C)]
pub struct Header {
    pub token: Token,
    pub kind: u32,
    /// The user behind the task that was seen.
    pub uid: u32,
}

/// The most components of a path.
pub const DEPTH: usize = 32;
/// No component of a path begins past this many bytes. A power of two.
pub const PATH_BYTES: usize = 1024;
/// The longest component, with its NUL.
pub const COMPONENT_BYTES: usize = 256;

#[derive(Clone, Copy)]
#[cfg_attr(not(target_arch = "bpf"), derive(zerocopy::FromBytes, zerocopy::IntoBytes))]
#[repr(C)]
pub struct Path {
    pub header: Header,
    /// Of a cgroup: 0 for v2, else as in `/proc/PID/cgroup`.
    pub hierarchy: u32,
    /// Bytes of `text` in use.
    pub length: u32,
    /// Whether every component is here.
    pub whole: u32,
    pub padding: u32,
    /// Of a cgroup: the owner of each component.
    pub owners: [u32; DEPTH],
    /// Of a cgroup: the permission bits of each component.
    pub modes: [u16; DEPTH],
    /// The components, each ended by a NUL.
    pub text: Text,
}

pub type Text = [u8; PATH_BYTES + COMPONENT_BYTES];

/// Its token is an origin. Text follows it to the end of the record, as in a [`Path`].
#[derive(Clone, Copy)]
#[cfg_attr(not(target_arch = "bpf"), derive(zerocopy::FromBytes, zerocopy::IntoBytes))]
#[repr(C)]
pub struct Tally {
    pub header: Header,
    pub mount: Token,
    /// When its first call began, on the monotonic clock.
    pub first_ns: u64,
    pub index: u32,
    /// As in [`Process`].
    pub process: u32,
    /// One of [`crate::tally::target`].
    pub target: u32,
    /// Whether every component is here.
    pub whole: u32,
}

/// Its token is an origin. [`Resources`] follow it, or if it has started, text to the end of the record: the
/// start of its arguments, and then variables that may give its rank or tell of its job. Each is ended by a NUL.
#[derive(Clone, Copy)]
#[cfg_attr(not(target_arch = "bpf"), derive(zerocopy::FromBytes, zerocopy::IntoBytes))]
#[repr(C)]
pub struct Process {
    pub header: Header,
    /// The CPU time of the thread, and when that was made, on the monotonic clock.
    pub cpu_ns: u64,
    pub start_ns: u64,
    /// Its id and the thread's in the first pid namespace.
    pub id: u32,
    pub tid: u32,
    /// Its id in the daemon's pid namespace, or 0.
    pub pid: u32,
    /// By kind: the bytes of its arguments, the `id` of its maker, or how many threads are left.
    pub number: u32,
}

/// What a process holds, and what one of its threads has used.
#[derive(Clone, Copy, Debug, Default)]
#[cfg_attr(not(target_arch = "bpf"), derive(zerocopy::FromBytes, zerocopy::IntoBytes))]
#[repr(C)]
pub struct Resources {
    /// On the monotonic clock.
    pub time_ns: u64,
    /// Resident anonymous memory, with what it still shares with its maker.
    pub private_bytes: u64,
    pub shared_bytes: u64,
    pub fetched_bytes: u64,
    pub major_faults: u64,
}

/// A power of two.
pub const ARGUMENT_BYTES: usize = 512;

/// The variables in which launchers give a rank. The kernel sends those that begin as one of these
/// does. A launcher comes after those that can start it.
pub const RANK_VARIABLES: [&str; 9] = [
    "SLURM_PROCID=",
    "ALPS_APP_PE=",
    "FLUX_TASK_RANK=",
    "PALS_RANKID=",
    "PMI_RANK=",
    "PMIX_RANK=",
    "MV2_COMM_WORLD_RANK=",
    "OMPI_COMM_WORLD_RANK=",
    "RANK=",
];
/// The last of those is a common word, and counts only beside this.
pub const WORLD_SIZE: &str = "WORLD_SIZE=";

/// How the variables begin in which schedulers tell of a job. The kernel sends those too, by their first 24 bytes.
pub const JOB_VARIABLES: [&str; 16] = [
    "SLURM_JOB_ID=",
    "SLURM_JOB_NAME=",
    "SLURM_JOB_ACCOUNT",
    "SLURM_JOB_PARTITION",
    "SLURM_CLUSTER_NAME=",
    "SLURM_ARRAY_JOB_ID=",
    "SLURM_ARRAY_TASK_ID=",
    "SLURM_RESTART_COUNT=",
    "SLURM_HET_SIZE=",
    "SLURM_JOB_ID_HET_GROUP_0=",
    "PBS_JOBNAME=",
    "PBS_ACCOUNT=",
    "PBS_QUEUE=",
    "LSB_JOBNAME=",
    "LSB_PROJECT_NAME=",
    "LSB_QUEUE=",
];

#[derive(Clone, Copy)]
#[cfg_attr(not(target_arch = "bpf"), derive(zerocopy::FromBytes, zerocopy::IntoBytes))]
#[repr(C)]
pub struct Origin {
    pub header: Header,
    /// Of its mount namespace, if that could be a container's; else 0.
    pub serial: u64,
    pub inode: u32,
    pub pid: u32,
    pub tid: u32,
    pub run: RunId,
    /// 0 if it is watched only because of its run.
    pub in_scope: u16,
}

pub const ENVIRONMENT_PIECE_BYTES: usize = 4096;
/// Only the first 128 KiB of an environment are sent.
pub const ENVIRONMENT_PIECES: u64 = 32;

#[derive(Clone, Copy)]
#[cfg_attr(not(target_arch = "bpf"), derive(zerocopy::FromBytes, zerocopy::IntoBytes))]
#[repr(C)]
pub struct Environment {
    pub header: Header,
    /// Tells apart the pieces of two threads that announce one token at once. In the [`Origin`] too.
    pub tid: u32,
    pub length: u32,
    pub text: [u8; ENVIRONMENT_PIECE_BYTES],
}

/// Which mount namespace holds a mount.
pub mod place {
    pub const HOST: u32 = 0;
    pub const OTHER: u32 = 1;
    /// None any more: it was unmounted while in use.
    pub const DETACHED: u32 = 2;
    /// None ever, as with pipes.
    pub const INTERNAL: u32 = 3;
}

#[derive(Clone, Copy)]
#[cfg_attr(not(target_arch = "bpf"), derive(zerocopy::FromBytes, zerocopy::IntoBytes))]
#[repr(C)]
pub struct Mount {
    pub header: Header,
    pub place: u32,
    pub id: u32,
    /// The major number times 2^20, plus the minor.
    pub device: u32,
    /// The peer group that it is in, or else takes mounts from; 0 if it is private.
    pub group: u32,
    pub fstype: [u8; 32],
    pub subtype: [u8; 64],
    /// How many of `reaches` are in use; more than it holds if they were not all found.
    pub reach_count: u32,
    pub padding: u32,
    /// The host's mounts through which this mount's directory can be reached.
    pub reaches: [Reach; REACHES],
}

/// A power of two.
pub const REACHES: usize = 16;

#[derive(Clone, Copy)]
#[cfg_attr(not(target_arch = "bpf"), derive(zerocopy::FromBytes, zerocopy::IntoBytes))]
#[repr(C)]
pub struct Reach {
    pub id: u32,
    /// How many directories below that mount's top it lies.
    pub depth: u32,
}
