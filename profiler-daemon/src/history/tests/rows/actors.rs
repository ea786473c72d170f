//! The rows of programs and ranks.

use super::*;

#[test]
fn a_ranks_calls_lie_in_the_sample_that_had_them_however_long_its_file_was_open() {
    let mut bench = Bench::new();
    let first = Uptime(bench.node.second * SECOND);
    for second in 0..8 {
        let (actor, last) =
            (by("", Some((second % 2, 0))), Uptime((bench.node.second + 1) * SECOND));
        bench.node.work([Detail { actor, first, last, ..bench.write("/a/out", 8000, 80) }]);
    }

    let record = bench.record();
    let mut bytes = [0; 8];
    for ([_, end_us], [_, more]) in record.rows.ranks[1].over_time.as_ref().unwrap().steps() {
        bytes[((end_us - 1 - record.header.start_us) / SECOND).min(7) as usize] += more;
    }
    // The node's clock need not begin on a step, so an eighth can lie in the next second.
    assert_eq!(bytes.map(|it| it >= 7000), [false, true, false, true, false, true, false, true]);
    assert_eq!(bytes.iter().sum::<u64>(), 32_000);
}

#[test]
fn of_a_steps_processes_only_those_of_the_highest_tier_are_ranks() {
    let mut bench = Bench::new();
    let [plain, mpi] = ["0", "1"].map(|name| step(&bench.job, name));
    let write = |scope: &Arc<Scope>, rank, bytes| Detail {
        scope: scope.clone(),
        actor: by("", Some(rank)),
        ..bench.write("/a/shared", bytes, 1)
    };
    let details = [
        write(&plain, (0, 1), 1),
        write(&mpi, (2, 1), 20),
        write(&mpi, (8, 2), 300),
        write(&mpi, (2, 1), 4000),
        write(&mpi, (9, 2), 50_000),
    ];
    bench.node.work(details);

    let record = bench.record();
    let ranks =
        Vec::from_iter(record.rows.ranks.iter().map(|it| (&*it.step, it.rank, it.work.bytes())));
    assert_eq!(
        ranks,
        [("0", Some(0), 1), ("1", Some(8), 300), ("1", Some(9), 50_000), ("", None, 4020)]
    );
    assert_eq!(file_of(&record, "/a/shared").ranks, [0, 8, 9]);
}

#[test]
fn a_child_that_has_its_parents_number_from_another_launcher_is_the_same_rank() {
    let mut bench = Bench::new();
    let write = |tier, bytes| Detail {
        actor: Actor { rank: Some(Rank { number: 3, tier, floor: 0 }), ..Actor::default() }.into(),
        ..bench.write("/a/file", bytes, 1)
    };
    let details = [write(0, 100), write(8, 20), write(0, 3)];
    bench.node.work(details);

    let ranks = bench.record().rows.ranks;
    assert_eq!(Vec::from_iter(ranks.iter().map(|it| (it.rank, it.work.bytes()))), [(Some(3), 123)]);
}

#[test]
fn a_step_of_1024_ranks_is_whole_after_any_number_of_small_steps() {
    let mut bench = Bench::new();
    let steps = Vec::from_iter((0..=500).map(|number| step(&bench.job, &number.to_string())));
    let write = |it: &Bench, step: u64, rank: u64, ns| Detail {
        scope: steps[step as usize].clone(),
        actor: by("", Some((rank as u32, 0))),
        ..it.write("/a/file", 1, ns)
    };
    bench.work(0..10_000, |it, at| write(it, at / 20, at % 20, 10));
    bench.work(0..3 * 1024, |it, at| write(it, 500, at % 1024, 1000));

    let ranks = bench.record().rows.ranks;
    let whole = ranks.iter().filter(|it| it.step == "500" && it.work.bytes() == 3);
    assert!(whole.count() == 1024 && ranks.len() <= 2049);
}

#[test]
fn programs_keep_their_processes_and_cpu_time_and_one_that_only_computes_its_row() {
    let mut bench = Bench::new();
    bench.node.work([bench.write("/a/file", 1, 1)]);
    let effort = |name: &str, rank, cpu_ns| {
        let (scope, actor) = (bench.job.clone(), by(name, rank));
        Effort {
            scope,
            runs: Box::default(),
            actor,
            used: Used { processes: 2, cpu_ns, ..Used::default() },
        }
    };
    let others = (0..1000).map(|number| effort(&number.to_string(), None, 10));
    let efforts = [effort("solver", Some((4, 0)), 9000)].into_iter().chain(others).collect();
    bench.node.observe(Sample { efforts, ..sample(bench.node.second, []) });

    let rows = bench.record().rows;
    let solver = rows.programs.iter().find(|it| it.name == "solver").unwrap();
    assert_eq!((solver.processes, solver.cpu_ns), (2, 9000));
    let sums =
        rows.programs.iter().fold((0, 0), |sum, it| (sum.0 + it.processes, sum.1 + it.cpu_ns));
    assert_eq!((sums, rows.programs.len() <= 257), ((2002, 19_000), true));
    let ranks = Vec::from_iter(rows.ranks.iter().map(|it| (it.rank, it.cpu_ns)));
    assert_eq!(ranks, [(Some(4), 9000), (None, 10_000)]);
}
