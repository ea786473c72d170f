//! One job on three daemons, which stand for its nodes.

mod on_host {
    use std::fs::{self, Permissions};
    use std::net::{SocketAddr, TcpListener};
    use std::os::unix::fs::{MetadataExt, PermissionsExt};
    use std::path::PathBuf;
    use std::process::Command;

    use nix::sys::signal::Signal;
    use serde_json::{Value, json};

    use crate::harness::{
        Background, Browser, Cgroup, DaemonOptions, Job, Mount, Report, Run, SlowFuse, as_user,
        command, iolens, public_iolens, wait_for, write,
    };
    use crate::{munged::Munged, pki::Pki};

    const OWNER: u32 = 42005;
    const BYTES: [u64; 3] = [100, 2000, 30_000];
    const SKEW_SECONDS: i64 = 3600;

    struct Node {
        daemon: Background,
        address: SocketAddr,
        socket: PathBuf,
        job: Job,
        _held: (DaemonOptions, Cgroup),
    }

    /// The clock of `nid2` is ahead.
    fn node(pki: &Pki, number: usize) -> Node {
        let cgroup = Cgroup::new();
        let config = format!(
            "munge_socket = 'munge'\nproducer.name = 'nid{number}'\n[web]\ncert_file = 'server.crt'\n\
             key_file = 'server.key'\nclient_ca_file = 'ca.crt'\ntoken_file = 'token'"
        );
        let (options, mut daemon) =
            (DaemonOptions::watching(&cgroup).config(&config), iolens(&["daemon"]));
        if number == 2 {
            daemon.env("LD_PRELOAD", "/usr/$LIB/faketime/libfaketimeMT.so.1");
            daemon
                .env("FAKETIME", format!("+{SKEW_SECONDS}"))
                .env("FAKETIME_DONT_FAKE_MONOTONIC", "1");
        }
        let mut daemon = daemon.args(options.flags()).current_dir(pki.path("")).in_background();
        let address = daemon.logged_address("http listening on ");
        daemon
            .wait_for("readiness", |_| (pki.curl(address, "/-/ready", &[]).0 == 200).then_some(()));
        let (socket, job) = (options.folder().join("socket"), Job::new(&cgroup, 7, OWNER));
        Node { daemon, address, socket, job, _held: (options, cgroup) }
    }

    struct Cluster {
        nodes: Vec<Node>,
        mount: Mount,
        _munged: Munged,
        pki: Pki,
    }

    impl Cluster {
        /// Job 7 has written `BYTES` on the three nodes, and still runs.
        fn new() -> Self {
            let (pki, mount) = (Pki::new(), Mount::tmpfs());
            let _munged = Munged::start(&pki);
            public_iolens(&pki.path(""));
            let nodes = Vec::from_iter((0..3).map(|number| node(&pki, number)));
            nodes
                .iter()
                .zip(BYTES)
                .for_each(|(node, bytes)| drop(node.job.step.run(&mount, &write(bytes, "."))));
            Self { nodes, mount, _munged, pki }
        }

        /// As in a job's script, in the folder of the mount. `line` follows the program's name.
        fn as_user(&self, uid: u32, line: &str) -> Command {
            let ports =
                Vec::from_iter(self.nodes.iter().map(|node| node.address.port().to_string()));
            let mut shell =
                command("sh", &["-c", &format!("{} $site/iolens {line}", as_user(uid))]);
            shell
                .env("SLURM_JOB_NODELIST", format!("127.0.0.1:[{}]", ports.join(",")))
                .env("SLURM_JOB_ID", "7");
            shell
                .env("site", self.pki.path(""))
                .env("IOLENS_CA", self.pki.path("ca.crt"))
                .current_dir(&*self.mount);
            shell
        }

        fn report(&self, subject: &str) -> Report {
            Report::from(iolens(&["report", subject]).current_dir(&*self.mount))
        }

        /// Bytes written, nodes, and the nodes that are missing.
        fn summary(&self, subject: &str) -> (u64, usize, Value) {
            let report = self.report(subject);
            let missing =
                report.0["missing"].as_array().unwrap().iter().map(|it| it["node"].clone());
            (
                report.moved("*", &self.mount, "write").1,
                report.0["nodes"].as_array().unwrap().len(),
                missing.collect(),
            )
        }
    }

    const WITH_MUNGE: &str = "collect --munge-socket $site/munge";

    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn three_daemons_give_the_exact_sum_on_one_clock_and_a_stopped_one_a_partial_profile() {
        let mut cluster = Cluster::new();
        let whole = (BYTES.iter().sum(), 3, json!([]));

        cluster.as_user(OWNER, &format!("{WITH_MUNGE} -o whole")).succeeds();
        assert_eq!(cluster.summary("whole"), whole);
        let report = cluster.report("whole").0;
        let of_each = |field| {
            Vec::from_iter(
                report["spread"].as_array().unwrap().iter().map(|it| it[field].as_i64().unwrap()),
            )
        };
        assert_eq!(of_each("write_bytes"), BYTES.map(|bytes| bytes as i64));
        assert_eq!(
            Vec::from_iter(of_each("clock_offset_us").iter().map(|us| (us + 500_000) / 1_000_000)),
            [0, 0, SKEW_SECONDS]
        );
        assert!(
            report["total"]["seconds"].as_f64().unwrap() < 600.0,
            "{}",
            report["total"]["seconds"]
        );

        for credential in
            ["--token-file $site/token", "--cert $site/client.crt --key $site/client.key"]
        {
            cluster
                .as_user(0, &format!("collect {credential} --concurrency 1 -o operators"))
                .succeeds();
            assert_eq!(cluster.summary("operators"), whole);
        }
        let mut plain = cluster.as_user(0, "collect --token-file $site/token -o plain");
        let refusal = plain.env_remove("IOLENS_CA").fails().1;
        assert!(refusal.contains("it speaks TLS"), "{refusal}");
        let refusal = cluster.as_user(OWNER + 1, &format!("{WITH_MUNGE} -o strangers")).fails().1;
        assert!(
            refusal.contains("no such job of yours") && !cluster.mount.join("strangers").exists(),
            "{refusal}"
        );
        let refusal = cluster
            .as_user(OWNER, &format!("{WITH_MUNGE} --ca $site/other-ca.crt -o fooled"))
            .fails()
            .1;
        assert!(refusal.contains("handshake failed"), "{refusal}");

        let stopped = &mut cluster.nodes[1];
        stopped.daemon.signal(Signal::SIGTERM);
        stopped.daemon.wait();
        let stopped = stopped.address.to_string();
        let complaint = cluster.as_user(OWNER, &format!("{WITH_MUNGE} -o partial")).fails().1;
        assert!(complaint.contains(&format!("{stopped}: cannot connect")), "{complaint}");
        assert_eq!(cluster.summary("partial"), (BYTES[0] + BYTES[2], 2, json!([stopped])));

        let refusal = cluster.as_user(OWNER, &format!("{WITH_MUNGE} -o whole")).fails().1;
        assert!(refusal.contains("would be lost"), "{refusal}");

        let silent = TcpListener::bind("127.0.0.1:0").unwrap();
        let line = format!(
            "{WITH_MUNGE} --nodes {} --timeout 200ms -o slow",
            silent.local_addr().unwrap()
        );
        assert!(cluster.as_user(OWNER, &line).fails().1.contains("no answer in 200ms"));

        cluster.as_user(0, "collect whole partial operators whole -o merged").succeeds();
        assert_eq!(cluster.summary("merged"), whole);
    }

    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn the_epilogs_spool_is_each_owners_alone_and_shows_the_straggler() {
        let (cluster, slow) =
            (Cluster::new(), SlowFuse::mount(std::time::Duration::from_millis(100)));
        cluster.nodes[1]
            .job
            .step
            .run(&slow.point, "exec dd if=data of=/dev/null bs=4K count=15 status=none");
        let spool = cluster.mount.join("spool");
        let epilog = |node: &str, socket: &PathBuf, uid: u32| {
            let mut epilog =
                command(concat!(env!("CARGO_MANIFEST_DIR"), "/../deploy/slurm/epilog.sh"), &[]);
            epilog
                .env_clear()
                .env("PATH", cluster.pki.path(""))
                .env("IOLENS_SOCKET", socket)
                .env("IOLENS_SPOOL", &spool);
            epilog
                .env("SLURM_JOB_ID", "7")
                .env("SLURM_JOB_UID", uid.to_string())
                .env("SLURMD_NODENAME", node);
            assert_eq!(epilog.succeeds(), "");
        };

        epilog("down", &"/dev/null/none".into(), OWNER);
        // A later job of another user's has the same id, and did nothing here.
        epilog("idle", &cluster.nodes[0].socket, OWNER + 1);
        cluster
            .nodes
            .iter()
            .enumerate()
            .for_each(|(number, node)| epilog(&format!("nid{number}"), &node.socket, OWNER));

        wait_for("three files of the owner's", || {
            let files =
                fs::read_dir(spool.join("7")).into_iter().flatten().flat_map(|it| it?.metadata());
            let found = Vec::from_iter(files.map(|it| (it.uid(), it.mode() & 0o777)));
            (found == [(OWNER, 0o600); 3]).then_some(()).ok_or(format!("{found:?}"))
        });
        fs::write(spool.join("7/broken.iolens"), "SQLite").unwrap();
        fs::set_permissions(spool.join("7/broken.iolens"), Permissions::from_mode(0o644)).unwrap();
        let listing = "jobs --from spool -o jobid,writebytes";
        let mut own = cluster.as_user(OWNER, listing).in_background();
        assert!(
            own.wait().success() && own.stderr().contains("broken.iolens: it is truncated"),
            "{}",
            own.stderr()
        );
        assert_eq!(own.stdout(), "JOBID  WRITEBYTES\n7           32100\n");
        assert_eq!(cluster.as_user(OWNER + 1, listing).succeeds(), "JOBID  WRITEBYTES\n");
        // Only the node whose clock is ahead ran then.
        let late = cluster.as_user(OWNER, &format!("{listing} -S now+30minutes")).succeeds();
        assert_eq!(late, own.stdout());
        let (rows, _) = cluster.as_user(OWNER, "export 7 --from spool --op write").fails();
        assert_eq!(rows.lines().count(), 1 + 3, "{rows}");

        // Files are merged as they are, so this needs the clocks corrected.
        cluster.as_user(OWNER, &format!("{WITH_MUNGE} -o job")).succeeds();
        let text = cluster.as_user(OWNER, "report job").succeeds();
        assert!(text.contains("Of 3 nodes, nid1 lagged."), "{text}");
        cluster.as_user(OWNER, "report job -o page.html").succeeds();
        let mut browser = Browser::open(&format!("file://{}/page.html", cluster.mount.display()));
        browser
            .settles_at("document.querySelector('#nodes-over-time .lane b').textContent", "nid1");
        browser.screenshot("nodes");
        assert_eq!(
            browser
                .eval("document.querySelector('#spread-across-nodes td:last-child').textContent"),
            "nid1"
        );
        assert_eq!(browser.errors(), [""; 0]);
    }
}
