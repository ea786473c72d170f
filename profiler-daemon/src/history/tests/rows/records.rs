//! Whose rows a record has, and how they stay in step with its totals and its file.

use super::*;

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
