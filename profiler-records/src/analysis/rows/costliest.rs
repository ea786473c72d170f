//! The costliest rows of a table, in bounded memory.

use std::{
    cmp::Reverse,
    collections::BTreeMap,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash},
    mem::take,
};

use super::merged::{Merged, order};
use crate::record::Row;

/// With a bit for each key that has been dropped, by its hash.
const DROPPED_WORDS: usize = 1 << 15;

/// What a table's rows have beside their calls, while they are merged.
pub trait Sums: Default {
    /// Adds what the rest keeps of a row that has no room.
    fn take_in(&mut self, dropped: &Self);
}

/// It holds twice `MOST` rows, and then keeps `MOST`.
pub struct Costliest<K, S, const MOST: usize> {
    rows: BTreeMap<K, Box<Merged<S>>>,
    rest: Option<Merged<S>>,
    dropped: Vec<u64>,
}

impl<K, S, const MOST: usize> Default for Costliest<K, S, MOST> {
    fn default() -> Self {
        Self { rows: BTreeMap::new(), rest: None, dropped: Vec::new() }
    }
}

impl<K: Default + Hash + Ord, S: Sums, const MOST: usize> Costliest<K, S, MOST> {
    /// Adds a record's row, and returns the sums for the caller to add to.
    pub fn add(&mut self, key: K, row: &impl Row, is_short: bool) -> &mut S {
        if self.rows.len() >= 2 * MOST {
            self.keep(MOST);
        }
        let (word, bit) = place(&key);
        let merged = if row.is_rest() {
            self.rest()
        } else {
            let was_dropped = self.dropped.get(word).is_some_and(|bits| bits & bit != 0);
            let new = || Box::new(Merged { is_short: was_dropped, ..Merged::default() });
            let merged = self.rows.entry(key).or_insert_with(new);
            merged.is_short |= is_short;
            merged
        };
        merged.work += row.work();
        &mut merged.own
    }

    /// At most `most` in their order, and then the rest, whose key is the default.
    pub fn finish(mut self, most: usize) -> impl Iterator<Item = (K, Merged<S>)> {
        self.keep(most);
        let mut rows = Vec::from_iter(self.rows);
        rows.sort_by_cached_key(|(_, row)| order(&row.work));
        let rows = rows.into_iter().map(|(key, row)| (key, *row));
        rows.chain(self.rest.map(|rest| (K::default(), rest)))
    }

    fn rest(&mut self) -> &mut Merged<S> {
        self.rest.get_or_insert_with(|| Merged { is_rest: true, ..Merged::default() })
    }

    /// A quarter of the room goes by bytes, so that a large file stays however fast it was, and one that failed.
    fn keep(&mut self, most: usize) {
        if self.rows.len() <= most {
            return;
        }
        let mut rows = Vec::from_iter(take(&mut self.rows));
        rows.sort_by_cached_key(|(_, row)| order(&row.work));
        rows[most - most / 4..]
            .sort_by_key(|(_, row)| Reverse((row.work.grave_error, row.work.bytes())));
        self.dropped.resize(DROPPED_WORDS, 0);
        for (key, row) in rows.drain(most..) {
            let (word, bit) = place(&key);
            self.dropped[word] |= bit;
            let rest = self.rest();
            rest.work += &row.work;
            rest.own.take_in(&row.own);
        }
        self.rows = rows.into_iter().collect();
    }
}

fn place(key: &impl Hash) -> (usize, u64) {
    let hash = BuildHasherDefault::<DefaultHasher>::new().hash_one(key);
    ((hash >> 6) as usize % DROPPED_WORDS, 1 << (hash % 64))
}
