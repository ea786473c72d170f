//! Records as tidy tables or as a trace. One record at a time is in memory, and one group of rows.

mod parquet;
pub mod partitions;
mod perfetto;
mod rows;
mod selection;
mod sink;
mod tables;
mod text;

use std::io::Write;

use anyhow::Result;

use self::{parquet::Parquet, perfetto::Trace, sink::Sink};
pub use self::{selection::Selection, tables::Table};
use crate::record::Record;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Csv,
    Parquet,
    /// A list of objects
    Json,
    /// Chrome's trace format, with phases as slices and rates as counters
    Perfetto,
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
