//! A series' or mount's counts, and how long they stay.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use super::shares::Shares;

pub struct Kept<T> {
    pub value: Arc<T>,
    /// The value before the last change. Its memory serves for the next, if no snapshot holds it.
    spare: Option<Arc<T>>,
    /// Whose share it takes.
    holder: Option<u32>,
    /// Since when it has been found finished, with no call after.
    finished: Option<Instant>,
}

impl<T: Clone> Kept<T> {
    pub fn new(value: T, holder: Option<u32>) -> Self {
        Self { value: Arc::new(value), spare: None, holder, finished: None }
    }

    /// The value, to be changed: a copy, if a snapshot holds it. What changes is not finished.
    pub fn touch(&mut self) -> &mut T {
        self.finished = None;
        if Arc::strong_count(&self.value) > 1
            && let Some(mut spare) = self.spare.replace(self.value.clone())
            && let Some(unused) = Arc::get_mut(&mut spare)
        {
            unused.clone_from(&self.value);
            self.value = spare;
        }
        Arc::make_mut(&mut self.value)
    }

    /// Notes what a survey found, and returns whether it stays.
    pub fn stays(
        &mut self,
        alive: bool,
        now: Instant,
        keep: Duration,
        shares: &mut Shares,
    ) -> bool {
        // Or what no longer changes would take twice the memory.
        self.spare = None;
        self.finished = if alive { None } else { self.finished.or(Some(now)) };
        let stays = self.finished.is_none_or(|since| now - since < keep);
        if let Some(uid) = self.holder.filter(|_| !stays) {
            shares.give_back(uid);
        }
        stays
    }
}

#[cfg(test)]
mod tests {
    use profiler_records::counts::{Counters, Op};

    use super::*;

    #[test]
    fn a_change_never_reaches_a_value_that_a_snapshot_holds() {
        let mut kept = Kept::new(Counters::default(), None);
        let mut held = Vec::new();
        for errors in 1..=9 {
            kept.touch().entry(Op::Read).errors += 1;
            held.retain(|(errors, _)| errors % 4 == 0);
            held.push((errors, kept.value.clone()));
            for (errors, value) in &held {
                assert_eq!(value.get(Op::Read).unwrap().errors, *errors);
            }
        }
    }
}
