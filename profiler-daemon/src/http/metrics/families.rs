//! Every metric: its name, its help text and where in the snapshot its samples come from.

use std::{cmp::Reverse, collections::HashSet, io};

use profiler_records::{
    counts::{Counters, Histogram, Interface, Op, OpCounters, Operation, Source, Transfers},
    names::Workload,
};

use super::{
    bounds::Bounds,
    encoder::Encoder,
    gpus,
    labels::Labels,
    options::{Detail, Options},
};
use crate::snapshot::{Series, Snapshot};

pub fn encode(snapshot: &Snapshot, options: Options, out: &mut Encoder) -> io::Result<()> {
    let series = snapshot.series.iter().flat_map(|it| rows(series_labels(it), &it.counters));
    let series: Vec<_> = series.collect();
    series_counters(&series, options.detail, out)?;
    pending(snapshot, out)?;
    if options.detail == Detail::Full {
        series_histograms(&series, options.all_buckets, out)?;
    }
    probes(snapshot, options, out)?;
    mounts(snapshot, options.all_buckets, out)?;
    snapshot.gpus.iter().try_for_each(|all| gpus::encode(all, out))?;
    workloads(snapshot, out)?;
    health(snapshot, out)
}

fn workload_labels(Workload { cgroup, job_id, container, .. }: &Workload) -> Labels {
    Labels::new([("cgroup", cgroup), ("job_id", job_id), ("container", container)])
}

fn series_labels(Series { workload, mount, .. }: &Series) -> Labels {
    workload_labels(workload).with("mount", &mount.path).with("fstype", &mount.fstype)
}

/// One operation of a series or a mount.
struct Row<'a> {
    labels: Labels,
    op: Operation,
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

fn series_counters(rows: &[Row], detail: Detail, out: &mut Encoder) -> io::Result<()> {
    out.counter("iolens_ops_total", "Calls that finished.", rows.iter().map(Row::ops))?;
    let errors = rows.iter().map(|row| (&row.labels, row.counters.errors));
    let errors = errors.filter(|&(_, errors)| errors > 0 || detail == Detail::Full);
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

/// Reads and writes show 0 while idle. Other operations are too many to keep a zero for each.
fn pending(snapshot: &Snapshot, out: &mut Encoder) -> io::Result<()> {
    let ages = snapshot.series.iter().flat_map(|series| {
        let labels = series_labels(series);
        Op::ALL.into_iter().filter_map(move |op| {
            let age = series.pending.iter().find(|it| it.0 == op).map(|it| it.1.as_secs_f64());
            let idle = (op.moves_data() && series.counters.get(op).is_some()).then_some(0.0);
            age.or(idle).map(|age| (labels.clone().with("op", op.name()), age))
        })
    });
    out.gauge(
        "iolens_oldest_pending_seconds",
        "Age of the oldest call that has not returned.",
        ages,
    )
}

fn series_histograms(rows: &[Row], all_buckets: bool, out: &mut Encoder) -> io::Result<()> {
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

/// No counter repeats a probe's calls and time, so the histogram stays at every detail.
fn probes(snapshot: &Snapshot, options: Options, out: &mut Encoder) -> io::Result<()> {
    let bounds = match options.detail {
        Detail::Full => Bounds::latency(options.all_buckets),
        Detail::Counters => Bounds::none(),
    };
    let rows: Vec<_> = (snapshot.probes.iter())
        .map(|it| (workload_labels(&it.workload).with("probe", &it.probe), &it.counters))
        .collect();
    out.histogram(
        "iolens_probe_latency_seconds",
        "Time inside each call that a site probe saw.",
        &bounds,
        rows.iter().map(|(labels, it)| (labels, &it.latency, it.ns as f64 / 1e9)),
    )
}

fn mounts(snapshot: &Snapshot, all_buckets: bool, out: &mut Encoder) -> io::Result<()> {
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

fn workloads(snapshot: &Snapshot, out: &mut Encoder) -> io::Result<()> {
    let series = snapshot.series.iter().map(|it| (it.id, &*it.workload));
    let probes = snapshot.probes.iter().map(|it| (it.id, &*it.workload));
    let mut all: Vec<_> = series.chain(probes).collect();
    // Newest first: where a cgroup's path was used again, the present owner is described.
    all.sort_by_key(|&(id, _)| Reverse(id));
    let workloads = all.into_iter().map(|(_, workload)| workload);
    let mut seen = HashSet::new();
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

fn health(snapshot: &Snapshot, out: &mut Encoder) -> io::Result<()> {
    let hooks = snapshot.hooks.iter().map(|hook| {
        let labels = [("hook", &*hook.name), ("mode", hook.mode), ("group", hook.group)];
        (Labels::new(labels), u64::from(hook.failure.is_none()))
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
