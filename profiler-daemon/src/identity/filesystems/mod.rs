//! Which filesystem a mount shows, in words that every node agrees on. Only `/proc` is read, so a
//! server that is gone blocks nothing.

mod nfs;
mod sources;
#[cfg(test)]
mod tests;

use std::path::Path;

use super::{mountinfo::Entry, text};
use crate::sighting::{Device, MountSighting};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Filesystem {
    /// Its family, a colon, and what tells it from others of that family.
    Shared(String),
    Local(Device),
    /// Of a shared type, but it does not show which one it is.
    Unknown,
}

/// Shared types whose mounts carry no name that holds on other nodes.
const NAMELESS: [&str; 9] = [
    "afs",
    "dvs",
    "fuse.ceph-fuse",
    "fuse.daos",
    "fuse.juicefs",
    "fuse.sshfs",
    "gfs2",
    "ocfs2",
    "pvfs2",
];

impl Filesystem {
    /// `entry` is any of the host's mounts of the same device.
    pub(super) fn of(root: &Path, seen: &MountSighting, entry: Option<&Entry>) -> Self {
        let (family, name) = match &*text::label(&seen.fstype) {
            "nfs" | "nfs4" => ("nfs", nfs::name(root, seen.device)),
            "lustre" => ("lustre", entry.and_then(sources::lustre)),
            "gpfs" => ("gpfs", entry.and_then(sources::gpfs)),
            "ceph" => ("ceph", entry.and_then(sources::ceph)),
            "cifs" | "smb3" => ("smb", entry.and_then(sources::smb)),
            "beegfs" => ("beegfs", entry.and_then(sources::beegfs)),
            "panfs" => ("panfs", entry.and_then(sources::panfs)),
            "wekafs" => ("wekafs", entry.and_then(sources::wekafs)),
            "fuse.glusterfs" => ("glusterfs", entry.and_then(sources::glusterfs)),
            other if NAMELESS.contains(&other) => return Self::Unknown,
            _ => return Self::Local(seen.device),
        };
        name.filter(|name| !name.is_empty()).map_or(Self::Unknown, |name| {
            Self::Shared(text::bounded(format!("{family}:{name}"), text::MAX_NAME_BYTES))
        })
    }
}
