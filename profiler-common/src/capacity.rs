//! The sizes of the maps that grow with the node. The benchmark works out kernel memory from these too.

use crate::layout::NO_CELL;

/// 256 ranks with ten operations on each of six mounts need 15,360 cells, and one user can have
/// under half of them all.
pub fn cells(cpus: u32) -> u32 {
    (cpus * 192).clamp(32_768, NO_CELL - 1023).next_multiple_of(1024)
}

/// An LRU map sets 128 entries aside for each CPU.
pub fn lru(usable: u32, cpus: u32) -> u32 {
    usable + 128 * cpus
}

/// The entries of each such map, for a number of possible CPUs.
pub fn by_cpus(cpus: u32) -> [(&'static str, u32); 5] {
    [
        ("CELLS", cells(cpus)),
        ("CELL_INDEX", cells(cpus)),
        ("FREE_CELLS", cells(cpus)),
        ("TOKENS", lru(16_384, cpus)),
        ("PASSES", lru(4096, cpus)),
    ]
}
