//! Every job gets its record, whatever its user and the others do. The settings are the defaults.

mod on_host {
    use std::fs;

    use serde_json::{Value, json};

    use crate::harness::batch::{Batch, briefly, mark, write_once};
    use crate::harness::{Cgroup, Daemon, DaemonOptions, Mount, Report, Run, scratch, write};

    const A: u32 = 42006;
    const B: u32 = 42007;

    fn start(cgroup: &Cgroup, state: &std::path::Path) -> Daemon {
        let options = DaemonOptions::watching(cgroup).by_default();
        options.flag("--state-dir", state.to_str().unwrap()).start()
    }

    fn facts(job: &Value) -> Value {
        json!([job["writes"], job["write_bytes"], job["running"], job["complete"]])
    }

    /// A job that writes a byte on each mount in each of its phases.
    fn phases(daemon: &Daemon, marks: usize, mounts: &[Mount]) {
        for phase in 0..marks {
            mark(&daemon.socket(), &phase.to_string());
            mounts.iter().for_each(|mount| write_once(mount, 1));
        }
    }

    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn fifteen_hundred_short_jobs_and_one_after_five_thousand_cgroups_are_all_exact() {
        let (cgroup, mounts, state) = (Cgroup::new(), [(); 3].map(|()| Mount::tmpfs()), scratch());
        let (daemon, batch) = (start(&cgroup, state.path()), Batch::new(&cgroup));
        let work = || mounts.iter().for_each(|mount| write_once(mount, 5));

        (1..=1500).for_each(|id| batch.run(id, A, work));
        for other in 0..5000 {
            briefly(&cgroup.directory().join(other.to_string()), || write_once(&mounts[0], 1));
        }
        batch.run(1501, A, work);

        let jobs = daemon.jobs(&[]);
        let wrong =
            Vec::from_iter(jobs.iter().filter(|it| facts(it) != json!([3, 15, false, true])));
        assert_eq!((jobs.len(), wrong.len()), (1501, 0), "{:?}", wrong.first());
        let others = daemon.jobs(&["--kind", "cgroup"]);
        assert_eq!(others.iter().filter(|it| it["write_bytes"] == 1).count(), 5000);
        let report = Report::from(&mut daemon.client(&["report", "1500"]));
        assert_eq!(mounts.each_ref().map(|it| report.moved("*", it, "write")), [(1, 5); 3]);
        let capped =
            daemon.settles_at(1501 * 15 + 5000, |it| it.writes().count("iolens_mount_bytes_total"));
        assert!(capped.values("cgroup").contains("(overflow)"), "the series were not at their cap");
    }

    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn sessions_and_services_have_records_that_are_listed_only_when_asked_for() {
        let (cgroup, mount) = (Cgroup::new(), Mount::tmpfs());
        let daemon = DaemonOptions::watching(&cgroup)
            .config("history.cluster = 'alps'\nproducer.name = 'n1'")
            .start();
        let service = cgroup.child("backup.service");
        service.run(&mount, &write(300, "."));
        Batch::new(&cgroup).run(1, A, || write_once(&mount, 5));

        let names = |flags| {
            Vec::from_iter(daemon.jobs(flags).iter().map(|it| it["name"].to_string())).join(" ")
        };
        assert_eq!(names(&[]), r#""1""#);
        assert_eq!(
            [names(&["--kind", "Service"]), names(&["-j", "backup.service"])],
            [r#""backup.service""#; 2]
        );
        assert_eq!(daemon.jobs(&["--kind", "all"]).len(), 2);
        let report = Report::from(&mut daemon.client(&["report", "backup.service"]));
        assert_eq!(
            (report.moved("*", &mount, "write"), &report.0["nodes"][0]["cluster"]),
            ((1, 300), &json!("alps"))
        );
        let device = nix::sys::stat::stat(&*mount).unwrap().st_dev;
        let own = json!({"path": *mount, "fstype": "tmpfs", "filesystem": format!("local:n1:0:{}", libc::minor(device))});
        assert!(
            report.0["filesystems"].as_array().unwrap().contains(&own),
            "{}",
            report.0["filesystems"]
        );
        let rows = daemon.client(&["export", "--table", "jobs"]).succeeds();
        assert_eq!(rows.lines().count(), 1 + 1, "{rows}");
    }

    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn one_users_thousands_of_phases_cost_another_user_nothing_and_their_own_totals_stay() {
        let (cgroup, mounts) = (Cgroup::new(), [(); 4].map(|()| Mount::tmpfs()));
        // An eighth of the default, so that it is full whatever a phase comes to take.
        let daemon = DaemonOptions::watching(&cgroup)
            .by_default()
            .config("history.max_size = '8MiB'")
            .start();
        let batch = Batch::new(&cgroup);

        (1..=51).for_each(|id| batch.run(id, A, || write_once(&mounts[0], 5)));
        (52..59).for_each(|id| batch.run(id, B, || phases(&daemon, 1000, &mounts)));

        let of =
            |user: u32| Vec::from_iter(daemon.jobs(&["-u", &user.to_string()]).iter().map(facts));
        assert_eq!(of(A), vec![json!([1, 5, false, true]); 51]);
        let own = of(B);
        assert_eq!((own.len(), &own[0]), (7, &json!([4000, 4000, false, false])));
        assert!(own.iter().all(|it| it[1] == 4000), "{own:?}");
        let text = daemon.client(&["report", "52"]).succeeds();
        assert!(
            text.contains("is incomplete.\n\njob 52\nINCOMPLETE\n* Its phases are unsure"),
            "{text}"
        );
    }

    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn nineteen_jobs_with_many_phases_on_many_mounts_leave_the_daemon_small() {
        let (cgroup, mounts, state) = (Cgroup::new(), [(); 16].map(|()| Mount::tmpfs()), scratch());
        let (daemon, batch) = (start(&cgroup, state.path()), Batch::new(&cgroup));
        let kib = |key: &str| {
            let status =
                fs::read_to_string(format!("/proc/{}/status", daemon.process.pid())).unwrap();
            let line = status.lines().find_map(|line| line.strip_prefix(key)).unwrap();
            line.trim_end_matches("kB").trim().parse::<u64>().unwrap()
        };
        let before = kib("VmRSS:");

        (1..=19).for_each(|id| batch.run(id, A, || phases(&daemon, 250, &mounts)));

        let written = Vec::from_iter(daemon.jobs(&[]).iter().map(|it| it["write_bytes"].clone()));
        assert_eq!(written, [250 * 16; 19]);
        // Twice what its records may take.
        assert!(kib("VmHWM:") < before + (128 << 10), "{} KiB", kib("VmHWM:"));
    }

    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn five_thousand_quick_marks_are_exact_and_past_the_limits_the_record_says_so() {
        let (cgroup, mount, state) = (Cgroup::new(), Mount::tmpfs(), scratch());
        let (daemon, batch) = (start(&cgroup, state.path()), Batch::new(&cgroup));
        let alternate = |marks: usize| {
            for turn in 0..marks {
                mark(&daemon.socket(), ["small", "large"][turn % 2]);
                write_once(&mount, [1, 1000][turn % 2]);
            }
        };
        batch.run(1, A, || alternate(5000));
        // So many that the allowance runs out even where it has minutes to come back.
        batch.run(2, A, || alternate(18_000));

        let [whole, cut] = ["1", "2"].map(|job| Report::from(&mut daemon.client(&["report", job])));
        let written = |report: &Report, phase| report.moved(phase, &mount, "write").1;
        assert_eq!((written(&whole, "small"), written(&whole, "large")), (2500, 2_500_000));
        assert_eq!((&whole.0["complete"], &cut.0["complete"]), (&json!(true), &json!(false)));
        assert_eq!(
            (written(&cut, "*"), &cut.0["losses"][0]["what"]),
            (9000 * 1001, &json!("phases"))
        );
        assert!(written(&cut, "small") < 9000 && written(&cut, "(overflow)") > 0);
    }
}
