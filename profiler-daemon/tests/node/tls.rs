//! The real daemon's HTTP listeners: TLS with a real Prometheus, SIGHUP, and a greedy local user.

mod on_host {
    use std::{
        fs::{self, Permissions},
        io::{Read, Write},
        net::{SocketAddr, TcpStream},
        os::unix::{fs::PermissionsExt, net::UnixStream},
        path::Path,
    };

    use nix::sys::{
        resource::{Resource, getrlimit, setrlimit},
        signal::Signal,
    };

    use crate::{
        harness::{
            Background, Cgroup, DaemonOptions, Mount, Prometheus, Run, as_uid, iolens, only_hooks,
            wait_for,
        },
        pki::{Pki, TOKEN},
    };

    const CLIENT: [&str; 4] = ["--cert", "client.crt", "--key", "client.key"];
    const WEB: &str = "[web]\ncert_file = 'server.crt'\nkey_file = 'server.key'\n\
        client_ca_file = 'ca.crt'\ntoken_file = 'token'\n";

    fn start(pki: &Pki, cgroup: &Cgroup) -> (Background, SocketAddr, DaemonOptions) {
        let options = DaemonOptions::watching(cgroup).config(&(only_hooks(&["read_write"]) + WEB));
        let mut command = iolens(&["daemon", "--log", "trace"]);
        let mut daemon = command.args(options.flags()).current_dir(pki.path("")).in_background();
        let address = daemon.logged_address("http listening on ");
        daemon
            .wait_for("readiness", |_| (pki.curl(address, "/-/ready", &[]).0 == 200).then_some(()));
        (daemon, address, options)
    }

    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn prometheus_scrapes_over_tls_with_the_right_credentials_only() {
        let (pki, cgroup, mount) = (Pki::new(), Cgroup::new(), Mount::tmpfs());
        let (_daemon, address, _options) = start(&pki, &cgroup);
        cgroup.run(&mount, "exec dd if=/dev/zero of=file bs=5000 count=7 status=none");
        let jobs = [
            ("certificate", ", cert_file: client.crt, key_file: client.key}"),
            ("token", "}, authorization: {credentials_file: token}"),
            ("wrong-certificate", ", cert_file: other-client.crt, key_file: other-client.key}"),
            ("wrong-token", "}, authorization: {credentials: not-the-operators-token}"),
            ("none", "}"),
        ];
        let scrapes = jobs.map(|(name, credentials)| {
            format!(
                "- {{job_name: {name}, scheme: https, scrape_interval: 1s, \
                 static_configs: [{{targets: ['{address}']}}], \
                 tls_config: {{ca_file: ca.crt{credentials}}}\n"
            )
        });
        let config = format!("scrape_configs:\n{}", scrapes.concat());
        let prometheus = Prometheus::start(&pki.path(""), &config);
        let wait_for_jobs = |query: &str, expected: &[&str]| {
            wait_for(query, || {
                let results = prometheus.query(query);
                let mut jobs: Vec<_> = results.iter().map(|it| &it.labels["job"]).collect();
                jobs.sort();
                if jobs == expected { Ok(()) } else { Err(format!("{jobs:?}")) }
            })
        };
        wait_for_jobs("up==0", &["none", "wrong-certificate", "wrong-token"]);
        wait_for_jobs("iolens_bytes_total==35000", &["certificate", "token"]);
    }

    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn sighup_rotates_the_token_and_the_certificate_unless_one_is_bad() {
        const NEXT: &str = "s3cret-after-the-rotation";
        let (pki, cgroup) = (Pki::new(), Cgroup::new());
        let (mut daemon, address, _options) = start(&pki, &cgroup);
        let mut reload = |outcome: &str| {
            daemon.signal(Signal::SIGHUP);
            daemon.wait_for(outcome, |own| own.stderr().contains(outcome).then_some(()));
        };
        let statuses = |ca| {
            [&["--oauth2-bearer", TOKEN][..], &["--oauth2-bearer", NEXT], &CLIENT]
                .map(|args| pki.curl(address, "/metrics", &[&["--cacert", ca], args].concat()).0)
        };
        let before = [[200, 401, 200], [0, 0, 0]];
        assert_eq!(["ca.crt", "other-ca.crt"].map(statuses), before);

        pki.secret("token", NEXT);
        fs::copy(pki.path("other-server.crt"), pki.path("server.crt")).unwrap();
        reload("nothing changed: cannot use server.key");
        assert_eq!(["ca.crt", "other-ca.crt"].map(statuses), before);

        fs::copy(pki.path("other-server.key"), pki.path("server.key")).unwrap();
        reload("reloaded the configuration");
        assert_eq!(["ca.crt", "other-ca.crt"].map(statuses), [[0, 0, 0], [401, 200, 200]]);
        assert!(!daemon.stderr().contains("s3cret"));
    }

    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn a_flood_of_garbage_leaves_ten_lines_in_the_log() {
        let cgroup = Cgroup::new();
        let daemon = DaemonOptions::watching(&cgroup).config(&only_hooks(&["read_write"])).start();
        for _ in 0..300 {
            let mut stream = TcpStream::connect(daemon.http).unwrap();
            stream.write_all(b"\0garbage\r\n\r\n").unwrap();
            stream.read_to_end(&mut Vec::new()).unwrap();
        }
        assert_eq!(daemon.get("/-/ready"), "ready\n");
        assert_eq!(daemon.process.stderr().matches("closed a connection from").count(), 10);
    }

    fn connect_as(uid: u32, socket: &Path, count: usize) -> Vec<UnixStream> {
        as_uid(uid, || (0..count).map(|_| UnixStream::connect(socket).unwrap()).collect())
    }

    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn a_user_who_floods_the_socket_loses_only_their_own_connections() {
        let (_, most) = getrlimit(Resource::RLIMIT_NOFILE).unwrap();
        setrlimit(Resource::RLIMIT_NOFILE, most, most).unwrap();
        let cgroup = Cgroup::new();
        let options = DaemonOptions::watching(&cgroup).config(&only_hooks(&["read_write"]));
        fs::set_permissions(options.folder(), Permissions::from_mode(0o755)).unwrap();
        let socket = options.folder().join("socket");
        let daemon = options.start();

        let earlier = connect_as(4242, &socket, 1);
        let _flood = connect_as(4243, &socket, 1500);
        for mut stream in connect_as(4244, &socket, 1).into_iter().chain(earlier) {
            stream.write_all(b"GET /-/ready HTTP/1.0\r\n\r\n").unwrap();
            let mut response = String::new();
            stream.read_to_string(&mut response).unwrap();
            assert!(response.ends_with("ready\n"), "{response}");
        }
        assert!(daemon.process.stderr().contains("from uid 4243: every connection is taken"));
    }
}
