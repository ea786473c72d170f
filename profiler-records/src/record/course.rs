//! One rank's I/O over time, in a few even steps.

use serde::{Deserialize, Serialize};

use super::time::Micros;

pub const MOST_STEPS: usize = 64;
/// The usual intervals are this, doubled a few times. So steps begin where samples do.
const LEAST_STEP_US: Micros = 125_000;

/// The time and the bytes of the calls that finished in each step. The two lists are of one length.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Course {
    pub start_us: Micros,
    pub step_us: Micros,
    pub ns: Vec<u64>,
    pub bytes: Vec<u64>,
}

impl Course {
    /// It has no step yet.
    pub fn new(time_us: Micros) -> Self {
        let start_us = time_us - time_us.rem_euclid(LEAST_STEP_US);
        Self { start_us, step_us: LEAST_STEP_US, ns: Vec::new(), bytes: Vec::new() }
    }

    pub fn end_us(&self) -> Micros {
        self.start_us + self.step_us * self.ns.len() as Micros
    }

    /// The start and the end of each step, with its time and bytes.
    pub fn steps(&self) -> impl Iterator<Item = ([Micros; 2], [u64; 2])> {
        (0..).zip(self.ns.iter().zip(&self.bytes)).map(|(step, (&ns, &bytes))| {
            ([step, step + 1].map(|it| self.start_us + it * self.step_us), [ns, bytes])
        })
    }

    /// Spreads a time and bytes evenly from one moment to another. The sums stay exact.
    pub fn add(&mut self, [from_us, to_us]: [Micros; 2], amounts: [u64; 2]) {
        let from_us = from_us.min(to_us - 1);
        self.reach(from_us, to_us);
        let Self { start_us, step_us, .. } = *self;
        for (sums, amount) in [&mut self.ns, &mut self.bytes].into_iter().zip(amounts) {
            let before = |step: Micros| {
                let passed_us = (start_us + step * step_us).clamp(from_us, to_us) - from_us;
                (u128::from(amount) * passed_us as u128 / (to_us - from_us) as u128) as u64
            };
            for step in (from_us - start_us) / step_us..=(to_us - 1 - start_us) / step_us {
                let sum = &mut sums[step as usize];
                *sum = sum.saturating_add(before(step + 1) - before(step));
            }
        }
    }

    /// Adds one to another, where either may be none.
    pub fn absorb(sum: &mut Option<Self>, more: Option<&Self>) {
        match (sum.as_mut(), more) {
            (Some(sum), Some(more)) => more.steps().for_each(|(time, it)| sum.add(time, it)),
            (None, more) => *sum = more.cloned(),
            (_, None) => {}
        }
    }

    /// Gains steps at either end, and joins them in pairs while they would be too many.
    fn reach(&mut self, from_us: Micros, to_us: Micros) {
        loop {
            let steps = |us: Micros| (us.max(0) as u64).div_ceil(self.step_us as u64) as usize;
            let earlier = steps(self.start_us - from_us);
            let count = earlier + steps(to_us - self.start_us).max(self.ns.len());
            if count <= MOST_STEPS {
                self.start_us -= earlier as Micros * self.step_us;
                for sums in [&mut self.ns, &mut self.bytes] {
                    sums.resize(count, 0);
                    sums.rotate_right(earlier);
                }
                return;
            }
            self.step_us *= 2;
            for sums in [&mut self.ns, &mut self.bytes] {
                let sum = |pair: &[u64]| pair.iter().fold(0_u64, |a, &b| a.saturating_add(b));
                *sums = sums.chunks(2).map(sum).collect();
            }
        }
    }

    /// About the memory that it takes, in bytes.
    pub fn weight(&self) -> usize {
        8 * (self.ns.capacity() + self.bytes.capacity())
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;
    use crate::record::testing::{SECOND, START};

    #[test]
    fn a_burst_stays_at_its_time_while_the_steps_grow() {
        let mut course = Course::new(START);
        for second in 0..1000 {
            let bytes = if second == 700 { 5000 } else { 0 };
            course.add([second, second + 1].map(|it| START + it * SECOND), [1, bytes]);
        }
        let bursts = Vec::from_iter(course.steps().filter(|(_, [_, bytes])| *bytes > 0));
        assert_eq!(bursts, [([688, 704].map(|it| START + it * SECOND), [16, 5000])]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn the_sums_are_exact_and_the_steps_few_in_any_order(
            all in prop::collection::vec((0..40_u32, 0..40_u32, 0..1_u64 << 50), 1..30),
        ) {
            let (mut one, mut sum) = (Course::new(START), None);
            for &(at, length, ns) in &all {
                let from_us = START + (1 << at) - (1 << 30);
                one.add([from_us, from_us + (1 << length) - 1], [ns, 7]);
            }
            (0..2).for_each(|_| Course::absorb(&mut sum, Some(&one)));
            let sum = sum.unwrap();
            prop_assert!(sum.ns.len() <= MOST_STEPS);
            prop_assert_eq!(sum.ns.iter().sum::<u64>(), all.iter().map(|it| 2 * it.2).sum::<u64>());
            prop_assert_eq!(sum.bytes.iter().sum::<u64>(), 14 * all.len() as u64);
        }
    }
}
