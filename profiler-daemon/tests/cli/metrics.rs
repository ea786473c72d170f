//! `/metrics`: values, boundaries, both formats, and what `promtool` says of it.

use std::{
    io::{Read, Write},
    process::{Command, Stdio},
};

use iolens::{
    gpus::{Card, Claim, Reading},
    http::Settings,
    snapshot::{GpuHolder, Gpus, Hook, Snapshot, TableUse},
};
use profiler_records::{
    counts::{Counters, Op},
    names::Workload,
};

use crate::support::{Server, calls, full_node, hung, probed, snapshot, text};

const OPENMETRICS: &str = "Accept: application/openmetrics-text; version=1.0.0\r\n";
const JOB: &str = r#"cgroup="/job",job_id="",container="",mount="/data",fstype="ext4""#;
const PROBE: &str = r#"cgroup="/job",job_id="",container="",probe="H5Dwrite""#;

/// Every metric has a sample in this.
pub fn node() -> Snapshot {
    let mut job = calls(Op::Read, 3, 4096, 5000);
    job += &calls(Op::Fsync, 1, 0, 20);
    job += &calls(Op::Stat, 7, 0, 2);
    job.entry(Op::Stat).errors = 2;
    let hook = |name: &str, failure| Hook {
        name: name.into(),
        group: "read_write",
        mode: "fentry",
        failure,
    };
    Snapshot {
        hooks: [hook("vfs_read", None), hook("vfs_write", Some("refused".into()))].into(),
        probes: vec![probed(9, Workload::plain("/job"), "H5Dwrite", 4, 5000)],
        lost: [("no_start", 4)].into(),
        gpus: Some(one_gpu()),
        tables: vec![TableUse { name: "series", used: 3, capacity: 2000 }],
        ..snapshot([
            ("/job", "/data", job),
            ("/job", "/home", calls(Op::Write, 1, 10, 1)),
            ("/other", "/data", calls(Op::Read, 2, 100, 1)),
        ])
    }
}

fn one_gpu() -> Gpus {
    let (utilisation, watts, used_bytes, total_bytes) = (Some(0.5), Some(90.0), Some(7), Some(8));
    let card = Card { utilisation, watts, used_bytes, total_bytes, ..Card::default() };
    let claim = Claim { share: 1.0, memory_bytes: Some(7) };
    Gpus {
        reading: Reading { cards: vec![card], is_whole: true }.into(),
        holders: vec![GpuHolder { workload: Workload::plain("/job").into(), gpu: 0, claim }],
    }
}

fn samples(page: &str) -> Vec<&str> {
    page.lines().filter(|line| !line.starts_with('#')).collect()
}

/// The `le` of each of the job's read buckets.
fn bounds<'a>(page: &'a str, metric: &str) -> Vec<&'a str> {
    let (start, labels) = (format!("{metric}_bucket{{le=\""), format!("{JOB},op=\"read\""));
    let lines = page.lines().filter(|line| line.contains(&labels));
    lines.filter_map(|line| line.strip_prefix(&start)?.split('"').next()).collect()
}

#[track_caller]
fn assert_promtool_is_silent(page: &str) {
    let mut promtool = Command::new("promtool")
        .args(["check", "metrics"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .expect("promtool is needed; run `cargo xtask setup`");
    promtool.stdin.take().unwrap().write_all(page.as_bytes()).unwrap();
    let output = promtool.wait_with_output().unwrap();
    assert_eq!((text(&output.stdout), text(&output.stderr)), ("", ""));
    assert!(output.status.success());
}

#[test]
fn samples_carry_the_counts_of_the_calls() {
    let page = Server::start(node()).text("/metrics");
    let read = format!("{JOB},op=\"read\"");
    for line in [
        format!("iolens_ops_total{{{read}}} 3"),
        format!("iolens_bytes_total{{{read}}} 12288"),
        format!("iolens_time_seconds_total{{{read}}} 0.015"),
        format!("iolens_errors_total{{{JOB},op=\"stat\"}} 2"),
        format!("iolens_served_bytes_total{{{read},source=\"cache\"}} 12288"),
        format!("iolens_interface_bytes_total{{{read},interface=\"posix\"}} 12288"),
        format!("iolens_latency_seconds_bucket{{le=\"0.004096\",{read}}} 0"),
        format!("iolens_latency_seconds_bucket{{le=\"0.016384\",{read}}} 3"),
        format!("iolens_latency_seconds_count{{{JOB},op=\"fsync\"}} 1"),
        format!("iolens_request_size_bytes_bucket{{le=\"1024\",{read}}} 0"),
        format!("iolens_request_size_bytes_bucket{{le=\"4096\",{read}}} 3"),
        format!("iolens_request_size_bytes_sum{{{read}}} 12288"),
        // 4096 bytes in 5 ms are 819,200 bytes per second.
        format!("iolens_throughput_bytes_per_second_bucket{{le=\"250000\",{read}}} 0"),
        format!("iolens_throughput_bytes_per_second_bucket{{le=\"1000000\",{read}}} 3"),
        format!("iolens_probe_latency_seconds_bucket{{le=\"0.004096\",{PROBE}}} 0"),
        format!("iolens_probe_latency_seconds_bucket{{le=\"0.016384\",{PROBE}}} 4"),
        format!("iolens_probe_latency_seconds_count{{{PROBE}}} 4"),
        format!("iolens_probe_latency_seconds_sum{{{PROBE}}} 0.02"),
        r#"iolens_mount_ops_total{mount="/data",fstype="ext4",op="read"} 5"#.into(),
        r#"iolens_mount_bytes_total{mount="/data",fstype="ext4",op="read"} 12488"#.into(),
        r#"iolens_mount_latency_seconds_count{mount="/data",fstype="ext4",op="stat"} 7"#.into(),
        r#"iolens_hook_attached{hook="vfs_read",mode="fentry",group="read_write"} 1"#.into(),
        r#"iolens_hook_attached{hook="vfs_write",mode="fentry",group="read_write"} 0"#.into(),
        r#"iolens_lost_total{reason="no_start"} 4"#.into(),
        r#"iolens_table_entries{table="series"} 3"#.into(),
        r#"iolens_table_capacity{table="series"} 2000"#.into(),
    ] {
        assert!(samples(&page).contains(&line.as_str()), "no {line} in\n{page}");
    }
    assert_eq!(page.matches("iolens_workload_info{").count(), 2);
}

#[test]
fn what_did_not_occur_has_no_sample() {
    let page = Server::start(node()).text("/metrics");
    let stat = format!("{JOB},op=\"stat\"");
    assert_eq!(page.matches(&stat).count(), 3, "only calls, errors and time");
    for absent in ["op=\"open\"", "source=\"direct\"", "interface=\"aio\""] {
        assert!(!page.contains(absent), "{absent}");
    }
}

#[test]
fn pending_ages_are_shown_and_idle_reads_and_writes_are_zero() {
    let page = Server::start(hung()).text("/metrics");
    let line = |cgroup, mount, op, age| {
        format!(
            "iolens_oldest_pending_seconds{{cgroup=\"{cgroup}\",job_id=\"\",container=\"\",\
             mount=\"{mount}\",fstype=\"ext4\",op=\"{op}\"}} {age}"
        )
    };
    let ages: Vec<_> = page.lines().filter(|it| it.starts_with("iolens_oldest_pending")).collect();
    let expected = [
        line("/job", "/data", "read", "90.5"),
        line("/new", "/data", "read", "2"),
        line("/idle", "/data", "write", "0"),
        line("/job", "/nfs", "open", "0.25"),
    ];
    assert_eq!(ages, expected);
    assert!(page.contains("iolens_workload_info{cgroup=\"/new\""));
    assert_promtool_is_silent(&page);
}

#[test]
fn a_workload_is_described_once_by_its_newest_series_of_either_kind() {
    let mut node = node();
    let owned = |cgroup| Workload { uid: Some(1000), ..Workload::plain(cgroup) };
    node.probes = vec![probed(8, owned("/job"), "a", 1, 1), probed(9, owned("/only"), "a", 1, 1)];
    let page = Server::start(node).text("/metrics");
    let info: Vec<_> = page.lines().filter(|it| it.starts_with("iolens_workload_info")).collect();
    assert_eq!(info.len(), 3);
    for cgroup in ["\"/job\"", "\"/only\""] {
        assert!(
            info.iter().any(|it| it.contains(cgroup) && it.contains("uid=\"1000\"")),
            "{info:?}"
        );
    }
}

#[test]
fn every_operation_source_and_interface_has_its_samples() {
    let mut all = Counters::default();
    Op::ALL.into_iter().for_each(|op| all += &calls(op, 5, 2, 1));
    let read = all.entry(Op::Read).transfers.as_mut().unwrap();
    (read.by_source, read.by_interface) = ([1, 2, 3, 4], [4, 3, 2, 1]);
    let page = Server::start(snapshot([("/job", "/data", all)])).text("/metrics");
    let has = |line: String| samples(&page).contains(&line.as_str());
    let ops = "read write fault open create close stat seek fcntl fsync readdir truncate unlink \
               mkdir rmdir rename setattr getxattr setxattr readlink access statfs link lock \
               allocate advise sync";
    for op in ops.split(' ') {
        let series = format!("{{{JOB},op=\"{op}\"}}");
        let mount = format!("{{mount=\"/data\",fstype=\"ext4\",op=\"{op}\"}}");
        assert!(has(format!("iolens_ops_total{series} 5")), "{op}");
        assert!(has(format!("iolens_errors_total{series} 0")), "{op}");
        assert!(has(format!("iolens_mount_ops_total{mount} 5")), "{op}");
        assert!(has(format!("iolens_mount_latency_seconds_count{mount} 5")), "{op}");
        let timed = has(format!("iolens_latency_seconds_count{series} 5"));
        assert_eq!(timed, ["read", "write", "fsync"].contains(&op), "{op}");
    }
    let read = format!("{JOB},op=\"read\"");
    for (source, bytes) in [("cache", 1), ("storage", 2), ("direct", 3), ("unknown", 4)] {
        assert!(has(format!("iolens_served_bytes_total{{{read},source=\"{source}\"}} {bytes}")));
    }
    for (name, bytes) in [("posix", 4), ("aio", 3), ("io_uring", 2), ("splice", 1)] {
        assert!(has(format!(
            "iolens_interface_bytes_total{{{read},interface=\"{name}\"}} {bytes}"
        )));
    }
}

#[test]
fn counters_beyond_the_precision_of_a_float_are_exact() {
    let server = Server::start(snapshot([("/", "/", calls(Op::Read, 1, (1 << 53) + 1, 1 << 30))]));
    for headers in ["", OPENMETRICS] {
        assert!(text(&server.get("/metrics", headers).body).contains("} 9007199254740993\n"));
    }
}

#[test]
fn boundaries_are_the_powers_of_four() {
    let page = Server::start(node()).text("/metrics");
    for (metric, powers, scale) in [
        ("iolens_latency_seconds", 1..=15, 1e-6),
        ("iolens_request_size_bytes", 3..=14, 1.0),
        ("iolens_throughput_bytes_per_second", -3..=8, 1e6),
    ] {
        let shown: Vec<f64> = bounds(&page, metric).iter().map(|le| le.parse().unwrap()).collect();
        let expected = powers.map(|power| 4_f64.powi(power) * scale).chain([f64::INFINITY]);
        assert_eq!(shown, expected.collect::<Vec<_>>(), "{metric}");
    }
}

#[test]
fn all_buckets_shows_32_of_each_histogram() {
    let page = Server::with(Settings { all_buckets: true, ..Settings::default() }, node())
        .text("/metrics");
    for name in ["latency_seconds", "request_size_bytes", "throughput_bytes_per_second"] {
        assert_eq!(bounds(&page, &format!("iolens_{name}")).len(), 32);
    }
    assert_promtool_is_silent(&page);
}

#[test]
fn promtool_accepts_a_busy_node_and_an_idle_one() {
    assert_promtool_is_silent(&Server::start(node()).text("/metrics"));
    assert_promtool_is_silent(&Server::start(snapshot([])).text("/metrics"));
}

#[test]
fn openmetrics_has_the_same_samples_under_its_own_declarations() {
    let server = Server::start(node());
    let (old, new) = (server.get("/metrics", ""), server.get("/metrics", OPENMETRICS));
    assert!(old.head.contains("content-type: text/plain; version=0.0.4"));
    assert!(new.head.contains("content-type: application/openmetrics-text; version=1.0.0"));
    let (old, new) = (text(&old.body), text(&new.body));
    assert_eq!(samples(old), samples(new));
    assert!(old.contains("# TYPE iolens_ops_total counter\n") && !old.contains("# EOF"));
    assert!(new.contains("# TYPE iolens_ops counter\n") && new.ends_with("\n# EOF\n"));
    assert!(new.contains("# TYPE iolens_build info\n"));
}

#[test]
fn a_hostile_name_stays_inside_its_label() {
    let name = "/a\"} 1\nforged{x=\"\\\r\x1b\u{e9} 1.0";
    let page = Server::start(snapshot([(name, name, calls(Op::Read, 1, 1, 1))])).text("/metrics");
    assert!(page.contains("{cgroup=\"/a\\\"} 1\\nforged{x=\\\"\\\\\r\x1b\u{e9} 1.0\",job_id"));
    assert!(samples(&page).iter().all(|line| line.starts_with("iolens_")));
    assert_promtool_is_silent(&page);
}

#[test]
fn detail_counters_leaves_out_only_the_histograms_of_workloads_and_zero_errors() {
    let server = Server::start(node());
    let full = server.text("/metrics");
    let mut expected = samples(&full);
    for histogram in ["iolens_latency", "iolens_request_size", "iolens_throughput"] {
        expected.retain(|line| !line.starts_with(histogram));
    }
    expected.retain(|line| {
        !line.starts_with("iolens_probe_latency_seconds_bucket") || line.contains("+Inf")
    });
    expected.retain(|line| !(line.starts_with("iolens_errors_total") && line.ends_with(" 0")));
    assert_promtool_is_silent(&server.text("/metrics?detail=counters"));
    assert_eq!(samples(&server.text("/metrics?detail=counters")), expected);

    let wrong = server.get("/metrics?detail=all", "");
    assert_eq!(wrong.status, 400);
    assert!(text(&wrong.body).contains("`full` or `counters`"));
}

#[test]
fn gzip_holds_the_same_page() {
    let server = Server::start(node());
    let response = server.get("/metrics", "Accept-Encoding: gzip\r\n");
    assert!(response.head.contains("content-encoding: gzip"));
    let mut page = String::new();
    flate2::read::GzDecoder::new(&*response.body).read_to_string(&mut page).unwrap();
    assert_eq!(page, server.text("/metrics"));
}

#[test]
fn scrapers_that_never_read_do_not_keep_another_from_a_full_node() {
    let server = Server::start(full_node());
    let _stalled: Vec<_> = (0..200).map(|_| server.ask("/metrics", "")).collect();
    assert_eq!(server.text("/metrics").matches("iolens_bytes_total{").count(), 2000);
}
