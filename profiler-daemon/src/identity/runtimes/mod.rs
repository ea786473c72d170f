//! Container runtimes: the cgroups they make, the marks they leave in a mount namespace, and the
//! records they keep.

mod apptainer;
mod charliecloud;
mod containerd;
mod crio;
mod docker;
mod enroot;
pub mod kubernetes;
mod lxc;
mod podman;
mod shifter;

use super::{marks::Marks, process::Process, stores::Stores};

/// Recognises a container at the start of these directory names.
type Grammar = fn(&[&str]) -> Option<InCgroup>;
/// Reads the record of the container with this id. It may block.
pub type Record = fn(&Stores, &str) -> Option<Container>;
/// Learns more from a process in the container. It may block.
pub type Inspect = fn(&Process, &Stores, &Container) -> Option<Container>;

#[derive(Debug)]
pub struct Runtime {
    pub name: &'static str,
    cgroup: Option<Grammar>,
    marks: Option<fn(&Marks) -> Option<Container>>,
    pub record: Option<Record>,
    pub inspect: Option<Inspect>,
}

impl Runtime {
    const fn named(name: &'static str) -> Self {
        Self { name, cgroup: None, marks: None, record: None, inspect: None }
    }
}

/// Marks are inherited, so a runtime comes before those that it is usually started from.
static RUNTIMES: [Runtime; 10] = [
    charliecloud::RUNTIME,
    apptainer::RUNTIME,
    enroot::RUNTIME,
    podman::RUNTIME,
    shifter::RUNTIME,
    docker::RUNTIME,
    containerd::RUNTIME,
    crio::RUNTIME,
    kubernetes::RUNTIME,
    lxc::RUNTIME,
];

/// What is known of a container. The rest is empty.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Container {
    pub id: String,
    pub name: String,
    pub image: String,
    pub pod: String,
    pub namespace: String,
}

/// A cgroup that a runtime made.
#[derive(Clone, Debug, Default)]
pub struct InCgroup {
    pub runtime: String,
    pub container: Container,
    pub record: Option<Record>,
    /// How many directories lead to it.
    pub depth: usize,
    /// It holds the process that watches the container, not the container.
    pub is_monitor: bool,
}

impl InCgroup {
    fn new(id: &str, depth: usize) -> Self {
        Self {
            container: Container { id: id.into(), ..Container::default() },
            depth,
            ..Self::default()
        }
    }

    fn monitor(id: &str, depth: usize) -> Self {
        Self { is_monitor: true, ..Self::new(id, depth) }
    }
}

/// The containers and monitors along a path, the innermost first.
pub fn in_path(names: &[&str]) -> impl Iterator<Item = InCgroup> {
    (0..names.len()).rev().filter_map(|at| {
        RUNTIMES.iter().find_map(|runtime| {
            let found = runtime.cgroup?(&names[at..])?;
            let depth = at + found.depth;
            Some(InCgroup { runtime: runtime.name.into(), record: runtime.record, depth, ..found })
        })
    })
}

pub fn marked(marks: &Marks) -> Option<(&'static Runtime, Container)> {
    RUNTIMES.iter().find_map(|runtime| Some((runtime, runtime.marks?(marks)?)))
}

/// The id in `PREFIX-ID` or `PREFIX-ID.scope`, as the cgroupfs and systemd drivers write it.
fn id_after<'a>(prefix: &str, name: &'a str) -> Option<&'a str> {
    let id = name.strip_prefix(prefix)?.strip_prefix('-')?;
    Some(id.strip_suffix(".scope").unwrap_or(id)).filter(|id| is_hex(id, 64))
}

fn is_hex(text: &str, length: usize) -> bool {
    text.len() == length && text.bytes().all(|it| matches!(it, b'0'..=b'9' | b'a'..=b'f'))
}

/// The last part of a path or of an image's reference.
pub fn base_name(path: &str) -> &str {
    path.trim_end_matches('/').rsplit('/').next().unwrap_or_default()
}
