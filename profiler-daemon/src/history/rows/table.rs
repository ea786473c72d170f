//! Rows by key, and which of them must go when there are too many.
//!
//! A third of those that stay are the costliest. The others stay by the Space-Saving rule: a new
//! row is credited with the most that any row had when it went. So a key that keeps taking more
//! than a small share of the time outlasts any number that come once.

use std::{borrow::Borrow, cmp::Reverse, hash::Hash};

use foldhash::HashMap;
use profiler_records::counts::Work;

#[derive(Clone, Default)]
pub struct Row<T> {
    pub work: Work,
    pub is_short: bool,
    pub credit_ns: u64,
    pub more: T,
}

/// What a kind of row has beside its calls.
pub trait More: Default {
    /// Time that also speaks for keeping the row.
    fn other_ns(&self) -> u64 {
        0
    }
}

impl<T: More> Row<T> {
    pub fn cost(&self) -> (u64, u64) {
        (self.work.ns().saturating_add(self.more.other_ns()), self.work.bytes())
    }
}

#[derive(Clone)]
pub struct Table<K, T> {
    pub rows: HashMap<K, Box<Row<T>>>,
    credit_ns: u64,
}

impl<K, T> Default for Table<K, T> {
    fn default() -> Self {
        Self { rows: HashMap::default(), credit_ns: 0 }
    }
}

impl<K: Clone + Eq + Hash, T: More> Table<K, T> {
    /// If the key has no row, `admit` gives the key to keep, and whether the new row is short.
    pub fn row<Q>(&mut self, key: &Q, admit: impl FnOnce() -> (K, bool)) -> &mut Row<T>
    where
        K: Borrow<Q>,
        Q: Eq + Hash + ?Sized,
    {
        if self.rows.contains_key(key) {
            return self.rows.get_mut(key).expect("it was just found");
        }
        let (key, is_short) = admit();
        let row = Row { is_short, credit_ns: self.credit_ns, ..Row::default() };
        self.rows.entry(key).or_insert(row.into())
    }

    /// The keys of the rows that must go for `keep` to stay.
    pub fn losers(&mut self, keep: usize) -> Vec<K> {
        if self.rows.len() <= keep {
            return Vec::new();
        }
        let mut all = Vec::from_iter(self.rows.iter().map(|(key, row)| {
            let cost @ (ns, bytes) = row.cost();
            (cost, (ns.saturating_add(row.credit_ns), bytes), key)
        }));
        all.select_nth_unstable_by_key(keep / 3, |&(cost, ..)| Reverse(cost));
        all[keep / 3..].select_nth_unstable_by_key(keep - keep / 3, |it| Reverse(it.1));
        self.credit_ns = self.credit_ns.max(all[keep].1.0);
        all[keep..].iter().map(|&(.., key)| key.clone()).collect()
    }

    /// Takes those rows out.
    pub fn evict(&mut self, keep: usize) -> impl Iterator<Item = (K, Box<Row<T>>)> {
        self.losers(keep).into_iter().filter_map(|key| self.rows.remove_entry(&key))
    }

    /// The costliest first, and equals in the order of their keys.
    pub fn by_cost(&self) -> Vec<(&K, &Row<T>)>
    where
        K: Ord,
    {
        let mut all = Vec::from_iter(self.rows.iter().map(|(key, row)| (key, &**row)));
        all.sort_by_cached_key(|&(key, row)| (Reverse(row.cost()), key));
        all
    }

    /// Without what keys and rows point to.
    pub fn weight(&self) -> usize {
        self.rows.len() * (size_of::<Row<T>>() + 16) + self.rows.capacity() * (size_of::<K>() + 12)
    }
}
