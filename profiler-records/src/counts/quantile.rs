//! The ranges of histogram buckets, and quantiles estimated from them.

use std::ops::Range;

use profiler_common::buckets::BUCKETS;

use super::counters::OpCounters;

/// What a histogram's buckets stand for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scale {
    /// In seconds.
    Latency,
    /// In bytes.
    Size,
}

impl Scale {
    /// The ends of a bucket. The first begins at zero, and the last ends at infinity.
    pub fn range(self, bucket: usize) -> Range<f64> {
        let end = |bucket: usize| match self {
            Self::Latency => (2_u64 << bucket) as f64 / 1e6,
            Self::Size => (1_u64 << bucket) as f64,
        };
        let start = bucket.checked_sub(1).map_or(0.0, end);
        start..if bucket == BUCKETS - 1 { f64::INFINITY } else { end(bucket) }
    }
}

impl OpCounters {
    /// The seconds within which the share `q` of the calls ended, or none without calls. A bucket's
    /// calls are taken to be evenly spread, and the last one's to be at its start, as far as the sum
    /// of all their times allows that.
    pub fn latency_quantile(&self, q: f64) -> Option<f64> {
        let used = self.latency.iter().enumerate().filter(|&(_, &calls)| calls > 0);
        let used =
            Vec::from_iter(used.map(|(at, &calls)| (Scale::Latency.range(at), calls as f64)));
        let mut rank = q * used.iter().map(|it| it.1).sum::<f64>();
        let own = used.iter().position(|&(_, calls)| {
            let is_here = calls >= rank;
            rank -= if is_here { 0.0 } else { calls };
            is_here
        })?;
        let (Range { start, end }, calls) = used[own];
        let guess = if end.is_finite() { start + (end - start) * rank / calls } else { start };

        // What the sum leaves for this bucket, if all other calls are at one end of theirs.
        let left = |edge: fn(&Range<f64>) -> f64| {
            let others = used.iter().enumerate().filter(|&(at, _)| at != own);
            self.ns as f64 / 1e9 - others.map(|(_, it)| edge(&it.0) * it.1).sum::<f64>()
        };
        // Of the bucket's calls, so many come before the one sought, and so many after it.
        let place = rank.ceil().max(1.0);
        let (faster, slower) = (place - 1.0, calls - place);
        let most = (left(|it| it.start) - faster * start) / (slower + 1.0);
        let least = (left(|it| it.end) - if slower > 0.0 { slower * end } else { 0.0 }) / place;
        Some(guess.max(least).min(most).clamp(start, end))
    }
}

#[cfg(test)]
mod tests {
    use profiler_common::buckets;
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    #[test]
    fn ranges_are_those_of_the_buckets() {
        assert_eq!(Scale::Latency.range(0), 0.0..2e-6);
        assert_eq!(Scale::Latency.range(12), 0.004096..0.008192);
        assert_eq!(Scale::Size.range(12), 2048.0..4096.0);
        assert_eq!(Scale::Size.range(31).end, f64::INFINITY);
    }

    fn of(ns: impl IntoIterator<Item = u64>) -> OpCounters {
        let mut all = OpCounters::default();
        for ns in ns {
            all.latency[buckets::latency(ns)] += 1;
            all.ns += ns;
        }
        all
    }

    fn micros(all: &OpCounters, q: f64) -> f64 {
        (all.latency_quantile(q).unwrap() * 1e6).round()
    }

    #[test]
    fn a_quantile_is_interpolated_where_the_sum_allows() {
        assert_eq!(of([]).latency_quantile(0.5), None);
        let even = of((0..4096).map(|step| (4096 + step) * 1000));
        assert_eq!([0.25, 0.5].map(|q| micros(&even, q)), [5120.0, 6144.0]);
    }

    #[test]
    fn one_slow_call_gets_no_more_than_the_others_leave_of_the_sum() {
        let all = of([16_000; 21].into_iter().chain([10_664_000]));
        assert_eq!((all.ns, micros(&all, 0.99)), (11_000_000, 10_664.0));
    }

    #[test]
    fn a_single_call_is_every_quantile_even_in_the_open_bucket() {
        for alone in [1, 5000, 9_000_000_000] {
            let all = of([alone * 1000]);
            assert_eq!([0.5, 0.99].map(|q| micros(&all, q)), [alone as f64; 2]);
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_quantile_lies_in_the_bucket_of_the_true_one_and_within_the_sum(
            mut ns in prop::collection::vec((0..34_u32, 300..2000_u64).prop_map(|(n, m)| m << n), 1..50),
            q in 0.01..0.98_f64,
        ) {
            ns.sort();
            let (all, place) = (of(ns.clone()), (q * ns.len() as f64).ceil() as usize - 1);
            let Range { start, end } = Scale::Latency.range(buckets::latency(ns[place]));
            let found = all.latency_quantile(q).unwrap();
            prop_assert!((start..=end).contains(&found));
            // All calls from that one on took at least as long.
            prop_assert!(found * (ns.len() - place) as f64 <= all.ns as f64 / 1e9 * (1.0 + 1e-9));
            prop_assert!(found <= all.latency_quantile(0.99).unwrap());
        }
    }
}
