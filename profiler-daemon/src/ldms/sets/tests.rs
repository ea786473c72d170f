//! The released schemas. Stores drop a set whose shape has changed, so nothing expected here may
//! ever be edited: a new shape takes a new schema name.

use super::{extra, io, probe};
use crate::ldms::image::{Place, Schema, Shape};

/// Each line has `M` for metadata or `D` for data, a type, and the next metrics of that type.
const WORKLOAD: &str = "
    M u64 component_id
    D u64 job_id app_id
    M char[64] job_key
    M char[32] step
    M char[512] cgroup
    M char[128] container
    M char[256] image
";

const IO: &str = "
    M char[256] mount
    M char[32] fstype
    D u64 read_ops read_errors read_ns
    D u64 write_ops write_errors write_ns
    D u64 fault_ops fault_errors fault_ns
    D u64 open_ops open_errors open_ns
    D u64 create_ops create_errors create_ns
    D u64 close_ops close_errors close_ns
    D u64 stat_ops stat_errors stat_ns
    D u64 seek_ops seek_errors seek_ns
    D u64 fcntl_ops fcntl_errors fcntl_ns
    D u64 fsync_ops fsync_errors fsync_ns
    D u64 readdir_ops readdir_errors readdir_ns
    D u64 truncate_ops truncate_errors truncate_ns
    D u64 unlink_ops unlink_errors unlink_ns
    D u64 mkdir_ops mkdir_errors mkdir_ns
    D u64 rmdir_ops rmdir_errors rmdir_ns
    D u64 rename_ops rename_errors rename_ns
    D u64 read_bytes write_bytes
    D u64 read_cache_bytes read_storage_bytes read_direct_bytes read_unknown_bytes
    D u64 read_posix_bytes read_aio_bytes read_io_uring_bytes read_splice_bytes
    D u64 write_posix_bytes write_aio_bytes write_io_uring_bytes write_splice_bytes
    D u64 oldest_pending_ns
    D u64[32] read_latency write_latency fsync_latency
    D u64[32] read_size write_size read_throughput write_throughput
";

const EXTRA: &str = "
    M char[256] mount
    M char[32] fstype
    D u64 setattr_ops setattr_errors setattr_ns
    D u64 getxattr_ops getxattr_errors getxattr_ns
    D u64 setxattr_ops setxattr_errors setxattr_ns
    D u64 readlink_ops readlink_errors readlink_ns
    D u64 access_ops access_errors access_ns
    D u64 statfs_ops statfs_errors statfs_ns
    D u64 link_ops link_errors link_ns
    D u64 lock_ops lock_errors lock_ns
    D u64 allocate_ops allocate_errors allocate_ns
    D u64 advise_ops advise_errors advise_ns
    D u64 sync_ops sync_errors sync_ns
    D u64 oldest_stuck_ns oldest_lock_wait_ns
";

const PROBE: &str = "
    M char[128] probe
    D u64 calls ns
    D u64[32] latency
";

fn listed(lines: &[&str]) -> Vec<String> {
    let mut metrics = Vec::new();
    for line in lines.iter().flat_map(|it| it.lines()) {
        if let [place, shape, names @ ..] = &line.split_whitespace().collect::<Vec<_>>()[..] {
            metrics.extend(names.iter().map(|name| format!("{place} {shape} {name}")));
        }
    }
    metrics
}

fn metrics(schema: &Schema) -> Vec<String> {
    let metrics = schema.fields().iter().map(|field| {
        let place = match field.place {
            Place::Meta => "M",
            Place::Data => "D",
        };
        let shape = match field.shape {
            Shape::U64 => "u64".into(),
            Shape::U64Array(count) => format!("u64[{count}]"),
            Shape::Text(size) => format!("char[{size}]"),
        };
        format!("{place} {shape} {}", field.name)
    });
    metrics.collect()
}

#[test]
fn iolens_io_is_as_released() {
    let schema = &io::TABLE.schema;
    assert_eq!(schema.name(), "iolens_io");
    assert_eq!(metrics(schema), listed(&[WORKLOAD, IO]));
    assert_eq!(
        schema.digest_hex(),
        "E68ECD20E8239618A1CAAE929B796B6C3BB5F641E316F4F06141FC3417F3EC06"
    );
}

#[test]
fn iolens_extra_is_as_released() {
    let schema = &extra::TABLE.schema;
    assert_eq!(schema.name(), "iolens_extra");
    assert_eq!(metrics(schema), listed(&[WORKLOAD, EXTRA]));
    assert_eq!(
        schema.digest_hex(),
        "8F7FCEA70B98B233AD9114BDB071D2C7EA3C3C945EDEA8C538A3D06C1A628252"
    );
}

#[test]
fn a_series_two_sets_fit_in_the_16_kb_that_aggregators_are_told_to_allow() {
    let name = "n".repeat(110);
    // An aggregator hands out memory in whole KiB.
    let size = |it: &Schema| (it.meta_size(&name) + it.data_size()).next_multiple_of(1024);
    let both = size(&io::TABLE.schema) + size(&extra::TABLE.schema);
    assert!(both <= 16_000, "{both}");
}

#[test]
fn iolens_probe_is_as_released() {
    let schema = &probe::TABLE.schema;
    assert_eq!(schema.name(), "iolens_probe");
    assert_eq!(metrics(schema), listed(&[WORKLOAD, PROBE]));
    assert_eq!(
        schema.digest_hex(),
        "5D937EC40123F73D9F9B6F2AE5106EAF4E662B7ED1EFEC4FDE7223BDCEFB5E5B"
    );
}
