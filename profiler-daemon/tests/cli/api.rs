//! The health checks and the JSON API.

use std::sync::Arc;

use iolens::snapshot::Snapshot;
use profiler_records::{counts::Op, names::Workload};
use serde_json::{Value, json};

use crate::support::{Server, calls, hung, probed, site_hook, snapshot};

fn only(bucket: usize, calls: u64) -> [u64; 32] {
    std::array::from_fn(|index| if index == bucket { calls } else { 0 })
}

#[test]
fn the_daemon_is_healthy_at_once_and_ready_with_its_first_sample() {
    let server = Server::start(Snapshot { sequence: 0, ..snapshot([]) });
    let statuses = || {
        ["/-/healthy", "/-/ready", "/api/v1/series", "/nothing"].map(|it| server.get(it, "").status)
    };
    assert_eq!(statuses(), [200, 503, 503, 404]);
    server.sampler.send_replace(Arc::new(snapshot([])));
    assert_eq!(statuses(), [200, 200, 200, 404]);
}

#[test]
fn a_series_has_its_names_counts_and_whole_histograms() {
    let mut counters = calls(Op::Write, 3, 4096, 1);
    counters += &calls(Op::Fsync, 1, 0, 5000);
    let server = Server::start(snapshot([("/job \"1\"\n", "/data", counters)]));
    let document: Value = serde_json::from_str(&server.text("/api/v1/series")).unwrap();
    assert_eq!((&document["sequence"], &document["interval"]), (&json!(1), &json!(1.0)));
    let series = &document["series"][0];
    assert_eq!(series["workload"]["cgroup"], "/job \"1\"\n");
    assert_eq!(series["mount"], json!({ "path": "/data", "fstype": "ext4" }));
    let expected = json!({
        "write": {
            "calls": 3, "errors": 0, "ns": 3000, "bytes": 12288,
            "bytes_by_interface": { "posix": 12288, "aio": 0, "io_uring": 0, "splice": 0 },
            "latency": only(0, 3), "size": only(12, 3), "throughput": only(22, 3),
        },
        "fsync": { "calls": 1, "errors": 0, "ns": 5_000_000, "latency": only(12, 1) },
    });
    assert_eq!(series["ops"], expected);
}

#[test]
fn a_mount_has_the_totals_of_its_workloads() {
    let read = |count| calls(Op::Read, count, 10, 1);
    let server = Server::start(snapshot([("/a", "/data", read(1)), ("/b", "/data", read(2))]));
    let document: Value = serde_json::from_str(&server.text("/api/v1/mounts")).unwrap();
    assert_eq!(document["mounts"][0]["mount"]["path"], "/data");
    assert_eq!(document["mounts"][0]["ops"]["read"]["bytes"], 30);
    let sources = json!({ "cache": 30, "storage": 0, "direct": 0, "unknown": 0 });
    assert_eq!(document["mounts"][0]["ops"]["read"]["bytes_by_source"], sources);
}

/// The list in the document that is named as its route is.
fn list(server: &Server, name: &str) -> Vec<Value> {
    let document: Value = serde_json::from_str(&server.text(&format!("/api/v1/{name}"))).unwrap();
    document[name].as_array().unwrap().clone()
}

#[test]
fn a_series_has_its_pending_calls_and_a_mount_the_oldest_of_them() {
    let server = Server::start(hung());
    let pending =
        |name| Value::from_iter(list(&server, name).iter().map(|it| it["pending"].clone()));
    assert_eq!(pending("series"), json!([{ "read": 90.5 }, { "read": 2.0 }, {}, { "open": 0.25 }]));
    assert_eq!(pending("mounts"), json!([{ "read": 90.5 }, { "open": 0.25 }]));
}

#[test]
fn a_site_probe_has_its_calls_in_each_workload() {
    let probes = vec![probed(4, Workload::plain("/job"), "H5Dwrite", 3, 5000)];
    let server = Server::start(Snapshot { probes, ..snapshot([]) });
    let expected = json!({
        "id": 4, "workload": Workload::plain("/job"), "probe": "H5Dwrite",
        "calls": 3, "ns": 15_000_000, "latency": only(12, 3),
    });
    assert_eq!(list(&server, "probes"), [expected]);
}

#[test]
fn each_hook_has_its_state_and_failure() {
    let hooks = [site_hook("a", None), site_hook("b", Some("no such symbol"))].into();
    let server = Server::start(Snapshot { hooks, ..snapshot([]) });
    let hook = |name, attached, failure: Option<&str>| json!({ "name": name, "group": "probe", "mode": "uprobe", "attached": attached, "failure": failure });
    let expected = [hook("probe:a", true, None), hook("probe:b", false, Some("no such symbol"))];
    assert_eq!(list(&server, "hooks"), expected);
}
