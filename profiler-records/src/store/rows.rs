//! Each part of a record as a row of its table.

use std::collections::BTreeMap;

use rusqlite::{Row, params};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::to_string;

use super::error::Fault;
use crate::{
    counts::{Counts, OpCounters, Operation},
    names::{Mount, Workload},
    record::{
        Flow, Gap, Header, Key, Loss, Mark, Mounted, Node, NodeMemory, Point, Submission, Summary,
        Totals, Usage, usage::USUAL,
    },
};

/// Runs a statement with a row's values.
pub type Run<'a> = &'a mut dyn FnMut(&[&dyn rusqlite::ToSql]) -> rusqlite::Result<usize>;

/// What has a row. Both functions take the columns in the order of `COLUMNS`.
pub trait Stored: Sized {
    const TABLE: &str;
    /// Without `record`, and without the position in a list.
    const COLUMNS: &str;
    fn put(&self, run: Run) -> Result<usize, Fault>;
    fn take(row: &Row) -> Result<Self, Fault>;
}

/// For a type whose fields are its columns.
macro_rules! stored {
    ($type:ident in $table:literal { $first:ident $(, $field:ident)* }) => {
        impl Stored for $type {
            const TABLE: &str = $table;
            const COLUMNS: &str = concat!(stringify!($first) $(, ", ", stringify!($field))*);

            fn put(&self, run: Run) -> Result<usize, Fault> {
                Ok(run(params![self.$first $(, self.$field)*])?)
            }

            fn take(row: &Row) -> Result<Self, Fault> {
                let mut columns = Columns::of(row);
                Ok(Self { $first: columns.next()? $(, $field: columns.next()?)* })
            }
        }
    };
}

stored!(Workload in "workloads" {
    cgroup, container, job_id, scheduler, step, uid, user, runtime, container_id, image, pod, pod_uid, namespace, unit
});
stored!(Mark in "marks" { time_us, phase });
stored!(Gap in "gaps" { start_us, end_us });
stored!(Loss in "losses" { what, since_us });

/// A row's columns, one after another.
pub struct Columns<'a, 'b>(&'a Row<'b>, std::ops::RangeFrom<usize>);

impl<'a, 'b> Columns<'a, 'b> {
    pub fn of(row: &'a Row<'b>) -> Self {
        Self(row, 0..)
    }

    pub fn next<T: rusqlite::types::FromSql>(&mut self) -> rusqlite::Result<T> {
        self.0.get(self.1.next().unwrap_or_default())
    }

    pub fn json<T: DeserializeOwned>(&mut self) -> Result<T, Fault> {
        Ok(serde_json::from_str(self.next::<Option<String>>()?.as_deref().unwrap_or("null"))?)
    }
}

pub fn optional_json(value: &Option<impl Serialize>) -> serde_json::Result<Option<String>> {
    value.as_ref().map(to_string).transpose()
}

/// SQLite's integers are signed. Many threads that wait for weeks could add up to more.
pub fn capped(ns: u64) -> u64 {
    ns.min(i64::MAX as u64)
}

/// A phase's name.
impl Stored for String {
    const TABLE: &str = "phases";
    const COLUMNS: &str = "name";

    fn put(&self, run: Run) -> Result<usize, Fault> {
        Ok(run(params![self])?)
    }

    fn take(row: &Row) -> Result<Self, Fault> {
        Ok(row.get(0)?)
    }
}

impl Stored for Mounted {
    const TABLE: &str = "mounts";
    const COLUMNS: &str = "path, fstype, filesystem";

    fn put(&self, run: Run) -> Result<usize, Fault> {
        Ok(run(params![self.mount.path, self.mount.fstype, self.filesystem])?)
    }

    fn take(row: &Row) -> Result<Self, Fault> {
        let mount = Mount { path: row.get(0)?, fstype: row.get(1)? };
        Ok(Self { mount, filesystem: row.get(2)? })
    }
}

impl Stored for Summary {
    const TABLE: &str = "records";
    const COLUMNS: &str = "id, kind, name, uid, user, command, exit_status, start_us, end_us, running, \
        resolution_us, clock_offset_us, node, cluster, kernel, cpu, cpus, memory_bytes, version, attach, tags, \
        memory_measure, wait_ns, job_name, account, partition, array_job_id, array_task_id, het_job_id, het_job_offset, attempt, job_number, step, \
        reads, read_bytes, writes, write_bytes, metadata_calls, errors, io_ns, cpu_ns, peak_memory_bytes, \
        peak_cache_bytes, allowed_millicpus, memory_limit_bytes, fetched_bytes_total, major_faults_total, complete, marked";

    fn put(&self, run: Run) -> Result<usize, Fault> {
        let Self { header: it, totals: sums, complete, marked } = self;
        Ok(run(params![
            it.id,
            it.kind,
            it.name,
            it.uid,
            it.user,
            to_string(&it.command)?,
            it.exit_status,
            it.start_us,
            it.end_us,
            it.running,
            it.resolution_us,
            it.clock_offset_us,
            it.node.name,
            it.node.cluster,
            it.node.kernel,
            it.node.cpu,
            it.node.cpus,
            it.node.memory_bytes,
            it.node.version,
            it.node.attach,
            to_string(&it.tags)?,
            it.memory_measure,
            it.wait_ns,
            it.submission.job_name,
            it.submission.account,
            it.submission.partition,
            it.submission.array_job_id,
            it.submission.array_task_id,
            it.submission.het_job_id,
            it.submission.het_job_offset,
            it.submission.attempt,
            it.submission.job_number,
            it.submission.step,
            sums.reads,
            sums.read_bytes,
            sums.writes,
            sums.write_bytes,
            sums.metadata_calls,
            sums.errors,
            capped(sums.io_ns),
            sums.cpu_ns,
            sums.peak_memory_bytes,
            sums.peak_cache_bytes.map(capped),
            sums.allowed_millicpus.map(capped),
            sums.memory_limit_bytes.map(capped),
            sums.fetched_bytes_total.map(capped),
            sums.major_faults_total.map(capped),
            complete,
            marked,
        ])?)
    }

    fn take(row: &Row) -> Result<Self, Fault> {
        let mut it = Columns::of(row);
        let header = Header {
            id: it.next()?,
            kind: it.next()?,
            name: it.next()?,
            uid: it.next()?,
            user: it.next()?,
            command: it.json()?,
            exit_status: it.next()?,
            start_us: it.next()?,
            end_us: it.next()?,
            running: it.next()?,
            resolution_us: it.next()?,
            clock_offset_us: it.next()?,
            node: Node {
                name: it.next()?,
                cluster: it.next()?,
                kernel: it.next()?,
                cpu: it.next()?,
                cpus: it.next()?,
                memory_bytes: it.next()?,
                version: it.next()?,
                attach: it.next()?,
            },
            tags: it.json()?,
            memory_measure: it.next()?,
            wait_ns: it.next()?,
            submission: Submission {
                job_name: it.next()?,
                account: it.next()?,
                partition: it.next()?,
                array_job_id: it.next()?,
                array_task_id: it.next()?,
                het_job_id: it.next()?,
                het_job_offset: it.next()?,
                attempt: it.next()?,
                job_number: it.next()?,
                step: it.next()?,
            },
        };
        header.check().map_err(Fault::damaged)?;
        let totals = Totals {
            reads: it.next()?,
            read_bytes: it.next()?,
            writes: it.next()?,
            write_bytes: it.next()?,
            metadata_calls: it.next()?,
            errors: it.next()?,
            io_ns: it.next()?,
            cpu_ns: it.next()?,
            peak_memory_bytes: it.next()?,
            peak_cache_bytes: it.next()?,
            allowed_millicpus: it.next()?,
            memory_limit_bytes: it.next()?,
            fetched_bytes_total: it.next()?,
            major_faults_total: it.next()?,
        };
        Ok(Self { header, totals, complete: it.next()?, marked: it.next()? })
    }
}

pub struct Total(Key, Counts);

impl Total {
    pub fn new((key, counters): (&Key, &OpCounters)) -> Self {
        Self(*key, Counts::new(key.op, counters))
    }

    pub fn parts(self) -> (Key, OpCounters) {
        (self.0, self.1.counters())
    }
}

impl Stored for Total {
    const TABLE: &str = "totals";
    const COLUMNS: &str = "workload, phase, mount, op, calls, errors, ns, latency, \
        bytes, bytes_by_interface, bytes_by_source, size, throughput, errors_by_number";

    fn put(&self, run: Run) -> Result<usize, Fault> {
        let Self(key, counts) = self;
        Ok(run(params![
            key.workload,
            key.phase,
            key.mount,
            key.op,
            counts.calls,
            counts.errors,
            capped(counts.ns),
            to_string(&counts.latency)?,
            counts.bytes,
            optional_json(&counts.bytes_by_interface)?,
            optional_json(&counts.bytes_by_source)?,
            optional_json(&counts.size)?,
            optional_json(&counts.throughput)?,
            optional_json(&Some(&counts.errors_by_number).filter(|it| !it.is_empty()))?,
        ])?)
    }

    fn take(row: &Row) -> Result<Self, Fault> {
        let mut it = Columns::of(row);
        let key =
            Key { workload: it.next()?, phase: it.next()?, mount: it.next()?, op: it.next()? };
        let counts = Counts {
            calls: it.next()?,
            errors: it.next()?,
            ns: it.next()?,
            latency: it.json()?,
            bytes: it.next()?,
            bytes_by_interface: it.json()?,
            bytes_by_source: it.json()?,
            size: it.json()?,
            throughput: it.json()?,
            errors_by_number: it.json::<Option<_>>()?.unwrap_or_default(),
        };
        Ok(Self(key, counts))
    }
}

/// A flow in `points.flows`, in the order of the view's columns.
type FlowRow = (u32, u32, u32, Operation, u64, u64, u64, u64, u64);

fn flow_row(flow: &Flow) -> FlowRow {
    let Flow { key: Key { workload, phase, mount, op }, calls, errors, bytes, ns, pending_ns } =
        *flow;
    (workload, phase, mount, op, calls, errors, bytes, ns, pending_ns)
}

fn flow((workload, phase, mount, op, calls, errors, bytes, ns, pending_ns): FlowRow) -> Flow {
    Flow { key: Key { workload, phase, mount, op }, calls, errors, bytes, ns, pending_ns }
}

type Figure = Option<u64>;

/// A reading in `points.usage`: the workload, the phase, the usual gauges and any others.
#[derive(Serialize, Deserialize)]
struct UsageRow(
    u32,
    u32,
    Figure,
    Figure,
    Figure,
    Figure,
    Figure,
    Figure,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")] BTreeMap<String, u64>,
);

fn usage_row(usage: &Usage) -> UsageRow {
    let [a, b, c, d, e, f] = USUAL.map(|gauge| usage.get(gauge));
    let others = usage.values().filter(|(gauge, _)| !USUAL.contains(gauge));
    let others = others.map(|(gauge, value)| (gauge.into(), value)).collect();
    UsageRow(usage.workload, usage.phase, a, b, c, d, e, f, others)
}

fn usage(UsageRow(workload, phase, a, b, c, d, e, f, others): UsageRow) -> Usage {
    let usual = USUAL.into_iter().zip([a, b, c, d, e, f]);
    let mut usage =
        usual.fold(Usage::new(workload, phase), |it, (name, value)| it.with(name, value));
    others.into_iter().for_each(|(gauge, value)| usage.note(gauge, value));
    usage
}

impl Stored for Point {
    const TABLE: &str = "points";
    const COLUMNS: &str =
        "start_us, end_us, flows, usage, node_used_bytes, node_cached_bytes, node_swapped_bytes";

    fn put(&self, run: Run) -> Result<usize, Fault> {
        let memory = self.node_memory;
        Ok(run(params![
            self.start_us,
            self.end_us,
            to_string(&Vec::from_iter(self.flows.iter().map(flow_row)))?,
            to_string(&Vec::from_iter(self.usage.iter().map(usage_row)))?,
            memory.map(|it| it.used_bytes),
            memory.map(|it| it.cached_bytes),
            memory.map(|it| it.swapped_bytes),
        ])?)
    }

    fn take(row: &Row) -> Result<Self, Fault> {
        let mut it = Columns::of(row);
        Ok(Self {
            start_us: it.next()?,
            end_us: it.next()?,
            flows: it.json::<Vec<_>>()?.into_iter().map(flow).collect(),
            usage: it.json::<Vec<_>>()?.into_iter().map(usage).collect(),
            node_memory: match (it.next()?, it.next()?, it.next()?) {
                (Some(used_bytes), Some(cached_bytes), Some(swapped_bytes)) => {
                    Some(NodeMemory { used_bytes, cached_bytes, swapped_bytes })
                }
                _ => None,
            },
        })
    }
}
