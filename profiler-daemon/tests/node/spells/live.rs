//! Blame on one node's history and on the server that it sends to, with storage whose speed is known.

mod on_host {
    use std::fs::File;
    use std::os::unix::fs::FileExt;
    use std::thread;
    use std::time::Duration;

    use serde_json::{Value, json};

    use crate::harness::{
        Cgroup, DaemonOptions, Job, Report, Server, SlowFuse, as_user, command, public_iolens,
        scratch, wait_for,
    };

    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn a_service_that_fills_the_queue_is_blamed_with_its_folder_and_its_victim_is_told() {
        // It serves one request at a time.
        let (cgroup, slow, state, public) =
            (Cgroup::new(), SlowFuse::mount(Duration::from_millis(10)), scratch(), scratch());
        let server = Server::start(state.path(), "");
        let daemon =
            DaemonOptions::watching(&cgroup).by_default().config(&server.node("n1")).start();
        let read = |bytes: usize| {
            let (file, mut block) = (File::open(slow.point.join("data")).unwrap(), vec![0; bytes]);
            loop {
                file.read_exact_at(&mut block, 0).unwrap();
            }
        };
        let (job, service) = (Job::new(&cgroup, 1, 0), cgroup.child("backup.service"));
        let victim = job.step.start(|| read(4096));
        thread::sleep(Duration::from_secs(8));
        let hog = service.start(|| {
            thread::scope(|scope| (0..24).for_each(|_| _ = scope.spawn(|| read(512 << 10))))
        });
        thread::sleep(Duration::from_secs(8));
        drop((hog, victim));
        drop(job);

        let words = ["blame", "--json", "--mount", slow.point.to_str().unwrap()];
        let expected = json!(["", "backup.service", slow.point, "1"]);
        for mut blame in [daemon.client(&words), server.client(&words)] {
            wait_for("the culprit", || {
                let found: Value =
                    serde_json::from_slice(&blame.output().unwrap().stdout).unwrap_or_default();
                let (first, victim) = (&found["suspects"][0], &found["victims"][0]);
                let seen =
                    json!([first["job_id"], first["name"], first["folder"], victim["job_id"]]);
                (seen == expected).then_some(()).ok_or(found.to_string())
            });
        }
        let report = Report::from(&mut daemon.client(&["report", "1"])).0;
        let finding = report["findings"]
            .as_array()
            .unwrap()
            .iter()
            .find(|it| it["kind"] == "slow_filesystem");
        assert!(
            finding.is_some_and(|it| it["seconds"].as_f64() > Some(4.0))
                && !report.to_string().contains("backup"),
            "{report}"
        );
        server.lists(&["-j", "1", "-o", "finding"], &["slow_filesystem"]);

        let line = format!("{} {} blame", as_user(4242), public_iolens(public.path()).display());
        let refused =
            command("sh", &["-c", &line]).env("IOLENS_SOCKET", daemon.socket()).output().unwrap();
        assert!(
            refused.stdout.is_empty()
                && String::from_utf8_lossy(&refused.stderr).contains("for operators")
        );
    }
}
