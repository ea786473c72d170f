//! Turns what the kernel saw into names.

mod actors;
mod cgroups;
mod containers;
mod elders;
mod filesystems;
mod filter;
mod hierarchies;
mod host_mounts;
mod jobs;
mod lookups;
mod memory;
mod mountinfo;
mod mounts;
mod node;
mod process;
mod programs;
mod rules;
mod runtimes;
mod schedulers;
mod settings;
mod signs;
mod stores;
mod submission;
#[cfg(test)]
mod tests;
mod text;
mod workloads;

pub use self::{
    actors::{Actor, Rank, task_of},
    process::{host_name, mount_namespace, root, runs_as},
    rules::Rule,
    settings::Settings,
    stores::Folders,
    text::{bounded, label},
    workloads::{Anchor, Lineage, Named, Naming, Workloads},
};
pub use self::{
    elders::Elders, filesystems::Filesystem, filter::MountFilter, hierarchies::Hierarchies,
    mounts::Mounts,
};
