//! What clients that stop reading cost the daemon, as the kernel charges it.

/// The host's memory controller may be of v1, which leaves out TCP's buffers.
mod on_6_12 {
    use std::{
        fs,
        io::{ErrorKind, Read, Write},
        net::TcpStream,
        os::unix::{fs::PermissionsExt, net::UnixStream},
    };

    use iolens::ldms::wire::{Frame, Greeting, Message};
    use nix::sys::resource::{Resource, getrlimit, setrlimit};

    use crate::harness::{
        Cgroup, DaemonOptions, IOLENS, Mount, as_uid, http, only_hooks, wait_for,
    };

    const MIB: u64 = 1 << 20;
    const WORKLOADS: usize = 100;
    const SCRAPE: &[u8] = b"GET /metrics HTTP/1.1\r\n\r\n";

    /// Whether an answer began, rather than the connection ending without one.
    fn is_answered(mut stream: impl Read) -> bool {
        match stream.read(&mut [0]) {
            Err(error) if error.kind() == ErrorKind::ConnectionReset => false,
            read => read.unwrap() == 1,
        }
    }

    fn send<S: Write>(mut stream: S, request: &[u8]) -> S {
        // It may have been closed for room already.
        let _ = stream.write_all(request);
        stream
    }

    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn stalled_readers_on_every_listener_leave_the_daemon_far_below_its_cap() {
        let (_, most) = getrlimit(Resource::RLIMIT_NOFILE).unwrap();
        setrlimit(Resource::RLIMIT_NOFILE, most, most).unwrap();
        let (unit, watched, mount) = (Cgroup::new(), Cgroup::new(), Mount::tmpfs());
        let file = |name| unit.directory().join(name);
        fs::write(file("../cgroup.subtree_control"), "+memory").unwrap();
        fs::write(file("memory.max"), "512M").unwrap();
        let charged = |kind: &str| -> u64 {
            let stat = fs::read_to_string(file("memory.stat")).unwrap();
            let bytes = stat.lines().find_map(|line| line.strip_prefix(kind)?.strip_prefix(' '));
            bytes.unwrap().parse().unwrap()
        };
        let config = |interval| format!("interval = '{interval}'\n{}", only_hooks(&["read_write"]));
        let options = DaemonOptions::watching(&watched).without("--interval").config(&config("1s"));
        fs::set_permissions(options.folder(), PermissionsExt::from_mode(0o755)).unwrap();
        let mut daemon = options.start_as(unit.shell(&mount, r#"exec "$@""#).arg(IOLENS));

        // A long name is on every line of its series, and so makes a large page of few.
        let name = |number| format!("{number:0>250}");
        let workloads = Vec::from_iter((0..WORKLOADS).map(|number| watched.child(&name(number))));
        watched.does(|| {
            for workload in &workloads {
                workload.join();
                fs::write(mount.join("file"), "x").unwrap();
                fs::read(mount.join("file")).unwrap();
            }
        });
        wait_for("every workload's series", || {
            let page = http::get(daemon.http, "/metrics?detail=counters")?;
            page.contains(&name(WORKLOADS - 1)).then_some(()).ok_or("the last lacks".into())
        });
        // A guest is slow to render a page, and all can share that of one sample.
        daemon.reload(&config("1h"));
        let before = ["sock", "kernel", "anon"].map(charged);

        let list = Message::List { token: 1, subscribe: false }.frame().encode();
        let hello = Frame::Connect { greeting: Greeting::new("none").encode() };
        let lists = [hello.encode(), Frame::Acknowledge.encode(), list.repeat(200)].concat();
        let tcp = |address, request| send(TcpStream::connect(address).unwrap(), request);
        let readers = Vec::from_iter((0..16).map(|_| tcp(daemon.ldms, &lists[..])));
        // Each round is more than a listener has room for, so it closes those of the one before.
        let (mut scrapers, mut locals) = (Vec::new(), Vec::new());
        let (socket, mut answered) = (daemon.socket(), Vec::new());
        for _ in 0..2 {
            let round = Vec::from_iter((0..320).map(|_| tcp(daemon.http, SCRAPE)));
            assert!(round.iter().filter(|it| is_answered(*it)).count() >= 256);
            scrapers.push(round);
        }
        for _ in 0..3 {
            let local = |_| send(UnixStream::connect(&socket).unwrap(), SCRAPE);
            let round = as_uid(4242, || Vec::from_iter((0..400).map(local)));
            answered.push(round.iter().filter(|it| is_answered(*it)).count());
            locals.push(round);
        }

        let page = daemon.get("/metrics").len() as u64;
        let after = ["sock", "kernel", "anon"].map(charged);
        let grown = [0, 1, 2].map(|kind| after[kind].saturating_sub(before[kind]) / MIB);
        let figures = format!("page {page}; MiB of sock, kernel and anon {grown:?}; {answered:?}");
        assert!(page > 4 * MIB && readers.iter().all(is_answered), "{figures}");
        assert!(grown[0] > 0 && grown.iter().all(|mib| *mib < 64), "{figures}");
        assert!(answered[0] >= 320 && answered[2] == 0, "{figures}");
        assert!(fs::read_to_string(file("memory.events")).unwrap().contains("\nmax 0\n"));

        drop(locals);
        wait_for("the user to be let in again", || {
            let stream = as_uid(4242, || UnixStream::connect(&socket).unwrap());
            let stream = send(stream, b"GET /-/ready HTTP/1.0\r\n\r\n");
            is_answered(stream).then_some(()).ok_or("refused".into())
        });
    }
}
