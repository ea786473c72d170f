//! What stops, crashes, full disks, damage and wrong clocks do to records. The interval is the default.

mod on_host {
    use std::collections::HashMap;
    use std::fs;
    use std::path::Path;
    use std::process::Command;
    use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
    use std::thread::{self, sleep};
    use std::time::{Duration, Instant, SystemTime};

    use nix::mount::{MsFlags, mount};
    use nix::sys::signal::Signal::{SIGKILL, SIGTERM};
    use profiler_records::record::micros;
    use proptest::prelude::RngExt;
    use proptest::test_runner::{RngAlgorithm, TestRng};
    use serde_json::{Value, json};

    use crate::harness::batch::{Batch, write_once};
    use crate::harness::{
        Browser, Cgroup, Daemon, DaemonOptions, Job, Mount, Report, Run, iolens, scratch, wait_for,
        write,
    };

    const OWNER: u32 = 42008;

    fn options(cgroup: &Cgroup, state: &Path) -> DaemonOptions {
        DaemonOptions::watching(cgroup).by_default().flag("--state-dir", state.to_str().unwrap())
    }

    /// Each job's name, bytes written, and whether it is complete.
    fn listed(daemon: &Daemon) -> Vec<String> {
        let line = |it: &Value| {
            format!("{} {} {}", it["name"].as_str().unwrap(), it["write_bytes"], it["complete"])
        };
        let mut all = Vec::from_iter(daemon.jobs(&[]).iter().map(line));
        all.sort();
        all
    }

    fn said(command: &mut Command) -> String {
        let mut process = command.in_background();
        assert!(process.wait().success(), "{}", process.stderr());
        process.stderr()
    }

    fn sequence(daemon: &Daemon) -> u64 {
        daemon.json("/api/v1/hooks")["sequence"].as_u64().unwrap()
    }

    /// Until this many more samples are out, without asking the history for anything.
    fn samples_pass(daemon: &Daemon, count: u64) {
        let wanted = sequence(daemon) + count;
        wait_for("further samples", || {
            (sequence(daemon) >= wanted).then_some(()).ok_or(String::new())
        });
    }

    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn a_job_that_ended_two_intervals_before_is_saved_and_each_that_an_outage_touched_says_so() {
        for signal in [SIGTERM, SIGKILL] {
            let (cgroup, mount, state) = (Cgroup::new(), Mount::tmpfs(), scratch());
            let (mut daemon, batch) = (options(&cgroup, state.path()).start(), Batch::new(&cgroup));
            let [ends, spans, begins] = [1, 2, 3].map(|id| Job::new(&cgroup, id, OWNER));
            [&ends, &spans].iter().for_each(|job| _ = job.step.run(&mount, &write(100, ".")));
            // They are saved within ten seconds.
            samples_pass(&daemon, if signal == SIGKILL { 10 } else { 1 });
            batch.run(4, OWNER, || write_once(&mount, 4));
            samples_pass(&daemon, 2);

            let meanwhile = || {
                [&ends, &spans, &begins]
                    .iter()
                    .for_each(|job| _ = job.step.run(&mount, &write(7, ".")));
                drop(ends);
                batch.run(5, OWNER, || write_once(&mount, 5));
            };
            daemon.restart_as(signal, meanwhile, &mut iolens(&[]));
            [&spans, &begins].iter().for_each(|job| _ = job.step.run(&mount, &write(20, ".")));
            batch.run(6, OWNER, || write_once(&mount, 6));

            assert_eq!(
                listed(&daemon),
                ["1 100 false", "2 120 false", "3 20 false", "4 4 true", "6 6 true"]
            );
            for (job, lack) in
                [("1", "Its end"), ("2", " were not counted"), ("3", "Its beginning")]
            {
                let text = daemon.client(&["report", job]).succeeds();
                let first = text.split_once("\nINCOMPLETE\n").and_then(|it| it.1.lines().next());
                assert!(first.is_some_and(|line| line.contains(lack)), "{text}");
            }
            let compared = daemon.client(&["compare", "4", "1"]).succeeds();
            assert!(
                compared.starts_with("Not comparable: ")
                    && compared.contains("From 4 to 1\nINCOMPLETE\n* 1: Its end"),
                "{compared}"
            );
            let remarks = said(&mut daemon.client(&["jobs", "-S", "now-1hour"]));
            assert!(
                remarks.contains("outage from") && remarks.contains("incomplete: 1, 2, 3"),
                "{remarks}"
            );
            assert!(!said(&mut daemon.client(&["jobs", "-E", "now-1hour"])).contains("outage"));
            if signal == SIGTERM {
                let page = state.path().join("page.html");
                daemon.client(&["report", "2", "-o"]).arg(&page).succeeds();
                let mut browser = Browser::open(&format!("file://{}", page.display()));
                browser.settles_at(
                    "document.querySelector('h1 + #incomplete').offsetHeight > 20",
                    true,
                );
                browser.screenshot("incomplete");
            }
        }
    }

    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn under_random_kills_each_record_is_exact_or_incomplete_and_each_missing_job_lies_in_an_outage()
     {
        let (cgroup, mount, state) = (Cgroup::new(), Mount::tmpfs(), scratch());
        let (mut daemon, batch) = (options(&cgroup, state.path()).start(), Batch::new(&cgroup));
        // An answer shows that the history has been made. It can tell nothing of the time before that.
        daemon.jobs(&[]);
        let random = |seed: u8| TestRng::from_seed(RngAlgorithm::XorShift, &[seed; 16]);
        let (is_over, now) = (AtomicBool::new(false), || micros(SystemTime::now()));
        // Each gives the id, start, end and writes of its jobs.
        let lane = |lane: u8| {
            let (mut random, mut ran) = (random(lane), Vec::new());
            for id in (1000 * u64::from(lane)..).take_while(|_| !is_over.load(SeqCst)) {
                let (writes, pause) =
                    (random.random_range(1..6), random.random_range(0..60 << lane));
                let start_us = now();
                batch.run(id, OWNER, || {
                    for _ in 0..writes {
                        sleep(Duration::from_millis(pause));
                        write_once(&mount, 5);
                    }
                });
                ran.push((id, start_us, now(), writes));
            }
            ran
        };
        let mut kills = Vec::new();
        let ran = thread::scope(|scope| {
            let lanes = [1, 2, 3, 4].map(|number| scope.spawn(move || lane(number)));
            let mut random = random(9);
            for turn in 0..6 {
                // One daemon lives long enough to save the jobs that are running.
                sleep(Duration::from_millis(
                    random.random_range(0..4000) + if turn == 2 { 9000 } else { 0 },
                ));
                kills.push(now());
                let down = Duration::from_millis(random.random_range(0..1000));
                daemon.restart(|| sleep(down));
                kills.push(now());
            }
            is_over.store(true, SeqCst);
            lanes.map(|lane| lane.join().unwrap()).concat()
        });

        let listing = daemon.listing(&[]);
        let jobs = listing["jobs"].as_array().unwrap().iter();
        let jobs: HashMap<u64, _> =
            jobs.map(|it| (it["name"].as_str().unwrap().parse().unwrap(), it)).collect();
        let outages = listing["outages"].as_array().unwrap().iter();
        let outages = Vec::from_iter(
            outages.map(|it| ["start_us", "end_us"].map(|at| it[at].as_i64().unwrap())),
        );
        let mut seen = [0; 3];
        for (id, start_us, end_us, writes) in ran {
            let touches = |from: i64, to: i64| start_us <= to && from <= end_us;
            // On a busy disk a save can take seconds.
            let is_clear = !kills.chunks(2).any(|down| touches(down[0] - 10_000_000, down[1]));
            match jobs.get(&id) {
                Some(job) if job["complete"] == true => {
                    assert_eq!(
                        [&job["writes"], &job["write_bytes"]],
                        [writes, 5 * writes],
                        "{job}"
                    );
                    seen[0] += 1;
                }
                Some(job) => {
                    assert!(!is_clear && job["writes"].as_u64() <= Some(writes), "{job}");
                    seen[1] += 1;
                }
                None => {
                    assert!(
                        !is_clear && outages.iter().any(|&[from, to]| touches(from, to)),
                        "{id}: {outages:?}"
                    );
                    seen[2] += 1;
                }
            }
        }
        println!("exact, incomplete and missing: {seen:?}");
        assert!(seen.iter().all(|&count| count > 0), "{seen:?}");
    }

    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn a_stop_while_the_disk_is_full_is_said_in_the_log_and_the_status_and_later_by_jobs() {
        let (cgroup, data, state) = (Cgroup::new(), Mount::tmpfs(), Mount::tmpfs());
        mount(None::<&str>, &*state, None::<&str>, MsFlags::MS_REMOUNT, Some("size=1m")).unwrap();
        let (mut daemon, batch) = (options(&cgroup, &state).start(), Batch::new(&cgroup));
        batch.run(1, OWNER, || write_once(&data, 1));
        assert_eq!(listed(&daemon), ["1 1 true"]);
        assert!(fs::write(state.join("filler"), vec![0; 1 << 20]).is_err());
        let lost_us = micros(SystemTime::now());
        (2..5).for_each(|id| batch.run(id, OWNER, || write_once(&data, 1)));

        let make_room = || fs::remove_file(state.join("filler")).unwrap();
        let (status, log) = daemon.restart_as(SIGTERM, make_room, &mut iolens(&[]));

        assert!(status.code() == Some(1) && log.contains("3 records are lost"), "{status}: {log}");
        assert_eq!(listed(&daemon), ["1 1 true"]);
        assert!(
            said(&mut daemon.client(&["jobs"]))
                .contains("could not save its records, as on a full disk")
        );
        let outage = &daemon.listing(&[])["outages"][0];
        assert!(
            (outage["start_us"].as_i64()..outage["end_us"].as_i64()).contains(&Some(lost_us)),
            "{outage}"
        );
    }

    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn a_record_with_bad_json_is_named_and_one_with_an_unknown_operation_is_kept() {
        let (cgroup, mount, state) = (Cgroup::new(), Mount::tmpfs(), scratch());
        let (mut daemon, batch) = (options(&cgroup, state.path()).start(), Batch::new(&cgroup));
        (1..=4).for_each(|id| batch.run(id, OWNER, || write_once(&mount, 5)));
        let damage = r#"
            UPDATE records SET tags = '{' WHERE name = '1';
            UPDATE points SET flows = '[[' WHERE record = (SELECT record FROM records WHERE name = '2');
            UPDATE totals SET op = 'teleport' WHERE op = 'close';
            UPDATE points SET flows = replace(flows, '"close"', '"teleport"')"#;
        let history = state.path().join("history.db");
        let edit = || rusqlite::Connection::open(&history).unwrap().execute_batch(damage).unwrap();
        daemon.restart_as(SIGTERM, edit, &mut iolens(&[]));

        assert!(said(&mut daemon.client(&["jobs"])).contains("the record of 1 on "));
        assert!(daemon.client(&["report", "2"]).fails().1.contains("the record of 2 on "));
        let (rows, remarks) = daemon.client(&["export", "--op", "write"]).fails();
        assert!(
            rows.lines().count() == 1 + 2 && remarks.contains("2 could not be read"),
            "{rows}{remarks}"
        );
        let report = Report::from(&mut daemon.client(&["report", "3"]));
        assert_eq!(["write", "teleport"].map(|op| report.moved("*", &mount, op)), [(1, 5), (1, 0)]);
        assert_eq!(listed(&daemon), ["2 5 false", "3 5 true", "4 5 true"]);
        let files = fs::read_dir(&state).unwrap().map(|it| it.unwrap().file_name());
        assert!(!files.into_iter().any(|name| name.to_str().unwrap().starts_with("damaged")));
    }

    /// A daemon whose wall clock is as far ahead as the file says, at each moment.
    fn with_clock(file: &Path) -> Command {
        let mut daemon = iolens(&[]);
        daemon
            .env("LD_PRELOAD", "/usr/$LIB/faketime/libfaketimeMT.so.1")
            .env("FAKETIME_TIMESTAMP_FILE", file);
        daemon.env("FAKETIME_NO_CACHE", "1").env("FAKETIME_DONT_FAKE_MONOTONIC", "1");
        daemon
    }

    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn a_clock_that_is_ahead_deletes_no_record_and_stretches_no_job() {
        let (cgroup, mount, state) = (Cgroup::new(), Mount::tmpfs(), scratch());
        let clock = state.path().join("clock");
        let set_clock = |ahead: &str| {
            fs::write(clock.with_extension("new"), ahead).unwrap();
            fs::rename(clock.with_extension("new"), &clock).unwrap();
        };
        set_clock("+0");
        let mut daemon = options(&cgroup, state.path()).start_as(&mut with_clock(&clock));
        Batch::new(&cgroup).run(1, OWNER, || write_once(&mount, 1));
        let (job, began) = (Job::new(&cgroup, 2, OWNER), Instant::now());
        job.step.run(&mount, &write(20, "."));

        set_clock("+100d");
        samples_pass(&daemon, 11);
        let ahead = daemon.json("/api/v1/hooks")["time"].as_f64().unwrap()
            - micros(SystemTime::now()) as f64 / 1e6;
        assert_eq!((ahead / 86_400.0).round(), 100.0);
        set_clock("+2h");
        daemon.restart_as(SIGTERM, || {}, &mut with_clock(&clock));
        job.step.run(&mount, &write(300, "."));
        drop(job);

        assert_eq!(listed(&daemon), ["1 1 true", "2 320 false"]);
        let seconds = Report::from(&mut daemon.client(&["report", "2"])).phase("*")["seconds"]
            .as_f64()
            .unwrap();
        assert!((10.0..began.elapsed().as_secs_f64() + 2.0).contains(&seconds), "{seconds}");
    }

    /// Root's job in a task's cgroup is the slowest to be named, since its owner is waited for.
    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn each_sample_and_each_point_has_just_the_writes_of_its_own_time_from_the_start_and_across_a_restart()
     {
        let (cgroup, mount, state) = (Cgroup::new(), Mount::tmpfs(), scratch());
        let (mut daemon, scope) =
            (options(&cgroup, state.path()).start(), cgroup.child("slurmstepd.scope"));
        let (job, log) = (scope.child("job_1"), Mount::tmpfs());
        let now = || micros(SystemTime::now());
        // Just before a sample, so that its name comes after that.
        sleep(Duration::from_micros((1_700_000 - now() % 1_000_000) as u64));
        let writer = job.start(|| {
            let mut times = fs::File::create(log.join("times")).unwrap();
            loop {
                write_once(&mount, 1 << 20);
                std::io::Write::write_all(&mut times, format!("{}\n", now()).as_bytes()).unwrap();
                sleep(Duration::from_millis(50));
            }
        });
        let mut samples = Vec::<Value>::new();
        for turn in 0..2 {
            if turn == 1 {
                daemon.restart_as(SIGTERM, || {}, &mut iolens(&[]));
            }
            wait_for("four samples", || {
                samples.push(daemon.json("/api/v1/series"));
                samples.dedup_by_key(|it| [it["started"].clone(), it["sequence"].clone()]);
                (samples.len() >= 4 * (turn + 1)).then_some(()).ok_or(String::new())
            });
        }
        drop(writer);

        let times = fs::read_to_string(log.join("times")).unwrap();
        let check = |from_us: i64, to_us: i64, bytes: u64| {
            let made =
                times.lines().filter(|it| (from_us..to_us).contains(&it.parse().unwrap())).count();
            // One at either end can have been noted on the other side.
            assert!((bytes >> 20).abs_diff(made as u64) <= 2, "{bytes} bytes for {made} writes");
        };
        let is_own = |it: &Value| it["path"] == json!(*mount);
        let written = |sample: &Value| {
            let mut series = sample["series"].as_array().unwrap().iter();
            series
                .find(|it| is_own(&it["mount"]))
                .and_then(|it| it["ops"]["write"]["bytes"].as_u64())
                .unwrap_or(0)
        };
        for pair in samples.windows(2).filter(|pair| pair[0]["started"] == pair[1]["started"]) {
            let [from_us, to_us] =
                [0, 1].map(|at| (pair[at]["time"].as_f64().unwrap() * 1e6) as i64);
            check(from_us, to_us, written(&pair[1]) - written(&pair[0]));
        }
        let rows = daemon
            .client(&["export", "1", "-f", "json", "--op", "write", "--mount"])
            .arg(&*mount)
            .succeeds();
        let rows: Vec<Value> = serde_json::from_str(&rows).unwrap();
        assert!(rows.len() >= 5);
        for row in rows {
            let from_us =
                row["time"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap().as_microsecond();
            let length_us = (row["interval_seconds"].as_f64().unwrap() * 1e6) as i64;
            check(from_us, from_us + length_us, row["bytes"].as_u64().unwrap());
        }
    }
}
