//! The history of jobs and containers: who sees it, and what restarts and bad disks do to it.

mod on_host {
    use std::fs;
    use std::path::Path;

    use nix::mount::{MsFlags, mount};
    use nix::sys::signal::Signal;
    use serde_json::Value;

    use crate::harness::{
        Cgroup, Daemon, DaemonOptions, IOLENS, Images, Job, Mount, Report, Run, as_user, command,
        http, public_iolens, scratch, wait_for, write,
    };

    const OWNER: u32 = 42003;
    const STRANGER: u32 = 42004;

    fn start(cgroup: &Cgroup, state: &Path) -> Daemon {
        let options = DaemonOptions::watching(cgroup).flag("--tag", "rack=7");
        options.flag("--state-dir", state.to_str().unwrap()).start()
    }

    /// Waits until the listing is of these: name, bytes written, and whether it runs.
    #[track_caller]
    fn lists(daemon: &Daemon, expected: &[(&str, u64, bool)]) {
        wait_for(&format!("{expected:?}"), || {
            let all = daemon.jobs(&[]);
            let is_same = |(job, (name, bytes, running)): (&Value, &(&str, u64, bool))| {
                job["name"] == *name && job["write_bytes"] == *bytes && job["running"] == *running
            };
            let is_right = all.len() == expected.len() && all.iter().zip(expected).all(is_same);
            is_right.then_some(()).ok_or_else(|| format!("{all:?}"))
        });
    }

    /// As the manual says that it can be done.
    fn sql(state: &Path, query: &str) -> String {
        let program =
            "import sqlite3, sys; print(*sqlite3.connect(sys.argv[1]).execute(sys.argv[2]))";
        let mut python = command("/usr/bin/python3", &["-Sc", program]);
        python.arg(state.join("history.db")).arg(query).succeeds().trim().into()
    }

    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn a_job_that_is_long_roots_and_briefly_a_users_has_that_owner() {
        let (cgroup, mount, state) = (Cgroup::new(), Mount::tmpfs(), scratch());
        let (daemon, scope) = (start(&cgroup, state.path()), cgroup.child("slurmstepd.scope"));
        for (id, seconds) in [(1, 0.0), (2, 0.3)] {
            let job = scope.child(&format!("job_{id}"));
            let script = format!("echo >{id}; sleep {seconds}; exec {} sh -c :", as_user(OWNER));
            job.child("step_0").run(&mount, &script);
        }
        // Root in a task's cgroup passes for the owner after a while, and step 1 gets that label.
        let job = scope.child("job_3");
        let steps = ["step_0", "step_1", "step_2"].map(|step| job.child(step));
        let tasks = steps[0].child("user");
        tasks.child("task_0").run(&mount, "echo >3; sleep 1.5");
        steps[1].run(&mount, "echo >3; sleep 0.3");
        steps[2].run(&mount, &format!("exec {} sh -c :", as_user(OWNER)));
        steps[1].run(&Mount::tmpfs(), "echo >3");

        lists(&daemon, &[("1", 1, false), ("2", 1, false), ("3", 3, true)]);
        assert_eq!(Vec::from_iter(daemon.jobs(&[]).iter().map(|it| &it["uid"])), [OWNER; 3]);
    }

    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn each_users_job_under_one_path_is_a_record_of_that_user() {
        let slot = "condor_var_lib_condor_execute_slot1_1@node1";
        for (top, job, id) in [("htcondor", slot, "slot1_1"), ("slurmstepd.scope", "job_7", "7")] {
            let (cgroup, mount, state) = (Cgroup::new(), Mount::tmpfs(), scratch());
            let (daemon, top) = (start(&cgroup, state.path()), cgroup.child(top));
            let mut expected = Vec::new();
            for (uid, bytes) in [(OWNER, 100), (STRANGER, 7)] {
                let job = top.child(job);
                let script =
                    format!("exec {} sh -c 'head -c {bytes} /dev/zero >{bytes}'", as_user(uid));
                job.run(&mount, &script);
                expected.push((id, bytes, true));
                lists(&daemon, &expected);
                assert_eq!(daemon.jobs(&[])[expected.len() - 1]["uid"], uid);
                expected[0].2 = false;
                let written = expected.iter().map(|it| it.1).sum();
                let metrics = daemon.settles_at(written, |it| it.writes().calls_and_bytes().1);
                assert_eq!(metrics.values("uid"), [uid.to_string()].into());
            }
        }
    }

    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn a_job_that_begins_as_roots_does_not_stay_in_an_earlier_users_record() {
        let (cgroup, mount, state) = (Cgroup::new(), Mount::tmpfs(), scratch());
        let (daemon, scope) = (start(&cgroup, state.path()), cgroup.child("slurmstepd.scope"));
        let mut expected = Vec::new();
        for (step, uid, bytes) in [("step_0", OWNER, 100), ("step_batch", STRANGER, 7)] {
            let job = scope.child("job_7");
            let own = format!("{} sh -c 'head -c {bytes} /dev/zero >{bytes}'", as_user(uid));
            job.child(step).run(&mount, &format!(": >{step}; sleep 0.4; exec {own}"));
            drop(job);
            expected.push(("7", bytes, false));
            lists(&daemon, &expected);
        }
        let owners = Vec::from_iter(daemon.jobs(&[]).iter().map(|it| it["uid"].clone()));
        assert_eq!(owners, [OWNER, STRANGER]);
    }

    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn a_job_has_its_phases_and_resources_and_is_its_owners_alone() {
        let (cgroup, mount, state, folder) = (Cgroup::new(), Mount::tmpfs(), scratch(), scratch());
        let (daemon, iolens) = (start(&cgroup, state.path()), public_iolens(folder.path()));
        let job = Job::new(&cgroup, 42, OWNER);
        let (owner, stranger) = (as_user(OWNER), as_user(STRANGER));
        let script = format!(
            r#"exec 2>/dev/null; {}
            {owner} $iolens mark one; {}
            {stranger} $iolens mark intruder
            {owner} $iolens mark one; {}
            {owner} /usr/bin/python3 -Sc "$python"; {}"#,
            write(1, "."),
            write(20, "."),
            write(300, "."),
            write(4000, "."),
        );
        let python = "import os, time; ballast = b'x' * (100 << 20); files = [os.pipe() for _ in range(25)]\n\
            while time.process_time() < 0.3: pass\n\
            os.system(os.environ['iolens'] + ' mark two')";
        let mut shell = job.step.shell(&mount, &script);
        shell
            .env("iolens", &iolens)
            .env("python", python)
            .env("IOLENS_SOCKET", daemon.socket())
            .succeeds();
        lists(&daemon, &[("42", 4321, true)]);
        drop(job);
        lists(&daemon, &[("42", 4321, false)]);

        let client = |user: &str, arguments: &str| {
            let mut client =
                command("sh", &["-c", &format!("{user} {} {arguments}", iolens.display())]);
            client.env("IOLENS_SOCKET", daemon.socket());
            client
        };
        let report = Report::from(&mut daemon.client(&["report", "42"]));
        assert_eq!(
            ["", "one", "two"].map(|it| report.moved(it, &mount, "write").1),
            [1, 320, 4000]
        );
        assert_eq!(report.0["timeline"]["spans"].as_array().unwrap().len(), 3);
        let figure = |name| report.phase("one")[name].as_u64().unwrap();
        assert!(
            figure("cpu_ns") >= 300_000_000 && figure("peak_memory_bytes") > 100 << 20,
            "{}",
            report.0
        );
        assert!((50..80).contains(&figure("peak_descriptors")), "{}", report.0);
        assert_eq!(report.0["tags"]["rack"], "7");

        let columns = "jobs -j 41,42 -u 42003 -S now-1hour -o jobid,state,writebytes";
        assert_eq!(
            client(&owner, columns).succeeds(),
            "JOBID  STATE     WRITEBYTES\n42     finished        4321\n"
        );
        for flags in [["-j", "41"], ["-u", "root"], ["-S", "now+1hour"], ["-E", "now-1hour"]] {
            assert_eq!(daemon.jobs(&flags), [""; 0], "{flags:?}");
        }
        let route = format!("/api/v1/jobs/{}", daemon.jobs(&[])[0]["id"].as_str().unwrap());
        let curl = |user: &str| {
            let line = format!(
                "{user} curl -s --unix-socket {} http://localhost{route}",
                daemon.socket().display()
            );
            command("sh", &["-c", &line]).succeeds()
        };
        assert!(
            curl(&owner).contains("\"one\"")
                && curl(&stranger).starts_with("there is no such record")
        );
        assert_eq!(client(&stranger, "jobs --json").succeeds(), "{\"jobs\":[]}\n");
        assert!(
            client(&stranger, "report 42")
                .fails()
                .1
                .contains("no job or container that you may see is called 42")
        );
        assert!(http::get(daemon.http, &route).unwrap_err().contains("403"));
    }

    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn a_job_whose_cgroup_goes_between_its_steps_is_one_record_and_keeps_its_phase() {
        let (cgroup, mount, state) = (Cgroup::new(), Mount::tmpfs(), scratch());
        let daemon = start(&cgroup, state.path());

        for (script, bytes) in
            [(format!("{IOLENS} mark solve; {}", write(1, ".")), 1), (write(20, "."), 21)]
        {
            let job = Job::new(&cgroup, 5, OWNER);
            job.step.shell(&mount, &script).env("IOLENS_SOCKET", daemon.socket()).succeeds();
            lists(&daemon, &[("5", bytes, true)]);
            drop(job);
            lists(&daemon, &[("5", bytes, false)]);
        }

        let report = Report::from(&mut daemon.client(&["report", "5"]));
        assert_eq!(report.moved("solve", &mount, "write"), (2, 21));
    }

    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn each_start_of_a_container_outside_a_job_is_a_record() {
        let (cgroup, mount, images) = (Cgroup::new(), Mount::tmpfs(), Images::new());
        let daemon = DaemonOptions::watching(&cgroup).patient().start();
        let image = images.folder("solver");
        command("mkfifo", &[]).arg(mount.join("go")).succeeds();
        let mut expected = Vec::new();
        for bytes in [100, 2000] {
            let line =
                r#"USER=root exec ch-run -b "$PWD:/data" "$1" -- /bin/sh -ec "$2; cat /data/go""#;
            let mut running =
                cgroup.shell(&mount, line).arg(&image).arg(write(bytes, "/data")).in_background();
            lists(&daemon, &[&expected[..], &[("solver", bytes, true)]].concat());
            command("sh", &["-c", ": >go"]).current_dir(&*mount).succeeds();
            assert!(running.wait().success());
            expected.push(("solver", bytes, false));
            lists(&daemon, &expected);
        }
    }

    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn a_job_that_spans_a_kill_and_a_stop_is_one_record_with_both_gaps() {
        let (cgroup, mount, state) = (Cgroup::new(), Mount::tmpfs(), scratch());
        let mut daemon = start(&cgroup, state.path());
        let (long, short) = (Job::new(&cgroup, 1, OWNER), Job::new(&cgroup, 2, OWNER));
        long.step.run(&mount, &write(100, "."));
        lists(&daemon, &[("1", 100, true)]);
        short.step.run(&mount, &write(5, "."));
        wait_for("the flush", || {
            match sql(state.path(), "SELECT sum(bytes) FROM flows WHERE op = 'write'") {
                sum if sum == "(105,)" => Ok(()),
                sum => Err(sum),
            }
        });

        for (signal, bytes) in [(Signal::SIGKILL, 2000), (Signal::SIGTERM, 30_000)] {
            daemon.process.signal(signal);
            daemon.process.wait();
            long.step.run(&mount, &write(7, "."));
            daemon = start(&cgroup, state.path());
            long.step.run(&mount, &write(bytes, "."));
        }
        daemon.process.signal(Signal::SIGTERM);
        daemon.process.wait();
        drop(short);
        let daemon = start(&cgroup, state.path());

        lists(&daemon, &[("1", 32_100, true), ("2", 5, false)]);
        let report = Report::from(&mut daemon.client(&["report", "1"]));
        assert_eq!(
            (report.0["gaps"].as_array().unwrap().len(), report.moved("*", &mount, "write").1),
            (3, 32_100)
        );
    }

    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn a_damaged_full_or_read_only_history_stops_neither_the_metrics_nor_the_record() {
        let (cgroup, data, state) = (Cgroup::new(), Mount::tmpfs(), Mount::tmpfs());
        fs::write(state.join("history.db"), "not a database").unwrap();
        remount(&state, MsFlags::MS_RDONLY, "");
        let (mut daemon, job) = (start(&cgroup, &state), Job::new(&cgroup, 1, OWNER));
        let mut logs = |text: &str| {
            daemon.process.wait_for(text, |own| own.stderr().contains(text).then_some(()))
        };
        job.step.run(&data, &write(100, "."));
        logs("Read-only file system");

        remount(&state, MsFlags::empty(), "size=1m");
        logs("a new history begins");
        logs("is being saved again");
        assert!(fs::write(state.join("filler"), vec![0; 1 << 20]).is_err());
        job.step.run(&data, &write(2000, "."));
        logs("disk is full");

        daemon.settles_at(2100, |metrics| metrics.on(&data).writes().count("iolens_bytes_total"));
        lists(&daemon, &[("1", 2100, true)]);
        let mut listing = daemon.client(&["jobs"]).in_background();
        assert!(listing.wait().success() && listing.stderr().contains("is not being saved"));
        fs::remove_file(state.join("filler")).unwrap();
        daemon.process.signal(Signal::SIGTERM);
        assert!(daemon.process.wait().success());
        assert_eq!(sql(&state, "SELECT name, write_bytes FROM records"), "('1', 2100)");
        assert_eq!(set_aside(&state), [b"not a database"]);
    }

    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn a_history_that_had_no_room_to_begin_is_not_taken_for_a_damaged_one() {
        let (cgroup, state) = (Cgroup::new(), Mount::tmpfs());
        remount(&state, MsFlags::empty(), "size=24k");
        let mut daemon = start(&cgroup, &state);
        let process = &mut daemon.process;
        process.wait_for("a full disk", |it| it.stderr().contains("disk is full").then_some(()));

        remount(&state, MsFlags::empty(), "size=1m");
        process.signal(Signal::SIGTERM);
        assert!(process.wait().success());
        assert_eq!(sql(&state, "SELECT count(*) FROM records"), "(0,)");
        assert_eq!(set_aside(&state).len(), 0);
    }

    fn remount(state: &Mount, flags: MsFlags, options: &str) {
        mount(None::<&str>, &**state, None::<&str>, MsFlags::MS_REMOUNT | flags, Some(options))
            .unwrap()
    }

    /// The content of each file that the daemon found damaged.
    fn set_aside(state: &Mount) -> Vec<Vec<u8>> {
        let files = fs::read_dir(&**state).unwrap().map(|entry| entry.unwrap().path());
        let kept = files.filter(|path| path.to_str().unwrap().contains("damaged-"));
        kept.map(|path| fs::read(path).unwrap()).collect()
    }
}
