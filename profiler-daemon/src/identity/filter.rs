//! Which mounts are watched.

use std::collections::BTreeSet;

/// Filesystems that hold no files of users.
const SPECIAL: &[&str] = &[
    "autofs",
    "binfmt_misc",
    "bpf",
    "cgroup",
    "cgroup2",
    "configfs",
    "cpuset",
    "debugfs",
    "devpts",
    "devtmpfs",
    "efivarfs",
    "fuse.lxcfs",
    "fusectl",
    "mqueue",
    "nfsd",
    "nsfs",
    "proc",
    "pstore",
    "resctrl",
    "rpc_pipefs",
    "securityfs",
    "selinuxfs",
    "sysfs",
    "tracefs",
];

/// Filesystems whose files are pipes, sockets or devices, and the kinds of those.
const OF_SPECIAL_FILES: &[(&str, &[u32])] = &[
    ("anon_inodefs", &[0]),
    ("devpts", &[libc::S_IFCHR]),
    ("devtmpfs", &[libc::S_IFCHR, libc::S_IFBLK]),
    ("pipefs", &[libc::S_IFIFO]),
    ("sockfs", &[libc::S_IFSOCK]),
];

/// A path stands for the mounts at and below it, and the longest that fits decides. A type stands
/// for its subtypes too: `fuse` for `fuse.sshfs`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct MountFilter {
    /// If there are any, only these are watched.
    pub mounts: Vec<String>,
    /// If there are any, only these are watched.
    pub fstypes: Vec<String>,
    /// Types to watch although they are left out by default.
    pub special: Vec<String>,
    pub excluded_mounts: Vec<String>,
    pub excluded_fstypes: Vec<String>,
}

impl MountFilter {
    /// `internal` is for the kernel's own mounts, whose types include `tmpfs`.
    pub(super) fn admits_type(&self, fstype: &str, internal: bool) -> bool {
        let family = fstype.split('.').next().unwrap_or(fstype);
        let among =
            |types: &[String]| types.iter().any(|listed| listed == fstype || listed == family);
        let wanted = match (internal, SPECIAL.contains(&fstype)) {
            (true, _) => false,
            (false, true) => self.fstypes.iter().any(|listed| listed == fstype),
            (false, false) => self.fstypes.is_empty() || among(&self.fstypes),
        };
        (wanted || self.special.iter().any(|listed| listed == fstype))
            && !among(&self.excluded_fstypes)
    }

    pub(super) fn admits_path(&self, path: &str) -> bool {
        let longest = |rules: &[String]| {
            let rules = rules.iter().map(|rule| rule.trim_end_matches('/'));
            rules
                .filter(|rule| {
                    path.strip_prefix(rule)
                        .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
                })
                .map(str::len)
                .max()
        };
        match (longest(&self.mounts), longest(&self.excluded_mounts)) {
            (None, None) => self.mounts.is_empty(),
            (included, excluded) => included > excluded,
        }
    }

    /// The kinds of pipes, sockets and devices that the probes must look at, which costs every call on one.
    pub fn special_files(&self) -> BTreeSet<u32> {
        let is_listed = |name| self.special.iter().chain(&self.fstypes).any(|it| it == name);
        let listed = OF_SPECIAL_FILES.iter().filter(|(name, _)| is_listed(name));
        listed.flat_map(|(_, kinds)| *kinds).copied().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn list(items: &[&str]) -> Vec<String> {
        items.iter().map(|&item| item.into()).collect()
    }

    #[test]
    fn by_default_tmpfs_is_in_and_proc_pipes_and_anonymous_memory_are_out() {
        let filter = MountFilter::default();
        assert!(filter.admits_type("tmpfs", false) && filter.admits_type("lustre", false));
        assert!(!filter.admits_type("proc", false));
        assert!(!filter.admits_type("pipefs", true) && !filter.admits_type("tmpfs", true));
        assert_eq!(filter.special_files(), [].into());
    }

    #[test]
    fn special_types_add_to_the_others() {
        let filter = MountFilter { special: list(&["proc", "pipefs"]), ..MountFilter::default() };
        assert!(filter.admits_type("proc", false) && filter.admits_type("pipefs", true));
        assert!(filter.admits_type("ext4", false) && !filter.admits_type("sysfs", false));
        assert_eq!(filter.special_files(), [libc::S_IFIFO].into());
    }

    #[test]
    fn a_type_stands_for_its_subtypes_and_exclusion_wins() {
        let filter = MountFilter {
            fstypes: list(&["fuse"]),
            excluded_fstypes: list(&["fuse.sshfs"]),
            ..MountFilter::default()
        };
        assert!(filter.admits_type("fuse.squashfuse", false));
        for fstype in ["fuse.sshfs", "fuse.lxcfs", "fuseblk", "xfs"] {
            assert!(!filter.admits_type(fstype, false), "{fstype}");
        }
    }

    #[test]
    fn the_longest_path_decides_by_whole_components() {
        let filter = MountFilter {
            mounts: list(&["/data", "/data/old/keep/", "container:/"]),
            excluded_mounts: list(&["/data/old"]),
            ..MountFilter::default()
        };
        for path in
            ["/data", "/data/a", "/data/older", "/data/old/keep", "container:/", "container:/tmp"]
        {
            assert!(filter.admits_path(path), "{path}");
        }
        for path in ["/", "/data2", "/data/old", "/data/old/a", "(unknown)"] {
            assert!(!filter.admits_path(path), "{path}");
        }
    }
}
