//! When to sample.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

/// The time until the wall clock next reads a multiple of the interval, so that nodes sample
/// together. The wait itself is on the monotonic clock: a step of the wall clock can shift a
/// sample, but never by more than the interval.
pub fn until_next_tick(now: SystemTime, interval: Duration) -> Duration {
    let past =
        now.duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos() % interval.as_nanos().max(1);
    let wait = interval - Duration::from_nanos(past as u64);
    // A sample that came a moment early, because the wall clock is being slewed, is not taken twice.
    if wait < interval / 100 { wait + interval } else { wait }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn wait(now_ms: u64, interval_ms: u64) -> u128 {
        until_next_tick(
            UNIX_EPOCH + Duration::from_millis(now_ms),
            Duration::from_millis(interval_ms),
        )
        .as_millis()
    }

    #[test]
    fn ticks_fall_on_multiples_of_the_interval() {
        assert_eq!(wait(12_300, 1000), 700);
        assert_eq!(wait(12_300, 5000), 2700);
        assert_eq!(wait(15_000, 5000), 5000);
    }

    #[test]
    fn an_early_sample_is_not_repeated() {
        assert_eq!(wait(12_999, 1000), 1001);
    }
}
