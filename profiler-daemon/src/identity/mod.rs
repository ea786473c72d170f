//! Turns what the kernel saw into names.

mod hierarchies;
mod host_mounts;
mod mountinfo;
mod mounts;
mod text;

use std::path::Path;

pub use self::{hierarchies::Hierarchies, mounts::Mounts};
use crate::{sighting::OriginSighting, snapshot::Workload};

/// The workload of a task in these cgroups.
pub fn workload(sighting: &OriginSighting) -> Workload {
    let directories = sighting
        .cgroups
        .iter()
        .find(|path| !path.directories.is_empty())
        .map(|path| &path.directories);
    let names: Vec<_> =
        directories.into_iter().flatten().map(|directory| text::label(&directory.name)).collect();
    Workload::plain(format!("/{}", names.join("/")))
}

/// Where the host's files are.
pub fn root() -> &'static Path {
    Path::new("/")
}
