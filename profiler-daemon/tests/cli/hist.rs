//! `iolens hist`, against the real router.

use std::{
    io::{self, BufRead, BufReader, Write},
    os::unix::net::UnixListener,
    process::{Command, Output},
    sync::Arc,
    thread,
    time::Duration,
};

use iolens::snapshot::Snapshot;
use profiler_records::{counts::Op, names::Workload};
use serde_json::Value;

use crate::support::{
    Server, assert_fails, calls, hung, iolens, probed, site_hook, snapshot, text,
};

fn node() -> Snapshot {
    snapshot([
        ("/a", "/data", calls(Op::Read, 40, 4096, 5000)),
        ("/b", "/data", calls(Op::Read, 10, 100, 20_000)),
        ("/c", "/data", calls(Op::Write, 1, 1, 1)),
        ("/a", "/home", calls(Op::Read, 2, 1, 1)),
    ])
}

fn hist(server: &Server, args: &[&str]) -> Command {
    let mut command = iolens(&["hist"]);
    command.args(args).env("IOLENS_SOCKET", &server.socket);
    command
}

fn printed(server: &Server, args: &[&str]) -> String {
    let output = hist(server, args).output().unwrap();
    assert!(output.status.success(), "{}", text(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// Runs `--duration` over `node()`, publishing `later` once the watch has begun.
fn watch(later: impl FnOnce(&Snapshot) -> Snapshot) -> Output {
    let first = node();
    let later = later(&first);
    let server = Server::start(first);
    server.publishes_during(&mut hist(&server, &["--duration", "10ms", "--json"]), later)
}

#[test]
fn latency_is_drawn_per_mount_and_operation() {
    let expected = "\
mount = /data, fstype = ext4, op = read, calls = 50
         usecs           : count     distribution
      4096 -> 8191       : 40       |****************************************|
      8192 -> 16383      : 0        |                                        |
     16384 -> 32767      : 10       |**********                              |
";
    let server = Server::start(node());
    assert_eq!(printed(&server, &["--mount", "/data/", "--op", "read"]), expected);
    assert_eq!(printed(&server, &[]).matches("mount = ").count(), 3);
}

#[test]
fn size_and_throughput_have_their_own_ranges() {
    let server = Server::start(node());
    assert!(printed(&server, &["--by", "size"]).contains(" 2049 -> 4096       : 40 "));
    assert!(printed(&server, &["--by", "throughput"]).contains(" 500k -> 1.00M      : 40 "));
}

#[test]
fn a_duration_shows_only_the_calls_made_in_it() {
    let output = watch(|first| {
        let mut later = first.clone();
        Arc::make_mut(&mut later.mounts[0]).counters += &calls(Op::Read, 7, 1, 5000);
        later
    });
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    let [only] = report["histograms"].as_array().unwrap().as_slice() else { panic!("{report}") };
    assert_eq!(only["mount"]["path"], "/data");
    assert_eq!([&only["calls"], &only["buckets"][12]], [7, 7]);
}

#[test]
fn a_restart_within_the_duration_is_reported() {
    let output =
        watch(|first| Snapshot { started: first.started + Duration::from_secs(1), ..node() });
    assert_fails(&output, &["restarted"]);
}

#[test]
fn no_match_prints_nothing_and_says_so() {
    let server = Server::start(node());
    let output = hist(&server, &["--mount", "/none"]).output().unwrap();
    assert_eq!((output.status.code(), text(&output.stdout)), (Some(0), ""));
    assert!(text(&output.stderr).contains("no matching calls"));
}

#[test]
fn a_mount_name_cannot_drive_the_terminal() {
    let server = Server::start(snapshot([("/", "/\x1b[2J\nx", calls(Op::Read, 1, 1, 1))]));
    assert!(printed(&server, &[]).starts_with(r"mount = /\u{1b}[2J\nx, fstype"));
}

#[test]
fn a_closed_pipe_ends_the_command_quietly() {
    let server = Server::start(node());
    for args in [&[][..], &["--json"]] {
        let (_, closed) = io::pipe().unwrap();
        let output = hist(&server, args).stdout(closed).output().unwrap();
        assert_eq!((output.status.code(), text(&output.stderr)), (Some(0), ""));
    }
}

#[test]
fn without_a_daemon_the_message_names_the_remedy() {
    let folder = tempfile::tempdir().unwrap();
    let output = iolens(&["hist", "--socket", "none.sock"]).current_dir(&folder).output().unwrap();
    assert_fails(&output, &["none.sock", "start `iolens daemon`", "--socket"]);
}

#[test]
fn a_daemon_that_is_starting_says_so() {
    let server = Server::start(Snapshot { sequence: 0, ..node() });
    assert_fails(&hist(&server, &[]).output().unwrap(), &["starting; try again"]);
}

#[test]
fn another_programs_socket_gives_one_message() {
    let folder = tempfile::tempdir().unwrap();
    let listener = UnixListener::bind(folder.path().join("s")).unwrap();
    let other = thread::spawn(move || {
        let (mut stream, _) = listener.accept().unwrap();
        BufReader::new(&stream).skip_until(b'\n').unwrap();
        stream.write_all(b"220 hello\r\n").unwrap();
    });
    let output = iolens(&["hist", "--socket", "s"]).current_dir(&folder).output().unwrap();
    assert_fails(&output, &["does not speak HTTP"]);
    other.join().unwrap();
}

#[test]
fn wrong_usage_has_status_2() {
    for args in [["--op", "reed"], ["--by", "colour"], ["--duration", "5"]] {
        let output = iolens(&["hist", "--socket", "none.sock"]).args(args).output().unwrap();
        assert_eq!(output.status.code(), Some(2), "{args:?}");
    }
}

#[test]
fn job_and_container_choose_the_series_that_are_summed() {
    let mut node = node();
    for (series, (job, container)) in
        node.series.iter_mut().zip([("7", "x.sif"), ("7", ""), ("8", "x.sif")])
    {
        let workload = Arc::make_mut(&mut Arc::make_mut(series).workload);
        (workload.job_id, workload.container) = (job.into(), container.into());
    }
    let server = Server::start(node);
    let calls = |args: &[&str]| -> Vec<u64> {
        let report: Value =
            serde_json::from_str(&printed(&server, &[args, &["--json"]].concat())).unwrap();
        report["histograms"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| it["calls"].as_u64().unwrap())
            .collect()
    };
    assert_eq!(calls(&["--job", "7"]), [50]);
    assert_eq!(calls(&["--container", "x.sif"]), [40, 1]);
    assert_eq!(calls(&["--job", "7", "--container", "x.sif"]), [40]);
    assert!(calls(&["--job", "9"]).is_empty());
}

#[test]
fn any_operation_has_a_latency_but_only_reads_and_writes_a_size() {
    let server = Server::start(snapshot([("/a", "/data", calls(Op::Rename, 6, 0, 5000))]));
    let chart = printed(&server, &["--op", "rename"]);
    assert!(
        chart.contains("op = rename, calls = 6\n") && chart.contains("4096 -> 8191"),
        "{chart}"
    );
    for subject in [["--op", "rename"], ["--probe", "a"]] {
        let output = hist(&server, &["--by", "size"]).args(subject).output().unwrap();
        assert_eq!(output.status.code(), Some(2));
        assert!(text(&output.stderr).contains("only reads and writes"));
    }
}

#[test]
fn a_hung_call_is_shown_although_it_is_in_no_bucket() {
    let chart = printed(&Server::start(hung()), &[]);
    assert!(chart.contains("op = read, calls = 3, oldest pending = 90.500 s\n"), "{chart}");
    assert!(chart.contains("op = write, calls = 1\n"), "{chart}");
    assert!(
        chart.ends_with("/nfs, fstype = ext4, op = open, calls = 0, oldest pending = 0.250 s\n")
    );
}

fn with_probes() -> Server {
    let job = |id: &str| Workload { job_id: id.into(), ..Workload::plain(format!("/{id}")) };
    Server::start(Snapshot {
        probes: vec![
            probed(5, job("7"), "H5Dwrite", 30, 5000),
            probed(6, job("8"), "H5Dwrite", 10, 5000),
            probed(7, job("7"), "H5Dread", 1, 1),
        ],
        hooks: [
            site_hook("H5Dwrite", None),
            site_hook("H5Dread", None),
            site_hook("gone", Some("no such symbol")),
        ]
        .into(),
        ..node()
    })
}

#[test]
fn a_site_probe_is_summed_over_the_chosen_workloads() {
    let expected = "\
probe = H5Dwrite, calls = 40
         usecs           : count     distribution
      4096 -> 8191       : 40       |****************************************|
";
    let server = with_probes();
    assert_eq!(printed(&server, &["--probe", "H5Dwrite"]), expected);
    let report = printed(&server, &["--probe", "H5Dwrite", "--job", "8", "--json"]);
    assert!(report.contains(r#""histograms":[{"probe":"H5Dwrite","calls":10,"#), "{report}");
}

#[test]
fn a_probe_that_is_unknown_or_failed_is_an_error() {
    let server = with_probes();
    let run = |name| hist(&server, &["--probe", name]).output().unwrap();
    assert_fails(&run("H5"), &["no probe \"H5\"", "H5Dwrite, H5Dread, gone"]);
    assert_fails(&run("gone"), &["not attached: no such symbol"]);
}

#[test]
fn a_job_can_be_given_with_its_step() {
    let mut node = node();
    for (series, step) in node.series.iter_mut().zip(["0", "1"]) {
        let workload = Arc::make_mut(&mut Arc::make_mut(series).workload);
        (workload.job_id, workload.step) = ("301".into(), step.into());
    }
    let server = Server::start(node);
    assert!(printed(&server, &["--job", "301.1"]).contains("calls = 10\n"));
    assert!(printed(&server, &["--job", "301"]).contains("calls = 50\n"));
}
