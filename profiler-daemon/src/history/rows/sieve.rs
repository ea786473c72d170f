//! Remembers roughly which keys a table has given up: a Bloom filter.

/// It takes no memory until it has a key.
#[derive(Clone, Default)]
pub struct Sieve(Vec<u64>);

fn bits(hash: u64, words: usize) -> impl Iterator<Item = (usize, u64)> {
    (0..4).map(move |turn| {
        let bit = hash.wrapping_add((hash >> 32 | 1) * turn) as usize;
        (bit >> 6 & (words - 1), 1 << (bit & 63))
    })
}

impl Sieve {
    /// `bytes`, a power of two, is its size if this is its first key.
    pub fn insert(&mut self, hash: u64, bytes: usize) {
        if self.0.is_empty() {
            self.0 = vec![0; bytes / 8];
        }
        bits(hash, self.0.len()).for_each(|(word, bit)| self.0[word] |= bit);
    }

    pub fn may_have(&self, hash: impl FnOnce() -> u64) -> bool {
        !self.0.is_empty() && bits(hash(), self.0.len()).all(|(word, bit)| self.0[word] & bit != 0)
    }

    pub fn fit(&mut self, bytes: usize) {
        while self.weight() > bytes {
            let upper = self.0.split_off(self.0.len() / 2);
            self.0.iter_mut().zip(upper).for_each(|(word, more)| *word |= more);
        }
        self.0.shrink_to_fit();
    }

    pub fn weight(&self) -> usize {
        8 * self.0.len()
    }
}

#[cfg(test)]
mod tests {
    use super::{super::hash::hash, *};

    #[test]
    fn it_forgets_no_key_as_it_shrinks_and_seldom_invents_one() {
        let (mut sieve, key) = (Sieve::default(), |at: u32| hash(&format!("/data/{at}")));
        (0..10_000).for_each(|at| sieve.insert(key(at), 65_536));
        assert!((10_000..110_000).filter(|&at| sieve.may_have(|| key(at))).count() < 20);
        sieve.fit(8192);
        assert!(sieve.weight() == 8192 && (0..10_000).all(|at| sieve.may_have(|| key(at))));
    }
}
