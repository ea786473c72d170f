//! The default format, for people.

use std::io::{self, Write};

use profiler_records::text::terminal::inert;

use super::{
    format::{Failure, Format, Listing, Reading, info, names, place},
    pad::{left, right},
    value,
};
use crate::ldms::wire::directory::Entry;

/// The heading and width of each column of the verbose listing. The first takes `-vv`.
const COLUMNS: [(&str, usize); 13] = [
    ("Schema Digest", 64),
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

pub struct Text;

impl Format for Text {
    fn listing(&mut self, out: &mut dyn Write, listing: &Listing) -> io::Result<()> {
        let &Listing { host, address, entries, verbosity, long, filtered } = listing;
        if verbosity > 1 {
            let kind = if address.is_ipv4() { "IP" } else { "IPv6" };
            writeln!(out, "Hostname    : {}\n{kind} Address  : {}", inert(host), address.ip())?;
            writeln!(out, "Port        : {}\nTransport   : sock", address.port())?;
        }
        if verbosity > 0 {
            details(out, listing)?;
        } else if !long {
            names(out, entries)?;
        }
        if entries.is_empty() && filtered {
            writeln!(out, "ldms_ls: No metric sets matched the given criteria")?;
        }
        if !entries.is_empty() && long && verbosity > 0 {
            writeln!(out, "\n{}\n", "=".repeat(71))?;
        }
        Ok(())
    }

    fn set(&mut self, out: &mut dyn Write, _: &Entry, reading: &Reading) -> io::Result<()> {
        writeln!(
            out,
            "{}: {}, last update: {} [{}us] {}",
            inert(reading.set.name),
            if reading.set.consistent { "consistent" } else { "inconsistent" },
            reading.date()?,
            reading.set.time.usec,
            if reading.pushed { "PUSH LAST " } else { "" },
        )?;
        for metric in &reading.set.metrics {
            let name = left(&inert(metric.label.name), 42);
            write!(out, "{} {:12} {name} ", place(metric), metric.kind.name())?;
            value::write(out, &metric.value)?;
            if let Some(unit) = metric.label.unit {
                write!(out, " {}", inert(unit))?;
            }
            writeln!(out)?;
        }
        writeln!(out)
    }

    fn failure(&mut self, out: &mut dyn Write, _: &Entry, why: Failure) -> io::Result<()> {
        match why {
            Failure::Lookup { errno } => {
                writeln!(out, "ldms_ls: Error {errno} looking up metric set.")
            }
            Failure::Read { status } => {
                writeln!(out, "    Error {status:x} updating metric set.\n")
            }
        }
    }
}

/// The verbose listing. An empty one has no totals.
fn details(out: &mut dyn Write, listing: &Listing) -> io::Result<()> {
    let digests = listing.verbosity > 1;
    let columns = COLUMNS.iter().skip((!digests).into());
    let (headings, rule): (Vec<_>, Vec<_>) =
        columns.map(|&(heading, width)| (left(heading, width), "-".repeat(width))).unzip();
    let rule = rule.join(" ");
    writeln!(out, "{}\n{rule}", headings.join(" "))?;
    if listing.entries.is_empty() {
        return Ok(());
    }
    for entry in listing.entries {
        if digests {
            write!(out, "{} ", left(&inert(&entry.digest), 64))?;
        }
        detail(out, entry)?;
    }
    let [meta, data, both] = listing.totals();
    writeln!(
        out,
        "{rule}\nTotal Sets: {}, Meta Data (kB): {meta:.2}, Data (kB) {data:.2}, Memory (kB): {both:.2}",
        listing.entries.len()
    )
}

fn detail(out: &mut dyn Write, entry: &Entry) -> io::Result<()> {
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
    writeln!(out, "{}", info(entry))
}
