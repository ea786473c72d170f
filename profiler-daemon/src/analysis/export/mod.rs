//! Records as tidy tables or as a trace. One record at a time is in memory, and one group of rows.

mod parquet;
mod perfetto;
mod tables;
mod text;

use std::{
    collections::BTreeMap,
    fs,
    io::{self, BufWriter, Write},
    path::Path,
};

use anyhow::{Context, Result};
use jiff::{Timestamp, civil::Date, tz::Offset};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

pub use self::tables::Table;
use self::{parquet::Parquet, perfetto::Trace, tables::Column};
use crate::{
    atomic_file,
    profile::{Key, Micros, Record},
    snapshot::Op,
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
            (self.mounts.is_empty() || self.mounts.contains(&mounts[key.mount as usize].path))
                && (self.ops.is_empty() || self.ops.contains(&key.op))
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

/// Writes `date=DATE/node=NODE/RECORD-TABLE.parquet` for each date in UTC. A record has files of its
/// own, so it is never there twice, and it stays after the history has dropped it.
pub fn into_partitions(record: &Record, table: Table, top: &Path) -> Result<()> {
    const UNSAFE: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    let date = |time| {
        Offset::UTC.to_datetime(Timestamp::from_microsecond(time).unwrap_or_default()).date()
    };
    let header = &record.header;
    let [node, id] = [&header.node.name, &header.id].map(|text| utf8_percent_encode(text, UNSAFE));
    let path =
        |date: Date| top.join(format!("date={date}/node={node}/{id}-{}.parquet", table.name()));

    // The node is in the path, and readers refuse a column that is in both.
    let mut columns: Vec<Column> = table.columns();
    let node_at = columns.iter().position(|column| column.name == "node").context("no node")?;
    columns.remove(node_at);
    let mut days = BTreeMap::<_, Vec<Vec<Value>>>::new();
    table.rows(record, &Selection::default(), &mut |row| {
        let time = if let Value::Time(time) = row[0] { time } else { header.start_us };
        days.entry(date(time)).or_default().push([&row[..node_at], &row[node_at + 1..]].concat());
        Ok(())
    })?;

    let dates = std::iter::successors(Some(date(header.start_us)), |date| date.tomorrow().ok());
    for day in dates.take_while(|&day| day <= date(header.end_us)) {
        let path = path(day);
        let write = || match days.get(&day) {
            // Merging points can move a day's last rows into the day before.
            None => match fs::remove_file(&path) {
                Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error.into()),
                _ => Ok(()),
            },
            Some(rows) => {
                path.parent().map(fs::create_dir_all).transpose()?;
                let draft = atomic_file::draft(&path, 0o666)?;
                let mut file = Box::new(Parquet::new(&columns, BufWriter::new(draft.as_file()))?);
                rows.iter().try_for_each(|row| file.row(row))?;
                file.finish()?;
                anyhow::Ok(atomic_file::finish(draft, &path)?)
            }
        };
        write().with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(())
}
