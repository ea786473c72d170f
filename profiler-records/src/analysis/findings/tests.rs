//! Each finding, beside the healthy pattern that is nearest to it.

use super::Kind::{self, *};
use crate::{
    analysis::{Analysis, Report},
    counts::{
        Activity,
        Op::{self, *},
        OpCounters, Operation, Source,
    },
    record::{
        FileRow, Flow, Key, Record, Rows, Usage,
        testing::calls,
        usage::{CPU_NS, REFAULT_BYTES},
    },
};

const MIB: u64 = 1 << 20;
const MS: u64 = 1_000_000;

fn report(record: &Record) -> Report {
    Report::of(record)
}

fn kinds(record: &Record) -> Vec<Kind> {
    report(record).findings.iter().map(|finding| finding.kind).collect()
}

/// A job of `seconds` that makes these calls (operation, number, bytes, time) in the seconds that `picks`.
fn job(seconds: u64, picks: impl Fn(u64) -> bool, each: &[(Op, u64, u64, u64)]) -> Record {
    let each: Vec<_> =
        each.iter().map(|&(op, n, bytes, ns)| (op, calls(op, n, bytes, ns))).collect();
    let mut record = Record::of_job("1", "a");
    (0..seconds).for_each(|second| record.second(if picks(second) { &each } else { &[] }));
    record
}

fn steady(each: &[(Op, u64, u64, u64)]) -> Vec<Kind> {
    kinds(&job(10, |_| true, each))
}

fn once(seconds: u64, each: &[(Op, u64, u64, u64)]) -> Record {
    job(seconds, |second| second == seconds - 1, each)
}

#[test]
fn small_requests_count_only_where_they_are_many_and_most() {
    assert_eq!(steady(&[(Read, 500, 4096, 1000)]), [SmallReads]);
    assert_eq!(steady(&[(Write, 500, 16_384, 1000)]), [SmallWrites]);
    assert_eq!(steady(&[(Read, 500, 16_385, 1000)]), []);
    assert_eq!(steady(&[(Read, 500, 4096, 1000), (Read, 200, MIB, 1000)]), []);
    assert_eq!(kinds(&once(3600, &[(Read, 3000, 4096, 1000)])), [], "an interpreter's start");
}

#[test]
fn syncing_each_record_is_one_finding_and_syncing_large_files_none() {
    assert_eq!(steady(&[(Write, 200, 100, 1000), (Fsync, 200, 0, MS)]), [FrequentFsync]);
    assert_eq!(steady(&[(Write, 200, MIB, MS), (Fsync, 20, 0, 30 * MS)]), []);
}

#[test]
fn metadata_counts_by_its_share_of_all_threads_time() {
    let storm = [(Stat, 1000, 0, MS / 2)];
    assert_eq!(steady(&storm), [MetadataTime]);
    let mut wide = job(10, |_| true, &storm);
    wide.points[9].add_usage(Usage::default().with(CPU_NS, Some(128 * 10_000 * MS)));
    assert_eq!(kinds(&wide), []);
}

#[test]
fn lookups_count_when_many_fail() {
    let with_errors = |op, errors| {
        let mut record = Record::of_job("1", "a");
        record.second(&[(op, OpCounters { errors, ..calls(op, 1900, 0, 1000) })]);
        kinds(&record)
    };
    for op in [Open, Access] {
        assert_eq!([with_errors(op, 1500), with_errors(op, 500)], [vec![FailedLookups], vec![]]);
    }
    assert_eq!(with_errors(Getxattr, 1900), [], "most files lack the attribute asked for");
}

#[test]
fn rereading_shows_in_the_listed_files_or_in_refaults() {
    let mut fetched = calls(Read, 400, MIB, MS);
    fetched
        .transfers
        .as_mut()
        .unwrap()
        .by_source
        .swap(Source::Cache as usize, Source::Storage as usize);
    let mut record = Record::of_job("1", "a");
    record.second(&[(Read, fetched)]);
    assert_eq!(kinds(&record), []);

    let file = |path: &str, read_bytes, write_bytes, size_bytes| {
        let mut it = FileRow { path: path.into(), size_bytes, ..FileRow::default() };
        it.work[Activity::Read].calls = read_bytes / MIB;
        (it.work.read.bytes, it.work.fetched_bytes) = (read_bytes, read_bytes);
        it.work.written.bytes = write_bytes;
        it
    };
    let listing = |files| Record { rows: Rows { files, ..Rows::default() }, ..record.clone() };
    let with = |size, written| kinds(&listing(vec![file("/in", 400 * MIB, written, size)]));
    assert_eq!(with(100 * MIB, 0), [Rereading]);
    assert_eq!([with(400 * MIB, 0), with(100 * MIB, 400 * MIB)], [[]; 2]);

    let beside = |written| {
        kinds(&listing(vec![file("/in", 400 * MIB, 0, 100 * MIB), file("/out", 0, written, 0)]))
    };
    assert_eq!([400 * MIB, 500 * MIB].map(beside), [vec![], vec![Rereading]]);
    let mut once = listing(vec![file("/in", 400 * MIB, 0, 400 * MIB)]);
    let first = once.clone();
    let twice = ["a", "b"].map(|node| {
        let mut analysis = Analysis::new(&first.header, &[]);
        analysis.add(&first);
        once.header.node.name = node.into();
        analysis.add(&once);
        analysis.finish(Vec::new()).findings.len()
    });
    assert_eq!(twice, [1, 0]);

    record.points[0].add_usage(Usage::default().with(REFAULT_BYTES, Some(300 * MIB)));
    assert_eq!(kinds(&record), [Rereading]);
    record.rows.files.push(file("/read/once", 10 * MIB, 0, 10 * MIB));
    assert!(report(&record).findings[0].evidence.ends_with("evicted from the page cache."));
}

#[test]
fn checkpoints_give_their_period_even_between_two_samples() {
    let checkpoint = [(Write, 64, MIB, MS)];
    for (period, seconds) in [(2.0, 9), (2.5, 21), (60.0, 600)] {
        let picks = |second| (0..20).any(|n| (f64::from(n) * period) as u64 == second);
        let found = report(&job(seconds, picks, &checkpoint)).findings;
        assert_eq!(found.len(), 1, "{period}: {found:?}");
        assert_eq!(found[0].period_seconds, Some(period));
    }
    for irregular in [&[3, 10, 40, 48, 95][..], &[0, 3, 12, 14, 20, 27], &[0, 1, 8, 17, 19, 27]] {
        assert_eq!(kinds(&job(100, |second| irregular.contains(&second), &checkpoint)), []);
    }
    assert_eq!(kinds(&job(100, |second| second % 10 != 0, &checkpoint)), [], "pauses, not bursts");
}

#[test]
fn checkpoints_of_two_sizes_have_one_period() {
    let mut record = Record::of_job("1", "a");
    for number in 0..6 {
        record.second(&[(Write, calls(Write, 2 << (number % 2), MIB, MS))]);
        (0..2).for_each(|_| record.second(&[]));
    }
    assert_eq!(report(&record).findings[0].period_seconds, Some(3.0));
}

#[test]
fn a_checkpoint_that_falters_is_one_burst() {
    let record = job(150, |second| [0, 2, 5].contains(&(second % 30)), &[(Write, 64, MIB, MS)]);
    let evidence = &report(&record).findings[0].evidence;
    assert!(
        evidence.starts_with("5 bursts of writes, of 192 MiB each, came every 30.0 s"),
        "{evidence}"
    );
}

#[test]
fn a_copy_in_calls_of_gigabytes_has_neither_bursts_nor_stalls() {
    let call = [(Read, 1, 2047 * MIB, 3000 * MS), (Write, 1, 2047 * MIB, 3000 * MS)];
    let mut copy = job(30, |second| second % 3 == 2, &call);
    copy.second(&[(Fsync, calls(Fsync, 1, 0, 9000 * MS))]);
    assert_eq!(kinds(&copy), []);
}

#[test]
fn a_stall_is_a_slow_small_call_or_one_that_has_not_returned() {
    assert_eq!(kinds(&once(60, &[(Read, 1, 4096, 5000 * MS)])), [Stalls]);
    let mut hung = once(60, &[(Open, 1, 0, 1000)]);
    assert_eq!(kinds(&hung), []);
    hung.points[0].flows[0].pending_ns = 50_000 * MS;
    let found = report(&hung).findings;
    assert_eq!(found[0].evidence, "A call of open on /scratch had not returned after 50.0 s.");
}

#[test]
fn a_wait_for_a_lock_is_no_stall_and_a_hung_fcntl_is_one() {
    for op in [Lock, Fcntl] {
        assert_eq!(kinds(&once(60, &[(op, 1, 0, 5000 * MS)])), [LockWaits]);
    }
    let pending = |op, fcntl_ms| {
        let mut record = once(60, &[(Fcntl, 1, 0, fcntl_ms * MS)]);
        let key = Key { op: Operation::Known(op), ..record.points[0].flows[0].key };
        record.points[0].add_flow(Flow { pending_ns: 50_000 * MS, ..Flow::new(key) });
        Vec::from_iter(report(&record).findings.into_iter().map(|it| (it.kind, it.evidence)))
    };
    let waiting = "A call was still waiting for a lock on /scratch after 50.0 s.";
    assert_eq!(pending(Lock, 1), [(LockWaits, waiting.into())]);
    let hung = "A call of fcntl on /scratch had not returned after 50.0 s.";
    assert_eq!(pending(Fcntl, 1), [(Stalls, hung.into())]);
    assert!(
        pending(Lock, 51_000)[0].1.starts_with("Waits of over a second: 1."),
        "it has returned"
    );
}

#[test]
fn a_long_sync_allocation_or_readahead_is_a_stall_unless_the_data_explains_it() {
    for (op, data) in [(Sync, Write), (Allocate, Write), (Advise, Read)] {
        let with = |mib| kinds(&once(60, &[(op, 1, 0, 5000 * MS), (data, mib, MIB, MS)]));
        assert_eq!([with(1), with(100)], [vec![Stalls], vec![]], "{op:?}");
    }
}

#[test]
fn a_finding_names_its_phase_and_a_phase_includes_its_parts() {
    let mut record = Record::of_job("1", "a");
    for (phase, bytes) in [("z/read", 512), ("a", MIB), ("z/more", MIB)] {
        record.mark(phase);
        record.second(&[(Read, calls(Read, 2000, bytes, 1000))]);
    }
    let report = report(&record);
    let phases =
        report.phases.iter().map(|it| (&*it.name, it.figures.seconds, it.figures.totals().reads));
    assert_eq!(
        Vec::from_iter(phases),
        [("z", 2.0, 4000), ("z/read", 1.0, 2000), ("z/more", 1.0, 2000), ("a", 1.0, 2000)]
    );
    let found = report.findings.iter().map(|it| (it.kind, it.phase.as_deref()));
    assert_eq!(Vec::from_iter(found), [(SmallReads, Some("z/read"))]);
}

#[test]
fn a_node_that_is_far_slower_than_the_median_is_named() {
    let with_slowest = |ms| {
        let nodes = [("a", 100), ("b", ms), ("c", 110)].map(|(name, ms)| {
            let mut record = job(10, |_| true, &[(Write, 1, MIB, ms * MS)]);
            record.header.node.name = name.into();
            record
        });
        let mut analysis = Analysis::new(&nodes[0].header, &[]);
        nodes.iter().for_each(|record| analysis.add(record));
        Vec::from_iter(analysis.finish(Vec::new()).findings.into_iter().map(|it| it.evidence))
    };
    assert_eq!(with_slowest(200), [""; 0]);
    let evidence = "Of 3 nodes, b lagged. b spent 5.00 s in I/O to move 10.0 MiB, \
        and the median node 1.10 s to move 10.0 MiB.";
    assert_eq!(with_slowest(500), [evidence]);
}
