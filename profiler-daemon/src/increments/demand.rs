//! What an increment asked of storage.

use std::{fs, sync::LazyLock, time::Instant};

use profiler_records::record::load::{Demand, USUAL_WAIT_NS, reaches_storage};

use super::sample::Increment;

/// A call that a cache serves takes less than so many of the quickest that there are.
const QUICKEST_CALLS: u128 = 32;
const MOST_WAIT_NS: u128 = 1_000_000;

/// A small call that takes so long on this node has waited for storage. It is more than usual only
/// where the CPU is very slow, as under emulation.
pub static WAIT_NS: LazyLock<u32> = LazyLock::new(|| {
    let quickest = |_| {
        let start = Instant::now();
        // Only its time matters. No mount of this type is watched by default.
        let _ = fs::metadata("/proc");
        start.elapsed().as_nanos()
    };
    let ns = (0..64).map(quickest).min().unwrap_or(0) * QUICKEST_CALLS;
    ns.clamp(USUAL_WAIT_NS.into(), MOST_WAIT_NS) as u32
});

impl Increment {
    pub fn demand(&self) -> Option<Demand> {
        reaches_storage(&self.volume.mount.fstype)
            .then(|| Demand::of(self.op, &self.calls.counted(self.pending_ns), *WAIT_NS))?
    }
}
