//! Every output shows the same I/O.

use std::fs;

use crate::harness::{Cgroup, Daemon, Mount, Prometheus, Run, command, iolens, scratch};

const CALLS: u64 = 37;
const BYTES: u64 = CALLS * 5000;

/// A daemon that has counted [`CALLS`] writes.
fn after_writes() -> (Daemon, Cgroup, Mount) {
    let (cgroup, mount) = (Cgroup::new(), Mount::tmpfs());
    let daemon = Daemon::watching(&cgroup);
    cgroup.run(&mount, &format!("exec dd if=/dev/zero of=file bs=5000 count={CALLS} status=none"));
    daemon.settles_at((CALLS, BYTES), |metrics| metrics.on(&mount).writes().calls_and_bytes());
    (daemon, cgroup, mount)
}

#[test]
#[ignore = "needs root: cargo xtask test"]
fn ls_and_hist_show_the_calls_and_bytes_written() {
    let (daemon, cgroup, mount) = after_writes();
    let point = mount.to_str().unwrap();

    let listing =
        iolens(&["ls", "-h", "127.0.0.1", "-p", &daemon.ldms.port().to_string(), "-l"]).succeeds();
    let set = |mark: &str| {
        listing.split("\n\n").find(|set| set.contains(mark)).unwrap_or_else(|| panic!("{listing}"))
    };
    // A metric reads `D u64 NAME VALUE`.
    let metrics = |mark| {
        set(mark).lines().filter_map(|line| {
            Some((line.split_whitespace().nth(2)?, line.split_whitespace().nth(3)?))
        })
    };
    let value = |name| {
        metrics(point)
            .find(|metric| metric.0 == name)
            .unwrap_or_else(|| panic!("no {name}: {listing}"))
            .1
    };
    assert_eq!(value("cgroup").trim_matches('"'), cgroup.path);
    assert_eq!([value("write_ops"), value("write_bytes")], [CALLS.to_string(), BYTES.to_string()]);
    let node_wide =
        metrics("/ebpfsampler").filter(|metric| metric.0.starts_with("fs_mount_tmpfs_bkt"));
    assert_eq!(node_wide.map(|metric| metric.1.parse::<u64>().unwrap()).sum::<u64>(), CALLS);

    let text =
        daemon.client(&["hist", "--by", "size", "--mount", point, "--op", "write"]).succeeds();
    let rows: Vec<_> =
        text.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
    assert!(rows[0].contains(&format!("fstype = tmpfs, op = write, calls = {CALLS}")), "{text}");
    assert!(rows.iter().any(|row| row.starts_with(&format!("4097 -> 8192 : {CALLS} |"))), "{text}");
}

mod on_host {
    use super::*;

    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn prometheus_scrapes_it_and_a_query_returns_the_bytes_written() {
        let (daemon, cgroup, _mount) = after_writes();
        let folder = scratch();
        let scrape = format!(
            "job_name: iolens, scrape_interval: 1s, static_configs: [{{targets: ['{}']}}]",
            daemon.http
        );
        let config = format!("scrape_configs: [{{{scrape}}}]");
        let prometheus = Prometheus::start(folder.path(), &config);

        let results = prometheus.wait_for(r#"iolens_bytes_total{op="write"}"#);
        assert_eq!(results.len(), 1, "{results:?}");
        assert_eq!(results[0].labels["cgroup"], cgroup.path);
        assert_eq!(results[0].values, [BYTES as f64]);
    }

    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn the_manual_has_a_row_for_each_table_and_each_reason_for_a_loss() {
        let cgroup = Cgroup::new();
        let metrics = Daemon::watching(&cgroup).metrics();
        for (label, page) in [
            ("reason", include_str!("../../../docs/metrics.md")),
            ("table", include_str!("../../../docs/mounts.md")),
        ] {
            let names = String::from_iter(page.lines().filter_map(|it| it.split('|').nth(1)));
            assert!(!metrics.values(label).is_empty());
            for value in metrics.values(label) {
                assert!(names.contains(&format!("`{value}`")), "no row for the {label} {value}");
            }
        }
    }

    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn promtool_finds_nothing_wrong_with_the_metrics() {
        let (daemon, _cgroup, _mount) = after_writes();
        let folder = scratch();
        let scrape = folder.path().join("scrape");
        fs::write(&scrape, daemon.get("/metrics")).unwrap();
        let findings = command("promtool", &["check", "metrics"])
            .stdin(fs::File::open(scrape).unwrap())
            .succeeds();
        assert_eq!(findings, "");
    }
}
