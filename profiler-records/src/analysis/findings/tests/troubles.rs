//! Errors, stalls and hangs.

use super::*;
use crate::record::{Flow, Key};

fn in_an_hour(all: &[Calls]) -> Job {
    Job::new().lasts(3599.0, 3599.0).uses("/scratch/out", all).lasts(1.0, 0.0)
}

#[test]
fn a_failed_write_is_shown_with_its_error_and_file_however_little_it_cost() {
    for (op, errno, error) in [
        (Write, 28, "ENOSPC"),
        (Write, 122, "EDQUOT"),
        (Close, 122, "EDQUOT"),
        (Fsync, 5, "EIO"),
        (Create, 28, "ENOSPC"),
    ] {
        let job = in_an_hour(&[(op, 2, MIB, US)]).failing(op, errno, 1);
        let found = job
            .uses("/scratch/other", &[(Write, 9, MIB, MS)])
            .lasts(1.0, 1.0)
            .has(FailedWrites, 0.0);
        assert!(
            found.urgent && found.title.contains(error) && found.evidence.contains("/scratch/out"),
            "{found:?}"
        );
        assert_eq!(
            (name(&found.path), found.end_us.unwrap() - found.start_us.unwrap()),
            ("/scratch/out", SECOND)
        );
    }
    in_an_hour(&[(Read, 2, MIB, US)]).failing(Read, 116, 1).has(FailedCalls, 0.0);
    in_an_hour(&[(Write, 2, MIB, US)]).failing(Write, 28, 1).old().has(FailedWrites, 0.0);
}

#[test]
fn a_healthy_programs_failures_are_no_finding() {
    // ENOENT, EEXIST, EAGAIN, ENOTTY, EXDEV, ENODATA, EROFS, EACCES, EINVAL and ERESTARTSYS.
    let ordinary = [
        (Open, 2),
        (Mkdir, 17),
        (Write, 11),
        (Fcntl, 25),
        (Write, 18),
        (Getxattr, 61),
        (Create, 30),
        (Create, 13),
        (Fsync, 22),
        (Read, 512),
    ];
    for (op, errno) in ordinary {
        assert_eq!(
            in_an_hour(&[(op, 5000, 0, US)]).failing(op, errno, 5000).kinds(),
            [],
            "{op:?} {errno}"
        );
    }
    let copy = in_an_hour(&[(Read, 2, MIB, US), (Write, 2, MIB, US)])
        .failing(Read, 18, 1)
        .failing(Write, 18, 1);
    assert_eq!(copy.old().kinds(), []);
}

#[test]
fn fast_large_calls_do_not_cancel_slow_small_ones() {
    let job = Job::new()
        .uses("/scratch/large", &[(Write, 1000, 16 * MIB, 10 * MS)])
        .uses("/scratch/small", &[(Write, 500, 4 * KIB, 5000 * MS)])
        .lasts(2510.0, 10.0);
    let found = job.has(Stalls, 2500.0);
    assert!(
        name(&found.path) == "/scratch/small" && found.evidence.contains("500 calls"),
        "{found:?}"
    );
    job.old().has(Stalls, 2500.0);
}

#[test]
fn slow_large_calls_are_no_stalls_even_beside_small_ones() {
    let copy =
        Job::new().uses("/scratch/a", &[(Read, 10, 2047 * MIB, 5000 * MS), (Fsync, 1, 0, MS)]);
    let copy = copy.uses("/scratch/b", &[(Read, 500, 4 * KIB, MS)]).lasts(60.0, 20.0);
    assert_eq!(copy.kinds(), []);
    let mixed = [
        (Write, 1, 256 * MIB, 4500 * MS),
        (Write, 1, 2 * MIB, 30 * MS),
        (Write, 20, 100, 300 * US),
    ];
    assert_eq!(in_an_hour(&mixed).kinds(), []);
}

#[test]
fn removing_a_large_file_is_no_stall_unless_it_takes_minutes() {
    let kinds = |seconds: u64| in_an_hour(&[(Unlink, 1, 0, seconds * 1000 * MS)]).kinds();
    assert_eq!([kinds(5), kinds(120)], [vec![], vec![Stalls]]);
}

#[test]
fn a_long_sync_allocation_or_readahead_is_a_stall_unless_the_data_explains_it() {
    for (op, data) in [(Sync, Write), (Allocate, Write), (Advise, Read)] {
        let with = |mib| in_an_hour(&[(op, 1, 0, 5000 * MS), (data, mib, MIB, MS)]).kinds();
        assert_eq!([with(1), with(100)], [vec![Stalls], vec![]], "{op:?}");
    }
}

#[test]
fn a_hang_is_always_shown_and_a_moments_stall_by_its_cost() {
    assert!(in_an_hour(&[(Open, 1, 0, 9000 * MS)]).report().findings[0].urgent);
    assert_eq!(in_an_hour(&[(Open, 1, 0, 1500 * MS)]).kinds(), []);
    Job::new().uses("/scratch/in", &[(Open, 1, 0, 1500 * MS)]).lasts(5.0, 1.0).has(Stalls, 1.5);
}

#[test]
fn a_call_that_has_not_returned_is_a_hang_unless_it_waits_for_a_lock() {
    let pending = |op: Op, fcntl_ms| {
        let mut job = Job::new()
            .lasts(59.0, 1.0)
            .uses("/scratch/f", &[(Fcntl, 1, 0, fcntl_ms * MS)])
            .lasts(1.0, 0.0)
            .old();
        let key = Key { op: op.into(), ..job.0.points[1].flows[0].key };
        job.0.points[1].add_flow(Flow { pending_ns: 50_000 * MS, ..Flow::new(key) });
        job
    };
    let waiting = "A call was still waiting for a lock on /scratch after 50.0 s.";
    assert_eq!(pending(Lock, 1).has(LockWaits, 50.0).evidence, waiting);
    let hung = "A call of fcntl on /scratch had not returned after 50.0 s.";
    assert_eq!(pending(Fcntl, 1).has(Stalls, 50.0).evidence, hung);
    assert!(pending(Open, 1).report().verdict.io_seconds > 49.0);
    assert!(
        pending(Lock, 51_000).has(LockWaits, 51.0).evidence.contains("waited 51.0 s"),
        "it has returned"
    );
}
