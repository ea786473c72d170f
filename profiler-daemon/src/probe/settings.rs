//! What a site tells `probe`.

use std::{collections::BTreeSet, path::PathBuf};

use profiler_common::Group;

/// How the probes hook the kernel.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Attach {
    /// The cheapest that is exact here: fentry, or kprobe where the kernel preempts, or else tracepoint
    #[default]
    Auto,
    /// On the kernel's own functions: sees the most and costs the least
    Fentry,
    /// Sees as much, and stays exact where the kernel preempts its own code
    Kprobe,
    /// On the entry and exit of system calls
    Tracepoint,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Settings {
    pub attach: Attach,
    /// The subtrees to watch, in any hierarchy. With none, the whole node is watched.
    pub cgroups: Vec<String>,
    /// The subtrees not to watch. The deepest rule on a path holds.
    pub excluded_cgroups: Vec<String>,
    /// The kinds of file, such as `S_IFIFO`, that are looked at beside regular files and directories.
    pub special_files: BTreeSet<u32>,
    pub disabled: Vec<Group>,
    /// At most [`profiler_common::layout::MAX_SITES`].
    pub sites: Vec<Site>,
}

/// A function whose calls a site wants timed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Site {
    pub name: String,
    pub target: Target,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Target {
    Kernel { function: String },
    Library { path: PathBuf, symbol: String },
}
