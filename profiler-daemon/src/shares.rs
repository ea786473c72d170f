//! Sharing a bounded table among users.

use std::collections::HashMap;

use crate::snapshot::TableUse;

/// A user may hold no more entries than are still free. So one user alone can fill half of the
/// table, and however many try, some room is left for the next. Root is bound only by the capacity.
pub struct Shares {
    capacity: usize,
    used: usize,
    held: HashMap<u32, usize>,
}

impl Shares {
    pub fn new(capacity: usize) -> Self {
        Self { capacity, used: 0, held: HashMap::new() }
    }

    /// Entries beyond the new capacity stay until they are given back.
    pub fn resize(&mut self, capacity: usize) {
        self.capacity = capacity;
    }

    /// Takes an entry for the user, if that is allowed.
    pub fn take(&mut self, uid: u32) -> bool {
        let held = if uid == 0 { 0 } else { self.held.get(&uid).copied().unwrap_or(0) };
        let allowed = held < self.capacity.saturating_sub(self.used);
        if allowed {
            self.used += 1;
            *self.held.entry(uid).or_default() += 1;
        }
        allowed
    }

    pub fn give_back(&mut self, uid: u32) {
        self.used -= 1;
        if let Some(held) = self.held.remove(&uid).filter(|&held| held > 1) {
            self.held.insert(uid, held - 1);
        }
    }

    pub fn table_use(&self, name: &'static str) -> TableUse {
        TableUse { name, used: self.used as u64, capacity: self.capacity as u64 }
    }
}

/// The most that each may keep of what they hold, if all together may keep `room`.
pub fn level(mut held: Vec<usize>, mut room: usize) -> usize {
    held.sort_unstable();
    for (at, &own) in held.iter().enumerate() {
        let even = room / (held.len() - at);
        if own > even {
            return even;
        }
        room -= own;
    }
    usize::MAX
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_those_above_the_level_give_anything_up() {
        assert_eq!([110, 30, 9].map(|room| level(vec![100, 10, 50], room)), [50, 10, 3]);
        assert!(level(vec![100, 10, 50], 160) >= 100);
    }

    fn take_all(shares: &mut Shares, uid: u32) -> usize {
        std::iter::from_fn(|| shares.take(uid).then_some(())).count()
    }

    #[test]
    fn each_greedy_user_gets_half_of_what_is_left_and_root_the_rest() {
        let mut shares = Shares::new(2000);
        assert_eq!([1, 2, 3, 0].map(|uid| take_all(&mut shares, uid)), [1000, 500, 250, 250]);
    }

    #[test]
    fn a_table_that_shrank_below_its_use_gives_nothing_until_there_is_room() {
        let mut shares = Shares::new(10);
        take_all(&mut shares, 0);
        shares.resize(4);
        assert_eq!(take_all(&mut shares, 0), 0);
        (0..7).for_each(|_| shares.give_back(0));
        assert_eq!(take_all(&mut shares, 0), 1);
    }

    #[test]
    fn what_is_given_back_can_be_taken_again() {
        let mut shares = Shares::new(10);
        take_all(&mut shares, 7);
        (0..5).for_each(|_| shares.give_back(7));
        assert!(shares.held.is_empty());
        assert_eq!(take_all(&mut shares, 7), 5);
    }
}
