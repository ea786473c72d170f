//! The rows of files and folders.

use super::*;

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
fn a_file_whose_write_failed_stays_listed_among_thousands_that_cost_more() {
    let mut bench = Bench::new();
    let mut failed = bench.write("/a/full", 0, 1);
    failed.work.grave_error = Some(profiler_records::counts::Errno(28));
    bench.node.work([failed]);
    bench.work(0..3000, |it, number| it.write(&format!("/a/{number}"), 1, 50));

    assert_eq!(file_of(&bench.record(), "/a/full").work.grave_error.map(|it| it.0), Some(28));
}
