//! A series' or mount's counts, and how long they stay.

use std::{sync::Arc, time::Duration};

use crate::{shares::Shares, uptime::Uptime};

pub struct Kept<T> {
    pub value: Arc<T>,
    /// Whose share it takes.
    holder: Option<u32>,
    /// Since when it has been found finished, with no call after.
    finished: Option<Uptime>,
}

impl<T: Clone> Kept<T> {
    pub fn new(value: T, holder: Option<u32>) -> Self {
        Self { value: Arc::new(value), holder, finished: None }
    }

    /// The value, to be changed: a copy, if a snapshot holds it. What changes is not finished.
    pub fn touch(&mut self) -> &mut T {
        self.finished = None;
        Arc::make_mut(&mut self.value)
    }

    /// Notes what a survey found, and returns whether it stays.
    pub fn stays(&mut self, alive: bool, now: Uptime, keep: Duration, shares: &mut Shares) -> bool {
        self.finished = if alive { None } else { self.finished.or(Some(now)) };
        let stays = self.finished.is_none_or(|since| now - since < keep);
        if let Some(uid) = self.holder.filter(|_| !stays) {
            shares.give_back(uid);
        }
        stays
    }
}
