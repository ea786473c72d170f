//! Who did the I/O, and where. Users choose much of this text: it is valid UTF-8 of bounded size,
//! but may hold any character, so each output escapes it in its own way.

use serde::{Deserialize, Serialize};

/// Stands for the workloads or mounts that could not get a series of their own.
pub const OVERFLOW: &str = "(overflow)";
/// Stands for the workloads or mounts that could not be named.
pub const UNKNOWN: &str = "(unknown)";
/// The user whose id is 0.
pub const ROOT: &str = "root";

/// A job step, container, unit, session or plain cgroup. `cgroup` and `container` identify it.
/// What does not apply is empty.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Workload {
    /// The workload's own cgroup path.
    pub cgroup: String,
    /// The container's name, else its image's, else its short id.
    pub container: String,
    /// The job's id as its scheduler writes it; not always a number.
    pub job_id: String,
    pub scheduler: String,
    pub step: String,
    /// The owner.
    pub uid: Option<u32>,
    pub user: String,
    pub runtime: String,
    pub container_id: String,
    pub image: String,
    pub pod: String,
    pub pod_uid: String,
    pub namespace: String,
    pub unit: String,
}

impl Workload {
    /// A workload known by its cgroup alone.
    pub fn plain(cgroup: impl Into<String>) -> Self {
        Self { cgroup: cgroup.into(), ..Self::default() }
    }

    /// Its owner, unless that is root. A job looks like root's while only its scheduler has run.
    pub fn ordinary_owner(&self) -> Option<u32> {
        self.uid.filter(|&uid| uid != 0)
    }

    /// A short name for people, such as `job 42.0 ior (alice)`. Two workloads can share one.
    pub fn title(&self) -> String {
        let job = match (&*self.job_id, &*self.step) {
            ("", _) => String::new(),
            (id, "") => format!("job {id}"),
            (id, step) => format!("job {id}.{step}"),
        };
        let name = match (&*job, &*self.container, &*self.unit) {
            ("", "", "") => &self.cgroup,
            ("", "", _) => &self.unit,
            _ => &self.container,
        };
        let user = if self.user.is_empty() { String::new() } else { format!("({})", self.user) };
        let parts = [&*job, name, &user].into_iter().filter(|part| !part.is_empty());
        parts.collect::<Vec<_>>().join(" ")
    }
}

/// A mount point as the host knows it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Mount {
    /// An absolute path, `container:` and a path, [`OVERFLOW`] or [`UNKNOWN`].
    pub path: String,
    /// Empty for [`OVERFLOW`], and for [`UNKNOWN`] if the type is unknown too.
    pub fstype: String,
}

impl Mount {
    pub fn new(path: impl Into<String>, fstype: impl Into<String>) -> Self {
        Self { path: path.into(), fstype: fstype.into() }
    }
}
