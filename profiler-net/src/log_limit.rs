//! Limits the log lines that strangers can cause.

use std::{
    fmt::Display,
    mem,
    sync::{Mutex, PoisonError},
    time::{Duration, Instant},
};

const LINES: u32 = 10;
const PERIOD: Duration = Duration::from_secs(60);

/// Lets ten lines a minute through. It can be a `static`.
#[derive(Debug, Default)]
pub struct LogLimit(Mutex<State>);

#[derive(Debug, Default)]
struct State {
    began: Option<Instant>,
    lines: u32,
    left_out: u64,
}

impl LogLimit {
    pub const fn new() -> Self {
        Self(Mutex::new(State { began: None, lines: 0, left_out: 0 }))
    }

    /// Logs `message`, or counts it for the next line that gets through.
    pub fn warn(&self, message: impl Display) {
        match self.admit(Instant::now()) {
            Some(0) => tracing::warn!("{message}"),
            Some(left_out) => tracing::warn!("{message} ({left_out} such lines were left out)"),
            None => {}
        }
    }

    fn admit(&self, now: Instant) -> Option<u64> {
        let mut state = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if state.began.is_none_or(|began| now - began >= PERIOD) {
            (state.began, state.lines) = (Some(now), 0);
        }
        if state.lines == LINES {
            state.left_out += 1;
            return None;
        }
        state.lines += 1;
        Some(mem::take(&mut state.left_out))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_gives_ten_lines_and_then_the_count_of_the_rest() {
        let (limit, start) = (LogLimit::new(), Instant::now());
        assert_eq!((0..1000).filter_map(|_| limit.admit(start)).count(), 10);
        assert_eq!(limit.admit(start + PERIOD), Some(990));
        assert_eq!(limit.admit(start + PERIOD), Some(0));
    }
}
