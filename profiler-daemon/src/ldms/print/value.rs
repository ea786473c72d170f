//! One metric's value as text.

use std::io::{self, Write};

use profiler_records::text::terminal::inert;

use super::pad::right;
use crate::ldms::image::{Label, Scalar, Table, Value};

/// One huge cell must not pad every row to its size.
const MAX_COLUMN_WIDTH: usize = 1024;

pub fn write(out: &mut dyn Write, value: &Value) -> io::Result<()> {
    match value {
        Value::Scalar(scalar, bytes) => write!(out, "{}", scalar_text(*scalar, bytes)),
        Value::Array(scalar, bytes) => {
            for (index, bytes) in bytes.chunks_exact(scalar.size()).enumerate() {
                let comma = if index > 0 { "," } else { "" };
                match (scalar, bytes) {
                    (Scalar::U8, [byte]) => write!(out, "{comma}{byte:#04x}")?,
                    _ => write!(out, "{comma}{}", scalar_text(*scalar, bytes))?,
                }
            }
            Ok(())
        }
        Value::Text(text) => write!(out, "\"{}\"", inert(text)),
        Value::Timestamp(time) => write!(out, "{}.{:06}", time.sec, time.usec),
        Value::RecordType => write!(out, "LDMS_V_RECORD_TYPE"),
        Value::List(values) => list(out, values),
        Value::Records(records) => table(out, records),
    }
}

pub fn scalar_text(scalar: Scalar, bytes: &[u8]) -> String {
    let bits = bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
    match scalar {
        Scalar::Char => format!("'{}'", inert(bytes)),
        Scalar::U8 | Scalar::U16 | Scalar::U32 | Scalar::U64 => bits.to_string(),
        Scalar::S8 => (bits as i8).to_string(),
        Scalar::S16 => (bits as i16).to_string(),
        Scalar::S32 => (bits as i32).to_string(),
        Scalar::S64 => (bits as i64).to_string(),
        Scalar::F32 => float_text(f32::from_bits(bits as u32).into()),
        Scalar::D64 => float_text(f64::from_bits(bits)),
    }
}

/// C's `%f`.
fn float_text(number: f64) -> String {
    match (number.is_nan(), number.is_sign_negative()) {
        (true, true) => "-nan".into(),
        (true, false) => "nan".into(),
        (false, _) => format!("{number:.6}"),
    }
}

fn list(out: &mut dyn Write, values: &[Value]) -> io::Result<()> {
    write!(out, "[")?;
    for (index, value) in values.iter().enumerate() {
        let (open, close) = if matches!(value, Value::Array(..)) { ("[", "]") } else { ("", "") };
        write!(out, "{}{open}", if index > 0 { "," } else { "" })?;
        write(out, value)?;
        write!(out, "{close}")?;
    }
    writeln!(out, "]")
}

fn table(out: &mut dyn Write, table: &Table) -> io::Result<()> {
    let mut lines: Vec<Vec<String>> = vec![table.columns.iter().map(heading).collect()];
    for row in &table.rows {
        lines.push(row.iter().map(cell).collect::<io::Result<_>>()?);
    }
    let mut widths = vec![0; table.columns.len()];
    for line in &lines {
        for (width, cell) in widths.iter_mut().zip(line) {
            *width = cell.len().clamp(*width, MAX_COLUMN_WIDTH);
        }
    }
    for line in &lines {
        write!(out, "\n ")?;
        for (cell, &width) in line.iter().zip(&widths) {
            write!(out, " {}", right(cell, width))?;
        }
    }
    Ok(())
}

fn heading(label: &Label) -> String {
    match label.unit {
        Some(unit) if !unit.is_empty() => format!("{} ({})", inert(label.name), inert(unit)),
        _ => inert(label.name),
    }
}

fn cell(value: &Value) -> io::Result<String> {
    let mut text = Vec::new();
    // As in `ldms_ls`, a table does not show lists or tables within it.
    if !matches!(value, Value::List(_) | Value::Records(_)) {
        write(&mut text, value)?;
    }
    Ok(String::from_utf8_lossy(&text).into_owned())
}
