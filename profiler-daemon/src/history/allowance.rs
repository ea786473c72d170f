//! How often one user can make the sampler take an extra sample.

use std::{
    collections::HashMap,
    sync::{Mutex, PoisonError},
    time::{Duration, Instant},
};

/// Enough for a loop that marks each of its turns, or for every rank of a node to mark many times.
pub const BURST: u32 = 10_000;
pub const PER_SECOND: u32 = 50;

/// For each user, when all that they have taken will have come back.
#[derive(Default)]
pub struct Allowances(Mutex<HashMap<u32, Instant>>);

impl Allowances {
    /// Fails with the time until there is one more.
    pub fn take(&self, uid: u32, now: Instant) -> Result<(), Duration> {
        let step = Duration::from_secs(1) / PER_SECOND;
        let mut users = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        users.retain(|_, whole| *whole > now);
        let whole = users.entry(uid).or_insert(now);
        if *whole + step > now + step * BURST {
            return Err(step);
        }
        *whole += step;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_gets_its_burst_and_then_its_rate_and_costs_no_other_user() {
        let (allowances, start) = (Allowances::default(), Instant::now());
        let taken = |uid, now| (0..50_000).filter(|_| allowances.take(uid, now).is_ok()).count();
        let later = start + Duration::from_secs(2);
        assert_eq!([taken(1, start), taken(1, later), taken(2, later)], [10_000, 100, 10_000]);
    }
}
