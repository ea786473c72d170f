//! What the kernel saw when it first met an origin, a mount, a file or a process. `probe` hands these out and
//! `identity` names them. Users choose much of the text, which need not be UTF-8.

use std::{path::PathBuf, sync::Arc};

use profiler_common::{events::Resources, layout::Token};

use crate::uptime::Uptime;

/// The cgroups of a task, and its mount namespace if that could be a container's.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct OriginSighting {
    /// The user behind the task. In a user namespace, whoever made the outermost one that is not root's.
    pub uid: u32,
    /// Its process, by the number on the host.
    pub pid: u32,
    /// The v2 cgroup, and each v1 cgroup that is not its hierarchy's root, in the order of their hierarchies.
    pub cgroups: Vec<CgroupPath>,
    pub namespace: Option<NamespaceSighting>,
}

/// A mount namespace other than the host's, in which the task has a root directory other than the
/// host's. It is seen up to twice for each set of cgroups: at the first call before any program has
/// been executed in it (the runtime at work, or a container older than the daemon), and as the
/// first program is executed.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct NamespaceSighting {
    /// Never used again until the node restarts.
    pub serial: u64,
    /// As in `/proc/PID/ns/mnt`. The kernel reuses these at once.
    pub inode: u32,
    /// The process that was seen, by its number on the host. It may be gone.
    pub pid: u32,
    /// The path of the task's root directory within its filesystem. None if too long.
    pub root: Option<PathBuf>,
    /// The start of the environment that the process was executed with: `NAME=value`, each ended
    /// by a NUL. It can hold secrets, so keep only what is needed.
    pub environment: Vec<u8>,
}

/// A cgroup's path from the real root, whatever cgroup namespace the task or the daemon is in.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CgroupPath {
    /// 0 for v2, else the number in `/proc/PID/cgroup`.
    pub hierarchy: u32,
    /// Empty for the root. Of a very deep or long path, only the directories nearest the root.
    pub directories: Vec<Directory>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Directory {
    pub name: Vec<u8>,
    pub owner: u32,
    pub mode: u16,
}

/// A mount, in whichever namespace a call reached it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MountSighting {
    /// The user behind the task that reached it.
    pub uid: u32,
    pub place: Place,
    /// As in mountinfo. The kernel reuses ids at once.
    pub id: u32,
    pub device: Device,
    /// The peer group that it takes mounts from, or else is in.
    pub group: Option<u32>,
    /// As in mountinfo, such as `fuse.sshfs`.
    pub fstype: Vec<u8>,
    /// Where it is attached; outside the host's namespace, from the task's root. None if too long.
    pub point: Option<PathBuf>,
    /// The directory of its filesystem that it shows. None if too long.
    pub root: Option<PathBuf>,
    /// The host's mounts through which that directory can be reached. None if they were not all found.
    pub reached_from: Option<Vec<Reach>>,
}

/// A mount of the host that shows a directory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reach {
    pub id: u32,
    /// How many directories below the mount's top it lies.
    pub depth: u32,
}

/// Which mount namespace holds a mount.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    Host,
    Other,
    /// None any more: it was unmounted while in use.
    Detached,
    /// None ever: the kernel's own mounts for pipes, sockets and anonymous memory.
    Internal,
}

/// Tells the mounted filesystems apart. A bind mount keeps it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Device {
    pub major: u32,
    pub minor: u32,
}

/// What the calls in a tally are made on, and by whom.
#[derive(Debug)]
pub struct TallySighting {
    pub index: u32,
    /// As in an [`OriginSighting`].
    pub uid: u32,
    pub mount: Token,
    /// The `id` of a [`ProcessSighting`], or 0.
    pub process: u32,
    /// When its first call began.
    pub first: Uptime,
    pub target: Target<Vec<u8>>,
}

/// What some calls were made on. Paths are as the process saw them, and one that is too deep begins with `...`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Target<Path = Arc<str>> {
    File(Path),
    /// The folder itself, or a name in it that was removed, renamed, made a folder or not found.
    Folder(Path),
    /// Files of this folder, for whose names there was no room.
    Within(Path),
    /// There was no room even for a folder's name.
    Unlisted,
    /// It has no path, or none that the record's owner may see, or the site wants no names.
    Nameless,
}

impl<Path> Target<Path> {
    pub fn map<Other>(self, change: impl FnOnce(Path) -> Other) -> Target<Other> {
        match self {
            Self::File(path) => Target::File(change(path)),
            Self::Folder(path) => Target::Folder(change(path)),
            Self::Within(path) => Target::Within(change(path)),
            Self::Unlisted => Target::Unlisted,
            Self::Nameless => Target::Nameless,
        }
    }
}

/// A thread of a process in a job, a container or a run. The kernel may tell the same news twice.
#[derive(Debug)]
pub struct ProcessSighting {
    /// The process's id and the thread's, in the first pid namespace.
    pub id: u32,
    pub tid: u32,
    /// The process's id in the daemon's, or 0. Only with the news that begin it.
    pub pid: u32,
    /// Of the thread alone.
    pub cpu_ns: u64,
    /// When the process was made, on the monotonic clock.
    pub start_ns: u64,
    /// Zero with the news that it has started.
    pub resources: Resources,
    pub news: News,
}

#[derive(Debug)]
pub enum News {
    /// It has executed a program, or was not known. Each argument and variable is ended by a NUL, unless it was cut short.
    Started {
        arguments: Vec<u8>,
        variables: Vec<u8>,
    },
    Forked {
        maker: u32,
    },
    /// It may have another origin.
    Moved,
    /// The thread is ending. Others may tell so after the last.
    Ended {
        is_last: bool,
    },
    /// The thread's CPU time is final.
    Freed,
    /// It may be about to give up memory.
    Holding,
}
