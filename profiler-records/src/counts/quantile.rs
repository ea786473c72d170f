//! The ranges of histogram buckets, and quantiles estimated from them.

use std::ops::Range;

use profiler_common::buckets::BUCKETS;

use super::counters::Histogram;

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

    /// The value that the share `q` of the calls lies below, or none without calls. As Prometheus
    /// does, it takes a bucket's calls to be evenly spread, and the last one's to be at its start.
    pub fn quantile(self, histogram: &Histogram, q: f64) -> Option<f64> {
        let rank = q * histogram.iter().map(|&calls| calls as f64).sum::<f64>();
        let mut below = 0.0;
        for (bucket, &calls) in histogram.iter().enumerate().filter(|&(_, &calls)| calls > 0) {
            let calls = calls as f64;
            if below + calls >= rank {
                let Range { start, end } = self.range(bucket);
                let width = if end.is_finite() { end - start } else { 0.0 };
                return Some(start + width * (rank - below) / calls);
            }
            below += calls;
        }
        None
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

    #[test]
    fn a_quantile_is_interpolated_except_in_the_open_bucket() {
        let mut sizes = Histogram::default();
        assert_eq!(Scale::Size.quantile(&sizes, 0.5), None);
        (sizes[12], sizes[31]) = (80, 20);
        assert_eq!(Scale::Size.quantile(&sizes, 0.4), Some(3072.0));
        assert_eq!(Scale::Size.quantile(&sizes, 0.99), Some(f64::from(1 << 30)));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_quantile_lies_in_the_bucket_of_the_true_one(
            mut micros in prop::collection::vec((0..30_u32, 1..4_u64).prop_map(|(n, m)| m << n), 1..50),
            q in 0.01..1.0_f64,
        ) {
            let mut latency = Histogram::default();
            micros.iter().for_each(|micros| latency[buckets::latency(micros * 1000)] += 1);
            micros.sort();
            let exact = micros[(q * micros.len() as f64).ceil() as usize - 1];
            let Range { start, end } = Scale::Latency.range(buckets::latency(exact * 1000));
            prop_assert!((start..=end).contains(&Scale::Latency.quantile(&latency, q).unwrap()));
        }
    }
}
