//! Turns what the kernel saw into names.

mod hierarchies;
mod host_mounts;
mod mountinfo;
mod mounts;
mod settings;
mod text;
mod workloads;

use std::path::Path;

pub use self::{hierarchies::Hierarchies, mounts::Mounts};
pub use self::{
    settings::Settings,
    workloads::{Anchor, Named, Naming, Workloads},
};

/// Where the host's files are.
pub fn root() -> &'static Path {
    Path::new("/")
}
