use std::{sync::Arc, time::Duration};

use profiler_records::{counts::Op, names::OVERFLOW, record::testing::SECOND};

use super::{Ledger, Survey};
use crate::{
    calls::Calls,
    increments::{
        Increment, Scope, Volume,
        testing::{increment, job, sample, volume},
    },
    uptime::Uptime,
};

const KEEP: Duration = Duration::from_secs(300);

fn write(ledger: &mut Ledger, scope: &Arc<Scope>, volume: &Arc<Volume>, bytes: u64) {
    ledger.add(&sample(0, [increment(scope, volume, Op::Write, bytes)]));
}

/// Each series' cgroup and bytes.
fn series(ledger: &Ledger) -> Vec<(String, u64)> {
    let all = ledger.all_series().into_iter();
    all.map(|it| (it.workload.cgroup.clone(), it.counters.get(Op::Write).unwrap().bytes()))
        .collect()
}

fn on_mount(ledger: &Ledger) -> u64 {
    ledger.all_mounts()[0].counters.get(Op::Write).unwrap().bytes()
}

fn survey(ledger: &mut Ledger, second: i64, volume: &Volume, alive: bool) {
    let mounts = [(*volume.mount).clone()].into();
    ledger.expire(Uptime(second * SECOND), &mut Survey { mounts, is_alive: |_: &_| alive });
}

#[test]
fn past_a_users_share_counts_go_to_overflow_and_the_next_user_still_gets_a_series() {
    let (mut ledger, volume) = (Ledger::new(4, KEEP), volume("/a"));
    for (id, uid) in [(1, 7), (2, 7), (3, 7), (4, 7), (5, 8)] {
        write(&mut ledger, &job(id, uid), &volume, id.into());
    }
    let expected = [("/job_1", 1), ("/job_2", 2), (OVERFLOW, 3 + 4), ("/job_5", 5)];
    assert_eq!(series(&ledger), expected.map(|(name, bytes)| (name.into(), bytes)));
    assert_eq!(on_mount(&ledger), 15);
}

#[test]
fn a_finished_series_stays_for_its_time_and_its_mount_keeps_the_counts() {
    let (mut ledger, scope, volume) = (Ledger::new(4, KEEP), job(1, 7), volume("/a"));
    write(&mut ledger, &scope, &volume, 10);
    let first = ledger.all_series()[0].id;
    for (second, alive, left) in
        [(0, true, 1), (9000, false, 1), (9299, false, 1), (9300, false, 0)]
    {
        survey(&mut ledger, second, &volume, alive);
        assert_eq!(ledger.all_series().len(), left, "{second}");
    }
    assert_eq!(ledger.tables()[0].used, 0);

    write(&mut ledger, &scope, &volume, 5);
    assert_eq!((series(&ledger), on_mount(&ledger)), (vec![("/job_1".into(), 5)], 15));
    assert!(ledger.all_series()[0].id > first);
}

#[test]
fn a_path_that_passes_to_another_user_keeps_its_counts_under_the_new_owner() {
    let (mut ledger, volume) = (Ledger::new(4, KEEP), volume("/a"));
    let (earlier, later) = (job(1, 7), job(1, 8));
    for scope in [&earlier, &later, &earlier] {
        write(&mut ledger, scope, &volume, 1);
    }
    assert_eq!((ledger.all_series()[0].workload.uid, series(&ledger)[0].1), (Some(8), 3));
}

#[test]
fn a_snapshot_never_changes_and_a_pending_call_shows_for_one_sample() {
    let (mut ledger, scope, volume) = (Ledger::new(4, KEEP), job(1, 7), volume("/a"));
    let stuck = |pending_ns| Increment {
        calls: Calls::default(),
        pending_ns,
        ..increment(&scope, &volume, Op::Open, 0)
    };
    ledger.add(&sample(0, [stuck(9), stuck(5)]));
    let held = ledger.all_series().remove(0);
    write(&mut ledger, &scope, &volume, 1);

    assert_eq!(
        (&held.pending[..], held.counters.iter().count()),
        (&[(Op::Open, Duration::from_nanos(9))][..], 0)
    );
    assert_eq!((ledger.all_series()[0].pending.len(), series(&ledger)[0].1), (0, 1));
}
