//! Sets of stretches of time.

use std::ops::Range;

use crate::record::Micros;

pub const SECOND: Micros = 1_000_000;

pub type Time = Range<Micros>;

pub fn length(time: &Time) -> Micros {
    (time.end - time.start).max(0)
}

pub fn common(a: &Time, b: &Time) -> Time {
    a.start.max(b.start)..a.end.min(b.end)
}

pub fn hull(a: &Time, b: &Time) -> Time {
    a.start.min(b.start)..a.end.max(b.end)
}

/// In order, and apart.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Spans(Vec<Time>);

impl Spans {
    /// Those that are at most `gap_us` apart become one.
    pub fn new(all: impl IntoIterator<Item = Time>, gap_us: Micros) -> Self {
        let mut all = Vec::from_iter(all.into_iter().filter(|it| !it.is_empty()));
        all.sort_unstable_by_key(|it| it.start);
        all.dedup_by(|next, last| {
            let is_near = next.start <= last.end + gap_us;
            last.end = if is_near { last.end.max(next.end) } else { last.end };
            is_near
        });
        Self(all)
    }

    pub fn iter(&self) -> impl Iterator<Item = Time> + Clone {
        self.0.iter().cloned()
    }

    pub fn length(&self) -> Micros {
        self.0.iter().map(length).sum()
    }

    /// How much of this time they cover.
    pub fn overlap(&self, time: &Time) -> Micros {
        let first = self.0.partition_point(|it| it.end <= time.start);
        let near = self.0[first..].iter().take_while(|it| it.start < time.end);
        near.map(|it| length(&common(it, time))).sum()
    }

    pub fn without(&self, other: &Self) -> Self {
        let mut left = Vec::new();
        for mut own in self.iter() {
            let first = other.0.partition_point(|it| it.end <= own.start);
            for cut in other.0[first..].iter().take_while(|it| it.start < own.end) {
                left.push(own.start..cut.start);
                own.start = cut.end;
            }
            left.push(own);
        }
        Self::new(left, 0)
    }

    /// The part that is nearest to a time, of at most this length. They must not overlap it.
    pub fn nearest(&self, to: &Time, mut most_us: Micros) -> Self {
        let mut all = self.0.clone();
        all.sort_by_key(|it| (to.start - it.end).max(it.start - to.end));
        let half_us = most_us / 2;
        let take = |it: Time| {
            // One side of it must not have all.
            let taken_us = length(&it).min(most_us).min(half_us);
            most_us -= taken_us;
            if it.end <= to.start {
                it.end - taken_us..it.end
            } else {
                it.start..it.start + taken_us
            }
        };
        Self::new(all.into_iter().map(take), 0)
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn they_hold_the_moments_that_sets_would(
            both in prop::array::uniform2(prop::collection::vec((0..40_i64, 0..40_i64), 0..6)),
        ) {
            let has = |all: &[(i64, i64)], at| all.iter().any(|it| (it.0..it.1).contains(&at));
            let [a, b] = both.each_ref().map(|all| Spans::new(all.iter().map(|it| it.0..it.1), 0));
            for at in 0..40 {
                let expected = has(&both[0], at) && !has(&both[1], at);
                prop_assert_eq!(a.without(&b).overlap(&(at..at + 1)), i64::from(expected));
            }
        }
    }
}
