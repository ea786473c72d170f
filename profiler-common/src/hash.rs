//! The hashes that stand for names in the kernel, where text is too costly to compare.

/// Odd, with its bits well spread: the golden ratio.
pub const SPREAD: u64 = 0x9e37_79b9_7f4a_7c15;

/// Bytes of a name, with its NUL, that its hash covers.
pub const NAME_BYTES: usize = 128;

/// The hash of a sequence after one more value.
#[inline(always)]
pub const fn mix(hash: u64, value: u64) -> u64 {
    let product = (hash ^ value).wrapping_mul(SPREAD);
    (product ^ (product >> 32)).wrapping_add(SPREAD)
}

/// The hash of a name that is padded with NULs. `seed` is secret, so that users cannot choose
/// names that collide.
fn name(seed: u64, words: &[u64; NAME_BYTES / 8]) -> u64 {
    words.iter().fold(seed, |hash, &word| mix(hash, word))
}

/// The hash that the probes compute for the cgroup with these path components, if none is too long.
pub fn cgroup_path<'a>(seed: u64, mut components: impl Iterator<Item = &'a [u8]>) -> Option<u64> {
    components.try_fold(seed, |hash, component| {
        let mut padded = [0; NAME_BYTES];
        padded[..NAME_BYTES - 1].get_mut(..component.len())?.copy_from_slice(component);
        let (words, _) = padded.as_chunks();
        Some(mix(hash, name(seed, &core::array::from_fn(|i| u64::from_ne_bytes(words[i])))))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn path(text: &str) -> Option<u64> {
        cgroup_path(7, text.split('/').map(str::as_bytes))
    }

    #[test]
    fn paths_differ_by_name_order_and_depth() {
        let hashes = ["a/b", "b/a", "ab", "a", "a/a", "a/b/a", "a/c"].map(path);
        assert_eq!(std::collections::HashSet::from(hashes).len(), hashes.len());
    }

    #[test]
    fn a_name_that_the_probes_would_cut_has_no_hash() {
        assert!(path(&"x".repeat(127)).is_some());
        assert_eq!(path(&"x".repeat(128)), None);
    }
}
