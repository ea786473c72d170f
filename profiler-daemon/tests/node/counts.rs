//! What a call counts as, and under which series.

use std::fs;

use crate::harness::{Cgroup, Daemon, DaemonOptions, Metrics, Mount, only_hooks};

#[test]
#[ignore = "needs root: cargo xtask test"]
fn two_cgroups_on_two_mounts_give_four_series() {
    let parent = Cgroup::new();
    let (a, b) = (parent.child("a"), parent.child("b"));
    let (x, y) = (Mount::tmpfs(), Mount::tmpfs());
    let daemon = Daemon::watching(&parent);

    let work = [(&a, &x, 1, 100), (&a, &y, 2, 4096), (&b, &x, 3, 4097), (&b, &y, 4, 65536)];
    for (cgroup, mount, calls, size) in work {
        cgroup.run(mount, &format!("exec dd if=/dev/zero of=file bs={size} count={calls}"));
    }

    let metrics =
        daemon.settles_at(work.map(|(_, _, calls, size)| (calls, calls * size)), |metrics| {
            work.map(|(cgroup, mount, ..)| {
                metrics.of(cgroup).on(mount).with("fstype", "tmpfs").writes().calls_and_bytes()
            })
        });
    let mount_calls =
        [&x, &y].map(|mount| metrics.on(mount).writes().count("iolens_mount_ops_total"));
    assert_eq!(mount_calls, [1 + 3, 2 + 4]);
    let up_to_4096 = |cgroup, mount| {
        metrics.of(cgroup).on(mount).writes().at_most("iolens_request_size_bytes", 4096.0)
    };
    assert_eq!([up_to_4096(&a, &y), up_to_4096(&b, &x)], [2, 0]);
}

#[test]
#[ignore = "needs root: cargo xtask test"]
fn short_read_counts_bytes_returned() {
    let (cgroup, mount) = (Cgroup::new(), Mount::tmpfs());
    fs::write(mount.join("ten"), "0123456789").unwrap();
    let daemon = Daemon::watching(&cgroup);

    cgroup.run(&mount, "exec dd if=ten of=/dev/null bs=1M count=1");

    let metrics =
        daemon.settles_at((1, 10), |metrics| metrics.on(&mount).reads().calls_and_bytes());
    assert_eq!(metrics.on(&mount).reads().at_most("iolens_request_size_bytes", 64.0), 1);
}

#[test]
#[ignore = "needs root: cargo xtask test"]
fn failing_read_counts_as_an_error_that_moved_nothing() {
    let (cgroup, mount) = (Cgroup::new(), Mount::tmpfs());
    let daemon = Daemon::watching(&cgroup);

    // Its input is open for writing only.
    cgroup.run(&mount, "if dd of=/dev/null count=1 0>file; then exit 1; fi");

    let metrics = daemon.settles_at((1, 0), |metrics| metrics.on(&mount).reads().calls_and_bytes());
    let reads = metrics.on(&mount).reads();
    assert_eq!(reads.count("iolens_errors_total"), 1);
    assert_eq!(reads.count("iolens_request_size_bytes_count"), 0);
}

#[test]
#[ignore = "needs root: cargo xtask test"]
fn series_past_the_cap_count_under_overflow_and_totals_stay_exact() {
    const CAP: usize = 3;
    let (parent, mount) = (Cgroup::new(), Mount::tmpfs());
    let cgroups: Vec<_> = (0..8).map(|index| parent.child(&index.to_string())).collect();
    let config = format!("[limits]\nseries = {CAP}\n") + &only_hooks(&["read_write"]);
    let daemon = DaemonOptions::watching(&parent).config(&config).start();

    // The shell's own printf loads no program, so these writes are the cgroups' only counted I/O.
    // Each size is a different bit, so a total tells who is in it.
    for (index, cgroup) in cgroups.iter().enumerate() {
        cgroup.run(&mount, &format!("printf %{}s x >file", 1 << index));
    }

    let metrics = daemon.settles_at((8, 255), |metrics| metrics.writes().calls_and_bytes());
    let bytes = |metrics: Metrics| metrics.writes().count("iolens_bytes_total");
    let named: Vec<_> = cgroups.iter().map(|cgroup| bytes(metrics.of(cgroup))).collect();
    assert!(
        named.iter().enumerate().all(|(index, bytes)| [0, 1 << index].contains(bytes)),
        "{named:?}"
    );
    assert_eq!(named.iter().filter(|bytes| **bytes > 0).count(), CAP, "{named:?}");
    assert_eq!(bytes(metrics.with("cgroup", "(overflow)")), 255 - named.iter().sum::<u64>());
    assert_eq!(metrics.count("iolens_lost_total"), 0);
}
