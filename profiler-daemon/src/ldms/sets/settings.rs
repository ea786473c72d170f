//! What the configuration says of the sets.

use profiler_records::counts::Op;

/// The owner and permission bits in each set, by which aggregators decide who may read their copy.
#[derive(Clone, Copy, Debug)]
pub struct Ownership {
    pub uid: u32,
    pub gid: u32,
    pub mode: u32,
    /// Whether the set of a user's workload belongs to that user instead of `uid`.
    pub by_user: bool,
}

impl Default for Ownership {
    /// As in LDMS.
    fn default() -> Self {
        Self { uid: 0, gid: 0, mode: 0o440, by_user: false }
    }
}

#[derive(Clone, Debug)]
pub struct Settings {
    /// The producer's name, with which every set's name begins.
    pub host: String,
    pub component_id: u64,
    /// The operations that `<host>/ebpfsampler` counts.
    pub sampler_ops: Vec<Op>,
    /// Whether there are sets of `iolens_extra`.
    pub extra_sets: bool,
    pub ownership: Ownership,
}
