//! Records as tidy tables or as a trace. One record at a time is in memory, and one group of rows.

mod parquet;
pub mod partitions;
mod perfetto;
mod tables;
mod text;

use std::io::Write;

use anyhow::Result;

pub use self::tables::Table;
use self::{parquet::Parquet, perfetto::Trace};
use crate::{
    counts::Op,
    record::{Key, Micros, Record},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Csv,
    Parquet,
    /// A list of objects
    Json,
    /// Chrome's trace format, with phases as slices and rates as counters
    Perfetto,
}

/// A cell. Its column's type says which it is.
#[derive(Clone, Copy, Debug)]
enum Value<'a> {
    Text(&'a str),
    Count(Option<u64>),
    Number(Option<f64>),
    Time(Micros),
}

trait Sink {
    fn row(&mut self, row: &[Value]) -> Result<()>;
    fn finish(self: Box<Self>) -> Result<()>;
}

/// The part of each record to export. What is empty or absent lets all pass.
#[derive(Default)]
pub struct Selection {
    pub since_us: Option<Micros>,
    pub until_us: Option<Micros>,
    pub mounts: Vec<String>,
    pub ops: Vec<Op>,
}

impl Selection {
    /// The record without the other mounts and operations.
    pub fn apply(&self, mut record: Record) -> Record {
        let Record { mounts, totals, points, .. } = &mut record;
        let is_wanted = |key: &Key| {
            (self.mounts.is_empty() || self.mounts.contains(&mounts[key.mount as usize].mount.path))
                && (self.ops.is_empty() || self.ops.iter().any(|op| key.op == *op))
        };
        totals.retain(|key, _| is_wanted(key));
        points.iter_mut().for_each(|point| point.flows.retain(|flow| is_wanted(&flow.key)));
        record
    }

    /// A point goes by its start, so that ranges which touch share none.
    fn has(&self, start_us: Micros) -> bool {
        self.since_us.is_none_or(|since| start_us >= since)
            && self.until_us.is_none_or(|until| start_us < until)
    }
}

pub fn write<'a>(
    mut records: impl Iterator<Item = Result<Record>>,
    format: Format,
    table: Table,
    selection: &Selection,
    out: impl Write + Send + 'a,
) -> Result<()> {
    let columns = table.columns();
    let mut sink: Box<dyn Sink + 'a> = match format {
        Format::Csv => Box::new(text::Csv::new(&columns, out)?),
        Format::Json => Box::new(text::Json::new(&columns, out)?),
        Format::Parquet => Box::new(Parquet::new(&columns, out)?),
        Format::Perfetto => {
            let mut trace = Trace::new(out)?;
            records.try_for_each(|record| anyhow::Ok(trace.add(&record?, selection)?))?;
            return Ok(trace.finish()?);
        }
    };
    (records.try_for_each(|record| table.rows(&record?, selection, &mut |row| sink.row(row))))
        .and_then(|()| sink.finish())
        .map_err(parquet::plain_error)
}
