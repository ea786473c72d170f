//! One file for each cause.

mod bursts;
mod errors;
mod idle_gpu;
mod imports;
mod locks;
mod lookups;
mod metadata;
mod random_reads;
mod ranks;
mod reopening;
mod rereading;
mod rewriting;
mod slow_filesystem;
mod small_calls;
mod small_files;
mod stalls;
mod stragglers;
mod syncing;

use super::{clues::Clues, scene::Scene};

/// The first that explains some calls has their time. So a cause comes before its symptoms.
pub const ALL: &[fn(&mut Scene, &Clues)] = &[
    errors::find,
    slow_filesystem::find,
    stalls::find,
    locks::find,
    stragglers::find_slow,
    syncing::find,
    imports::find,
    rewriting::find,
    reopening::find,
    small_files::find,
    random_reads::find,
    rereading::find,
    small_calls::find,
    lookups::find,
    metadata::find,
    stragglers::find_overworked,
    ranks::find,
    bursts::find,
    idle_gpu::find,
];
