//! The clock that is never stepped. Unlike an `Instant`, a reading means the same to the next daemon.

use std::{
    ops::{Add, Sub},
    time::Duration,
};

use nix::{
    sys::time::TimeValLike,
    time::{ClockId, clock_gettime},
};
use profiler_records::record::Micros;

/// Since the node booted. What happened before that has a negative one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Uptime(pub Micros);

fn read(clock: ClockId) -> Micros {
    clock_gettime(clock).map_or(0, |time| time.num_microseconds())
}

impl Uptime {
    pub fn now() -> Self {
        Self(read(ClockId::CLOCK_BOOTTIME))
    }

    /// From the probes' clock, which stands still while the node is suspended.
    pub fn of_monotonic(ns: u64) -> Self {
        Self(Self::now().0 - read(ClockId::CLOCK_MONOTONIC) + (ns / 1000) as Micros)
    }
}

impl Add<Duration> for Uptime {
    type Output = Self;

    fn add(self, time: Duration) -> Self {
        Self(self.0.saturating_add(time.as_micros().try_into().unwrap_or(Micros::MAX)))
    }
}

/// Zero if the other is later.
impl Sub for Uptime {
    type Output = Duration;

    fn sub(self, earlier: Self) -> Duration {
        Duration::from_micros(self.0.saturating_sub(earlier.0).max(0) as u64)
    }
}
