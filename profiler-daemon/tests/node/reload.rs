//! SIGHUP and `iolens reload`: what changes, what waits for a restart, and that counts go on.

mod on_host {
    use std::{
        fs,
        io::{Read, Write},
        net::TcpStream,
        os::unix::fs::symlink,
    };

    use crate::{
        harness::{
            Cgroup, Daemon, DaemonOptions, Metrics, Mount, Run, as_user, command, iolens,
            only_hooks, public_iolens, wait_for, write,
        },
        pki::{Pki, TOKEN},
    };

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
    fn the_command_ends_with_the_outcome_and_finds_the_socket_by_its_link() {
        let (cgroup, pki) = (Cgroup::new(), Pki::new());
        let options = DaemonOptions::watching(&cgroup).without("--interval").without("--socket");
        let (file, link) = (options.folder().join("config"), options.folder().join("link"));
        symlink("/left/by/a/killed/daemon", &link).unwrap();
        let daemon = options
            .config("socket = 'relative.sock'\ninterval = '1h'")
            .start_as(iolens(&[]).env("IOLENS_SOCKET_LINK", &link).current_dir(pki.path("")));
        let reload = |toml: &str| {
            fs::write(&file, format!("interval = '50ms'\n{toml}")).unwrap();
            let mut command = iolens(&["reload", "--socket"]);
            command.arg(&link);
            command
        };

        let long = "/none".repeat(60);
        for (fault, cause) in [
            ("socket = [", "line 2"),
            (&format!("web.token_file = '{long}'"), "name a file that iolens can read"),
            ("web = { cert_file = 'server.crt', key_file = 'client.key' }", "issued for"),
        ] {
            let said = reload(fault).fails().1;
            let outcome = said.strip_prefix("iolens: ").unwrap();
            assert!(outcome.starts_with("not reloaded") && outcome.contains(cause), "{said}");
            assert!(daemon.process.stderr().contains(outcome), "{said}");
        }
        assert_eq!(interval(&daemon), 3600.0);

        let done = reload("socket = 'other.sock'\nweb.token_file = 'token'").output().unwrap();
        let said = String::from_utf8(done.stderr).unwrap();
        assert_eq!(said, "iolens: reloaded the configuration; restart to apply socket\n");
        assert!(done.status.success());
        assert_eq!(status(&daemon, "GET /metrics", ""), "401");
    }

    fn status(daemon: &Daemon, request: &str, headers: &str) -> String {
        let (mut stream, mut answer) = (TcpStream::connect(daemon.http).unwrap(), String::new());
        stream.write_all(format!("{request} HTTP/1.0\r\n{headers}\r\n").as_bytes()).unwrap();
        stream.read_to_string(&mut answer).unwrap();
        answer[9..12].into()
    }

    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn neither_a_user_nor_anyone_on_the_port_may_reload() {
        let (cgroup, pki) = (Cgroup::new(), Pki::new());
        let hooks = only_hooks(&["read_write"]);
        let options = DaemonOptions::watching(&cgroup).config(&hooks);
        let mut daemon = options.start();

        let program = public_iolens(daemon.socket().parent().unwrap());
        let line = format!("{} {} reload", as_user(4242), program.display());
        let refusal = command("sh", &["-c", &line]).env("IOLENS_SOCKET", daemon.socket()).fails().1;
        assert!(refusal.starts_with("iolens: only root and the daemon's own"), "{refusal}");
        assert_eq!(status(&daemon, "POST /api/v1/reload", ""), "403");
        daemon.reload(&format!("{hooks}[web]\ntoken_file = '{}'", pki.path("token").display()));
        let operator = format!("Authorization: Bearer {TOKEN}\r\n");
        assert_eq!(status(&daemon, "POST /api/v1/reload", &operator), "403");

        assert_eq!(daemon.process.stderr().matches("reloaded").count(), 1);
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
