//! Calls and bytes equal those in fio's own report.

use std::path::Path;
use std::{fs, thread};

use crate::harness::fio::{self, Report};
use crate::harness::{Cgroup, Daemon, Metrics, Mount, in_guest};

const JOBS: usize = 3;

/// Runs one fio for each set of options, all at once and each in its own cgroup.
fn agrees_with_fio(mount: &Path, fstype: &str, variants: &[&str]) {
    let parent = Cgroup::new();
    let daemon = Daemon::watching(&parent);
    let check = |name: &str, variant: &str| {
        let cgroup = parent.child(name);
        for job in 0..JOBS {
            fs::write(mount.join(format!("{name}.{job}.0")), vec![1; 2 << 20]).unwrap();
        }
        let mix = "--size=2m --rw=randrw --bssplit=4k/50:12k/30:64k/15:256k/5";
        let report =
            fio::run(&cgroup, mount, &format!("--name={name} --numjobs={JOBS} {mix} {variant}"));
        assert!(
            report.reads.0 > 20 && report.writes.0 > 20,
            "{variant} did too little: {report:?}"
        );

        let own = |metrics: &Metrics| metrics.of(&cgroup).on(mount).with("fstype", fstype);
        let metrics = daemon.settles_at(report, |metrics| Report {
            reads: own(metrics).reads().calls_and_bytes(),
            writes: own(metrics).writes().calls_and_bytes(),
        });
        for (metrics, (calls, bytes)) in
            [(own(&metrics).reads(), report.reads), (own(&metrics).writes(), report.writes)]
        {
            assert_eq!(metrics.count("iolens_errors_total"), 0);
            assert_eq!(metrics.count("iolens_request_size_bytes_sum"), bytes);
            for histogram in
                ["latency_seconds", "request_size_bytes", "throughput_bytes_per_second"]
            {
                assert_eq!(
                    metrics.count(&format!("iolens_{histogram}_count")),
                    calls,
                    "{histogram}"
                );
            }
        }
    };
    thread::scope(|scope| {
        for (index, variant) in variants.iter().enumerate() {
            let (check, named) = (&check, thread::Builder::new().name((*variant).into()));
            named.spawn_scoped(scope, move || check(&format!("fio{index}"), variant)).unwrap();
        }
    });
}

#[test]
#[ignore = "needs root: cargo xtask test"]
fn psync_and_sync_buffered_and_direct_are_exact_on_ext4() {
    let variants = [
        "--ioengine=psync",
        "--ioengine=psync --direct=1",
        "--ioengine=sync",
        "--ioengine=sync --direct=1",
    ];
    // A loop device is slow under emulation, and a guest has a disk.
    let own = (!in_guest()).then(Mount::ext4);
    agrees_with_fio(own.as_deref().unwrap_or(Path::new("/mnt/ext4")), "ext4", &variants);
}

mod on_guests {
    use super::*;

    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn psync_is_exact_on_xfs() {
        agrees_with_fio(Path::new("/mnt/xfs"), "xfs", &["--ioengine=psync"]);
    }
}
