//! The life of a cell.
//!
//! It is freed in two steps, so that no count is lost or lands in a stranger's cell. First it is
//! retired: it leaves the index and the epoch moves on, so no new call can find it. Later, when no
//! call that began before is still pending, it is drained a last time and handed back.

use std::time::Duration;

use crate::uptime::Uptime;

/// A cell is retired after this long without a call, or at once while cells are short.
const IDLE: Duration = Duration::from_secs(10);
/// Far longer than a program runs between finding a cell and noting its call as pending.
const GRACE: Duration = Duration::from_millis(500);

#[derive(Clone, Copy)]
pub enum Life {
    Free,
    Live { used: Uptime },
    Retired { since: Uptime },
}

#[derive(Debug, PartialEq, Eq)]
pub enum Step {
    Stay,
    Retire,
    Free,
}

impl Life {
    /// What to do with a cell that the kernel has taken. A `busy` one has counts or a pending call.
    pub fn step(&mut self, now: Uptime, busy: bool, cells_are_short: bool) -> Step {
        let (next, step) = match *self {
            Self::Free => (Self::Live { used: now }, Step::Stay),
            Self::Live { .. } if busy => (Self::Live { used: now }, Step::Stay),
            Self::Live { used } if cells_are_short || now - used >= IDLE => {
                (Self::Retired { since: now }, Step::Retire)
            }
            Self::Retired { since } if !busy && now - since >= GRACE => (Self::Free, Step::Free),
            unchanged => (unchanged, Step::Stay),
        };
        *self = next;
        step
    }
}

#[cfg(test)]
mod tests {
    use super::{Step::*, *};

    /// Each sample has its time in milliseconds, and whether the cell is busy.
    fn steps<const N: usize>(short: bool, samples: [(i64, bool); N]) -> [Step; N] {
        let mut life = Life::Free;
        samples.map(|(ms, busy)| life.step(Uptime(ms * 1000), busy, short))
    }

    #[test]
    fn a_cell_is_retired_ten_seconds_after_its_last_call_and_freed_a_sample_later() {
        let samples = [(0, true), (9000, true), (18_999, false), (19_000, false), (20_000, false)];
        assert_eq!(steps(false, samples), [Stay, Stay, Stay, Retire, Free]);
    }

    #[test]
    fn a_retired_cell_waits_for_its_grace_and_for_a_call_that_hangs() {
        let samples = [(0, false), (1, false), (500, false), (9_000_000, true), (9_000_001, false)];
        assert_eq!(steps(true, samples), [Stay, Retire, Stay, Stay, Free]);
    }

    #[test]
    fn a_busy_cell_stays_however_short_cells_are_and_a_freed_one_begins_anew() {
        let samples = [(0, true), (1, true), (2, false), (502, false), (503, false)];
        assert_eq!(steps(true, samples), [Stay, Stay, Retire, Free, Stay]);
    }
}
