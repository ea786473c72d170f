//! What our sets hold, as `iolens ls` prints it.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use iolens::snapshot::Series;
use profiler_records::{counts::Op, names::Workload};

use crate::{
    ls::printed,
    node::{Node, SAMPLER, busy, set_name, writer},
};

fn values(node: &Node, set: &str) -> BTreeMap<String, String> {
    let metric = |line: &str| {
        let (name, value) = line.get(15..)?.split_once(' ')?;
        Some((name.to_owned(), value.trim().to_owned()))
    };
    printed(node.port, &["-l", set]).lines().skip(1).filter_map(metric).collect()
}

/// `name=value`, with `name[N]=value` for an array's elements, leaving out zeros.
fn nonzero(values: &BTreeMap<String, String>) -> String {
    let mut found = Vec::new();
    for (name, value) in values {
        for (index, element) in value.split(',').enumerate().filter(|(_, e)| *e != "0") {
            let index = if value.contains(',') { format!("[{index}]") } else { String::new() };
            found.push(format!("{name}{index}={element}"));
        }
    }
    found.join(" ")
}

#[test]
fn series_set_holds_its_names_and_counts() {
    let values = values(&Node::start(&[busy(1)]), &set_name(1));
    assert_eq!(
        nonzero(&values),
        "cgroup=\"/job_42/1\" component_id=7 container=\"\" fstype=\"gpfs\" fsync_latency[31]=1 \
         fsync_ops=1 image=\"\" job_id=42 job_key=\"42\" mount=\"/global/cfs\" read_aio_bytes=100 \
         read_bytes=300 read_errors=1 read_io_uring_bytes=200 read_latency[1]=3 read_ns=9000 \
         read_ops=3 read_size[7]=1 read_size[8]=1 read_storage_bytes=300 read_throughput[15]=2 \
         step=\"0\" write_bytes=4096 write_latency[12]=1 write_ns=5000000 write_ops=1 \
         write_posix_bytes=4096 write_size[12]=1 write_throughput[9]=1"
    );
    assert_eq!(values["rename_errors"], "0");
    assert_eq!(values["read_size"].split(',').count(), 32);
}

#[test]
fn oldest_pending_call_of_any_operation_is_shown_until_it_returns() {
    let pending = vec![(Op::Read, Duration::from_millis(5)), (Op::Open, Duration::from_secs(7))];
    let node = Node::start(&[Series { pending, ..busy(1) }]);
    assert_eq!(values(&node, &set_name(1))["oldest_pending_ns"], "7000000000");
    node.publish(&[busy(1)]);
    assert_eq!(values(&node, &set_name(1))["oldest_pending_ns"], "0");
}

const EXTRA: &str = "n1/iolens_extra/abc-1";

#[test]
fn later_operations_get_a_set_of_their_own_and_leave_the_first_as_it_was() {
    let node = Node::start(&[busy(1)]);
    let before = values(&node, &set_name(1));
    let mut series = busy(1);
    let access = series.counters.entry(Op::Access);
    (access.latency[0], access.errors, access.ns) = (5, 2, 7000);
    node.publish(&[series]);
    assert_eq!(values(&node, &set_name(1)), before);
    assert_eq!(
        nonzero(&values(&node, EXTRA)),
        "access_errors=2 access_ns=7000 access_ops=5 cgroup=\"/job_42/1\" component_id=7 \
         container=\"\" fstype=\"gpfs\" image=\"\" job_id=42 job_key=\"42\" \
         mount=\"/global/cfs\" step=\"0\""
    );
    let all = [before, values(&node, EXTRA)];
    let has = |op: &Op| all.iter().any(|it| it.contains_key(&format!("{}_ops", op.name())));
    assert_eq!(Op::ALL.iter().find(|op| !has(op)), None, "it needs a further schema");
}

#[test]
fn wait_for_a_lock_is_told_from_a_stuck_call_and_its_set_outlasts_it() {
    let pending = vec![(Op::Fcntl, Duration::from_secs(2)), (Op::Lock, Duration::from_secs(7))];
    let node = Node::start(&[Series { pending, ..busy(1) }]);
    let ages =
        || ["oldest_stuck_ns", "oldest_lock_wait_ns"].map(|it| values(&node, EXTRA)[it].clone());
    assert_eq!(ages(), ["2000000000", "7000000000"]);
    node.publish(&[busy(1)]);
    assert_eq!(ages(), ["0", "0"]);
}

#[test]
fn probe_set_holds_its_names_and_counts() {
    let node = Node::start(&[busy(1)]);
    node.add_probe(2, 3);
    let values = values(&node, &set_name(2));
    assert_eq!(
        nonzero(&values),
        "calls=3 cgroup=\"/job_42/2\" component_id=7 container=\"\" image=\"\" job_id=42 \
         job_key=\"42\" latency[12]=3 ns=15000000 probe=\"H5Dwrite\" step=\"0\""
    );
    assert_eq!((values.len(), values["latency"].split(',').count()), (12, 32));
    assert!(printed(node.port, &["-v", &set_name(2)]).contains("\niolens_probe "));
}

#[test]
fn users_text_is_inert_and_cut_between_characters() {
    let mut series = writer(1, "/m", 1);
    series.workload = Arc::new(Workload {
        job_id: "17.pbs01".into(),
        container: "=a,\"b\"\n\x1b".into(),
        ..Workload::plain("é".repeat(400))
    });
    let values = values(&Node::start(&[series]), &set_name(1));
    assert_eq!((&*values["job_id"], &*values["job_key"]), ("0", "\"17.pbs01\""));
    assert_eq!(values["container"], "\"%3Da%2C%22b%22%0A%1B\"");
    assert_eq!(values["cgroup"], format!("\"{}\"", "é".repeat(255)));
}

#[test]
fn sampler_set_sums_the_configured_operations_over_workloads() {
    let values =
        values(&Node::start(&[busy(1), writer(2, "/global/cfs", 4), writer(3, "/", 2)]), SAMPLER);
    assert_eq!(
        nonzero(&values),
        "component_id=7 fs_cfs_gpfs_bkt1=3 fs_cfs_gpfs_bkt12=5 fs_root_gpfs_bkt12=2"
    );
    assert_eq!(values.len(), 3 + 2 * 32);
}

#[test]
fn departed_mount_keeps_its_metrics_until_another_mount_needs_some() {
    let node = Node::start(&[writer(1, "/a", 1), writer(2, "/b", 2)]);
    let now = || nonzero(&values(&node, SAMPLER));
    assert_eq!(now(), "component_id=7 fs_a_gpfs_bkt12=1 fs_b_gpfs_bkt12=2");
    node.publish(&[writer(2, "/b", 3)]);
    assert_eq!(now(), "component_id=7 fs_a_gpfs_bkt12=1 fs_b_gpfs_bkt12=3");
    node.publish(&[writer(2, "/b", 3), writer(3, "/c", 4)]);
    assert_eq!(now(), "component_id=7 fs_b_gpfs_bkt12=3 fs_c_gpfs_bkt12=4");
}

#[test]
fn restarted_daemon_does_not_reuse_set_names() {
    let node = Node::start(&[busy(1)]);
    assert_eq!(printed(node.port, &["-I"]), format!("{SAMPLER}\n{}\n", set_name(1)));
    node.snapshots.send_modify(|s| Arc::make_mut(s).started += Duration::from_millis(1));
    assert_eq!(printed(node.port, &["-I"]), format!("{SAMPLER}\nn1/iolens/abd-1\n"));
}

#[test]
fn directory_too_large_for_one_message_is_listed_whole() {
    let node = Node::start(&(0..4095).map(busy).collect::<Vec<_>>());
    assert_eq!(printed(node.port, &["-I"]).lines().count(), 4096);
}
