//! A record's ranks. They work in step, so the clock runs as long as the busiest needs, even if the
//! others spin meanwhile, and even if all sleep for most of a point.

use std::collections::BTreeMap;

use super::{Window, pace_of};
use crate::{
    counts::Activity,
    record::{RankRow, Record},
};

/// Of one kind of time.
#[derive(Clone, Copy, Default)]
struct Shares {
    /// What the ranks had of all.
    ranks: f64,
    /// What the busiest had of theirs.
    busiest: f64,
}

pub struct Team {
    size: usize,
    /// While any used a file.
    window: Window,
    io: [Shares; Activity::COUNT],
    cpu: Shares,
}

impl Team {
    pub fn of(record: &Record) -> Option<Self> {
        let rows = &record.rows.ranks;
        // By number, since steps mostly follow one another.
        let by_rank = |ns: &dyn Fn(&RankRow) -> u64| {
            let mut sums = BTreeMap::<_, f64>::new();
            rows.iter().for_each(|row| *sums.entry(row.rank).or_default() += ns(row) as f64);
            (sums.remove(&None).unwrap_or(0.0), sums)
        };
        let shares = |ns: &dyn Fn(&RankRow) -> u64| {
            let (others, ranks) = by_rank(ns);
            let all = ranks.values().sum::<f64>().max(1.0);
            let most = ranks.into_values().fold(1.0, f64::max);
            Shares { ranks: all / (all + others), busiest: most / all }
        };
        let size = Some(by_rank(&|_| 0).1.len()).filter(|&size| size > 1)?;
        let files = || record.rows.files.iter().filter(|it| !it.ranks.is_empty());
        let from_us = files().filter_map(|it| it.first_us).min().unwrap_or(record.header.start_us);
        let to_us = files().filter_map(|it| it.last_us).max().unwrap_or(record.header.end_us);
        // Calls count in their whole point.
        let point_us = record.header.resolution_us;
        Some(Self {
            size,
            window: from_us.saturating_sub(point_us)..to_us.saturating_add(point_us),
            io: Activity::ALL.map(|it| shares(&|row| row.work[it].ns)),
            cpu: shares(&|row| row.cpu_ns),
        })
    }

    pub fn works_in(&self, window: Window) -> bool {
        window.start <= self.window.end && self.window.start <= window.end
    }

    /// As [`super::Wall::pace`], while so many threads are busy.
    pub fn pace(&self, activity: Option<Activity>, threads: f64) -> f64 {
        let Shares { ranks, busiest } = activity.map_or(self.cpu, |it| self.io[it as usize]);
        ranks * busiest * pace_of(threads / self.size as f64) + (1.0 - ranks) * pace_of(threads)
    }
}
