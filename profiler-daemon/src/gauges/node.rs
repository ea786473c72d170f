//! The node's memory.

use profiler_records::record::NodeMemory;

use super::source::{number, text};

pub fn total_memory() -> Option<u64> {
    Some(number(&text("/proc/meminfo")?, "MemTotal:")? << 10)
}

pub fn memory() -> Option<NodeMemory> {
    parse(&text("/proc/meminfo")?)
}

/// As `free` has them.
fn parse(meminfo: &str) -> Option<NodeMemory> {
    let bytes = |key| Some(number(meminfo, key)? << 10);
    Some(NodeMemory {
        used_bytes: bytes("MemTotal:")?.saturating_sub(bytes("MemAvailable:")?),
        cached_bytes: bytes("Buffers:")? + bytes("Cached:")? + bytes("SReclaimable:")?,
        swapped_bytes: bytes("SwapTotal:")?.saturating_sub(bytes("SwapFree:")?),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn swap_that_is_cached_is_not_taken_for_the_cache() {
        let meminfo = "MemTotal: 100 kB\nMemAvailable: 60 kB\nBuffers: 1 kB\nSwapCached: 9 kB\n\
            Cached: 20 kB\nSwapTotal: 8 kB\nSwapFree: 5 kB\nSReclaimable: 2 kB\n";
        let [used_bytes, cached_bytes, swapped_bytes] = [40 << 10, 23 << 10, 3 << 10];
        assert_eq!(parse(meminfo), Some(NodeMemory { used_bytes, cached_bytes, swapped_bytes }));
    }
}
