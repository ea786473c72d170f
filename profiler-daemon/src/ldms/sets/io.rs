//! The schema `iolens_io`: one set per series.
//!
//! Stores drop sets whose shape differs from the first that they saw, so once released [`rows`]
//! never changes. A new shape takes a new schema name.

use std::sync::LazyLock;

use super::{Settings, text};
use crate::{
    ldms::image::{Cell, Field, Place, Schema, Shape},
    snapshot::{BUCKETS, Histogram, Interface, Op, OpCounters, Series, Source, Transfers},
};

static ROWS: LazyLock<Vec<Row>> = LazyLock::new(rows);
pub static SCHEMA: LazyLock<Schema> =
    LazyLock::new(|| Schema::new("iolens_io", ROWS.iter().map(|row| row.field.clone()).collect()));

pub fn fill(index: usize, cell: Cell, settings: &Settings, series: &Series) {
    (ROWS[index].fill)(cell, settings, series);
}

fn rows() -> Vec<Row> {
    let mut rows = vec![
        Row::new("component_id", Place::Meta, Shape::U64, |cell, settings, _| {
            cell.numbers(&[settings.component_id]);
        }),
        number("job_id", |s| numeric(&s.workload.job_id)),
        number("app_id", |_| None),
        constant("job_key", 64, |s| &s.workload.job_id),
        constant("step", 32, |s| &s.workload.step),
        constant("cgroup", 512, |s| &s.workload.cgroup),
        constant("container", 128, |s| &s.workload.container),
        constant("image", 256, |s| &s.workload.image),
        constant("mount", 256, |s| &s.mount.path),
        constant("fstype", 32, |s| &s.mount.fstype),
    ];
    for op in Op::ALL {
        let name = op.name();
        rows.extend([
            number(&format!("{name}_ops"), move |s| s.counters.get(op).map(OpCounters::ops)),
            number(&format!("{name}_errors"), move |s| Some(s.counters.get(op)?.errors)),
            number(&format!("{name}_ns"), move |s| Some(s.counters.get(op)?.ns)),
        ]);
    }
    rows.extend([
        number("read_bytes", |s| s.counters.get(Op::Read).map(OpCounters::bytes)),
        number("write_bytes", |s| s.counters.get(Op::Write).map(OpCounters::bytes)),
    ]);
    rows.extend(Source::ALL.map(|source| {
        let name = format!("read_{}_bytes", source.name());
        number(&name, move |s| Some(transfers(s, Op::Read)?.by_source[source as usize]))
    }));
    for op in [Op::Read, Op::Write] {
        rows.extend(Interface::ALL.map(|interface| {
            let name = format!("{}_{}_bytes", op.name(), interface.name());
            number(&name, move |s| Some(transfers(s, op)?.by_interface[interface as usize]))
        }));
    }
    rows.extend([
        histogram("read_latency", |s| Some(&s.counters.get(Op::Read)?.latency)),
        histogram("write_latency", |s| Some(&s.counters.get(Op::Write)?.latency)),
        histogram("fsync_latency", |s| Some(&s.counters.get(Op::Fsync)?.latency)),
        histogram("read_size", |s| Some(&transfers(s, Op::Read)?.size)),
        histogram("write_size", |s| Some(&transfers(s, Op::Write)?.size)),
        histogram("read_throughput", |s| Some(&transfers(s, Op::Read)?.throughput)),
        histogram("write_throughput", |s| Some(&transfers(s, Op::Write)?.throughput)),
    ]);
    rows
}

fn transfers(series: &Series, op: Op) -> Option<&Transfers> {
    series.counters.get(op)?.transfers.as_deref()
}

fn numeric(id: &str) -> Option<u64> {
    id.parse().ok().filter(|_| !id.starts_with('+'))
}

type Fill = dyn Fn(Cell, &Settings, &Series) + Send + Sync;

/// A metric, and where its value comes from.
struct Row {
    field: Field,
    fill: Box<Fill>,
}

impl Row {
    fn new(
        name: &str,
        place: Place,
        shape: Shape,
        fill: impl Fn(Cell, &Settings, &Series) + Send + Sync + 'static,
    ) -> Self {
        Self { field: Field { name: name.into(), place, shape }, fill: Box::new(fill) }
    }
}

/// Zero where `get` finds nothing.
fn number(name: &str, get: impl Fn(&Series) -> Option<u64> + Send + Sync + 'static) -> Row {
    Row::new(name, Place::Data, Shape::U64, move |cell, _, s| cell.numbers(get(s).as_slice()))
}

fn histogram(name: &str, get: fn(&Series) -> Option<&Histogram>) -> Row {
    Row::new(name, Place::Data, Shape::U64Array(BUCKETS), move |cell, _, series| {
        cell.numbers(get(series).unwrap_or(&[0; BUCKETS]));
    })
}

fn constant(name: &str, size: usize, get: fn(&Series) -> &str) -> Row {
    Row::new(name, Place::Meta, Shape::Text(size), move |cell, _, series| {
        cell.text(&text::inert(get(series), size - 1));
    })
}
