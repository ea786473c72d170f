//! Tables as Parquet.

use std::{io::Write, sync::Arc};

use anyhow::{Context, Result, bail};
use parquet::{
    basic::Compression,
    data_type::{ByteArray, ByteArrayType, DoubleType, Int64Type},
    errors::ParquetError,
    file::{properties::WriterProperties, writer::SerializedFileWriter},
    schema::parser::parse_message_type,
};

use super::sink::{Column, Sink, Type, Value};

/// Rows in a group, which is all that is held in memory.
const GROUP: usize = 32_768;

enum Values {
    Texts(Vec<ByteArray>),
    Integers(Vec<i64>),
    Numbers(Vec<f64>),
}

pub struct Parquet<W: Write + Send> {
    file: SerializedFileWriter<W>,
    /// Each column's values, and for each row whether it has one.
    group: Vec<(Values, Vec<i16>)>,
    most_rows: usize,
}

impl<W: Write + Send> Parquet<W> {
    pub fn new(columns: &[Column], out: W) -> Result<Self> {
        Self::in_groups_of(GROUP, columns, out)
    }

    pub fn in_groups_of(most_rows: usize, columns: &[Column], out: W) -> Result<Self> {
        let declare = |Column { name, kind }: &Column| match kind {
            Type::Text => (format!("optional binary {name} (STRING);"), Values::Texts(Vec::new())),
            Type::Count => (format!("optional int64 {name};"), Values::Integers(Vec::new())),
            Type::Number => (format!("optional double {name};"), Values::Numbers(Vec::new())),
            Type::Time => (
                format!("optional int64 {name} (TIMESTAMP(MICROS,true));"),
                Values::Integers(Vec::new()),
            ),
        };
        let (fields, group): (String, Vec<_>) = columns
            .iter()
            .map(declare)
            .map(|(field, values)| (field, (values, Vec::new())))
            .unzip();
        let schema = parse_message_type(&format!("message iolens {{ {fields} }}"))?;
        let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
        Ok(Self {
            file: SerializedFileWriter::new(out, Arc::new(schema), Arc::new(properties))?,
            group,
            most_rows,
        })
    }

    fn write_group(&mut self) -> Result<()> {
        let mut group = self.file.next_row_group()?;
        for (values, present) in &mut self.group {
            let mut column = group.next_column()?.context("the schema lacks a column")?;
            let levels = std::mem::take(present);
            let levels = Some(&levels[..]);
            match values {
                Values::Texts(all) => {
                    column.typed::<ByteArrayType>().write_batch(&std::mem::take(all), levels, None)
                }
                Values::Integers(all) => {
                    column.typed::<Int64Type>().write_batch(&std::mem::take(all), levels, None)
                }
                Values::Numbers(all) => {
                    column.typed::<DoubleType>().write_batch(&std::mem::take(all), levels, None)
                }
            }?;
            column.close()?;
        }
        Ok(group.close().map(drop)?)
    }

    fn rows(&self) -> usize {
        self.group.first().map_or(0, |(_, present)| present.len())
    }
}

impl<W: Write + Send> Sink for Parquet<W> {
    fn row(&mut self, row: &[Value]) -> Result<()> {
        for ((values, present), value) in self.group.iter_mut().zip(row) {
            present.push(
                (!matches!(value, Value::Count(None) | Value::Number(None) | Value::Unknown))
                    .into(),
            );
            match (values, *value) {
                (Values::Texts(all), Value::Text(text)) => {
                    // Most names are those of the row before, whose copy can be shared.
                    let same = all.last().filter(|last| last.data() == text.as_bytes()).cloned();
                    all.push(same.unwrap_or_else(|| text.into()));
                }
                (Values::Integers(all), Value::Time(micros)) => all.push(micros),
                (Values::Integers(all), Value::Count(count)) => {
                    all.extend(count.map(|it| it.try_into().unwrap_or(i64::MAX)))
                }
                (Values::Numbers(all), Value::Number(number)) => all.extend(number),
                (_, Value::Unknown) => {}
                _ => bail!("{value:?} is not of its column's type"),
            }
        }
        if self.rows() == self.most_rows { self.write_group() } else { Ok(()) }
    }

    fn finish(mut self: Box<Self>) -> Result<()> {
        if self.rows() > 0 {
            self.write_group()?;
        }
        Ok(self.file.into_inner()?.flush()?)
    }
}

/// A failed write as itself, without the crate's wrapping.
pub fn plain_error(error: anyhow::Error) -> anyhow::Error {
    match error.downcast() {
        Ok(ParquetError::External(cause)) => match cause.downcast::<std::io::Error>() {
            Ok(cause) => (*cause).into(),
            Err(other) => ParquetError::External(other).into(),
        },
        Ok(other) => other.into(),
        Err(other) => other,
    }
}
