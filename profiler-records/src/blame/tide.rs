//! A filesystem's load, latency and hung calls over time.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{
    ledger::Ledger,
    spans::{Time, common, length},
};
use crate::record::{
    Micros,
    load::{HOUR_US, Hour, Need, hour_of},
};

/// A call of this age counts as hung in the charts.
const HUNG_US: u64 = 4_000_000;

/// The server stores it in the order of these fields, and of those of [`Level`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tide {
    pub step_us: Micros,
    /// By the start of each step that had any load.
    pub levels: BTreeMap<Micros, Level>,
}

/// The sums of one step, by need.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Level {
    pub stored: [f32; Need::ALL.len()],
    pub waits: [f32; Need::ALL.len()],
    pub wait_us: [f32; Need::ALL.len()],
    /// The workloads that had a hung call, and the age of the oldest.
    pub hung: u32,
    pub oldest_us: u64,
}

impl Tide {
    pub fn new(step_us: Micros) -> Self {
        Self { step_us, levels: BTreeMap::new() }
    }

    pub fn of(
        ledger: &dyn Ledger,
        filesystem: &str,
        time: &Time,
        step_us: Micros,
    ) -> anyhow::Result<Self> {
        let mut tide = Self::new(step_us);
        // A corrected clock can have moved an hour by up to half from the one that it is kept under.
        for hour_us in
            (hour_of(time.start - HOUR_US / 2)..time.end + HOUR_US / 2).step_by(HOUR_US as usize)
        {
            ledger.load(filesystem, &[hour_us])?.iter().for_each(|it| tide.add(&it.1, time));
        }
        Ok(tide)
    }

    /// Takes the part of it that lies in this time.
    pub(super) fn add(&mut self, hour: &Hour, within: &Time) {
        let (step_us, mut hung_until_us) = (self.step_us, Micros::MIN);
        for beat in hour.beats() {
            let time = common(&beat.time, within);
            let oldest_us = beat.demands.iter().map(|it| it.pending_us).max().unwrap_or(0);
            let first_us = time.start - time.start.rem_euclid(step_us);
            for start_us in
                (first_us..time.end).step_by(step_us as usize).filter(|_| !time.is_empty())
            {
                let part = common(&time, &(start_us..start_us + step_us));
                let share = length(&part) as f32 / length(&beat.time) as f32;
                let level = self.levels.entry(start_us).or_default();
                for it in &beat.demands {
                    level.stored[it.need as usize] += share * it.stored as f32;
                    level.waits[it.need as usize] += share * it.waits as f32;
                    level.wait_us[it.need as usize] += share * it.wait_us as f32;
                }
                if oldest_us >= HUNG_US {
                    level.hung += u32::from(start_us > hung_until_us);
                    (level.oldest_us, hung_until_us) = (level.oldest_us.max(oldest_us), start_us);
                }
            }
        }
    }

    /// Takes in one of other times, whose steps divide its own.
    pub fn absorb(&mut self, other: &Self) {
        for (start_us, more) in &other.levels {
            let own = self.levels.entry(start_us - start_us.rem_euclid(self.step_us)).or_default();
            for (sums, more) in [
                (&mut own.stored, more.stored),
                (&mut own.waits, more.waits),
                (&mut own.wait_us, more.wait_us),
            ] {
                sums.iter_mut().zip(more).for_each(|(sum, more)| *sum += more);
            }
            (own.hung, own.oldest_us) =
                (own.hung.max(more.hung), own.oldest_us.max(more.oldest_us));
        }
    }
}
