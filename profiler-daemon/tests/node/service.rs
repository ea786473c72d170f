//! What the daemon says to systemd and to the journal.

mod on_host {
    use std::os::unix::net::UnixDatagram;
    use std::time::Duration;

    use crate::harness::{Cgroup, DaemonOptions, IOLENS, Run, command, iolens, scratch};

    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn the_watchdog_is_fed_by_samples_alone_and_allows_for_the_interval() {
        let (cgroup, folder) = (Cgroup::new(), scratch());
        let path = folder.path().join("notify");
        let systemd = UnixDatagram::bind(&path).unwrap();
        let next = |seconds| {
            let mut message = [0; 256];
            systemd.set_read_timeout(Some(Duration::from_secs(seconds))).unwrap();
            let length = systemd.recv(&mut message).ok()?;
            Some(String::from_utf8_lossy(&message[..length]).into_owned())
        };
        let options = DaemonOptions::watching(&cgroup).without("--interval");
        let mut daemon = options
            .config("interval = '1h'")
            .start_as(iolens(&[]).env("NOTIFY_SOCKET", &path).env("WATCHDOG_USEC", "200000"));

        assert_eq!(next(60).unwrap(), "READY=1\n");
        assert_eq!(next(60).unwrap(), "WATCHDOG_USEC=3600200000\nWATCHDOG=1\n");
        let fed = std::iter::from_fn(|| next(1)).take(5).count() as u64;
        // The hour may have struck.
        assert!(fed < daemon.json("/api/v1/mounts")["sequence"].as_u64().unwrap(), "{fed}");

        daemon.reload("interval = '10ms'");
        let mut messages = [(); 4].map(|()| next(60).unwrap()).to_vec();
        messages.retain(|message| message != "STATUS=reloaded the configuration\n");
        assert_eq!(messages[..3], ["WATCHDOG_USEC=210000\nWATCHDOG=1\n"; 3]);
    }

    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn logs_carry_priorities_and_no_time_only_if_they_go_to_the_journal() {
        let cgroup = Cgroup::new();
        // It logs its listeners, and then the probes refuse this path.
        let options = DaemonOptions::watching(&cgroup).flag("--cgroup", "/a/../b");
        let log = |descriptor| {
            let stream = format!("$(stat -L -c %d:%i /proc/$$/fd/{descriptor})");
            let script = format!(r#"JOURNAL_STREAM={stream} exec "$@""#);
            command("sh", &["-c", &script, "sh", IOLENS, "daemon"]).args(options.flags()).fails().1
        };

        let (journal, file) = (log(2), log(1));

        assert!(journal.lines().all(|line| line.starts_with('<')), "{journal}");
        assert!(journal.contains("<6>http listening") && journal.contains("<3>cannot watch"));
        assert!(file.contains("Z  INFO http listening") && file.contains("iolens: cannot watch"));
    }
}
