//! Which mounts are watched.

use std::{collections::BTreeSet, fs, path::Path, sync::mpsc, thread, time::Duration};

use regex_lite::Regex;

use super::{mountinfo, text::label};

/// A path may lead into a filesystem that hangs.
const PATIENCE: Duration = Duration::from_secs(2);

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
/// for its subtypes too: `fuse` for `fuse.sshfs`. In a path, `*` stands for any part of one name.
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
        let fstype = &*fstype.to_lowercase();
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
        let longest =
            |rules: &[String]| rules.iter().filter_map(|rule| depth_within(rule, path)).max();
        match (longest(&self.mounts), longest(&self.excluded_mounts)) {
            (None, None) => self.mounts.is_empty(),
            (included, excluded) => included > excluded,
        }
    }

    /// With the paths that its paths lead to, if those are links.
    pub fn through_links(mut self) -> Self {
        for rules in [&mut self.mounts, &mut self.excluded_mounts] {
            let (answers, answered) = mpsc::channel();
            for rule in rules.iter().filter(|it| it.starts_with('/')).cloned() {
                let answers = answers.clone();
                // Without a thread, the path stands as it is.
                let _ = thread::Builder::new().spawn(move || answers.send(fs::canonicalize(rule)));
            }
            drop(answers);
            let real = std::iter::from_fn(|| answered.recv_timeout(PATIENCE).ok()).flatten();
            let real = BTreeSet::from_iter(real.map(|it| label(it.as_os_str().as_encoded_bytes())));
            rules.extend(Vec::from_iter(real.into_iter().filter(|it| !rules.contains(it))));
        }
        self
    }

    /// What it names and the host does not have now, in sentences.
    pub fn doubts(&self, root: &Path) -> Vec<String> {
        let mounts =
            mountinfo::parse(&fs::read(root.join("proc/self/mountinfo")).unwrap_or_default());
        let points =
            Vec::from_iter(mounts.iter().map(|it| label(it.point.as_os_str().as_encoded_bytes())));
        let mut all = Vec::new();
        for (key, rules) in
            [("include.mounts", &self.mounts), ("exclude.mounts", &self.excluded_mounts)]
        {
            let fits = |rule: &str| points.iter().any(|point| depth_within(rule, point).is_some());
            for rule in rules.iter().filter(|it| it.starts_with('/') && !fits(it)) {
                let own =
                    Self { mounts: vec![rule.clone()], ..Self::default() }.through_links().mounts;
                if !own.iter().any(|it| fits(it)) {
                    let around =
                        points.iter().filter_map(|it| Some((depth_within(it, rule)?, it))).max();
                    let around = around.map_or("/", |it| it.1);
                    all.push(format!(
                        "{key} has {rule}, but nothing is mounted at or below it now; it is a part of the mount {around}"
                    ));
                }
            }
        }
        let types = BTreeSet::from_iter(mounts.iter().map(|it| label(&it.fstype).to_lowercase()));
        let is_mounted = |name: &&String| {
            types.iter().any(|it| it == *name || it.split('.').next() == Some(name))
        };
        for name in self.fstypes.iter().filter(|it| !is_mounted(it)) {
            all.push(format!(
                "include.fstypes has {name}, but no mount has that type now; see /proc/mounts"
            ));
        }
        all
    }

    /// The kinds of pipes, sockets and devices that the probes must look at, which costs every call on one.
    pub fn special_files(&self) -> BTreeSet<u32> {
        let is_listed = |name| self.special.iter().chain(&self.fstypes).any(|it| it == name);
        let listed = OF_SPECIAL_FILES.iter().filter(|(name, _)| is_listed(name));
        listed.flat_map(|(_, kinds)| *kinds).copied().collect()
    }
}

/// How many names the rule has, if the path is at or below it.
fn depth_within(rule: &str, path: &str) -> Option<usize> {
    let is_name = |it: &&str| !it.is_empty() && *it != ".";
    let fits = |(rule, name): (&str, &str)| {
        let pattern = || Vec::from_iter(rule.split('*').map(regex_lite::escape)).join(".*");
        rule == name
            || rule.contains('*')
                && Regex::new(&format!("^{}$", pattern())).is_ok_and(|it| it.is_match(name))
    };
    let [rules, names] = [rule, path].map(|it| Vec::from_iter(it.split('/').filter(is_name)));
    let is_within = rules.len() <= names.len() && rules.iter().copied().zip(names).all(fits);
    (is_within && rule.starts_with('/') == path.starts_with('/')).then_some(rules.len())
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
    fn a_link_or_a_star_counts_what_it_leads_to_and_a_path_that_is_no_mount_is_doubted() {
        let folder = tempfile::tempdir().unwrap();
        let link = folder.path().join("link").display().to_string();
        std::os::unix::fs::symlink("/proc", &link).unwrap();
        let mounts = list(&[&link, "/data*/.//", "/proc/self"]);
        let filter =
            MountFilter { mounts, fstypes: list(&["proc", "lsutre"]), ..MountFilter::default() };
        let doubts = filter.doubts("/".as_ref());
        let filter = filter.through_links();

        assert_eq!(
            ["/proc", "/data2/a", "/dat"].map(|it| filter.admits_path(it)),
            [true, true, false]
        );
        assert!(!doubts.iter().any(|it| it.contains("link")), "{doubts:?}");
        for expected in ["/proc/self, but nothing", "part of the mount /proc", "has lsutre"] {
            assert!(doubts.iter().any(|it| it.contains(expected)), "{doubts:?}");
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
