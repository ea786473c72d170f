//! When a node that finds the intake full should come back.
//!
//! Nodes that chose their own pauses would leave the server idle while the last of them slept. So
//! each is given a turn, and the turns follow each other a little faster than records are let in.

use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

/// The pace is that of so many records.
const RECENT: usize = 64;
/// Those may have come long before the crowd did.
const SLOWEST_PACE: Duration = Duration::from_millis(250);
const LONGEST_WAIT: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Turns {
    admitted: VecDeque<Instant>,
    last: Option<Instant>,
}

impl Turns {
    pub fn admit(&mut self, now: Instant) {
        if self.admitted.len() == RECENT {
            self.admitted.pop_front();
        }
        self.admitted.push_back(now);
    }

    /// How long it is until the next turn that is free.
    pub fn give(&mut self, now: Instant) -> Duration {
        let pace = |first: &Instant| (now - *first) / self.admitted.len() as u32;
        let pace = self.admitted.front().map_or(SLOWEST_PACE, pace).min(SLOWEST_PACE);
        let turn = self.last.unwrap_or(now).max(now) + pace * 3 / 4;
        *self.last.insert(turn.min(now + LONGEST_WAIT)) - now
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MS: Duration = Duration::from_millis(1);

    /// After 100 records that were let in 4 ms apart.
    fn busy() -> (Turns, Instant) {
        let (mut turns, start) = (Turns::default(), Instant::now());
        (0..100).for_each(|at| turns.admit(start + 4 * MS * at));
        (turns, start + 400 * MS)
    }

    #[test]
    fn a_crowd_comes_back_one_by_one_a_little_faster_than_records_go_in() {
        let (mut turns, now) = busy();
        let waits = Vec::from_iter((0..5000).map(|_| turns.give(now)));
        assert_eq!([waits[0], waits[1], waits[4999]], [3 * MS, 6 * MS, 15_000 * MS]);
    }

    #[test]
    fn while_no_record_goes_in_the_turns_spread_out_to_a_limit() {
        let (mut turns, then) = busy();
        let waits = Vec::from_iter((0..5000).map(|_| turns.give(then + 6144 * MS)));
        assert_eq!([waits[0], waits[4999]], [75 * MS, LONGEST_WAIT]);
    }

    #[test]
    fn an_earlier_crowd_delays_no_later_one() {
        let (mut turns, then) = busy();
        (0..5000).for_each(|_| _ = turns.give(then));
        assert!(turns.give(then + 20_000 * MS) < SLOWEST_PACE);
    }
}
