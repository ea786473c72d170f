//! What is kept for each of the kernel's tokens, for as long as counts can arrive under it.

use std::collections::HashSet;

use foldhash::HashMap;

use crate::{probe::Token, shares::Shares, snapshot::TableUse};

/// Tokens of one kind that can have a name at once: several for each rank of the largest job.
const CAPACITY: usize = 32_768;

pub struct Tokens<T> {
    entries: HashMap<Token, Entry<T>>,
    shares: Shares,
}

struct Entry<T> {
    /// With the user whose share it takes. None if there was no room.
    value: Option<(u32, T)>,
    /// Sweeps in a row that found it unused.
    unused: u8,
}

pub enum Found<'a, T> {
    Value(&'a mut T),
    NoRoom,
    NotAnnounced,
}

impl<T> Tokens<T> {
    pub fn new() -> Self {
        Self { entries: HashMap::default(), shares: Shares::new(CAPACITY) }
    }

    /// Notes an announcement. The first one of a token stands.
    pub fn learn(&mut self, token: Token, uid: u32, value: impl FnOnce() -> T) {
        let new = || Entry { value: self.shares.take(uid).then(|| (uid, value())), unused: 0 };
        self.entries.entry(token).or_insert_with(new).unused = 0;
    }

    pub fn find(&mut self, token: Token) -> Found<'_, T> {
        match self.entries.get_mut(&token) {
            Some(Entry { value: Some((_, value)), .. }) => Found::Value(value),
            Some(_) => Found::NoRoom,
            None => Found::NotAnnounced,
        }
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = (Token, &mut T)> {
        (self.entries.iter_mut())
            .filter_map(|(token, entry)| Some((*token, &mut entry.value.as_mut()?.1)))
    }

    /// Returns the tokens that the kernel should forget. Each is dropped here one sweep later, if
    /// the kernel has not used it in between.
    pub fn sweep(&mut self, in_use: &HashSet<Token>) -> Vec<Token> {
        let mut forget = Vec::new();
        self.entries.retain(|token, entry| {
            entry.unused = if in_use.contains(token) { 0 } else { entry.unused + 1 };
            match (entry.unused, &entry.value) {
                (2, _) => forget.push(*token),
                (3, Some((uid, _))) => self.shares.give_back(*uid),
                _ => {}
            }
            entry.unused < 3
        });
        self.entries.shrink_to(2 * self.entries.len());
        forget
    }

    pub fn table_use(&self, name: &'static str) -> TableUse {
        self.shares.table_use(name)
    }
}
