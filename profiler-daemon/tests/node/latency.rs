//! Latency, checked against clocks that are not the probes'.

use std::fs;
use std::time::Duration;

use crate::harness::{Cgroup, Daemon, SlowFuse, fio, scratch};

/// Each read takes at least the server's delay, and at most what fio timed around it. On an idle
/// machine both bounds lie in one bucket. Load only widens the upper one, so it cannot fail the test.
#[test]
#[ignore = "needs root: cargo xtask test"]
fn reads_from_a_slow_server_land_in_the_bucket_of_its_delay() {
    const READS: u64 = 12;
    // Low in bucket 15, which holds 32,768 to 65,535 microseconds.
    const DELAY: Duration = Duration::from_millis(33);
    let (cgroup, fuse, logs) = (Cgroup::new(), SlowFuse::mount(DELAY), scratch());
    let daemon = Daemon::watching(&cgroup);

    let job = format!(
        "--name=slow --filename=data --readonly --rw=read --ioengine=psync --bs=4k --size={}",
        READS * 4096
    );
    fio::run(
        &cgroup,
        &fuse.point,
        &format!("{job} --write_lat_log={}/slow", logs.path().display()),
    );
    let log = fs::read_to_string(logs.path().join("slow_lat.1.log")).unwrap();
    let timed: Vec<_> = log
        .lines()
        .map(|line| Duration::from_nanos(line.split(", ").nth(1).unwrap().parse().unwrap()))
        .collect();
    assert_eq!(timed.len() as u64, READS);

    let metrics = daemon.settles_at((READS, READS * 4096), |metrics| {
        metrics.on(&fuse.point).reads().calls_and_bytes()
    });
    let document = daemon.json("/api/v1/series");
    let series = document["series"]
        .as_array()
        .unwrap()
        .iter()
        .find(|s| s["mount"]["path"] == fuse.point.to_str().unwrap());
    let buckets = |name: &str| -> Vec<u64> {
        serde_json::from_value(series.unwrap()["ops"]["read"][name].clone()).unwrap()
    };

    let latency = buckets("latency");
    assert_eq!(latency[..15], [0; 15], "faster than the server's delay");
    for bucket in 15..32 {
        let surely_within =
            timed.iter().filter(|time| time.as_micros() < 2 << bucket).count() as u64;
        assert!(
            latency[..=bucket].iter().sum::<u64>() >= surely_within,
            "{latency:?} is slower than fio's {timed:?}"
        );
    }

    // 4,096 bytes in 33 ms are just under 1/8 byte per microsecond, the top of bucket 6. It ends at 65,536 microseconds.
    let throughput = buckets("throughput");
    let prompt = timed.iter().filter(|time| time.as_micros() < 65_536).count() as u64;
    assert_eq!(throughput[7..], [0; 25], "faster than the server's delay");
    assert!(throughput[6] >= prompt, "{throughput:?} is slower than fio's {timed:?}");

    let reads = metrics.on(&fuse.point).reads();
    assert_eq!(reads.at_most("iolens_latency_seconds", 0.016_384), 0);
    assert!(reads.at_most("iolens_latency_seconds", 0.065_536) >= prompt);
    let total = Duration::from_secs_f64(reads.sum("iolens_time_seconds_total"));
    assert!(
        (DELAY * READS as u32..=timed.iter().sum()).contains(&total),
        "{total:?} against fio's {timed:?}"
    );
}
