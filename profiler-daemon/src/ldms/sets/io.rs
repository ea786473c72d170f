//! The schema `iolens_io`: one set per series.
//!
//! Stores drop sets whose shape differs from the first that they saw, so once released [`rows`]
//! never changes. A new shape takes a new schema name.

use std::sync::LazyLock;

use profiler_records::counts::{Interface, Op, OpCounters, Source, Transfers};

use super::table::{Row, Table, constant, histogram, number, workload};
use crate::snapshot::Series;

// The schema has its own lists, so that what is counted can grow while it stays as it is.
const OPS: [Op; 16] = [
    Op::Read,
    Op::Write,
    Op::Fault,
    Op::Open,
    Op::Create,
    Op::Close,
    Op::Stat,
    Op::Seek,
    Op::Fcntl,
    Op::Fsync,
    Op::Readdir,
    Op::Truncate,
    Op::Unlink,
    Op::Mkdir,
    Op::Rmdir,
    Op::Rename,
];
const SOURCES: [Source; 4] = [Source::Cache, Source::Storage, Source::Direct, Source::Unknown];
const INTERFACES: [Interface; 4] =
    [Interface::Posix, Interface::Aio, Interface::IoUring, Interface::Splice];

pub static TABLE: LazyLock<Table<Series>> = LazyLock::new(|| Table::new("iolens_io", rows()));

/// The workload and the mount, and then the calls, errors and time of each operation.
pub fn names_and_calls(ops: &[Op]) -> Vec<Row<Series>> {
    let mut rows = workload(|s: &Series| &s.workload);
    rows.push(constant("mount", 256, |s: &Series| &s.mount.path));
    rows.push(constant("fstype", 32, |s: &Series| &s.mount.fstype));
    for &op in ops {
        let name = op.name();
        rows.extend([
            number(&format!("{name}_ops"), move |s: &Series| {
                s.counters.get(op).map(OpCounters::ops)
            }),
            number(&format!("{name}_errors"), move |s: &Series| Some(s.counters.get(op)?.errors)),
            number(&format!("{name}_ns"), move |s: &Series| Some(s.counters.get(op)?.ns)),
        ]);
    }
    rows
}

/// The age of the oldest call that has not returned, among the operations that `picks`.
pub fn oldest_ns(series: &Series, picks: fn(Op) -> bool) -> Option<u64> {
    let oldest = series.pending.iter().filter(|it| picks(it.0)).map(|&(_, age)| age).max()?;
    Some(oldest.as_nanos().try_into().unwrap_or(u64::MAX))
}

fn rows() -> Vec<Row<Series>> {
    let mut rows = names_and_calls(&OPS);
    rows.extend([
        number("read_bytes", |s: &Series| s.counters.get(Op::Read).map(OpCounters::bytes)),
        number("write_bytes", |s: &Series| s.counters.get(Op::Write).map(OpCounters::bytes)),
    ]);
    rows.extend(SOURCES.map(|source| {
        let name = format!("read_{}_bytes", source.name());
        number(&name, move |s: &Series| Some(transfers(s, Op::Read)?.by_source[source as usize]))
    }));
    for op in [Op::Read, Op::Write] {
        rows.extend(INTERFACES.map(|interface| {
            let name = format!("{}_{}_bytes", op.name(), interface.name());
            number(&name, move |s: &Series| {
                Some(transfers(s, op)?.by_interface[interface as usize])
            })
        }));
    }
    rows.push(number("oldest_pending_ns", |s: &Series| oldest_ns(s, |_| true)));
    rows.extend([
        histogram("read_latency", |s: &Series| Some(&s.counters.get(Op::Read)?.latency)),
        histogram("write_latency", |s: &Series| Some(&s.counters.get(Op::Write)?.latency)),
        histogram("fsync_latency", |s: &Series| Some(&s.counters.get(Op::Fsync)?.latency)),
        histogram("read_size", |s: &Series| Some(&transfers(s, Op::Read)?.size)),
        histogram("write_size", |s: &Series| Some(&transfers(s, Op::Write)?.size)),
        histogram("read_throughput", |s: &Series| Some(&transfers(s, Op::Read)?.throughput)),
        histogram("write_throughput", |s: &Series| Some(&transfers(s, Op::Write)?.throughput)),
    ]);
    rows
}

fn transfers(series: &Series, op: Op) -> Option<&Transfers> {
    series.counters.get(op)?.transfers.as_deref()
}
