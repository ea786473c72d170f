//! The `le` boundaries of the three histograms, in Prometheus's base units.

use std::ops::RangeInclusive;

use profiler_records::counts::{BUCKETS, Histogram};

/// Which buckets end at a shown boundary, and that boundary. The last is `+Inf`.
pub struct Bounds(Vec<(usize, f64)>);

impl Bounds {
    /// 4 to 4^15 microseconds, in seconds.
    pub fn latency(all: bool) -> Self {
        Self::new(all, 1..=29, |bucket| 2_f64.powi(bucket + 1) / 1e6)
    }

    /// 64 to 4^14 bytes.
    pub fn size(all: bool) -> Self {
        Self::new(all, 6..=28, |bucket| 2_f64.powi(bucket))
    }

    /// 4^-3 to 4^8 bytes per microsecond, in bytes per second.
    pub fn throughput(all: bool) -> Self {
        Self::new(all, 3..=25, |bucket| 2_f64.powi(bucket - 9) * 1e6)
    }

    /// Only `+Inf`, which leaves a histogram its count and its sum.
    pub fn none() -> Self {
        Self(vec![(BUCKETS - 1, f64::INFINITY)])
    }

    fn new(all: bool, usual: RangeInclusive<usize>, upper: fn(i32) -> f64) -> Self {
        let last = BUCKETS - 1;
        let shown = if all { (0..=last - 1).step_by(1) } else { usual.step_by(2) };
        let finite = shown.map(|bucket| (bucket, upper(bucket as i32)));
        Self(finite.chain([(last, f64::INFINITY)]).collect())
    }

    pub fn values(&self) -> impl Iterator<Item = f64> {
        self.0.iter().map(|&(_, bound)| bound)
    }

    /// The calls up to each boundary.
    pub fn cumulate(&self, histogram: &Histogram) -> impl Iterator<Item = u64> {
        let (mut first, mut calls) = (0, 0);
        self.0.iter().map(move |&(last, _)| {
            calls += histogram[first..=last].iter().sum::<u64>();
            first = last + 1;
            calls
        })
    }
}
