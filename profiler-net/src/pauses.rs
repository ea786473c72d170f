//! How long a node waits before it sends, so that thousands of them do not come at once.

use std::time::Duration;

use crate::client::Error;

/// The nodes of a large job end at one moment.
const SPREAD: Duration = Duration::from_millis(500);
const LONGEST: Duration = Duration::from_secs(30);
/// A proxy may name any time.
const LONGEST_NAMED: Duration = Duration::from_secs(60);
/// A turn is named in whole seconds.
const SECOND: Duration = Duration::from_secs(1);

/// The next pause lies at random within `span`, after `least`.
pub struct Pauses {
    least: Duration,
    span: Duration,
}

impl Default for Pauses {
    fn default() -> Self {
        Self { least: Duration::ZERO, span: SPREAD }
    }
}

impl Pauses {
    pub async fn wait(&self) {
        let share = f64::from(getrandom::u32().unwrap_or(0)) / f64::from(u32::MAX);
        tokio::time::sleep(self.least + self.span.mul_f64(share)).await;
    }

    /// Waits for the turn that the server has named, or else twice as long as before.
    pub fn after<T>(&mut self, outcome: &anyhow::Result<T>) {
        *self = match outcome.as_ref().map_err(anyhow::Error::downcast_ref) {
            Ok(_) => Self::default(),
            Err(Some(Error::Refused { retry_after: Some(turn), .. })) => {
                Self { least: LONGEST_NAMED.min(*turn), span: SECOND }
            }
            Err(_) => Self { least: Duration::ZERO, span: LONGEST.min(2 * self.span) },
        };
    }
}

#[cfg(test)]
mod tests {
    use hyper::StatusCode;

    use super::*;

    /// The shortest and the longest pause, in seconds, after these answers. Each may name a turn.
    fn after(refusals: &[Option<u64>]) -> [u64; 2] {
        let mut pauses = Pauses::default();
        for seconds in refusals {
            let (status, retry_after) =
                (StatusCode::SERVICE_UNAVAILABLE, seconds.map(Duration::from_secs));
            let error =
                anyhow::Error::from(Error::Refused { status, text: String::new(), retry_after });
            pauses.after::<()>(&Err(error.context("cannot send")));
        }
        [pauses.least, pauses.least + pauses.span].map(|it| it.as_secs())
    }

    #[test]
    fn failures_double_the_pause_up_to_half_a_minute() {
        assert_eq!([after(&[None; 3]), after(&[None; 20])], [[0, 4], [0, 30]]);
    }

    #[test]
    fn a_named_turn_is_kept_whatever_came_before_unless_it_is_far_off() {
        assert_eq!(after(&[None, None, None, None, Some(7)]), [7, 8]);
        assert_eq!(after(&[Some(u64::MAX)]), [60, 61]);
    }
}
