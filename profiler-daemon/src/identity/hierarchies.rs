//! Where the cgroup hierarchies are mounted.

use std::{
    collections::BTreeMap,
    fs, io,
    path::{Path, PathBuf},
};

use super::{cgroups::Cgroup, mountinfo};

/// The hierarchies whose real root this process can see, by their number; v2 is 0.
#[derive(Clone, Debug, Default)]
pub struct Hierarchies(BTreeMap<u32, PathBuf>);

impl Hierarchies {
    pub fn find(root: &Path) -> io::Result<Self> {
        let mounts = mountinfo::parse(&fs::read(root.join("proc/self/mountinfo"))?);
        let memberships = fs::read(root.join("proc/self/cgroup"))?;
        let found = String::from_utf8_lossy(&memberships);
        let found = found.lines().filter_map(|line| {
            let mut fields = line.split(':');
            let (number, controller) =
                (fields.next()?.parse().ok()?, fields.next()?.split(',').next()?);
            let top = (mounts.iter())
                .filter(|mount| match &mount.fstype[..] {
                    b"cgroup2" => number == 0,
                    b"cgroup" => mount
                        .options
                        .split(|&byte| byte == b',')
                        .any(|option| option == controller.as_bytes()),
                    _ => false,
                })
                .filter_map(|mount| Some(root.join(mount.point.strip_prefix("/").ok()?)))
                // In a cgroup namespace, a mount of `/` may show only a subtree. These files tell.
                .find(|top| match number {
                    0 => top.join("cgroup.procs").exists() && !top.join("cgroup.type").exists(),
                    _ => top.join("release_agent").exists(),
                })?;
            Some((number, top))
        });
        Ok(Self(found.collect()))
    }

    /// `v2`, `hybrid` or `v1`.
    pub fn layout(&self) -> Option<&'static str> {
        match (self.0.contains_key(&0), self.0.keys().any(|&number| number != 0)) {
            (true, false) => Some("v2"),
            (true, true) => Some("hybrid"),
            (false, true) => Some("v1"),
            (false, false) => None,
        }
    }

    /// Where this cgroup is or was, if its hierarchy is visible.
    pub(super) fn folder(&self, cgroup: &Cgroup) -> Option<PathBuf> {
        Some(self.0.get(&cgroup.hierarchy)?.join(&cgroup.path))
    }

    /// The number of each, and where its root is.
    pub(super) fn tops(&self) -> impl Iterator<Item = (u32, &Path)> {
        self.0.iter().map(|(&number, top)| (number, top.as_path()))
    }

    /// Whether some hierarchy has a cgroup of this path.
    pub fn contain(&self, path: &str) -> bool {
        self.folders(path).next().is_some()
    }

    /// The cgroups of this path, that of v2 first.
    pub fn folders(&self, path: &str) -> impl Iterator<Item = PathBuf> {
        let folders = self.0.values().map(move |top| top.join(path.trim_start_matches('/')));
        folders.filter(|folder| folder.is_dir())
    }
}

/// The cgroups directly below this one.
pub fn children(folder: &Path) -> impl Iterator<Item = PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter(|it| it.file_type().is_ok_and(|it| it.is_dir())).map(|it| it.path())
}
