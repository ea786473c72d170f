//! What describes a runtime, and the pieces of names that several share.

use crate::identity::{process::Process, signs::Signs, stores::Stores};

/// Recognises a container at the start of these directory names.
pub type Grammar = fn(&[&str]) -> Option<InCgroup>;
/// Reads the record of the container with this id. It may block.
pub type Record = fn(&Stores, &str) -> Option<Container>;
/// Learns more from a process in the container. It may block.
pub type Inspect = fn(&Process, &Stores, &Container) -> Option<Container>;

#[derive(Debug)]
pub struct Runtime {
    pub name: &'static str,
    pub cgroup: Option<Grammar>,
    pub signs: Option<fn(&Signs) -> Option<Container>>,
    pub record: Option<Record>,
    pub inspect: Option<Inspect>,
}

impl Runtime {
    pub const fn named(name: &'static str) -> Self {
        Self { name, cgroup: None, signs: None, record: None, inspect: None }
    }
}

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
    pub(super) fn new(id: &str, depth: usize) -> Self {
        Self {
            container: Container { id: id.into(), ..Container::default() },
            depth,
            ..Self::default()
        }
    }

    pub(super) fn monitor(id: &str, depth: usize) -> Self {
        Self { is_monitor: true, ..Self::new(id, depth) }
    }
}

/// The id in `PREFIX-ID` or `PREFIX-ID.scope`, as the cgroupfs and systemd drivers write it.
pub fn id_after<'a>(prefix: &str, name: &'a str) -> Option<&'a str> {
    let id = name.strip_prefix(prefix)?.strip_prefix('-')?;
    Some(id.strip_suffix(".scope").unwrap_or(id)).filter(|id| is_hex(id, 64))
}

pub fn is_hex(text: &str, length: usize) -> bool {
    text.len() == length && text.bytes().all(|it| matches!(it, b'0'..=b'9' | b'a'..=b'f'))
}

/// The last part of a path or of an image's reference.
pub fn base_name(path: &str) -> &str {
    path.trim_end_matches('/').rsplit('/').next().unwrap_or_default()
}
