use super::{testing::*, *};
use crate::{
    analysis::{FindingKind, Report},
    counts::Op,
    record::{
        Kind, Record,
        load::Need,
        testing::{Calls, SECOND, START},
    },
};

fn ledger(records: &[Record]) -> Gathered {
    let mut ledger = Gathered::default();
    records.iter().for_each(|it| ledger.add(it));
    ledger
}

fn within(records: &[Record], [from, to]: [i64; 2]) -> Blame {
    let [since_us, until_us] = [from, to].map(|it| Some(START + it * SECOND));
    Inquiry { mount: Some("/scratch".into()), since_us, until_us }
        .answer(&ledger(records), START)
        .unwrap()
}

fn blame(records: &[Record]) -> Blame {
    within(records, [0, 3600])
}

/// The suspects and the victims.
fn names(blame: &Blame) -> [Vec<&str>; 2] {
    [
        blame.suspects.iter().map(|it| &*it.who.name).collect(),
        blame.victims.iter().map(|it| &*it.who.name).collect(),
    ]
}

/// Its syncs take 10 ms, but 200 from second 60 to 90.
fn victim(job: &str, node: &str) -> Record {
    Script::new(job, node, 0).then(60, &syncs(10)).then(30, &syncs(200)).then(30, &syncs(10)).end()
}

fn meanwhile(job: &str, node: &str, calls: &[Calls]) -> Record {
    Script::new(job, node, 60).then(30, calls).end()
}

fn steady(job: &str, node: &str, calls: &[Calls]) -> Record {
    Script::new(job, node, 0).then(120, calls).end()
}

#[test]
fn a_hog_is_the_suspect_and_cached_calls_are_no_load() {
    let found = blame(&hog_victim_and_bystander());
    assert_eq!(names(&found), [["2"], ["1"]]);
    let (spell, hog) = (&found.spells[0], &found.suspects[0]);
    assert_eq!([spell.start_us, spell.end_us], [60, 90].map(|it| START + it * SECOND));
    assert_eq!((hog.per_second, hog.folder.as_deref()), (f64::from(500 << 20), Some("/scratch/2")));
    // 150 syncs took 190 ms too long.
    assert!((found.victims[0].lost_seconds - 28.5).abs() < 0.01, "{:?}", found.victims);
    assert!(found.verdict.contains("syncs took 200 ms instead of 10.0 ms"), "{}", found.verdict);
}

#[test]
fn a_hog_that_is_never_slow_itself_may_begin_a_beat_before_its_harm_is_seen() {
    let reads = |ms: u64| [(Op::Read, 1000 / ms, 4096, ms * MS)];
    let victim = Script::new("1", "a", 0).then(60, &reads(10)).then(30, &reads(250)).end();
    for start in [58, 59, 60] {
        let hog = Script::new("2", "a", start).then(30, &[(Op::Read, 90, 512 << 10, 250 * MS)]);
        assert_eq!(names(&blame(&[victim.clone(), hog.end()])), [["2"], ["1"]], "{start}");
    }
}

#[test]
fn the_pieces_of_a_spell_that_crosses_an_hour_cost_what_the_whole_does() {
    for before_ms in [500, 2000, 5300, 11_500, 17_200, 27_000, 29_400] {
        let mut all = hog_victim_and_bystander();
        let ahead_us = 60 * SECOND + before_ms * 1000;
        all.iter_mut().for_each(|it| crate::profile::clock::correct(it, ahead_us));
        let spells = [[-3600, 0], [0, 3600]].map(|hour| within(&all, hour).spells).concat();
        let [spell] = &join(spells)[..] else { panic!("{before_ms}") };
        assert!((spell.lost_seconds - 28.5).abs() < 0.01, "{before_ms}: {spell:?}");
        assert_eq!(Vec::from_iter(spell.suspects.iter().map(|it| &*it.who.name)), ["2"]);
    }
}

#[test]
fn each_kind_of_storm_counts_and_two_are_both_named() {
    let storms = [
        vec![(Op::Create, 2000, 0, MS), (Op::Unlink, 2000, 0, MS)],
        vec![(Op::Stat, 5000, 0, MS)],
        vec![(Op::Fsync, 300, 0, 200 * MS)],
        vec![(Op::Read, 20_000, 4096, MS)],
    ];
    for storm in &storms {
        assert_eq!(
            names(&blame(&[victim("1", "a"), meanwhile("2", "b", storm)])),
            [["2"], ["1"]],
            "{storm:?}"
        );
    }
    let both =
        [victim("1", "a"), meanwhile("2", "b", &storms[2]), meanwhile("3", "b", &stream(4000))];
    assert_eq!(names(&blame(&both))[0], ["3", "2"]);
}

#[test]
fn a_burst_into_the_cache_is_blamed_for_its_writeback() {
    let burst = Script::new("2", "a", 45).then(3, &[(Op::Write, 900, 1 << 20, 300_000)]).end();
    assert_eq!(names(&blame(&[victim("1", "a"), burst])), [["2"], ["1"]]);
}

#[test]
fn a_hog_of_two_seconds_is_found_and_one_slow_call_with_no_cause_is_no_spell() {
    let victim = Script::new("1", "a", 0)
        .then(10, &syncs(10))
        .then(2, &syncs(900))
        .then(4, &syncs(10))
        .end();
    let hog = Script::new("2", "a", 10).then(2, &stream(1200)).end();
    assert!(!blame(std::slice::from_ref(&victim)).slow);
    assert_eq!(names(&blame(&[victim, hog])), [["2"], ["1"]]);
}

#[test]
fn a_heavy_load_that_did_no_harm_before_is_not_blamed() {
    let (heavy, hog) = (steady("3", "c", &stream(900)), meanwhile("2", "b", &stream(400)));
    assert_eq!(names(&blame(&[victim("1", "a"), heavy.clone(), hog]))[0], ["2"]);
    assert!(blame(&[victim("1", "a"), heavy]).suspects.is_empty());
    // Nor is one who only takes another's place.
    let [first, next] =
        [Script::new("3", "c", 0).then(60, &stream(900)).end(), meanwhile("4", "c", &stream(900))];
    assert!(blame(&[victim("1", "a"), first, next]).suspects.is_empty());
}

#[test]
fn a_slow_server_has_victims_on_all_nodes_and_no_suspect() {
    let found = blame(&[victim("1", "a"), victim("2", "b"), meanwhile("3", "a", &cached_opens())]);
    assert_eq!((names(&found), found.spells[0].scope), ([vec![], vec!["1", "2"]], Scope::AllNodes));
    assert!(found.verdict.contains("No watched workload explains it."), "{}", found.verdict);
}

#[test]
fn a_tiny_newcomer_is_not_blamed_for_busy_servers() {
    let reader = |job| {
        let reads = |count: u64, ms| [(Op::Read, count, 1 << 20, ms * MS)];
        Script::new(job, job, 0).then(60, &reads(9000, 5)).then(30, &reads(1500, 30)).end()
    };
    let found = blame(&[reader("1"), reader("2"), meanwhile("3", "c", &syncs(100))]);
    assert_eq!(names(&found), [vec![], vec!["1", "2"]]);
}

#[test]
fn a_sick_client_is_named_and_a_hog_elsewhere_is_not() {
    for sound in [1, 40] {
        let mut all = Vec::from_iter(
            (0..sound).map(|it| steady(&format!("5{it}"), &format!("n{it}"), &syncs(10))),
        );
        all.extend([victim("1", "sick"), meanwhile("2", "n0", &stream(500))]);
        let found = blame(&all);
        let spell = &found.spells[0];
        assert_eq!((names(&found), spell.scope), ([vec![], vec!["1"]], Scope::SomeNodes));
        assert_eq!(
            (Vec::from_iter(&spell.slow_nodes), spell.sound_node_count),
            (vec![&"sick".into()], sound)
        );
        all.push(meanwhile("3", "sick", &stream(500)));
        assert_eq!(names(&blame(&all))[0], ["3"]);
    }
}

#[test]
fn a_jobs_own_changes_are_no_slow_spell() {
    let small = [(Op::Read, 500, 4096, MS / 5)];
    let cached_writes = [(Op::Write, 800, 1 << 20, 300_000)];
    for (what, own) in [
        (
            "larger reads",
            Script::new("1", "a", 0)
                .then(60, &small)
                .then(30, &[(Op::Read, 20, 16 << 20, 50 * MS)]),
        ),
        (
            "more threads",
            Script::new("1", "a", 0).then(60, &small).then(30, &[(Op::Read, 9000, 4096, 7 * MS)]),
        ),
        (
            "a full cache",
            Script::new("1", "a", 0)
                .then(20, &cached_writes)
                .then(60, &[(Op::Write, 90, 1 << 20, 300_000), (Op::Write, 10, 1 << 20, 95 * MS)]),
        ),
        (
            "a huge file",
            Script::new("1", "a", 0).then(60, &[(Op::Unlink, 5, 0, MS)]).hangs(20, Op::Unlink),
        ),
        ("a FIFO", Script::new("1", "a", 0).then(60, &syncs(10)).hangs(20, Op::Open)),
        (
            "one node of a storm",
            Script::new("1", "a", 0)
                .then(60, &[(Op::Stat, 5, 0, MS / 3)])
                .then(30, &[(Op::Stat, 40, 0, 25 * MS)]),
        ),
        (
            "a checkpoint",
            Script::new("1", "a", 0)
                .then(60, &syncs(10))
                .then(5, &cached_writes)
                .hangs(20, Op::Fsync),
        ),
    ] {
        let found = blame(&[own.end(), steady("2", "a", &cached_opens())]);
        assert!(!found.slow, "{what}: {}", found.verdict);
    }
}

#[test]
fn a_window_has_only_its_own_spells() {
    let all = hog_victim_and_bystander();
    for calm in [[0, 60], [90, 120], [20, 61]] {
        let found = within(&all, calm);
        assert!(
            !found.slow
                && names(&found) == [[""; 0]; 2]
                && found.verdict.contains("no one is to blame")
        );
    }
    assert!(
        within(&all, [900, 990])
            .verdict
            .ends_with("No call that was watched waited for storage then.")
    );
    assert!((within(&all, [70, 80]).victims[0].lost_seconds - 9.5).abs() < 0.01);
}

#[test]
fn a_victim_that_began_in_the_spell_is_held_against_earlier_jobs() {
    let earlier = Script::new("3", "b", 0).then(50, &syncs(10)).end();
    let found =
        blame(&[earlier, meanwhile("1", "a", &syncs(100)), meanwhile("2", "a", &stream(500))]);
    assert_eq!(names(&found), [["2"], ["1"]]);
}

#[test]
fn jobs_of_weeks_are_judged_by_the_minute_also_deep_in_a_long_spell() {
    const DAY: u64 = 86_400;
    let long = |job, calm: &[Calls], slow: &[Calls]| {
        let script = Script::new(job, job, 0).in_steps_of(60).then(15 * DAY, calm).then(120, slow);
        script.then(DAY - 120, calm).then(5 * 3600, slow).end()
    };
    let all = [long("1", &syncs(10), &syncs(200)), long("2", &stream(10), &stream(700))];
    let day = 15 * DAY as i64;
    let short = within(&all, [day - 1800, day + 1800]);
    assert_eq!(
        (names(&short), short.spells[0].end_us - short.spells[0].start_us),
        ([vec!["2"], vec!["1"]], 120 * SECOND)
    );
    assert_eq!(
        names(&within(&all, [day + 86_400 + 14_400, day + 86_400 + 15_000])),
        [["2"], ["1"]]
    );
    let lengths = within(&all, [day - 86_400, day + 2 * 86_400])
        .spells
        .into_iter()
        .map(|it| (it.end_us - it.start_us) / SECOND);
    assert_eq!(Vec::from_iter(lengths), [120, 5 * 3600]);
}

#[test]
fn an_array_and_a_service_are_each_blamed_as_one() {
    let mut all = vec![victim("1", "a")];
    for task in 0..200 {
        let mut own = meanwhile(&format!("7{task}"), &format!("n{task}"), &stream(2));
        (own.header.submission.array_job_id, own.header.submission.array_task_id) =
            ("70".into(), Some(task));
        let mut service = meanwhile("backup.service", &format!("n{task}"), &stream(4));
        service.header.kind = Kind::Service;
        all.extend([own, service]);
    }
    let rows =
        blame(&all).suspects.into_iter().map(|it| (it.who.job_id, it.who.name, it.who.node_count));
    assert_eq!(
        Vec::from_iter(rows),
        [("".into(), "backup.service".into(), 200), ("70".into(), "70".into(), 200)]
    );
}

#[test]
fn a_hang_is_a_spell_while_it_lasts_and_its_time_counts_once() {
    let record = Script::new("1", "a", 0)
        .then(60, &syncs(10))
        .hangs(40, Op::Fsync)
        .then(10, &syncs(10))
        .end();
    let found = blame(std::slice::from_ref(&record));
    assert!(
        (found.victims[0].lost_seconds - 40.0).abs() < 0.1
            && found.spells[0].hung_seconds >= Some(39.0),
        "{found:?}"
    );
    assert!(within(&[record], [70, 90]).slow);
}

#[test]
fn a_filesystem_is_one_under_any_path_and_two_under_one_path_are_apart() {
    let mut all = hog_victim_and_bystander();
    all[1].mounts[0].mount.path = "/mnt/elsewhere".into();
    assert_eq!(names(&blame(&all))[0], ["2"]);
    all[1] = meanwhile("2", "n2", &stream(500));
    all[1].mounts[0].filesystem = "lustre:other".into();
    assert!(blame(&all).slow && blame(&all).suspects.is_empty());

    let ask = |mount: &str| {
        let inquiry = Inquiry { mount: Some(mount.into()), ..Inquiry::default() };
        inquiry
            .answer(&ledger(&all), START + 200 * SECOND)
            .map(|it| it.slow)
            .map_err(|it| it.to_string())
    };
    assert_eq!(["/scratch/a/b", SHARED, "lustre:other"].map(ask), [Ok(true), Ok(true), Ok(false)]);
    assert!(ask("/scrach").unwrap_err().ends_with("the mounts are /scratch"));
}

#[test]
fn a_node_does_not_clear_a_job_that_brought_the_slowness_and_may_be_on_a_thousand_others() {
    // Four syncs a second are too few for a suspect.
    let [quick, slow] = [10, 100].map(|ms| [(Op::Fsync, 4, 0, ms * MS)]);
    let earlier = Script::new("1", "a", 0).then(60, &quick).end();
    let lost_seconds = |job: Script, others: &[Record]| {
        let job = job.end();
        let all = ledger(&[&[earlier.clone(), job.clone()], others].concat());
        let found = setbacks(&job, &all, || true).unwrap();
        found.iter().map(|it| it.lost_us as f64 / 1e6).sum::<f64>().round()
    };
    let newborn = || Script::new("2", "a", 70).then(30, &slow);
    let steady = |end| Script::new("3", "a", 0).then(end, &quick).then(100 - end, &slow).end();
    assert!(names(&blame(&[earlier.clone(), newborn().end(), steady(70)]))[1].contains(&"2"));
    assert_eq!(lost_seconds(newborn(), &[steady(70)]), 0.0);

    // 120 syncs took 90 ms too long.
    assert_eq!(lost_seconds(newborn(), &[steady(50)]), 11.0, "it was slow before");
    assert_eq!(lost_seconds(newborn().then(30, &quick), &[steady(70)]), 11.0, "it went on");
}

#[test]
fn a_victims_report_says_so_and_names_nobody_and_the_hogs_does_not() {
    let (all, mut findings) = (hog_victim_and_bystander(), Vec::new());
    for mut record in all.clone() {
        record.setbacks = setbacks(&record, &ledger(&all), || true).unwrap();
        findings.push(
            Report::of(&record)
                .findings
                .into_iter()
                .find(|it| it.kind == FindingKind::SlowFilesystem),
        );
    }
    let [Some(found), None, None] = &findings[..] else { panic!("{findings:?}") };
    assert!(
        (found.seconds - 28.5).abs() < 0.5 && found.evidence.ends_with("not this job's doing."),
        "{found:?}"
    );
    assert_eq!([found.start_us, found.end_us], [60, 90].map(|it| Some(START + it * SECOND)));
}

#[test]
fn records_from_before_load_was_kept_are_judged_by_their_points() {
    let all = hog_victim_and_bystander().map(|mut it| {
        (it.load, it.header.wait_ns) = (Vec::new(), 0);
        it
    });
    assert_eq!(names(&blame(&all)), [["2"], ["1"]]);
}

#[test]
fn the_tide_has_each_byte_once_and_the_hung_calls() {
    let [victim, hog, _] = hog_victim_and_bystander();
    let stuck = Script::new("3", "a", 70).hangs(20, Op::Read).end();
    let tide = Tide::of(
        &ledger(&[victim, hog, stuck]),
        SHARED,
        &(START..START + 120 * SECOND),
        60 * SECOND,
    )
    .unwrap();
    let levels = tide
        .levels
        .values()
        .map(|it| ((it.stored[Need::Write as usize] / 1_048_576.0).round(), it.hung));
    assert_eq!(Vec::from_iter(levels), [(5.0, 0), (15_003.0, 1)]);
}
