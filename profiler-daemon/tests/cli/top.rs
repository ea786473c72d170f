//! `iolens top` when it prints once, against the real router. `node/top.rs` has the live view.

use std::{process::Output, sync::Arc, time::Duration};

use iolens::snapshot::Snapshot;
use profiler_records::{
    counts::{Counters, Op, Source},
    names::Workload,
};
use serde_json::{Value, json};

use crate::support::{Server, assert_fails, calls, hung, iolens, snapshot, text};

fn before() -> Snapshot {
    snapshot([
        ("/reader", "/data", calls(Op::Read, 1000, 1, 900_000)),
        ("/idle", "/data", calls(Op::Write, 5, 1 << 30, 1)),
    ])
}

/// What happened after `before()`: 200 reads of 1 MiB, half of them from storage; 10 writes of
/// 4 KiB; and 6,000 calls of stat.
fn after() -> Snapshot {
    let mut reads = calls(Op::Read, 200, 1 << 20, 5000);
    let sources = &mut reads.entry(Op::Read).transfers.as_mut().unwrap().by_source;
    sources.fill(0);
    (sources[Source::Cache as usize], sources[Source::Storage as usize]) = (100 << 20, 100 << 20);
    reads += &before().series[0].counters;
    let mut node = snapshot([
        ("/reader", "/data", reads),
        ("/idle", "/data", before().series[1].counters.clone()),
        ("/writer", "/data", calls(Op::Write, 10, 4096, 20)),
        ("/walker", "/home", calls(Op::Stat, 6000, 0, 3)),
    ]);
    Arc::make_mut(&mut node.series[2]).workload = Arc::new(Workload {
        job_id: "42".into(),
        step: "0".into(),
        container: "ior".into(),
        user: "alice".into(),
        ..Workload::plain("/writer")
    });
    node
}

/// Runs `top` with its output in a pipe. It sees `first`, and `later` two seconds on.
fn top(first: Snapshot, later: Snapshot, args: &[&str]) -> Output {
    let later = Snapshot { elapsed: first.elapsed + Duration::from_secs(2), ..later };
    let server = Server::start(first);
    let mut top = iolens(&["top", "--log", "debug", "--duration", "10ms"]);
    server.publishes_during(top.args(args).env("IOLENS_SOCKET", &server.socket), later)
}

fn printed(first: Snapshot, later: Snapshot, args: &[&str]) -> String {
    let later = Snapshot { started: first.started, ..later };
    let output = top(first, later, args);
    assert!(output.status.success(), "{}", text(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn report(first: Snapshot, later: Snapshot, args: &[&str]) -> Value {
    serde_json::from_str(&printed(first, later, &[args, &["--json"]].concat())).unwrap()
}

fn cgroups(report: &Value) -> Vec<&str> {
    let rows = report["series"].as_array().unwrap().iter();
    rows.map(|row| row["workload"]["cgroup"].as_str().unwrap()).collect()
}

#[test]
fn a_pipe_gets_the_rates_between_two_samples_without_the_idle() {
    let expected = "\
MOUNT  TYPE   READ/s   WRITE/s  OPS/s  META/s      P50      P99  CACHE  STUCK
/data  ext4  100 MiB  20.0 KiB    105       -  5.80 ms  8.15 ms    50%      -
/home  ext4        -         -  3.00k   3.00k  3.00 us  3.98 us      -      -

WORKLOAD              MOUNT   READ/s   WRITE/s  OPS/s  META/s      P50      P99  CACHE  STUCK
/reader               /data  100 MiB         -    100       -  5.89 ms  8.15 ms    50%      -
job 42.0 ior (alice)  /data        -  20.0 KiB      5       -  22.7 us  31.8 us      -      -
/walker               /home        -         -  3.00k   3.00k  3.00 us  3.98 us      -      -
";
    assert_eq!(printed(before(), after(), &[]), expected);
}

#[test]
fn json_has_counts_and_the_filter_narrows_the_mounts_too() {
    let report = report(before(), after(), &["--filter", "ALICE /data"]);
    assert_eq!((cgroups(&report), &report["seconds"]), (vec!["/writer"], &json!(2.0)));
    let mut mounts = report["mounts"].clone();
    for quantile in ["p50", "p99"] {
        let seconds = mounts[0].as_object_mut().unwrap().remove(quantile).unwrap();
        assert!((16e-6..32e-6).contains(&seconds.as_f64().unwrap()), "{seconds}");
    }
    let expected = json!([{
        "mount": {"path": "/data", "fstype": "ext4"}, "read_bytes": 0, "write_bytes": 40_960,
        "calls": 10, "metadata_calls": 0, "cache_share": null, "pending": null,
        "lock_wait": null,
    }]);
    assert_eq!(mounts, expected);
}

#[test]
fn each_key_puts_its_own_leader_first() {
    for (key, first) in [
        ("name", "/reader"),
        ("read", "/reader"),
        ("write", "/writer"),
        ("ops", "/walker"),
        ("metadata", "/walker"),
        ("p50", "/reader"),
        ("p99", "/reader"),
        ("cache", "/reader"),
    ] {
        assert_eq!(cgroups(&report(before(), after(), &["--sort", key]))[0], first, "{key}");
    }
}

#[test]
fn a_stuck_call_shows_although_nothing_finished() {
    let report = report(hung(), hung(), &["--sort", "stuck"]);
    let ages = |table: &str| -> Vec<_> {
        report[table].as_array().unwrap().iter().map(|row| row["pending"].clone()).collect()
    };
    assert_eq!(ages("series"), [90.5, 2.0, 0.25]);
    assert_eq!(ages("mounts"), [90.5, 0.25]);
}

#[test]
fn a_wait_for_a_lock_is_shown_apart_from_a_stuck_fcntl() {
    let node = || {
        let mut node = snapshot(["/a", "/b"].map(|it| (it, "/data", Counters::default())));
        for (series, (op, age)) in node.series.iter_mut().zip([(Op::Lock, 300), (Op::Fcntl, 5)]) {
            Arc::make_mut(series).pending.push((op, Duration::from_secs(age)));
        }
        node
    };
    let report = report(node(), node(), &["--sort", "stuck"]);
    let ages = |row: &Value| json!([row["pending"], row["lock_wait"]]);
    assert_eq!(ages(&report["mounts"][0]), json!([5.0, 300.0]));
    assert_eq!(ages(&report["series"][1]), json!([null, 300.0]));
    let printed = printed(node(), node(), &[]);
    assert!(printed.lines().any(|it| it.starts_with("/a ") && it.ends_with(" lock")), "{printed}");
}

#[test]
fn names_cannot_act_on_the_terminal() {
    let later = snapshot([("/a\x1b[2J\nb", "/m\u{202e}\x07", calls(Op::Read, 1, 1, 1))]);
    let printed = printed(snapshot([]), later, &[]);
    assert!(printed.contains(r"/a\u{1b}[2J\nb  /m\u{202e}\u{7}"), "{printed}");
    assert!(printed.lines().count() == 5 && printed.is_ascii(), "{printed}");
}

#[test]
fn a_quiet_node_prints_nothing_and_says_so() {
    let quiet = snapshot([("/job", "/data", Counters::default())]);
    let output = top(quiet.clone(), quiet, &[]);
    assert_eq!((output.status.code(), text(&output.stdout)), (Some(0), ""));
    assert!(text(&output.stderr).contains("no matching calls in 2.0 seconds"));
}

#[test]
fn a_restart_or_no_daemon_is_an_error() {
    let first = before();
    let later = Snapshot { started: first.started + Duration::from_secs(1), ..after() };
    assert_fails(&top(first, later, &[]), &["restarted"]);
    let output = iolens(&["top", "--socket", "/dev/null/socket"]).output().unwrap();
    assert_fails(&output, &["/dev/null/socket", "iolens daemon"]);
}

#[test]
fn a_mount_is_found_with_a_final_slash_and_an_ended_job_is_marked() {
    for flag in ["--mount", "--filter"] {
        assert_eq!(cgroups(&report(before(), after(), &[flag, "/home/"])), ["/walker"]);
    }
    let mut later = after();
    later.ended.insert(later.series[2].id);
    let text = printed(before(), later, &[]);
    assert!(text.contains("job 42.0 ior (alice) (ended)") && text.matches("ended").count() == 1);
}
