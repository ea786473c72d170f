//! Hand-built snapshots, the real router serving them, and the real binary.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::{SocketAddr, TcpListener},
    os::unix::net::UnixStream,
    path::PathBuf,
    process::{Command, Output, Stdio},
    sync::Arc,
    thread,
    time::Duration,
};

use iolens::{
    http::{self, gate::Gate},
    snapshot::{Hook, MountTotals, ProbeSeries, Series, SeriesId, Snapshot},
};
use profiler_common::buckets;
use profiler_net::{
    credentials::Credentials,
    listen::{Limits, Service},
    munge::Munge,
    socket_file,
};
use profiler_records::{
    counts::{Counters, Op},
    names::{Mount, Workload},
};
use tokio::{net::UnixListener, runtime::Runtime, sync::watch};

/// Counts `calls` successful calls that each took `micros` and, if they move data, moved `bytes`.
pub fn calls(op: Op, calls: u64, bytes: u64, micros: u64) -> Counters {
    let ns = micros * 1000;
    let mut all = Counters::default();
    let counters = all.entry(op);
    counters.ns = calls * ns;
    counters.latency[buckets::latency(ns)] = calls;
    if op.moves_data() {
        let transfers = counters.transfers.get_or_insert_default();
        transfers.by_interface[0] = calls * bytes;
        transfers.by_source[0] = if op == Op::Read { calls * bytes } else { 0 };
        transfers.size[buckets::size(bytes)] = calls;
        transfers.throughput[buckets::throughput(buckets::rate(bytes, ns))] = calls;
        transfers.throughput_sum = calls * (bytes / micros).saturating_mul(1000);
    }
    all
}

/// A first sample in which each `(cgroup, mount, counters)` is a series, and mounts are ext4.
pub fn snapshot<const N: usize>(all: [(&str, &str, Counters); N]) -> Snapshot {
    let mut snapshot = Snapshot { sequence: 1, ..Snapshot::empty(Duration::from_secs(1)) };
    for (id, (cgroup, path, counters)) in (0..).zip(all) {
        let mount = Arc::new(Mount::new(path, "ext4"));
        match snapshot.mounts.iter_mut().find(|totals| totals.mount == mount) {
            Some(totals) => Arc::make_mut(totals).counters += &counters,
            None => {
                let totals = MountTotals { mount: Arc::clone(&mount), counters: counters.clone() };
                snapshot.mounts.push(Arc::new(totals));
            }
        }
        let workload = Arc::new(Workload::plain(cgroup));
        snapshot.series.push(Arc::new(Series {
            id: SeriesId(id),
            workload,
            mount,
            counters,
            pending: Vec::new(),
        }));
    }
    snapshot
}

/// What the site probe `name` saw in `workload`: `count` calls that each took `micros`.
pub fn probed(
    id: u64,
    workload: Workload,
    name: &str,
    count: u64,
    micros: u64,
) -> Arc<ProbeSeries> {
    let counters = calls(Op::Open, count, 0, micros).entry(Op::Open).clone();
    Arc::new(ProbeSeries {
        id: SeriesId(id),
        workload: Arc::new(workload),
        probe: name.into(),
        counters,
    })
}

pub fn site_hook(name: &str, failure: Option<&str>) -> Hook {
    let failure = failure.map(String::from);
    Hook { name: format!("probe:{name}"), group: "probe", mode: "uprobe", failure }
}

/// On /data, two workloads are stuck in reads and one has finished its calls. The first call ever
/// on /nfs, an open, is stuck too, so that mount has no totals.
pub fn hung() -> Snapshot {
    let mut node = snapshot([
        ("/job", "/data", calls(Op::Read, 3, 1, 1)),
        ("/new", "/data", Counters::default()),
        ("/idle", "/data", calls(Op::Write, 1, 1, 1)),
        ("/job", "/nfs", Counters::default()),
    ]);
    node.mounts.pop();
    for (index, op, millis) in [(0, Op::Read, 90_500), (1, Op::Read, 2000), (3, Op::Open, 250)] {
        Arc::make_mut(&mut node.series[index]).pending.push((op, Duration::from_millis(millis)));
    }
    node
}

/// The real listeners, on a socket and a port of their own.
pub struct Server {
    pub socket: PathBuf,
    pub address: SocketAddr,
    pub gate: Arc<Gate>,
    pub sampler: watch::Sender<Arc<Snapshot>>,
    _held: (Runtime, socket_file::SocketFile, tempfile::TempDir),
}

pub struct Response {
    pub status: u16,
    pub head: String,
    pub body: Vec<u8>,
}

impl Server {
    pub fn start(snapshot: Snapshot) -> Self {
        Self::with(http::Settings::default(), snapshot)
    }

    pub fn with(settings: http::Settings, snapshot: Snapshot) -> Self {
        let gate = Gate::new(Credentials::default(), no_munge());
        Self::serve(settings, gate, Limits::default(), snapshot)
    }

    pub fn guarded(gate: Gate, limits: Limits, snapshot: Snapshot) -> Self {
        Self::serve(http::Settings::default(), gate, limits, snapshot)
    }

    fn serve(settings: http::Settings, gate: Gate, limits: Limits, snapshot: Snapshot) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("iolens.sock");
        let (listener, file) = socket_file::bind(&path).unwrap();
        let (sampler, snapshots) = watch::channel(Arc::new(snapshot));
        let runtime = Runtime::new().unwrap();
        let port = TcpListener::bind("127.0.0.1:0").unwrap();
        port.set_nonblocking(true).unwrap();
        let (address, gate) = (port.local_addr().unwrap(), Arc::new(gate));
        let service = Service::new(http::router(settings, snapshots), gate.clone(), limits);
        runtime.block_on(async {
            tokio::spawn(Arc::clone(&service).serve_tcp(port.try_into().unwrap()));
            tokio::spawn(service.serve_unix(UnixListener::from_std(listener).unwrap()));
        });
        Self { socket: path, address, gate, sampler, _held: (runtime, file, folder) }
    }

    /// Runs `command`, and publishes `later` in one sample after another once it has logged a line.
    pub fn publishes_during(&self, command: &mut Command, mut later: Snapshot) -> Output {
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let mut stderr = BufReader::with_capacity(1, child.stderr.as_mut().unwrap());
        stderr.skip_until(b'\n').unwrap();
        while child.try_wait().unwrap().is_none() {
            later.sequence += 1;
            self.sampler.send_replace(Arc::new(later.clone()));
            thread::sleep(Duration::from_millis(10));
        }
        child.wait_with_output().unwrap()
    }

    /// Sends a request and leaves the response unread. Each header ends in CRLF.
    pub fn ask(&self, route: &str, headers: &str) -> UnixStream {
        let mut stream = UnixStream::connect(&self.socket).unwrap();
        stream.write_all(format!("GET {route} HTTP/1.0\r\n{headers}\r\n").as_bytes()).unwrap();
        stream
    }

    pub fn get(&self, route: &str, headers: &str) -> Response {
        let mut bytes = Vec::new();
        self.ask(route, headers).read_to_end(&mut bytes).unwrap();
        let end = bytes.windows(4).position(|window| window == b"\r\n\r\n").unwrap();
        let body = bytes.split_off(end + 4);
        let head = text(&bytes).to_owned();
        Response { status: head[9..12].parse().unwrap(), head, body }
    }

    pub fn text(&self, route: &str) -> String {
        let response = self.get(route, "");
        assert_eq!(response.status, 200, "{}", response.head);
        String::from_utf8(response.body).unwrap()
    }
}

/// Never the machine's own munged.
pub fn no_munge() -> Munge {
    Munge::new(Some("/dev/null/munge".into()))
}

/// A node at the default cap of 2,000 series.
pub fn full_node() -> Snapshot {
    let mut full = snapshot([("/job", "/data", calls(Op::Read, 3, 4096, 5000))]);
    let model = Arc::clone(&full.series[0]);
    full.series = (0..2000)
        .map(|id| {
            let workload = Arc::new(Workload::plain(format!("/job_{id}")));
            Arc::new(Series { id: SeriesId(id), workload, ..(*model).clone() })
        })
        .collect();
    full
}

pub fn iolens(args: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_iolens"));
    command
        .args(args)
        .env_remove("IOLENS_SOCKET")
        .env_remove("IOLENS_SITE")
        .env_remove("IOLENS_LOG");
    command
}

pub fn text(bytes: &[u8]) -> &str {
    str::from_utf8(bytes).unwrap()
}

/// Asserts status 1 and a single line, on standard error, that holds each of `parts`.
#[track_caller]
pub fn assert_fails(output: &Output, parts: &[&str]) {
    let message = text(&output.stderr);
    assert_eq!((output.status.code(), text(&output.stdout)), (Some(1), ""), "{message}");
    assert_eq!(message.lines().count(), 1, "{message}");
    for part in parts {
        assert!(message.contains(part), "no {part:?} in {message}");
    }
}
