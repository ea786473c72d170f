//! The most memory that a record's processes held at once, from the peaks of each.

use std::{collections::VecDeque, time::Duration};

use crate::increments::{Holding, Peak};

/// Peaks that are this close are taken for one moment's, if each process lived at the other's.
const MOMENT: Duration = Duration::from_millis(250);
const MOST_RECENT: usize = 1024;

#[derive(Default)]
pub struct Peaks(VecDeque<Peak>);

impl Peaks {
    /// Returns what was needed at the moment of this one, by those that have come so far.
    pub fn add(&mut self, peak: Peak) -> u64 {
        let is_near = |it: &Peak| (it.time - peak.time).max(peak.time - it.time) <= MOMENT;
        self.0.retain(|it| it.process != peak.process && (is_near(it) || it.time > peak.time));
        self.0.truncate(MOST_RECENT - 1);
        self.0.push_front(peak);
        // Those that came one after another must not be added up, so all must have lived at one time.
        let mut lived = (peak.born, peak.time);
        let together = self.0.iter().filter(|it| {
            let shared = (lived.0.max(it.born), lived.1.min(it.time));
            let overlaps = is_near(it) && shared.0 <= shared.1;
            if overlaps {
                lived = shared;
            }
            overlaps
        });
        Holding::together(together.map(|it| it.held))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::uptime::Uptime;

    /// Each has the milliseconds of its birth and of its peak, its bytes, and those that it inherited.
    fn highest(all: &[(i64, i64, u64, u64)]) -> Option<u64> {
        let mut peaks = Peaks::default();
        let add = |(process, &(born, time, private_bytes, inherited_bytes))| {
            let held = Holding { private_bytes, inherited_bytes, shared_bytes: 7 };
            peaks.add(Peak { process, born: Uptime(born * 1000), time: Uptime(time * 1000), held })
        };
        (0..).zip(all).map(add).max()
    }

    #[test]
    fn ranks_that_end_together_add_up_and_commands_in_turn_do_not() {
        assert_eq!(highest(&[(0, 900, 100, 0), (5, 910, 200, 0)]), Some(307));
        assert_eq!(highest(&[(0, 900, 100, 0), (5, 2000, 200, 0)]), Some(207));
        assert_eq!(highest(&[(1, 20, 100, 0), (21, 40, 200, 0), (0, 41, 3, 0)]), Some(210));
    }

    #[test]
    fn what_children_inherit_counts_once() {
        assert_eq!(highest(&[(9, 50, 201, 200), (9, 51, 202, 200), (0, 52, 200, 0)]), Some(210));
    }
}
