//! A bounded map that forgets what was used least recently.

use std::{collections::HashMap, hash::Hash, mem};

const GENERATION: usize = 4096;

pub struct Memory<K, V> {
    young: HashMap<K, V>,
    old: HashMap<K, V>,
}

impl<K, V> Default for Memory<K, V> {
    fn default() -> Self {
        Self { young: HashMap::new(), old: HashMap::new() }
    }
}

impl<K: Eq + Hash, V> Memory<K, V> {
    pub fn iter(&self) -> impl Iterator<Item = (&K, &V)> {
        self.young.iter().chain(&self.old)
    }

    pub fn entry(&mut self, key: K, new: impl FnOnce() -> V) -> &mut V {
        let known = self.young.remove(&key).or_else(|| self.old.remove(&key));
        if self.young.len() >= GENERATION {
            self.age();
        }
        self.young.entry(key).or_insert(known.unwrap_or_else(new))
    }

    /// Forgets what was not used since the last call.
    pub fn age(&mut self) {
        self.old = mem::take(&mut self.young);
    }

    pub fn retain(&mut self, mut keep: impl FnMut(&K) -> bool) {
        self.young.retain(|key, _| keep(key));
        self.old.retain(|key, _| keep(key));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_is_bounded_and_spares_what_is_in_use() {
        let mut memory = Memory::default();
        memory.entry(0, || "first");
        for key in 1..5 * GENERATION {
            memory.entry(key, || "flood");
            assert_eq!(*memory.entry(0, || "again"), "first");
        }
        assert!(memory.young.len() + memory.old.len() <= 2 * GENERATION);
    }
}
