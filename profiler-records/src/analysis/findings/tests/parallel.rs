//! Ranks, nodes, locks and GPUs.

use super::*;
use crate::record::gpus::{BUSY_NS, HELD_NS};

/// Each rank writes so many MiB, in 10 ms each, and all spin for 5 s.
fn ranks(mib: [u64; 4]) -> Job {
    let write = |job: Job, (rank, mib)| {
        job.by(
            ("solver", Some(rank)),
            "/scratch/out",
            &[(Open, 1, 0, US), (Write, mib, MIB, 10 * MS)],
        )
    };
    (0..)
        .zip(mib)
        .fold(Job::new(), write)
        .holding("/scratch/out", mib.iter().sum::<u64>() * MIB)
        .lasts(5.0, 16.0)
}

#[test]
fn a_rank_that_writes_for_all_is_named_and_costs_its_own_time_though_the_others_spin() {
    let found = ranks([0, 0, 384, 0]).has(UnbalancedRanks, 0.75 * 3.84);
    assert_eq!(
        (found.rank, name(&found.path), name(&found.program)),
        (Some(2), "/scratch/out", "solver")
    );
    assert_eq!([ranks([96; 4]).kinds(), ranks([192, 0, 192, 0]).kinds()], [[]; 2]);
    assert!((ranks([96; 4]).report().verdict.io_seconds - 0.96).abs() < 0.01);
}

#[test]
fn ranks_and_nodes_that_each_read_a_shared_file_once_do_not_reread() {
    let read = |job: Job, rank| {
        job.by(("solver", Some(rank)), "/scratch/mesh", &[(Read, 100, MIB, 10 * MS)])
    };
    assert_eq!((0..8).fold(Job::new(), read).cold().lasts(1.0, 0.2).kinds(), []);
    let node = |name| {
        Job::new()
            .on(name)
            .uses("/scratch/mesh", &[(Read, 100, MIB, 10 * MS)])
            .cold()
            .lasts(1.0, 0.1)
    };
    assert!(report(&["a", "b", "c"].map(node)).findings.is_empty());
    let workers = Job::new()
        .uses("/scratch/mesh", &[(Read, 400, MIB, 10 * MS)])
        .holding("/scratch/mesh", 100 * MIB);
    assert_eq!(workers.clone().cold().lasts(1.0, 0.2).kinds(), [], "four wait for the same pages");
    workers.cold().lasts(4.0, 0.2).has(Rereading, 3.0);
}

#[test]
fn a_cause_on_every_node_costs_the_time_of_one() {
    let node = |name: &str| {
        let job = Job::new()
            .on(name)
            .uses(&format!("/scratch/logs/{name}"), &[(Write, 5000, 80, 750 * US)]);
        job.lasts(10.0, 1.0)
    };
    let found = only(report(&["a", "b", "c", "d", "e", "f"].map(node)), SmallWrites, 3.75);
    assert_eq!(name(&found.folder), "/scratch/logs");
}

#[test]
fn a_node_that_is_far_slower_than_the_median_is_named() {
    let with = |slowest: (u64, u64)| {
        report(&[("a", (10, 100)), ("b", slowest), ("c", (10, 110))].map(|(name, (count, ms))| {
            let job = Job::new().on(name).by(
                ("solver", Some(7)),
                &format!("/scratch/{name}"),
                &[(Write, count, MIB, ms * MS)],
            );
            job.lasts(10.0, 1.0)
        }))
    };
    assert!(with((10, 200)).findings.is_empty());
    let found = only(with((10, 500)), Stragglers, 3.9);
    let evidence = "Of 3 nodes, b lagged. b spent 5.00 s in I/O to move 10.0 MiB, and the median node 1.10 s to move 10.0 MiB.";
    assert_eq!((&*found.evidence, name(&found.node)), (evidence, "b"));
    let found = only(with((80, 100)), Stragglers, 8.0 - 10.1 / 3.0);
    assert_eq!((&*found.title, found.rank), ("One rank does the I/O", Some(7)));
}

#[test]
fn waits_for_a_lock_count_however_short_each_is_and_are_no_stalls() {
    for (op, count, ns) in [(Lock, 300, 50 * MS), (Lock, 3, 5000 * MS), (Fcntl, 3, 5000 * MS)] {
        // Three wait while one computes.
        let job = Job::new().uses("/scratch/lock", &[(op, count, 0, ns)]).lasts(5.0, 5.0);
        let job = if op == Lock { job } else { job.old() };
        let found = job.report().findings;
        assert!(
            found.len() == 1 && found[0].kind == LockWaits && found[0].seconds > 2.5,
            "{found:#?}"
        );
    }
    let free = Job::new().uses("/scratch/lock", &[(Lock, 100_000, 0, 5 * US)]).lasts(1.0, 1.0);
    assert_eq!(free.kinds(), []);
}

#[test]
fn polling_for_a_lock_costs_the_sleep_between() {
    let job = |cpu| {
        Job::new()
            .uses("/scratch/lock", &[(Lock, 101, 0, 5 * US)])
            .lasts(5.0, cpu)
            .failing(Lock, 11, 100)
    };
    assert_eq!(name(&job(0.1).has(LockWaits, 4.9).path), "/scratch/lock");
    assert_eq!(job(5.0).kinds(), []);
}

#[test]
fn a_gpu_that_idles_during_reads_is_told_once_and_one_that_is_fed_in_time_not_at_all() {
    let with_gpu = |mut job: Job, busy_seconds: u64| {
        let usage = Usage::default()
            .with(HELD_NS, Some(10_000 * MS))
            .with(BUSY_NS, Some(busy_seconds * 1000 * MS));
        job.0.points[0].add_usage(usage);
        job
    };
    let shard =
        Job::new().uses("/scratch/shard", &[(Read, 700, MIB, 10 * MS)]).cold().lasts(10.0, 1.0);
    let starved = with_gpu(shard.clone(), 3);
    assert_eq!(name(&starved.has(IdleGpu, 7.0).path), "/scratch/shard");
    let verdict = starved.report().verdict.text;
    assert!(verdict.contains("the GPU was idle for 70%, mostly while the job read"), "{verdict}");
    assert_eq!(with_gpu(shard, 9).kinds(), []);

    let images = tree(
        "/scratch/data",
        ("train.py", "jpg"),
        700,
        &[(Open, 1, 0, 5 * MS), (Read, 1, KIB, 5 * MS)],
    );
    assert!(with_gpu(images.lasts(10.0, 1.0), 3).has(ManySmallFiles, 7.0).title.contains("GPU"));
}
