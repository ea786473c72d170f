//! A folder of Parquet files, partitioned by date and node.

use std::{
    collections::BTreeMap,
    fs,
    io::{self, BufWriter},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail};
use clap::ValueEnum;
use jiff::{Timestamp, civil::Date, tz::Offset};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::{
    parquet::Parquet,
    selection::Selection,
    sink::{Column, Sink, Value},
    tables::Table,
};
use crate::{
    atomic_file,
    record::{Record, micros},
};

/// Readers take all files in a folder for one table, so it must hold no other.
pub fn check(top: &Path, table: Table) -> Result<()> {
    let below =
        |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten().map(|it| it.path());
    let table_of = |file: PathBuf| {
        let (_, name) = file.to_str()?.strip_suffix(".parquet")?.rsplit_once('-')?;
        Table::from_str(name, false).ok()
    };
    match below(top.into()).flat_map(below).flat_map(below).find_map(table_of) {
        Some(other) if other != table => bail!(
            "{} holds the table {}; give the table {} a folder of its own",
            top.display(),
            other.name(),
            table.name()
        ),
        _ => Ok(()),
    }
}

/// Writes `date=DATE/node=NODE/RECORD-TABLE.parquet` for each date in UTC. A record has files of its
/// own, so it is never there twice, and it stays after the history has dropped it.
pub fn write(record: &Record, table: Table, top: &Path) -> Result<()> {
    const UNSAFE: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    let date = |time| {
        Offset::UTC.to_datetime(Timestamp::from_microsecond(time).unwrap_or_default()).date()
    };
    let header = &record.header;
    let [node, id] = [&header.node.name, &header.id].map(|text| utf8_percent_encode(text, UNSAFE));
    let path =
        |date: Date| top.join(format!("date={date}/node={node}/{id}-{}.parquet", table.name()));

    let dates = std::iter::successors(Some(date(header.start_us)), |date| date.tomorrow().ok());
    let dates = Vec::from_iter(dates.take_while(|&day| day <= date(header.end_us)));
    // What was written after its end has all its calls, and may have detail that it has lost since.
    let written = |day| fs::metadata(path(day)).and_then(|it| it.modified());
    let is_final = |&day: &Date| written(day).is_ok_and(|time| micros(time) > header.end_us);
    // Rows go without a loss being written.
    let may_have_shed = record.losses.iter().any(|loss| loss.what.is_detail())
        || matches!(table, Table::Files | Table::Folders | Table::Programs | Table::Ranks);
    if may_have_shed && !header.running && dates.iter().any(is_final) {
        return Ok(());
    }

    // The node is in the path, and readers refuse a column that is in both.
    let mut columns: Vec<Column> = table.columns();
    let node_at = columns.iter().position(|column| column.name == "node").context("no node")?;
    columns.remove(node_at);
    let mut days = BTreeMap::<_, Vec<Vec<Value>>>::new();
    let record = &Selection::default().apply(record.clone());
    table.rows(record, &Selection::default(), &mut |row| {
        let time = if let Value::Time(time) = row[0] { time } else { header.start_us };
        days.entry(date(time)).or_default().push([&row[..node_at], &row[node_at + 1..]].concat());
        Ok(())
    })?;

    for day in dates {
        let path = path(day);
        let write = || match days.get(&day) {
            // Merging points can move a day's last rows into the day before.
            None => match fs::remove_file(&path) {
                Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error.into()),
                _ => Ok(()),
            },
            Some(rows) => {
                path.parent().map(fs::create_dir_all).transpose()?;
                atomic_file::write(&path, |out| {
                    let mut file = Box::new(Parquet::new(&columns, BufWriter::new(out))?);
                    rows.iter().try_for_each(|row| file.row(row))?;
                    file.finish()
                })
            }
        };
        write().with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        counts::Op,
        record::testing::{SECOND, calls},
    };

    #[test]
    fn a_record_that_has_lost_detail_replaces_only_a_file_from_before_its_end() {
        let (mut long, mut wide) = (Record::of_job("1", "a"), Record::of_job("1", "a"));
        (0..50).for_each(|_| long.second(&[(Op::Write, calls(Op::Write, 1, 5, 5))]));
        (0..50)
            .for_each(|at| wide.use_file(&format!("/{at}"), ("sh", None), &[(Op::Write, 1, 5, 5)]));
        wide.shorten(|points| points.len() == 1);
        replaces_only_an_early_file(long, Table::Io);
        replaces_only_an_early_file(wide, Table::Files);
    }

    fn replaces_only_an_early_file(mut record: Record, table: Table) {
        let folder = tempfile::tempdir().unwrap();
        let only = |folder: PathBuf| fs::read_dir(folder).unwrap().next().unwrap().unwrap().path();
        write(&record, table, folder.path()).unwrap();
        let file = only(only(only(folder.path().into())));
        let detailed = fs::read(&file).unwrap();
        assert!(record.shed());

        for (after_us, is_kept) in [(SECOND, true), (-SECOND, false)] {
            let time = Timestamp::from_microsecond(record.header.end_us + after_us).unwrap();
            fs::File::open(&file).unwrap().set_modified(time.into()).unwrap();
            write(&record, table, folder.path()).unwrap();
            assert_eq!(fs::read(&file).unwrap() == detailed, is_kept);
        }
    }
}
