//! Directories and sets as text, byte for byte as `ldms_ls` 4.5.3 prints them, trailing spaces too.
//!
//! The exception is a producer's control characters, which are escaped.

mod pad;
mod value;

use std::io::{self, Write};

use jiff::tz::TimeZone;

use self::pad::{left, right};
use super::{
    image::{DecodedSet, Place},
    wire::directory::Entry,
};
use crate::terminal::inert;

/// The heading and width of each column of the verbose listing.
const COLUMNS: [(&str, usize); 12] = [
    ("Schema", 14),
    ("Instance", 24),
    ("Flags", 6),
    ("Msize", 6),
    ("Dsize", 6),
    ("Hsize", 6),
    ("UID", 6),
    ("GID", 6),
    ("Perm", 10),
    ("Update", 17),
    ("Duration", 17),
    ("Info", 8),
];

pub fn names(out: &mut impl Write, entries: &[Entry]) -> io::Result<()> {
    entries.iter().try_for_each(|entry| writeln!(out, "{}", inert(&entry.name)))
}

/// The verbose listing. An empty one has no totals.
pub fn details(out: &mut impl Write, entries: &[Entry]) -> io::Result<()> {
    let rule = COLUMNS.map(|(_, width)| "-".repeat(width)).join(" ");
    writeln!(out, "{}\n{rule}", COLUMNS.map(|(heading, width)| left(heading, width)).join(" "))?;
    if entries.is_empty() {
        return Ok(());
    }
    entries.iter().try_for_each(|entry| detail(out, entry))?;
    let meta: u64 = entries.iter().map(|entry| u64::from(entry.meta_size)).sum();
    let data: u64 = entries.iter().map(|entry| u64::from(entry.data_size)).sum();
    let [meta, data, both] = [meta, data, meta + data].map(|bytes| bytes as f64 / 1000.0);
    writeln!(
        out,
        "{rule}\nTotal Sets: {}, Meta Data (kB): {meta:.2}, Data (kB) {data:.2}, Memory (kB): {both:.2}",
        entries.len()
    )
}

fn detail(out: &mut impl Write, entry: &Entry) -> io::Result<()> {
    write!(
        out,
        "{} {} {} {:6} {:6} {:6} {:6} {:6} {} ",
        left(&inert(&entry.schema), 14),
        left(&inert(&entry.name), 24),
        right(&inert(&entry.flags), 6),
        entry.meta_size,
        entry.data_size,
        entry.heap_size,
        entry.uid as i32,
        entry.gid as i32,
        right(&inert(&entry.perm), 10),
    )?;
    for time in [entry.timestamp, entry.duration] {
        write!(out, "{:10}.{:06} ", time.sec, time.usec)?;
    }
    for info in &entry.info {
        write!(out, "\"{}\"=\"{}\" ", inert(&info.key), inert(&info.value))?;
    }
    writeln!(out)
}

/// What stands between the verbose listing and the sets.
pub fn divider(out: &mut impl Write) -> io::Result<()> {
    writeln!(out, "\n{}\n", "=".repeat(71))
}

pub fn set(out: &mut impl Write, set: &DecodedSet, zone: &TimeZone) -> io::Result<()> {
    let time = jiff::Timestamp::from_second(set.time.sec.into()).map_err(io::Error::other)?;
    writeln!(
        out,
        "{}: {}, last update: {} [{}us] ",
        inert(set.name),
        if set.consistent { "consistent" } else { "inconsistent" },
        time.to_zoned(zone.clone()).strftime("%a %b %d %H:%M:%S %Y %z"),
        set.time.usec
    )?;
    for metric in &set.metrics {
        let place = if metric.place == Place::Data { 'D' } else { 'M' };
        write!(out, "{place} {:12} {} ", metric.kind.name(), left(&inert(metric.label.name), 42))?;
        value::write(out, &metric.value)?;
        if let Some(unit) = metric.label.unit {
            write!(out, " {}", inert(unit))?;
        }
        writeln!(out)?;
    }
    writeln!(out)
}

pub fn no_match(out: &mut impl Write) -> io::Result<()> {
    writeln!(out, "ldms_ls: No metric sets matched the given criteria")
}

pub fn lookup_failed(out: &mut impl Write, errno: u32) -> io::Result<()> {
    writeln!(out, "ldms_ls: Error {errno} looking up metric set.")
}

pub fn read_failed(out: &mut impl Write, status: u16) -> io::Result<()> {
    writeln!(out, "    Error {status:x} updating metric set.\n")
}
