//! What the kernel saw when it first met an origin or a mount. `probe` hands these out and
//! `identity` names them. Users choose much of the text, which need not be UTF-8.

use std::path::PathBuf;

/// The cgroups of a task, and its mount namespace if that could be a container's.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct OriginSighting {
    /// The user behind the task. In a user namespace, whoever made the outermost one that is not root's.
    pub uid: u32,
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
