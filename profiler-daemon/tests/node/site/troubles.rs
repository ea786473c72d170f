//! Whatever happens to the server, each record is there once in the end.

mod on_host {
    use std::fs::{self, File};
    use std::io::Write;
    use std::sync::atomic::{AtomicU64, Ordering};
    use std::thread;
    use std::time::Duration;

    use crate::harness::{
        Cgroup, Daemon, DaemonOptions, Mount, Run, Server,
        batch::{Batch, write_once},
        command, iolens, scratch, wait_for,
    };
    use crate::site::{OWNER, open_to_all};

    const JOBS: u64 = 90;

    /// What `iolens check` says of the site.
    fn checked(daemon: &Daemon) -> String {
        let mut check = iolens(&["check", "--attach", "tracepoint", "--socket"]);
        check.arg(daemon.socket()).arg("--config").arg(daemon.socket().with_file_name("config"));
        let lines = String::from_utf8(check.output().unwrap().stdout).unwrap();
        lines.lines().find(|line| line.contains(" site ")).unwrap().into()
    }

    fn gauge(daemon: &Daemon, name: &str) -> u64 {
        let page = daemon.get("/metrics");
        page.lines()
            .find_map(|line| line.strip_prefix(name)?.strip_prefix("{} ")?.parse().ok())
            .unwrap()
    }

    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn through_kills_a_full_disk_an_absence_and_a_restored_backup_each_record_is_there_once() {
        let (disk, mount, parent, backups) =
            (Mount::tmpfs(), Mount::tmpfs(), Cgroup::new(), scratch());
        command("mount", &["-o", "remount,size=48m"]).arg(&*disk).succeeds();
        open_to_all(&mount);
        let (state, backup) = (disk.join("state"), backups.path().join("site.db"));
        let mut server = Server::start(&state, "");
        let daemon = DaemonOptions::watching(&parent).config(&server.node("n1")).start();
        let (batch, done) = (Batch::new(&parent), AtomicU64::new(0));
        let run_until = |last: u64| {
            while done.load(Ordering::Relaxed) < last {
                let id = done.fetch_add(1, Ordering::Relaxed) + 1;
                batch.run(id, OWNER, || write_once(&mount, id as usize));
                thread::sleep(Duration::from_millis(60));
            }
        };
        let all_until =
            |last| Vec::from_iter((1..=last).map(|id| format!("{id}|n1|finished|{id}")));
        let flags = ["-o", "jobid,node,state,writebytes", "--sort", "jobid"];

        thread::scope(|scope| {
            let jobs = scope.spawn(|| run_until(JOBS - 20));
            let mut seed = 1_u64;
            while !jobs.is_finished() {
                seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
                thread::sleep(Duration::from_millis(200 + (seed >> 55)));
                server.restart(|| ());
            }
        });
        server.lists(&flags, &all_until(JOBS - 20));
        iolens(&["serve", "--config", "/dev/null", "--state-dir"])
            .arg(&state)
            .arg("--backup")
            .arg(&backup)
            .succeeds();

        let mut filler = File::create(disk.join("filler")).unwrap();
        while filler.write_all(&[1; 4096]).is_ok() {}
        // The log may still have room for a few.
        wait_for("the disk is full", || {
            run_until(done.load(Ordering::Relaxed) + 1);
            let status = daemon.json("/api/v1/sending");
            status["trouble"]
                .as_str()
                .filter(|it| it.contains("is full"))
                .map(drop)
                .ok_or(status.to_string())
        });
        let line = checked(&daemon);
        assert!(line.starts_with("warn") && line.contains("is full"), "{line}");
        assert!(
            server.jobs().len() as u64 >= JOBS - 20
                && gauge(&daemon, "iolens_send_failures_total") > 0
        );

        server.restart(|| {
            drop(filler);
            fs::remove_file(disk.join("filler")).unwrap();
            run_until(done.load(Ordering::Relaxed) + 5);
            let waiting = || gauge(&daemon, "iolens_send_waiting_records");
            wait_for("records wait", || {
                (waiting() >= 5).then_some(()).ok_or(waiting().to_string())
            });
        });
        let expected = all_until(done.load(Ordering::Relaxed));
        server.lists(&flags, &expected);

        server.restart(|| {
            fs::remove_dir_all(&state).unwrap();
            fs::create_dir(&state).unwrap();
            fs::copy(&backup, state.join("site.db")).unwrap();
        });
        server.lists(&flags, &expected);
        wait_for("all is well", || {
            Some(checked(&daemon)).filter(|it| it.starts_with("ok")).ok_or(String::new())
        });
        assert_eq!(gauge(&daemon, "iolens_send_lost_records_total"), 0);
    }
}
