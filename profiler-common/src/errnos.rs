//! A cell's failed calls, by error number.
//!
//! The probes have no compare-and-swap on every kernel, so they claim a free slot by adding to its
//! key. Two that do so at once spoil the key, and what that slot counts then has no number.

pub const SLOTS: usize = 12;
/// Above the kernel's own numbers, which begin at 512.
pub const LIMIT: u32 = 1 << 10;
/// Each claim adds this, with room below it for the sum of several numbers.
const CLAIM: u32 = 1 << 13;

/// Slots are claimed in order, and stay so until the daemon frees the cell.
#[repr(C)]
pub struct Errnos {
    /// Two in a word, since the probes cannot add to less. A free slot's is 0.
    pub keys: [u32; SLOTS / 2],
    pub counts: [u32; SLOTS],
}

/// The slot's key, out of the word at `slot / 2`.
pub const fn key(word: u32, slot: usize) -> u32 {
    word >> shift(slot) & 0xffff
}

/// What to add to that word to claim the slot.
pub const fn claim(number: u32, slot: usize) -> u32 {
    (CLAIM | number) << shift(slot)
}

/// The number of a key that was claimed exactly once.
pub const fn number(key: u32) -> Option<u32> {
    if key ^ CLAIM < LIMIT { Some(key ^ CLAIM) } else { None }
}

const fn shift(slot: usize) -> usize {
    slot % 2 * 16
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slot_that_two_claim_has_no_number_and_its_neighbour_keeps_its_own() {
        let word = claim(LIMIT - 1, 0) + claim(2, 1);
        assert_eq!([0, 1].map(|slot| number(key(word, slot))), [Some(LIMIT - 1), Some(2)]);
        let word = word + claim(13, 0);
        assert_eq!([0, 1].map(|slot| number(key(word, slot))), [None, Some(2)]);
        assert_eq!(number(0), None);
    }
}
