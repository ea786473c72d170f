//! How one program uses its files.

use super::*;
use crate::record::usage::REFAULT_BYTES;

#[test]
fn four_workers_on_cold_small_files_name_the_folder_and_claim_the_clocks_time() {
    let loader = |size| {
        let each = [(Open, 2, 0, 10 * MS), (Read, 2, size, 10 * MS), (Close, 2, 0, US)];
        tree("/scratch/data", ("train.py", "jpg"), 800, &each).cold().lasts(8.0, 0.2)
    };
    let found = loader(2 * KIB).has(ManySmallFiles, 8.0);
    assert_eq!([name(&found.folder), name(&found.program)], ["/scratch/data", "train.py"]);
    assert!(found.advice.contains("shards") && found.share > 0.9);
    assert!(!loader(8 * MIB).kinds().contains(&ManySmallFiles));
}

#[test]
fn code_is_imported_unless_it_is_cached_or_only_copied() {
    let load = |program, ns| {
        let root = "/scratch/env/lib/python3.12/site-packages";
        tree(
            root,
            (program, "pyc"),
            500,
            &[(Open, 1, 0, ns), (Stat, 3, 0, ns), (Read, 2, 8 * KIB, ns)],
        )
    };
    let found = load("python", MS).lasts(4.0, 1.0).has(Imports, 3.0);
    assert_eq!(name(&found.folder), "/scratch/env/lib/python3.12/site-packages");
    assert!(found.advice.contains("image"));
    assert_eq!(load("python", 10 * US).lasts(0.1, 0.1).kinds(), []);
    assert_eq!(
        load("python", MS / 4).lasts(4.0, 3.0).kinds(),
        [],
        "a local disk that is only cold"
    );
    load("tar", MS).lasts(4.0, 1.0).has(ManySmallFiles, 3.0);
    let bare =
        tree("/scratch/libs", ("python", "py"), 500, &[(Open, 1, 0, MS), (Read, 1, KIB, MS)]);
    assert_eq!(name(&bare.lasts(2.0, 1.0).has(Imports, 1.0).folder), "/scratch/libs");
}

#[test]
fn rewritten_chunks_cost_the_compression_too() {
    let path = "/scratch/out.h5";
    let job =
        Job::new().uses(path, &[(Write, 230, MIB, MS), (Read, 220, MIB, MS / 2)]).lasts(10.0, 10.0);
    let found = job.clone().holding(path, 13 * MIB).has(Rewriting, 9.4);
    assert!(name(&found.path) == path && found.advice.contains("chunks"));
    assert_eq!(job.kinds(), [], "it is written once and read once");
}

#[test]
fn a_pipeline_that_rereads_one_file_and_reopens_another_is_told_both() {
    let job = Job::new()
        .by(
            ("grep", None),
            "/scratch/table",
            &[(Open, 150, 0, 5 * US), (Read, 30_000, 96 * KIB, 20 * US)],
        )
        .holding("/scratch/table", 200 * 96 * KIB)
        .program(|it| it.processes = 150)
        .lasts(4.0, 4.0)
        .by(
            ("bash", None),
            "/scratch/log",
            &[(Create, 20_000, 0, 5 * US), (Write, 20_000, 9, 5 * US)],
        )
        .lasts(0.5, 0.5);
    let found = job.report().findings;
    assert_eq!(
        Vec::from_iter(found.iter().map(|it| (it.kind, name(&it.path), name(&it.program)))),
        [(Rereading, "/scratch/table", "grep"), (Reopening, "/scratch/log", "bash")]
    );
    assert!(found[0].seconds > 3.8 && (0.25..0.5).contains(&found[1].seconds), "{found:#?}");
}

#[test]
fn epochs_over_a_cached_file_do_not_claim_the_computing_and_from_storage_claim_the_waiting() {
    let epochs = |ns| {
        Job::new().uses("/scratch/in", &[(Read, 1000, MIB, ns)]).holding("/scratch/in", 100 * MIB)
    };
    assert_eq!(epochs(MS / 5).lasts(60.0, 60.0).kinds(), []);
    epochs(10 * MS).cold().lasts(60.0, 50.0).has(Rereading, 9.0);
    let replaced = epochs(10 * MS).cold().uses("/scratch/in.tmp", &[(Write, 1000, MIB, MS)]);
    assert_eq!(replaced.lasts(60.0, 49.0).kinds(), []);
}

#[test]
fn refaults_tell_of_rereading_where_no_file_is_listed() {
    let mut job =
        Job::new().uses("/scratch/in", &[(Read, 400, MIB, 10 * MS)]).cold().lasts(5.0, 0.1).old();
    assert_eq!(job.kinds(), []);
    job.0.points[0].add_usage(Usage::default().with(REFAULT_BYTES, Some(300 * MIB)));
    assert!(job.has(Rereading, 3.0).evidence.contains("evicted"));
}

#[test]
fn commits_give_syncing_and_nothing_else() {
    let each = |writes| {
        [(Create, 500, 0, 200 * US), (Write, writes, 4 * KIB, 100 * US), (Fsync, 1000, 0, MS)]
    };
    let job = Job::new()
        .uses("/scratch/results", &each(1000))
        .uses("/scratch/results", &[(Lock, 4500, 0, 100 * US)])
        .uses("/scratch/results-journal", &each(4000))
        .holding("/scratch/results", 16 * KIB)
        .holding("/scratch/results-journal", 8 * KIB)
        .lasts(3.2, 0.2);
    let found = job.has(FrequentFsync, 3.15);
    assert!(name(&found.path) == "/scratch/results" && found.advice.contains("transaction"));
    let large =
        Job::new().uses("/scratch/out", &[(Write, 2000, MIB, MS), (Fsync, 200, 0, 30 * MS)]);
    assert_eq!(large.lasts(8.0, 2.0).kinds(), []);
}

#[test]
fn a_few_commits_do_not_take_the_blame_for_a_databases_queries() {
    let calls = [(Read, 20_000, 4 * KIB, MS), (Write, 20, 4 * KIB, US), (Fsync, 20, 0, MS)];
    let job = Job::new().uses("/scratch/a.db", &calls).holding("/scratch/a.db", 900 * MIB).cold();
    let kinds = job.lasts(21.0, 0.5).kinds();
    assert!(kinds.len() == 1 && kinds[0] != FrequentFsync, "{kinds:?}");
}

#[test]
fn a_hundred_epochs_tensors_named_pth_and_a_servers_free_locks_are_not_misread() {
    let epochs = Job::new().uses("/scratch/in", &[(Read, 100, MIB, 300 * US)]);
    assert_eq!(epochs.holding("/scratch/in", MIB).lasts(1.9, 1.9).kinds(), []);
    let each = [(Open, 1, 0, MS), (Read, 1, KIB, MS)];
    tree("/scratch/data", ("python", "pth"), 500, &each)
        .cold()
        .lasts(1.2, 0.1)
        .has(ManySmallFiles, 1.0);
    let locks = Job::new().uses("/scratch/lock", &[(Lock, 4000, 0, MS / 2)]).lasts(4.0, 2.0);
    assert_eq!([locks.kinds(), locks.on_nfs().kinds()], [vec![LockWaits], vec![]]);
}

#[test]
fn nodes_rewrite_a_shared_file_together_but_each_has_its_own_local_one() {
    let node = |name: &str| {
        let job = Job::new()
            .on(name)
            .uses("/scratch/a.h5", &[(Write, 20, MIB, 50 * MS), (Read, 20, MIB, MS)]);
        job.holding("/scratch/a.h5", 13 * MIB).lasts(2.0, 1.0)
    };
    let rewrites = |nodes: &[Job]| report(nodes).findings.iter().any(|it| it.kind == Rewriting);
    let local = ["a", "b", "c", "d"].map(node);
    assert_eq!([rewrites(&local), rewrites(&local.map(Job::on_nfs))], [false, true]);
}

#[test]
fn small_calls_are_shown_by_their_cost_and_not_by_their_rate() {
    for (op, kind) in [(Read, SmallReads), (Write, SmallWrites)] {
        let job = |size, seconds| {
            Job::new().uses("/scratch/f", &[(op, 100_000, size, 12 * US)]).lasts(seconds, 1.3)
        };
        assert_eq!(name(&job(512, 2.0).has(kind, 1.2).path), "/scratch/f");
        assert_eq!(name(&job(512, 2.0).old().has(kind, 1.2).mount), "/scratch");
        assert_eq!([job(512, 100.0).kinds(), job(64 * KIB, 2.0).kinds()], [[]; 2]);
    }
}

#[test]
fn small_reads_in_order_do_not_claim_the_time_that_storage_needs() {
    let job = Job::new()
        .uses("/scratch/f", &[(Read, 25_000, 4 * KIB, US)])
        .uses("/scratch/f", &[(Read, 500, 4 * KIB, 8 * MS)]);
    assert_eq!(job.holding("/scratch/f", 102 * MIB).cold().lasts(4.1, 0.1).kinds(), []);
}

#[test]
fn random_reads_are_of_storage() {
    let job = |ns| {
        let job = Job::new()
            .uses("/scratch/f", &[(Read, 5000, 4 * KIB, ns)])
            .holding("/scratch/f", 900 * MIB);
        job.rows(|it| (it.read.sequential, it.read.forward, it.read.backward) = (0, 2500, 2500))
    };
    assert_eq!(name(&job(MS).cold().lasts(5.0, 0.1).has(RandomReads, 5.0).path), "/scratch/f");
    assert_eq!(job(2 * US).lasts(5.0, 5.0).kinds(), []);
}

#[test]
fn metadata_and_failed_lookups_do_not_claim_the_same_time() {
    let walk = |ns| tree("/scratch/repo", ("git", "c"), 500, &[(Stat, 10, 0, ns)]);
    assert_eq!(name(&walk(MS).lasts(6.0, 0.1).has(MetadataTime, 5.0).folder), "/scratch/repo");
    walk(MS).lasts(6.0, 0.1).old().has(MetadataTime, 5.0);
    assert_eq!(walk(MS).lasts(6.0, 128.0 * 6.0).kinds(), [], "one thread of 129");

    let search = |op| {
        Job::new()
            .uses("/scratch/path/a", &[(op, 2000, 0, MS)])
            .lasts(2.0, 0.1)
            .failing(op, 2, 1950)
    };
    for op in [Open, Stat, Access] {
        search(op).has(FailedLookups, 1.9);
        search(op).old().has(FailedLookups, 1.9);
    }
}

#[test]
fn a_finding_names_its_phase_and_its_stretch_and_a_phase_includes_its_parts() {
    let phase = |job: Job, (name, size)| {
        job.mark(name)
            .uses(&format!("/scratch/{name}"), &[(Read, 2000, size, 400 * US)])
            .lasts(1.0, 0.1)
    };
    let job = [("z/more", MIB), ("a", MIB), ("z/read", 512)].into_iter().fold(Job::new(), phase);
    let report = job.report();
    let phases =
        report.phases.iter().map(|it| (&*it.name, it.figures.seconds, it.figures.totals().reads));
    assert_eq!(
        Vec::from_iter(phases),
        [("z", 2.0, 4000), ("z/more", 1.0, 2000), ("z/read", 1.0, 2000), ("a", 1.0, 2000)]
    );
    let told = |it: Finding| (it.phase.unwrap(), it.start_us.zip(it.end_us));
    let stretch = (report.end_us - SECOND, report.end_us);
    assert_eq!(told(job.has(SmallReads, 0.7)), ("z/read".into(), Some(stretch)));
    assert_eq!(told(job.old().has(SmallReads, 0.7)), ("z/read".into(), None));
}
