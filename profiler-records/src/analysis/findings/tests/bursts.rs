//! Checkpoints.

use proptest::{collection::vec, prelude::*, test_runner::RngSeed};

use super::*;

/// In each second it writes so many `times` 64 MiB, in calls of `ns`, to one file that it replaces.
fn writing(seconds: u64, times: impl Fn(u64) -> u64, ns: u64) -> Job {
    let second = |job: Job, at| match times(at) {
        0 => job.lasts(1.0, 1.0),
        times => job.uses("/scratch/state", &[(Write, 64 * times, MIB, ns)]).lasts(1.0, 0.0),
    };
    (0..seconds).fold(Job::new(), second)
}

fn period(job: &Job) -> Option<f64> {
    let mut clues = crate::analysis::findings::Clues::default();
    clues.add(&job.0);
    clues.writes.rhythm().map(|it| it.period_seconds)
}

#[test]
fn a_costly_checkpoint_is_shown_with_its_period_and_a_cheap_one_is_not() {
    let every_fifth = |ns| writing(50, |at| u64::from(at % 5 == 0), ns);
    let found = every_fifth(14 * MS).has(PeriodicBursts, 10.0 * 64.0 * 0.014);
    assert_eq!((found.period_seconds, name(&found.path)), (Some(5.0), "/scratch/state"));
    assert_eq!(every_fifth(MS).kinds(), []);
}

#[test]
fn checkpoints_give_their_period_between_two_samples_at_two_sizes_and_if_they_falter() {
    let at_times = |period: f64, seconds| {
        writing(seconds, |at| (0..30).any(|n| (f64::from(n) * period) as u64 == at).into(), MS)
    };
    for (every, seconds) in [(2.0, 25), (2.5, 61), (60.0, 200)] {
        assert_eq!(period(&at_times(every, seconds)), Some(every));
    }
    assert_eq!(period(&writing(30, |at| if at % 3 == 0 { 1 + at % 2 } else { 0 }, MS)), Some(3.0));
    assert_eq!(period(&writing(150, |at| [0, 2, 5].contains(&(at % 30)).into(), MS)), Some(30.0));
    assert_eq!(period(&writing(100, |at| (at % 10 != 0).into(), MS)), None, "pauses, not bursts");
}

#[test]
fn six_checkpoints_of_over_a_point_each_are_periodic_though_their_period_is_under_four() {
    // In tenths of a second: 1.5 s of writing, every 3.7 s.
    let tenths = |second| (10 * second..10 * second + 10).filter(|at| at % 37 >= 22).count() as u64;
    let found = period(&writing(23, tenths, 100 * MS / 64)).unwrap();
    assert!((found - 3.7).abs() < 0.2, "{found}");
}

#[test]
fn a_copy_in_calls_of_gigabytes_has_no_finding() {
    let call = |job: Job, _| {
        job.lasts(2.0, 0.0)
            .uses("/scratch/copy", &[(Write, 1, 2047 * MIB, 3000 * MS)])
            .lasts(1.0, 0.0)
    };
    let copy = (0..10).fold(Job::new(), call).holding("/scratch/copy", 20_470 * MIB);
    assert_eq!(copy.kinds(), []);
    assert!(copy.report().verdict.io_seconds > 27.0, "a call's time lies before its end");
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 1, max_shrink_iters: 0, ..ProptestConfig::default() })]

    /// Chance itself is steady now and then, so this bounds how often.
    #[test]
    fn writes_at_random_times_are_not_periodic(
        jobs in vec((10..60_u64, vec(0.0..1.0_f64, 4..30), 1..16_u64), 1000),
    ) {
        let is_periodic = |(seconds, times, ms): &&(u64, Vec<f64>, u64)| {
            let within = |at| times.iter().filter(|&it| (it * *seconds as f64) as u64 == at).count();
            period(&writing(*seconds, |at| within(at) as u64, ms * MS)).is_some()
        };
        prop_assert!(jobs.iter().filter(is_periodic).count() <= 2);
    }
}
