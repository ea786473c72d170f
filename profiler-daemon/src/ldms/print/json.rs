//! `-f json`. Where `ldms_ls` prints what is not JSON, as for records, this prints what is.

use std::io::{self, Write};

use super::{
    format::{Format, Listing, Reading, age, place, seconds},
    value::scalar_text,
};
use crate::ldms::{
    image::{Scalar, Value},
    wire::directory::Entry,
};

#[derive(Default)]
pub struct Json {
    has_sets: bool,
}

impl Format for Json {
    fn listing(&mut self, out: &mut dyn Write, listing: &Listing) -> io::Result<()> {
        let &Listing { host, address, entries, verbosity, long, .. } = listing;
        write!(out, "{{")?;
        if verbosity > 1 {
            let (host, key) = (string(host), listing.address_key());
            write!(out, r#""source":{{"hostname":{host},"{key}":"{}","#, address.ip())?;
            write!(out, r#""port":{},"transport":"sock"}},"#, address.port())?;
        }
        write!(out, r#""sets":"#)?;
        let listed = if long && verbosity == 0 { &[] } else { entries };
        array(out, listed, |out, entry| match verbosity {
            0 => write!(out, r#"{{"instance":{}}}"#, string(&entry.name)),
            _ => detail(out, entry, verbosity > 1),
        })?;
        if verbosity > 0 && !entries.is_empty() {
            let [meta, data, both] = listing.totals();
            write!(out, r#","memory":{{"total_sets":{},"#, entries.len())?;
            write!(out, r#""meta_data_kb":{meta:.2},"data_kb":{data:.2},"memory_kb":{both:.6}}}"#)?;
        }
        Ok(())
    }

    fn set(&mut self, out: &mut dyn Write, entry: &Entry, reading: &Reading) -> io::Result<()> {
        let set = reading.set;
        // The entry of the reader's own copy, which is remote.
        let copy = Entry {
            flags: if set.consistent { "CR " } else { " R " }.into(),
            data_gn: set.generation,
            timestamp: set.time,
            duration: set.took,
            ..entry.clone()
        };
        let before = if self.has_sets { "," } else { r#","long_sets":["# };
        self.has_sets = true;
        let copy = visible(&serde_json::to_string(&copy)?);
        write!(out, r#"{before}{{"dir_info": {copy},"metrics":"#)?;
        array(out, &set.metrics, |out, metric| {
            let (place, kind, name) =
                (place(metric), metric.kind.name(), string(metric.label.name));
            write!(out, r#"{{"type":"{place}","kind":"{kind}","name":{name},"value":"#)?;
            value(out, &metric.value)?;
            if let Some(unit) = metric.label.unit {
                write!(out, r#","units":{}"#, string(unit))?;
            }
            write!(out, "}}")
        })?;
        write!(out, "}}")
    }

    fn end(&mut self, out: &mut dyn Write) -> io::Result<()> {
        write!(out, "{}}}", if self.has_sets { "]" } else { "" })
    }
}

fn detail(out: &mut dyn Write, entry: &Entry, digest: bool) -> io::Result<()> {
    write!(out, "{{")?;
    if digest {
        write!(out, r#""schema_digest":{},"#, string(&entry.digest))?;
    }
    let [schema, name, flags, perm] =
        [&entry.schema, &entry.name, &entry.flags, &entry.perm].map(string);
    let Entry { meta_size, data_size, heap_size, .. } = entry;
    let [update, duration] = [entry.timestamp, entry.duration].map(seconds);
    let (age, intervals) = age(entry);
    let info: Vec<_> =
        entry.info.iter().map(|it| format!("{}:{}", string(&it.key), string(&it.value))).collect();
    write!(out, r#""schema":{schema},"instance":{name},"flags":{flags},"#)?;
    write!(out, r#""meta_size":{meta_size},"data_size":{data_size},"heap_size":{heap_size},"#)?;
    write!(out, r#""uid":{},"gid":{},"perm":{perm},"#, entry.uid as i32, entry.gid as i32)?;
    write!(out, r#""update":"{update}","duration":{duration},"age_seconds":{age:.3},"#)?;
    write!(out, r#""age_intervals":{intervals},"info":{{{}}}}}"#, info.join(","))
}

fn value(out: &mut dyn Write, it: &Value) -> io::Result<()> {
    match it {
        Value::Scalar(Scalar::Char, text) | Value::Text(text) => write!(out, "{}", string(text)),
        Value::Scalar(scalar, bytes) => number(out, *scalar, bytes),
        Value::Array(scalar, bytes) => {
            array(out, bytes.chunks_exact(scalar.size()), |out, it| number(out, *scalar, it))
        }
        Value::Timestamp(time) => write!(out, "{}", seconds(*time)),
        Value::RecordType => write!(out, "null"),
        Value::List(values) => array(out, values, value),
        Value::Records(table) => array(out, &table.rows, |out, row| {
            write!(out, "{{")?;
            for (index, (label, cell)) in table.columns.iter().zip(row).enumerate() {
                write!(out, "{}{}:", if index > 0 { "," } else { "" }, string(label.name))?;
                value(out, cell)?;
            }
            write!(out, "}}")
        }),
    }
}

/// JSON has no infinity and no NaN.
fn number(out: &mut dyn Write, scalar: Scalar, bytes: &[u8]) -> io::Result<()> {
    let text = scalar_text(scalar, bytes);
    write!(out, "{}", if text.ends_with(|c: char| c.is_ascii_digit()) { &text } else { "null" })
}

fn array<T>(
    out: &mut dyn Write,
    items: impl IntoIterator<Item = T>,
    each: impl Fn(&mut dyn Write, T) -> io::Result<()>,
) -> io::Result<()> {
    write!(out, "[")?;
    for (index, item) in items.into_iter().enumerate() {
        write!(out, "{}", if index > 0 { "," } else { "" })?;
        each(out, item)?;
    }
    write!(out, "]")
}

fn string(text: impl AsRef<[u8]>) -> String {
    visible(&serde_json::Value::from(String::from_utf8_lossy(text.as_ref())).to_string())
}

/// Escapes the characters that JSON allows but that a terminal would act on, or not show.
fn visible(json: &str) -> String {
    let mut shown = String::new();
    for c in json.chars() {
        if c > '~' && c.escape_debug().len() > 1 {
            shown.extend(c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")));
        } else {
            shown.push(c);
        }
    }
    shown
}
