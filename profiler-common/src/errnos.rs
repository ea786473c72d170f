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

/// Whether it tells of storage that is full or broken, or of a limit. A healthy program meets the
/// others, such as `ENOENT`, `EEXIST` and `EAGAIN`, in the course of its work.
#[inline(always)]
pub const fn is_grave(number: u64) -> bool {
    // EIO, ENOMEM, ENFILE, EMFILE, EFBIG, ENOSPC and ENOLCK.
    const LOW: u64 = bits(&[5, 12, 23, 24, 27, 28, 37]);
    // ECOMM, EBADMSG, ECONNABORTED, ENOTCONN, ESHUTDOWN, ETIMEDOUT, EHOSTDOWN, ESTALE, EUCLEAN,
    // EREMOTEIO and EDQUOT.
    const HIGH: u64 = bits(&[70, 74, 103, 107, 108, 110, 112, 116, 117, 121, 122]);
    number < 128 && (if number < 64 { LOW } else { HIGH }) >> (number % 64) & 1 != 0
}

const fn bits(numbers: &[u64]) -> u64 {
    match numbers {
        [] => 0,
        [first, others @ ..] => 1 << (*first % 64) | bits(others),
    }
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
