//! Every metric: its name, its help text and where in the snapshot its samples come from.

use std::{collections::HashSet, fmt};

use super::{Detail, Options, bounds::Bounds, encoder::Encoder, labels::Labels};
use crate::snapshot::{
    Counters, Histogram, Interface, Op, OpCounters, Snapshot, Source, Transfers, Workload,
};

pub fn encode(snapshot: &Snapshot, options: Options, out: &mut Encoder) -> fmt::Result {
    let series = snapshot.series.iter().flat_map(|series| {
        let labels = Labels::new([
            ("cgroup", &series.workload.cgroup),
            ("job_id", &series.workload.job_id),
            ("container", &series.workload.container),
            ("mount", &series.mount.path),
            ("fstype", &series.mount.fstype),
        ]);
        rows(labels, &series.counters)
    });
    let series: Vec<_> = series.collect();
    series_counters(&series, out)?;
    if options.detail == Detail::Full {
        series_histograms(&series, options.all_buckets, out)?;
    }
    mounts(snapshot, options.all_buckets, out)?;
    workloads(snapshot, out)?;
    health(snapshot, out)
}

/// One operation of a series or a mount.
struct Row<'a> {
    labels: Labels,
    op: Op,
    counters: &'a OpCounters,
}

fn rows(labels: Labels, counters: &Counters) -> impl Iterator<Item = Row<'_>> {
    counters.iter().map(move |(op, counters)| Row {
        labels: labels.clone().with("op", op.name()),
        op,
        counters,
    })
}

impl Row<'_> {
    fn ops(&self) -> (&Labels, u64) {
        (&self.labels, self.counters.ops())
    }

    fn bytes(&self) -> Option<(&Labels, u64)> {
        self.transfers().map(|_| (&self.labels, self.counters.bytes()))
    }

    fn seconds(&self) -> f64 {
        self.counters.ns as f64 / 1e9
    }

    fn latency(&self) -> (&Labels, &Histogram, f64) {
        (&self.labels, &self.counters.latency, self.seconds())
    }

    fn transfers(&self) -> Option<&Transfers> {
        self.counters.transfers.as_deref()
    }
}

fn series_counters(rows: &[Row], out: &mut Encoder) -> fmt::Result {
    out.counter("iolens_ops_total", "Calls that finished.", rows.iter().map(Row::ops))?;
    let errors = rows.iter().map(|row| (&row.labels, row.counters.errors));
    out.counter("iolens_errors_total", "Calls that failed.", errors)?;
    out.counter("iolens_bytes_total", "Bytes moved.", rows.iter().filter_map(Row::bytes))?;
    let time = rows.iter().map(|row| (&row.labels, row.seconds()));
    out.counter("iolens_time_seconds_total", "Time inside calls that finished.", time)?;
    out.counter(
        "iolens_served_bytes_total",
        "Bytes read, by where they came from.",
        split(rows, "source", Source::ALL.map(Source::name), |it| it.by_source),
    )?;
    out.counter(
        "iolens_interface_bytes_total",
        "Bytes moved, by how the program asked.",
        split(rows, "interface", Interface::ALL.map(Interface::name), |it| it.by_interface),
    )
}

/// Each row's bytes under one more label, without the zeros.
fn split<const N: usize>(
    rows: &[Row],
    label: &'static str,
    values: [&'static str; N],
    bytes: fn(&Transfers) -> [u64; N],
) -> impl Iterator<Item = (Labels, u64)> {
    rows.iter().flat_map(move |row| {
        let parts = values.into_iter().zip(row.transfers().map_or([0; N], bytes));
        parts
            .filter(|&(_, bytes)| bytes > 0)
            .map(move |(value, bytes)| (row.labels.clone().with(label, value), bytes))
    })
}

fn series_histograms(rows: &[Row], all_buckets: bool, out: &mut Encoder) -> fmt::Result {
    out.histogram(
        "iolens_latency_seconds",
        "Time inside each read, write and fsync.",
        &Bounds::latency(all_buckets),
        rows.iter().filter(|row| row.op.moves_data() || row.op == Op::Fsync).map(Row::latency),
    )?;
    let transfers = || rows.iter().filter_map(|row| Some((row, row.transfers()?)));
    out.histogram(
        "iolens_request_size_bytes",
        "Bytes moved by each successful read and write.",
        &Bounds::size(all_buckets),
        transfers().map(|(row, it)| (&row.labels, &it.size, row.counters.bytes() as f64)),
    )?;
    out.histogram(
        "iolens_throughput_bytes_per_second",
        "Throughput of each read and write that moved bytes.",
        &Bounds::throughput(all_buckets),
        transfers().map(|(row, it)| (&row.labels, &it.throughput, it.throughput_sum as f64 * 1e3)),
    )
}

fn mounts(snapshot: &Snapshot, all_buckets: bool, out: &mut Encoder) -> fmt::Result {
    let mounts = snapshot.mounts.iter().flat_map(|totals| {
        let labels = Labels::new([("mount", &totals.mount.path), ("fstype", &totals.mount.fstype)]);
        rows(labels, &totals.counters)
    });
    let rows: Vec<_> = mounts.collect();
    let ops = rows.iter().map(Row::ops);
    out.counter("iolens_mount_ops_total", "Calls that finished, over all workloads.", ops)?;
    let bytes = rows.iter().filter_map(Row::bytes);
    out.counter("iolens_mount_bytes_total", "Bytes moved, over all workloads.", bytes)?;
    out.histogram(
        "iolens_mount_latency_seconds",
        "Time inside each call, over all workloads.",
        &Bounds::latency(all_buckets),
        rows.iter().map(Row::latency),
    )
}

fn workloads(snapshot: &Snapshot, out: &mut Encoder) -> fmt::Result {
    let mut seen = HashSet::new();
    // Newest first: where a cgroup's path was used again, the present owner is described.
    let workloads = snapshot.series.iter().rev().map(|series| &*series.workload);
    let distinct = workloads.filter(|it| seen.insert((&it.cgroup, &it.container)));
    out.info("iolens_workload_info", "What is known of a workload.", distinct.map(describe))
}

fn describe(workload: &Workload) -> Labels {
    Labels::new([
        ("cgroup", &workload.cgroup),
        ("container", &workload.container),
        ("job_id", &workload.job_id),
        ("scheduler", &workload.scheduler),
        ("step", &workload.step),
        ("uid", &workload.uid.map(|uid| uid.to_string()).unwrap_or_default()),
        ("user", &workload.user),
        ("runtime", &workload.runtime),
        ("container_id", &workload.container_id),
        ("image", &workload.image),
        ("pod", &workload.pod),
        ("pod_uid", &workload.pod_uid),
        ("namespace", &workload.namespace),
        ("unit", &workload.unit),
    ])
}

fn health(snapshot: &Snapshot, out: &mut Encoder) -> fmt::Result {
    let hooks = snapshot.hooks.iter().map(|hook| {
        (Labels::new([("hook", &hook.name), ("mode", hook.mode)]), hook.failure.is_none().into())
    });
    out.gauge("iolens_hook_attached", "1 if the probe is attached, 0 if that failed.", hooks)?;
    let lost = snapshot.lost.iter().map(|(reason, &n)| (Labels::new([("reason", reason)]), n));
    out.counter("iolens_lost_total", "Calls that could not be counted.", lost)?;
    let tables = || snapshot.tables.iter().map(|it| (Labels::new([("table", it.name)]), it));
    let used = tables().map(|(labels, table)| (labels, table.used));
    out.gauge("iolens_table_entries", "Entries in use in a bounded table.", used)?;
    let capacity = tables().map(|(labels, table)| (labels, table.capacity));
    out.gauge("iolens_table_capacity", "Entries that a bounded table can hold.", capacity)?;
    let build = Labels::new([("version", env!("CARGO_PKG_VERSION"))]);
    out.info("iolens_build_info", "The version of iolens.", [build])
}
