//! Naming a mount as the host knows it.

use std::{
    cmp::Reverse,
    collections::{HashSet, VecDeque},
    io,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use profiler_records::names::{Mount, UNKNOWN};

use super::{
    filesystems::Filesystem, filter::MountFilter, host_mounts::HostMounts, mountinfo::Entry,
    text::label,
};
use crate::sighting::{MountSighting, Place};

/// The name of the kernel's own mounts, which are attached nowhere.
const INTERNAL: &str = "(internal)";

/// How many of the host's former mounts are remembered, for files that are still open on them.
const REMEMBERED: usize = 4096;

pub struct Mounts {
    root: PathBuf,
    host: HostMounts,
    filter: MountFilter,
    /// Newest last.
    former: VecDeque<Entry>,
}

impl Mounts {
    pub fn open(root: &Path, filter: MountFilter) -> io::Result<Self> {
        Ok(Self {
            root: root.into(),
            host: HostMounts::open(root)?,
            filter,
            former: VecDeque::new(),
        })
    }

    /// Catches up with the host's mount table.
    pub fn refresh(&mut self) {
        self.update(HostMounts::refresh);
    }

    fn update(&mut self, read: fn(&mut HostMounts) -> Option<Vec<Entry>>) {
        let Some(before) = read(&mut self.host) else { return };
        let now: HashSet<_> =
            self.host.entries().iter().map(|entry| (entry.id, entry.point.clone())).collect();
        for entry in
            before.into_iter().filter(|entry| !now.contains(&(entry.id, entry.point.clone())))
        {
            self.remember(entry);
        }
    }

    fn remember(&mut self, entry: Entry) {
        if self.former.len() == REMEMBERED {
            self.former.pop_front();
        }
        self.former.push_back(entry);
    }

    /// An id is not reused while a file is open on its mount, so the newest holder is this one.
    fn before_detaching(&self, seen: &MountSighting) -> Option<&Entry> {
        self.former.iter().rfind(|entry| (entry.id, entry.device) == (seen.id, seen.device))
    }

    pub fn set_filter(&mut self, filter: MountFilter) {
        self.filter = filter;
    }

    pub fn is_watched(&self, mount: &Mount) -> bool {
        self.filter.admits_type(&mount.fstype, mount.path == INTERNAL)
            && self.filter.admits_path(&mount.path)
    }

    pub fn name(&mut self, seen: &MountSighting) -> Mount {
        self.refresh();
        // The kernel does not report that a directory above a mount point was renamed.
        if seen.place == Place::Host && own_entry(self.host.entries(), seen).is_none() {
            self.update(HostMounts::reread);
        }
        let table = self.host.entries();
        let path = match seen.place {
            Place::Host => match own_entry(table, seen) {
                Some(entry) => Some(text(&entry.point)),
                // It came and went between two readings of the table.
                None => seen.point.clone().map(|point| {
                    let name = text(&point);
                    self.remember(unlisted(seen, point));
                    name
                }),
            },
            Place::Internal => Some(INTERNAL.into()),
            Place::Other => elsewhere(table, seen),
            Place::Detached => (self.before_detaching(seen))
                .or_else(|| source(table, seen))
                .map(|entry| text(&entry.point)),
        };
        Mount::new(path.unwrap_or_else(|| UNKNOWN.into()), label(&seen.fstype))
    }

    /// Which filesystem the mount shows.
    pub fn filesystem(&mut self, seen: &MountSighting) -> Filesystem {
        self.refresh();
        let former = self.before_detaching(seen).filter(|_| seen.place == Place::Detached);
        let entry = (self.host.entries().iter().chain(former))
            .find(|entry| entry.device == seen.device && entry.fstype == seen.fstype);
        Filesystem::of(&self.root, seen, entry)
    }

    /// The mounts that the host has now.
    pub fn present(&self) -> HashSet<Mount> {
        self.host
            .entries()
            .iter()
            .map(|entry| Mount::new(text(&entry.point), label(&entry.fstype)))
            .collect()
    }
}

fn text(path: &Path) -> String {
    label(path.as_os_str().as_bytes())
}

/// Stands for a mount of the host that no reading of the table had.
fn unlisted(seen: &MountSighting, point: PathBuf) -> Entry {
    Entry {
        id: seen.id,
        device: seen.device,
        root: seen.root.clone().unwrap_or_default(),
        point,
        groups: seen.group.into_iter().collect(),
        fstype: seen.fstype.clone(),
        source: Vec::new(),
        options: Vec::new(),
    }
}

/// The table's entry for a mount of the host. The id may have gone to another mount since, so the
/// path must fit too; the kernel's path is the longer one if process 1 is in a `chroot`.
fn own_entry<'a>(table: &'a [Entry], seen: &MountSighting) -> Option<&'a Entry> {
    let fits = |entry: &Entry| match (&seen.point, entry.point.strip_prefix("/")) {
        (Some(point), Ok(relative)) => point.ends_with(relative),
        _ => true,
    };
    table.iter().find(|entry| entry.id == seen.id && entry.device == seen.device && fits(entry))
}

/// The name of a mount in another namespace.
fn elsewhere(table: &[Entry], seen: &MountSighting) -> Option<String> {
    let top = Path::new("/");
    let is_host_root = || table.iter().any(|it| it.point == top && depth(it, seen) == Some(0));
    match source(table, seen) {
        // A container's root is often mounted on the host as well, under a name that means nothing.
        Some(entry) if seen.point.as_deref() != Some(top) || is_host_root() => {
            Some(text(&entry.point))
        }
        _ => Some(format!("container:{}", text(seen.point.as_ref()?))),
    }
}

/// The host's mount that this one was copied or bound from. Of several that show its directory, a
/// shared peer group proves which; then the same place speaks for one, then the nearest directory.
fn source<'a>(table: &'a [Entry], seen: &MountSighting) -> Option<&'a Entry> {
    let showing = table.iter().rev().filter_map(|entry| Some((entry, depth(entry, seen)?)));
    // `max_by_key` takes the last of equals, and the oldest mount comes first.
    let best = showing.max_by_key(|&(entry, depth)| {
        let same_group = seen.group.is_some_and(|group| entry.groups.contains(&group));
        let same_place = seen
            .point
            .as_ref()
            .is_some_and(|point| point.starts_with(&entry.point) && entry.point.parent().is_some());
        (same_group, same_place, Reverse(depth))
    });
    best.map(|(entry, _)| entry)
}

/// How many directories below the top of the host's mount this one's lies, if it does.
fn depth(entry: &Entry, seen: &MountSighting) -> Option<usize> {
    if entry.device != seen.device || entry.fstype != seen.fstype {
        return None;
    }
    match (&seen.reached_from, &seen.root) {
        (Some(all), _) => all.iter().find(|it| it.id == entry.id).map(|it| it.depth as usize),
        // This cannot tell apart mounts of a server's folders, each of which calls its own `/`.
        (None, Some(root)) => Some(root.strip_prefix(&entry.root).ok()?.components().count()),
        (None, None) => Some(usize::MAX - entry.root.components().count()),
    }
}

#[cfg(test)]
mod tests;
