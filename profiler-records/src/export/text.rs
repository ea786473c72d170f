//! Tables as CSV and as JSON.

use std::{borrow::Cow, io::Write};

use anyhow::Result;
use jiff::Timestamp;

use super::sink::{Column, Sink, Value};
use crate::record::Micros;

/// Always with six decimals, since pandas takes a column's format from its first value.
fn time(micros: Micros) -> String {
    format!("{:.6}", Timestamp::from_microsecond(micros).unwrap_or_default())
}

pub struct Csv<W>(W);

impl<W: Write> Csv<W> {
    pub fn new(columns: &[Column], mut out: W) -> Result<Self> {
        writeln!(out, "{}", Vec::from_iter(columns.iter().map(|column| column.name)).join(","))?;
        Ok(Self(out))
    }
}

/// A spreadsheet would take some beginnings for a formula, also after blanks. An apostrophe stops that.
/// Text is quoted if it holds what any spreadsheet might split at.
fn field(text: &str) -> Cow<'_, str> {
    let is_formula =
        text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@']);
    if !is_formula && !text.contains([',', ';', '"', '\t', '\r', '\n']) {
        return text.into();
    }
    format!("\"{}{}\"", if is_formula { "'" } else { "" }, text.replace('"', "\"\"")).into()
}

impl<W: Write> Sink for Csv<W> {
    fn row(&mut self, row: &[Value]) -> Result<()> {
        for (at, value) in row.iter().enumerate() {
            let comma = if at == 0 { "" } else { "," };
            match *value {
                Value::Text(text) => write!(self.0, "{comma}{}", field(text)),
                Value::Count(Some(count)) => write!(self.0, "{comma}{count}"),
                // With a point even if it is whole, or a reader may guess the column's type wrongly.
                Value::Number(Some(number)) => write!(self.0, "{comma}{number:?}"),
                Value::Time(micros) => write!(self.0, "{comma}{}", time(micros)),
                Value::Count(None) | Value::Number(None) | Value::Unknown => {
                    write!(self.0, "{comma}")
                }
            }?;
        }
        Ok(writeln!(self.0)?)
    }

    fn finish(mut self: Box<Self>) -> Result<()> {
        Ok(self.0.flush()?)
    }
}

/// A list with one object on each line.
pub struct Json<W> {
    out: W,
    names: Vec<&'static str>,
    separator: &'static str,
}

impl<W: Write> Json<W> {
    pub fn new(columns: &[Column], mut out: W) -> Result<Self> {
        write!(out, "[")?;
        Ok(Self { out, names: columns.iter().map(|column| column.name).collect(), separator: "" })
    }
}

impl<W: Write> Sink for Json<W> {
    fn row(&mut self, row: &[Value]) -> Result<()> {
        writeln!(self.out, "{}", std::mem::replace(&mut self.separator, ","))?;
        for (at, (name, value)) in self.names.iter().zip(row).enumerate() {
            let value: serde_json::Value = match *value {
                Value::Text(text) => text.into(),
                Value::Count(count) => count.into(),
                Value::Number(number) => number.into(),
                Value::Time(micros) => time(micros).into(),
                Value::Unknown => serde_json::Value::Null,
            };
            write!(self.out, "{}\"{name}\":{value}", if at == 0 { "{" } else { "," })?;
        }
        Ok(write!(self.out, "}}")?)
    }

    fn finish(mut self: Box<Self>) -> Result<()> {
        writeln!(self.out, "\n]")?;
        Ok(self.out.flush()?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_never_a_formula_and_never_two_fields() {
        for (name, written) in [
            ("/scratch/a-b", "/scratch/a-b"),
            ("=1+1", "\"'=1+1\""),
            ("+1", "\"'+1\""),
            (" -1", "\"' -1\""),
            ("@SUM(A1)", "\"'@SUM(A1)\""),
            ("a;=b", "\"a;=b\""),
            ("a,\"b\"\n", "\"a,\"\"b\"\"\n\""),
        ] {
            assert_eq!(field(name), written);
        }
    }
}
