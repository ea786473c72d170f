//! SIGHUP: what changes, what waits for a restart, and that counts go on.

mod on_host {
    use crate::harness::{Cgroup, Daemon, DaemonOptions, Metrics, Mount, wait_for, write};

    fn written(metrics: &Metrics) -> u64 {
        metrics.writes().count("iolens_bytes_total")
    }

    fn interval(daemon: &Daemon) -> f64 {
        daemon.json("/api/v1/mounts")["interval"].as_f64().unwrap()
    }

    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn a_good_file_is_applied_a_bad_one_is_not_and_counts_go_on() {
        let (cgroup, mount) = (Cgroup::new(), Mount::tmpfs());
        let options = DaemonOptions::watching(&cgroup).without("--interval");
        let mut daemon = options.config("interval = '1h'").start();
        cgroup.run(&mount, &write(100, "."));

        // The flag wins over `http`, so that key has not changed.
        let outcome =
            daemon.reload("interval = '50ms'\nhttp = '127.0.0.1:1'\nhooks.disabled = ['metadata']");
        assert!(outcome.ends_with("; restart to apply hooks.disabled"), "{outcome}");
        daemon.settles_at(100, |metrics| written(&metrics.on(&mount)));
        assert_eq!(interval(&daemon), 0.05);

        for (fault, cause) in [
            ("limits.series = 0", "line 2"),
            ("web.token_file = '/no/such/token'", "/no/such/token"),
            ("producer.auth = 'ovis'", "secret_file"),
        ] {
            let outcome = daemon.reload(&format!("interval = '75ms'\n{fault}"));
            assert!(outcome.contains("nothing changed") && outcome.contains(cause), "{outcome}");
        }
        cgroup.run(&mount, &write(20, "."));
        daemon.settles_at(120, |metrics| written(&metrics.on(&mount)));
        assert_eq!(interval(&daemon), 0.05);

        assert!(daemon.reload("").ends_with("reloaded the configuration"));
    }

    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn a_new_filter_holds_at_once_for_mounts_that_are_in_use() {
        let (cgroup, mounts) = (Cgroup::new(), [Mount::tmpfs(), Mount::tmpfs()]);
        let without = |mount: &Mount| format!("exclude.mounts = ['{}']", mount.display());
        let write_both =
            |bytes| mounts.iter().for_each(|it| drop(cgroup.run(it, &write(bytes, "."))));
        let mut daemon = DaemonOptions::watching(&cgroup).config(&without(&mounts[0])).start();

        write_both(1);
        daemon.reload(&without(&mounts[1]));
        write_both(20);
        daemon.reload("");
        write_both(300);

        daemon.settles_at([320, 301], |all| mounts.each_ref().map(|it| written(&all.on(it))));
    }

    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn new_limits_rules_and_vouched_types_hold_for_what_comes_next() {
        let (top, mount) = (Cgroup::new(), Mount::tmpfs());
        let [first, second, third] = ["1", "2", "3"].map(|name| top.child(name));
        let config = |rest: &str| format!("include.mounts = ['{}']\n{rest}", mount.display());
        let mut daemon = DaemonOptions::watching(&top).config(&config("")).start();
        let written_by = |all: &Metrics, label, value| written(&all.with(label, value));
        first.run(&mount, "printf 1 >file; cat file");
        daemon.settles_at(1, written);

        daemon.reload(&config("limits.series = 1"));
        second.run(&mount, &write(20, "."));
        daemon.settles_at(20, |all| written_by(all, "cgroup", "(overflow)"));

        daemon.reload(&config(&format!(
            "limits.keep_finished = '1s'\ncache.fstypes = ['tmpfs']\n\
             workloads.rules = [{{ name = 'site', pattern = '{}/(?<job_id>.)' }}]",
            top.path
        )));
        third.run(&mount, "printf 123 >file; cat file");
        let all = daemon.settles_at(3, |all| written_by(all, "job_id", "3"));
        let served = |source| all.with("source", source).count("iolens_served_bytes_total");
        assert_eq!((served("unknown"), served("cache")), (1, 3));
        assert_eq!(all.of(&first).values("job_id"), [String::new()].into());

        let finished = first.path.clone();
        drop(first);
        wait_for("the finished series to leave", || {
            let stays = daemon.metrics().values("cgroup").contains(&finished);
            if stays { Err("it is still there".into()) } else { Ok(()) }
        });
    }
}
