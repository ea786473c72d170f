//! The hash of a path.

/// Records of different nodes and releases are compared by it, so it must never change.
pub fn hash(text: &str) -> u64 {
    let mix = |hash: u64, word: u64| {
        let hash = (hash ^ word).wrapping_mul(0xff51_afd7_ed55_8ccd);
        let hash = (hash ^ hash >> 33).wrapping_mul(0xc4ce_b9fe_1a85_ec53);
        hash ^ hash >> 33
    };
    let (words, tail) = text.as_bytes().as_chunks();
    let hash = words.iter().fold(0, |hash, &word| mix(hash, u64::from_le_bytes(word)));
    let tail = tail.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte));
    mix(mix(hash, tail), text.len() as u64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_hash_is_that_of_every_earlier_release() {
        assert_eq!(
            ["/a", "/scratch/é/out.0001"].map(hash),
            [0xfc83_a792_37c6_baec, 0x8da8_421a_79d5_c6a7]
        );
    }
}
