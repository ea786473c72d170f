//! A record's files, folders, programs and ranks.

use std::{collections::HashMap, fmt::Debug};

use profiler_records::{
    counts::{Activity, Class, Work},
    record::{
        FileRow, FolderRow,
        path::{parent, upwards},
    },
};

use super::*;
use crate::{
    identity::{Actor, Rank},
    increments::{
        Detail, Effort, RunSerial, Used,
        testing::{call, counted, file},
    },
    sighting::Target,
};

const OWNER: u32 = 7;

/// A node with one job.
struct Bench {
    node: Node,
    job: Arc<Scope>,
    volume: Arc<Volume>,
}

impl Node {
    /// One second with these details, and the increments that they are among.
    fn work(&mut self, details: impl IntoIterator<Item = Detail>) {
        let details = Vec::from_iter(details);
        self.observe(Sample { increments: counted(&details), details, ..sample(self.second, []) });
    }

    fn observe(&mut self, sample: Sample) {
        self.second += 1;
        self.recorder.observe(sample, false);
    }
}

impl Bench {
    fn new() -> Self {
        let node = Node::new();
        Self { job: node.begin(job(1, OWNER)), node, volume: volume("/a") }
    }

    fn call(&self, target: Target, op: Op, bytes: u64, ns: u64) -> Detail {
        call(&self.job, &self.volume, target, op, bytes, ns)
    }

    fn write(&self, path: &str, bytes: u64, ns: u64) -> Detail {
        self.call(file(path), Op::Write, bytes, ns)
    }

    /// Opens it, and writes a byte.
    fn create(&self, target: Target) -> Detail {
        let mut detail = self.call(target.clone(), Op::Create, 0, 900);
        detail.work += &self.call(target, Op::Write, 1, 100).work;
        detail
    }

    fn work(
        &mut self,
        numbers: impl IntoIterator<Item = u64>,
        each: impl Fn(&Self, u64) -> Detail,
    ) {
        for some in Vec::from_iter(numbers).chunks(5000) {
            let details = Vec::from_iter(some.iter().map(|&number| each(self, number)));
            self.node.work(details);
        }
    }

    fn record(&mut self) -> Record {
        checked(self.node.record("1"))
    }
}

/// Calls and time by class, then bytes and errors.
fn figures(work: &Work) -> impl PartialEq + Debug + use<> {
    (Class::ALL.map(|it| work.of_class(it)), work.read.bytes, work.written.bytes, work.errors)
}

fn sum<'a>(all: impl IntoIterator<Item = &'a Work>) -> Work {
    let mut sum = Work::default();
    all.into_iter().for_each(|work| sum += work);
    sum
}

/// Each of its tables must add up to its totals.
#[track_caller]
fn checked(record: Record) -> Record {
    record.check().unwrap();
    let mut totals = Work::default();
    for (key, counters) in &record.totals {
        let op = Op::from_name(key.op.name()).unwrap();
        let spent = &mut totals[Activity::of(op)];
        (spent.calls, spent.ns) = (spent.calls + counters.ops(), spent.ns + counters.ns);
        let moved = if op == Op::Read { &mut totals.read } else { &mut totals.written };
        moved.bytes += counters.bytes();
        totals.errors += counters.errors;
    }
    let rows = &record.rows;
    for table in [
        sum(rows.files.iter().map(|it| &it.work)),
        sum(rows.folders.iter().map(|it| &it.work)),
        sum(rows.programs.iter().map(|it| &it.work)),
        sum(rows.ranks.iter().map(|it| &it.work)),
    ] {
        assert_eq!(figures(&table), figures(&totals));
    }
    record
}

#[track_caller]
fn file_of<'a>(record: &'a Record, path: &str) -> &'a FileRow {
    record.rows.files.iter().find(|it| it.path == path).expect(path)
}

#[track_caller]
fn folder_of<'a>(record: &'a Record, path: &str) -> &'a FolderRow {
    record.rows.folders.iter().find(|it| it.path == path).expect(path)
}

fn paths(record: &Record) -> Vec<&str> {
    let (files, folders) = (record.rows.files.iter(), record.rows.folders.iter());
    let mut all = Vec::from_iter(files.map(|it| &*it.path).chain(folders.map(|it| &*it.path)));
    all.retain(|path| !path.is_empty());
    all.sort();
    all
}

fn by(program: &str, rank: Option<(u32, u8)>) -> Arc<Actor> {
    Actor {
        variables: Default::default(),
        program: program.into(),
        rank: rank.map(|(number, tier)| Rank { number, tier, floor: tier }),
    }
    .into()
}

fn step(job: &Scope, step: &str) -> Arc<Scope> {
    let cgroup = format!("{}/{step}", job.job_cgroup);
    scope(Workload { cgroup, step: step.into(), ..Workload::clone(&job.workload) }, &job.job_cgroup)
}

/// Numbers below a bound, the same for one seed.
fn dice(mut state: u64) -> impl FnMut(u64) -> u64 {
    move |bound| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (state >> 33) % bound
    }
}

#[test]
fn a_files_row_has_its_ranks_times_phases_programs_and_mount() {
    let mut bench = Bench::new();
    let start = bench.node.second * SECOND;
    let write = |bench: &Bench, program, rank, ns, size_bytes, at_us| Detail {
        actor: by(program, Some((rank, 0))),
        size_bytes,
        first: Uptime(start + at_us),
        last: Uptime(start + at_us + 10),
        ..bench.write("/a/out", 1, ns)
    };
    let elsewhere = Detail { volume: volume("/b"), ..bench.write("/b/log", 1, 1) };
    bench.node.work([elsewhere, write(&bench, "mesh", 5, 30, 900, 100)]);
    bench.node.mark(&bench.job, "solve");
    bench.node.work([3, 5].map(|rank| write(&bench, "solver", rank, 40, 500, SECOND)));

    let record = bench.record();
    let (row, start_us) = (file_of(&record, "/a/out"), record.header.start_us);
    assert_eq!((&*row.ranks, row.size_bytes, row.is_short), (&[3, 5][..], 900, false));
    assert_eq!([row.first_us, row.last_us], [100, SECOND + 10].map(|it| Some(start_us + it)));
    assert_eq!(row.phases, [(1, 80), (0, 30)]);
    assert_eq!(row.programs, [("solver".into(), 80), ("mesh".into(), 30)]);
    assert_eq!(record.mounts[row.mount.unwrap() as usize].mount.path, "/a");
}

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
fn the_files_that_matter_are_listed_whenever_they_come() {
    let mut bench = Bench::new();
    bench.work([0], |it, _| it.write("/a/early", 1, 100_000));
    // Each turn of the log takes less than one small file, and all of them more than any.
    bench.work(0..30_000, |it, number| match number % 100 {
        0 => it.write("/a/log", 1, 500),
        _ => it.create(file(&format!("/a/{number}"))),
    });
    bench.work([0], |it, _| it.write("/a/late", 200 << 20, 50_000_000));

    let record = bench.record();
    let mut rows = Vec::from_iter(record.rows.files.iter().filter(|it| !it.path.is_empty()));
    rows.sort_by_key(|it| std::cmp::Reverse(it.work.ns()));
    let first = Vec::from_iter(rows[..3].iter().map(|it| (&*it.path, it.work.ns(), it.is_short)));
    let expected = [("/a/late", 50_000_000), ("/a/log", 300 * 500), ("/a/early", 100_000)];
    assert_eq!(first, expected.map(|(path, ns)| (path, ns, false)));
    assert!(rows.len() == 200 && record.is_complete());
}

#[test]
fn files_that_are_each_read_four_times_are_one_exact_folder_and_rows_that_are_short_say_so() {
    let mut bench = Bench::new();
    bench.work(0..80_000, |it, at| {
        it.call(file(&format!("/a/set/{}", at % 20_000)), Op::Read, 9, 5)
    });

    let record = bench.record();
    let row = folder_of(&record, "/a/set");
    assert_eq!((row.files, row.files_are_estimated, row.is_short), (20_000, false, false));
    assert_eq!((row.work[Activity::Read].calls, row.sample.len()), (80_000, 64));
    let mut listed = record.rows.files.iter().filter(|it| !it.path.is_empty());
    assert!(listed.all(|it| it.is_short || it.work[Activity::Read].calls == 4));
}

#[test]
fn files_that_are_used_alike_are_counted_exactly_in_the_memory_that_far_fewer_take() {
    let mut bench = Bench::new();
    let create = |it: &Bench, number: u64| match number % 10_000 {
        // Its open still had a name.
        7000 => it.call(file(&format!("/a/many/{number}")), Op::Create, 0, 900),
        7001 => it.call(Target::Within("/a/many".into()), Op::Write, 1, 100),
        7002.. => it.create(Target::Within("/a/many".into())),
        _ => it.create(file(&format!("/a/many/{number}"))),
    };
    bench.work(0..80, |it, number| it.create(file(&format!("/a/few/{number}"))));
    let weights = Vec::from_iter((0..20).map(|part| {
        bench.work(part * 10_000..(part + 1) * 10_000, create);
        bench.node.recorder.weight()
    }));

    let record = bench.record();
    let counts =
        |path| (folder_of(&record, path).files, folder_of(&record, path).files_are_estimated);
    assert_eq!([counts("/a/many"), counts("/a/few")], [(200_000 - 20, true), (80, false)]);
    // A hash table may double for a moment, as its random seed has it.
    let [early, late] = [&weights[..10], &weights[10..]].map(|it| it.iter().sum::<usize>() / 10);
    assert!(late < early + early / 3 && weights.iter().all(|&it| it < 3 << 20), "{weights:?}");
}

#[test]
fn one_busy_file_does_not_mislead_the_count_of_many() {
    let mut bench = Bench::new();
    bench.work(0..100_000, |it, number| it.create(file(&format!("/a/{number}"))));
    let busy = file("/a/index");
    bench.work(0..30_000, |it, _| it.create(busy.clone()));
    assert!(folder_of(&bench.record(), "/a").files.abs_diff(100_001) < 3000);
}

#[test]
fn more_folders_than_rows_are_summed_in_their_parent_where_no_file_counts_twice() {
    let mut bench = Bench::new();
    bench.work(0..15_000, |it, at| it.create(file(&format!("/a/set/{}/tmp/out", at % 5000))));
    bench.work([0], |it, _| it.write("/a/results/out", 1, 50_000));

    let record = bench.record();
    let set = Vec::from_iter(record.rows.folders.iter().filter(|it| it.path.starts_with("/a/set")));
    assert_eq!(sum(set.iter().map(|it| &it.work)).written.bytes, 15_000);
    assert_eq!(set.iter().map(|it| it.files).sum::<u64>(), 5000);
    assert!(set.iter().all(|it| !it.is_short) && record.rows.folders.len() <= 257);
    assert_eq!(folder_of(&record, "/a/results").work.ns(), 50_000);
}

#[test]
fn a_row_has_all_its_calls_or_says_that_it_may_not_whatever_the_workload() {
    for seed in 0..4 {
        let budget_bytes = [700 << 10, 64 << 20][seed as usize / 2 % 2];
        let (mut node, volumes, mut roll) =
            (Node::within(budget_bytes), ["/a", "/b"].map(volume), dice(seed));
        let mut job = node.begin(job(1, OWNER));
        // By what the calls were really on.
        let (mut files, mut folders) = (HashMap::<_, Work>::new(), HashMap::<_, Work>::new());
        let mut programs = HashMap::<_, Work>::new();
        for second in 0..12 {
            let details = Vec::from_iter((0..1000).map(|_| {
                let (mount, spread) = (roll(2) as usize, [3, 40][roll(2) as usize]);
                let names = (0..=roll(3)).map(|_| format!("/{}", roll(spread)));
                let path = format!("{}{}.dat", volumes[mount].mount.path, String::from_iter(names));
                let target = match roll(3000) {
                    0 if mount == 1 => Target::Unlisted,
                    1..10 => Target::Within(parent(&path).into()),
                    _ => file(&path),
                };
                let op = [Op::Read, Op::Write, Op::Open, Op::Fsync][roll(4) as usize];
                let detail = call(&job, &volumes[mount], target, op, roll(100), 1 << roll(20));
                let program = format!("p{}", roll(spread * spread));
                *folders.entry(parent(&path).to_owned()).or_default() += &detail.work;
                *files.entry(path).or_default() += &detail.work;
                *programs.entry(program.clone()).or_default() += &detail.work;
                Detail { actor: by(&program, None), ..detail }
            }));
            node.work(details);
            assert!(node.recorder.weight() <= budget_bytes);
            if second == 6 && seed % 2 == 1 {
                node.end(&job);
                job = node.begin(super::job(1, OWNER));
            }
        }

        let record = checked(node.record("1"));
        let rows = &record.rows;
        let mut expected =
            HashMap::<_, _>::from_iter(rows.folders.iter().map(|it| (&*it.path, Work::default())));
        for (path, work) in &folders {
            let holder = upwards(path).find(|it| expected.contains_key(it)).unwrap();
            *expected.get_mut(holder).unwrap() += work;
        }
        let files =
            rows.files.iter().filter_map(|it| Some((it.is_short, &it.work, files.get(&it.path)?)));
        let programs = rows
            .programs
            .iter()
            .filter_map(|it| Some((it.is_short, &it.work, programs.get(&it.name)?)));
        let mut whole = 0;
        for (is_short, work, truth) in files.chain(programs) {
            assert!(if is_short { work.ns() <= truth.ns() } else { work == truth }, "seed {seed}");
            whole += usize::from(!is_short);
        }
        for row in rows.folders.iter().filter(|it| !it.is_short && !it.path.is_empty()) {
            // It also has calls of the short rows below it.
            let is_below =
                |it: &FolderRow| it.is_short && upwards(&it.path).any(|it| it == row.path);
            let (truth, has_more) = (&expected[&*row.path], rows.folders.iter().any(is_below));
            assert!(row.work == *truth || has_more && row.work.ns() > truth.ns(), "{}", row.path);
        }
        assert!(whole > 3 && record.is_complete(), "seed {seed}: {whole}");
    }
}

#[test]
fn calls_without_a_name_make_short_only_the_rows_that_they_could_be_of() {
    let mut bench = Bench::new();
    let other = volume("/b");
    bench.node.work([
        bench.create(file("/a/x/file")),
        bench.write("/a/y/file", 1, 1),
        Detail { volume: other.clone(), ..bench.write("/b/file", 1, 1) },
        bench.create(Target::Within("/a/x".into())),
        bench.create(Target::Folder("/a/y".into())),
        bench.create(Target::Nameless),
        Detail { volume: other, ..bench.create(Target::Unlisted) },
    ]);

    let record = bench.record();
    let files = ["/a/x/file", "/a/y/file", "/b/file"].map(|it| file_of(&record, it).is_short);
    let folders = ["/a/x", "/a/y", "/b"].map(|it| folder_of(&record, it));
    assert_eq!(files, [true, false, true]);
    assert_eq!(folders.map(|it| (it.is_short, it.files)), [(false, 2), (false, 1), (true, 1)]);
}

#[test]
fn details_that_are_late_are_waited_for_and_those_that_never_come_make_rows_short() {
    for (comes, is_short) in [(true, false), (false, true)] {
        let mut bench = Bench::new();
        let details = Vec::from([bench.write("/a/file", 20, 5)]);
        bench.node.work([bench.write("/a/file", 1, 5)]);
        bench.node.pass(1, counted(&details));
        let record = bench.record();
        assert_eq!(
            (file_of(&record, "/a/file").is_short, file_of(&record, "").work.bytes()),
            (false, 20)
        );

        let details = if comes { details } else { Vec::new() };
        bench.node.observe(Sample { details, ..sample(bench.node.second, []) });
        bench.node.end(&bench.job);
        let record = bench.record();
        assert_eq!((file_of(&record, "/a/file").is_short, record.is_complete()), (is_short, true));
    }
}

#[test]
fn the_totals_take_a_lock_by_fcntl_for_an_fcntl_and_it_still_counts_once() {
    let mut bench = Bench::new();
    let details = Vec::from([bench.call(file("/a/db"), Op::Lock, 0, 1000)]);
    let increments = Vec::from([increment(&bench.job, &bench.volume, Op::Fcntl, 0)]);
    bench.node.observe(Sample { details, increments, ..sample(bench.node.second, []) });
    assert_eq!(bench.record().rows.files.len(), 1);
}

#[test]
fn a_job_that_gains_an_owner_keeps_that_users_names_alone_also_in_the_file() {
    let (mut node, volume) = (Node::new(), volume("/a"));
    let (roots, users) = (node.begin(job(1, 0)), job(1, OWNER));
    let write = |scope: &Arc<Scope>, uid, path| Detail {
        uid,
        ..call(scope, &volume, file(path), Op::Write, 1, 1)
    };
    node.work(
        [(0, "/a/spool/key"), (8, "/a/other/mail"), (OWNER, "/a/own/early")]
            .map(|(uid, path)| write(&roots, uid, path)),
    );
    node.pass(10, []);
    assert_eq!(paths(&node.record("1")).len(), 6);

    node.work([write(&users, OWNER, "/a/own/late"), write(&users, 0, "/a/own/by-sudo")]);
    let expected = ["/a/own", "/a/own/early", "/a/own/late"];
    assert_eq!(paths(&checked(node.record("1"))), expected);
    node.pass(10, []);
    node.restart(1);
    let record = checked(node.record("1"));
    assert_eq!((paths(&record), folder_of(&record, "/a/own").files), (expected.into(), 2));
    assert!(folder_of(&record, "").sample.is_empty());
}

#[test]
fn a_job_goes_on_from_its_stored_rows() {
    let mut bench = Bench::new();
    let path = |number: u64| match number {
        0..10 => format!("/a/few/{number}"),
        _ => format!("/a/many/{number}"),
    };
    let write = |it: &Bench, number| Detail {
        actor: by("solver", Some((3, 1))),
        ..it.write(&path(number), 1, if number < 10 { 1000 } else { 1 })
    };
    bench.work((0..5).chain(10..1000), write);
    bench.node.pass(10, []);

    bench.node.restart(2);
    bench.work((3..1000).rev(), write);

    let record = bench.record();
    let row = |number| file_of(&record, &path(number));
    assert_eq!(
        [0, 4, 9].map(|it| (row(it).work.bytes(), row(it).is_short)),
        [1, 2, 1].map(|it| (it, false))
    );
    let many = record.rows.files.iter().filter(|it| it.path.starts_with("/a/many"));
    assert!(
        many.clone().count() == 190
            && many.into_iter().all(|it| it.is_short || it.work.bytes() == 2)
    );
    let counts =
        |path| (folder_of(&record, path).files, folder_of(&record, path).files_are_estimated);
    assert_eq!([counts("/a/few"), counts("/a/many")], [(10, false), (990, true)]);
    assert_eq!([record.rows.programs.len(), record.rows.ranks.len(), row(4).ranks.len()], [1; 3]);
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

#[test]
fn a_detail_goes_to_its_job_and_its_runs_and_to_no_service() {
    let mut bench = Bench::new();
    let run = RunSerial(1);
    bench.node.recorder.begin_run(run, Process { pid: std::process::id(), uid: OWNER });
    let service = Workload { unit: "cron.service".into(), ..Workload::plain("/cron") };
    let service = bench.node.begin(scope(service, ""));
    let details = Vec::from([
        bench.write("/a/of-job", 1, 1),
        Detail { runs: [run].into(), ..bench.write("/a/of-both", 1, 1) },
        Detail { runs: [run].into(), scope: service, ..bench.write("/a/of-run", 1, 1) },
    ]);
    let runs =
        Vec::from([crate::increments::Run { serial: run, processes: Vec::new(), missed: 0 }]);
    let increments = counted(&details);
    bench.node.observe(Sample { increments, details, runs, ..sample(bench.node.second, []) });

    let of_run = checked(bench.node.recorder.run(run, true).unwrap().record);
    assert_eq!(paths(&of_run), ["/a", "/a/of-both", "/a/of-run"]);
    assert_eq!(paths(&bench.record()), ["/a", "/a/of-both", "/a/of-job"]);
    assert_eq!(bench.node.record("cron.service").rows, Default::default());
}

#[test]
fn rows_are_taken_from_the_user_who_holds_most_and_every_record_stays_complete() {
    let (mut node, volume) = (Node::within(2 << 20), volume("/a"));
    let (modest, greedy) =
        (node.begin(job(0, 7)), Vec::from_iter((1..=8).map(|id| node.begin(job(id, 8)))));
    let write = |job: &Arc<Scope>, number: u64, ns| {
        call(job, &volume, file(&format!("/a/{}/{number}", number % 500)), Op::Write, 1, ns)
    };
    node.work((0..150).map(|number| write(&modest, number, 1)));
    for second in 0..5 {
        let numbers = || second * 500..(second + 1) * 500;
        node.work(
            greedy
                .iter()
                .flat_map(|job| numbers().map(|it| write(job, it, if it == 3 { 9000 } else { 1 }))),
        );
        assert!(node.recorder.weight() <= 2 << 20);
    }

    assert!(node.jobs().iter().all(|it| it.complete && it.header.running));
    assert_eq!(paths(&checked(node.record("0"))).len(), 300);
    assert_eq!(file_of(&checked(node.record("8")), "/a/3/3").work.ns(), 9000);
}

#[test]
fn a_file_keeps_its_phase_when_others_are_merged() {
    let (mut node, volume) = (Node::within(300 << 10), volume("/a"));
    let job = node.begin(job(1, OWNER));
    for step in 0..400 {
        node.mark(&job, &step.to_string());
        let (path, ns) = if step == 100 { ("/a/checkpoint", 9000) } else { ("/a/log", 1) };
        node.work([call(&job, &volume, file(path), Op::Write, 1, ns)]);
    }

    let record = checked(node.record("1"));
    let phase = |path| &record.phases[file_of(&record, path).phases[0].0 as usize];
    assert_eq!([phase("/a/checkpoint"), phase("/a/log")], ["100", OVERFLOW]);
}

#[test]
fn a_late_folder_is_not_short_for_any_number_that_were_rolled_up_elsewhere() {
    let mut bench = Bench::new();
    bench.work(0..60_000, |it, number| it.write(&format!("/a/set/{number}/out"), 1, 1));
    bench.work(0..100, |it, number| it.write(&format!("/a/results/{number}/out"), 1, 50));

    let record = bench.record();
    let results = record.rows.folders.iter().filter(|it| it.path.starts_with("/a/results/"));
    assert_eq!(results.filter(|it| !it.is_short && it.work.ns() == 50).count(), 100);
}

#[test]
fn the_busiest_files_are_for_the_owner_and_operators_while_the_job_runs() {
    let mut bench = Bench::new();
    bench.node.work([bench.write("/a/large", 900, 1), bench.write("/a/slow", 1, 5)]);
    let asked = Workload::clone(&step(&bench.job, "0").workload);
    let ask = |node: &mut Node, reader| match node.recorder.files(&asked, reader) {
        Ok(found) => Vec::from_iter(found.files.iter().map(|it| &*it.path)).join(" "),
        Err(refusal) => refusal.to_string(),
    };

    assert_eq!([Some(OWNER), None].map(|it| ask(&mut bench.node, it)), ["/a/slow /a/large"; 2]);
    assert!(ask(&mut bench.node, Some(OWNER + 1)).contains("only to their owner"));
    bench.node.end(&bench.job);
    assert!(ask(&mut bench.node, None).contains("does not run"));
}

#[test]
fn a_file_whose_write_failed_stays_listed_among_thousands_that_cost_more() {
    let mut bench = Bench::new();
    let mut failed = bench.write("/a/full", 0, 1);
    failed.work.grave_error = Some(profiler_records::counts::Errno(28));
    bench.node.work([failed]);
    bench.work(0..3000, |it, number| it.write(&format!("/a/{number}"), 1, 50));

    assert_eq!(file_of(&bench.record(), "/a/full").work.grave_error.map(|it| it.0), Some(28));
}
