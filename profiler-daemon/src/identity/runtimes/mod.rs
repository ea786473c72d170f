//! Container runtimes: the cgroups they make, the signs they leave in a mount namespace, and the
//! records they keep.

mod apptainer;
mod charliecloud;
mod containerd;
mod crio;
mod docker;
mod enroot;
pub mod kubernetes;
mod lxc;
mod oci;
mod podman;
mod runtime;
mod shifter;

use self::runtime::Runtime;
pub use self::runtime::{Container, InCgroup, base_name};
use super::signs::Signs;

/// Signs are inherited, so a runtime comes before those that it is usually started from.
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

pub fn by_signs(signs: &Signs) -> Option<(&'static Runtime, Container)> {
    RUNTIMES.iter().find_map(|runtime| Some((runtime, runtime.signs?(signs)?)))
}
