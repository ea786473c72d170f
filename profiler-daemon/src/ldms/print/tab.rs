//! `-f tab`: columns under headings that begin with `#`.

use std::io::{self, Write};

use profiler_records::text::terminal::inert;

use super::{
    format::{Format, Listing, Reading, age, info, names, place, seconds},
    value,
};
use crate::ldms::wire::directory::Entry;

const HEADINGS: &str = "schema\tinstance\tflags\tmsize\tdsize\thsize\tuid\tgid\tperm\tupdate\t\
    duration\tage_seconds\tage_intervals\tinfo";

pub struct Tab;

impl Format for Tab {
    fn listing(&mut self, out: &mut dyn Write, listing: &Listing) -> io::Result<()> {
        let &Listing { host, address, entries, verbosity, long, .. } = listing;
        if verbosity == 0 {
            if long || entries.is_empty() {
                return Ok(());
            }
            writeln!(out, "#instance")?;
            return names(out, entries);
        }
        if verbosity > 1 {
            writeln!(out, "#hostname\t{}\tport\ttransport", listing.address_key())?;
            writeln!(out, "{}\t{}\t{}\tsock", inert(host), address.ip(), address.port())?;
        }
        writeln!(out, "#{}{HEADINGS}", if verbosity > 1 { "schema_digest\t" } else { "" })?;
        for entry in entries {
            if verbosity > 1 {
                write!(out, "{}\t", inert(&entry.digest))?;
            }
            let texts = [&entry.schema, &entry.name, &entry.flags].map(inert).join("\t");
            let Entry { meta_size, data_size, heap_size, .. } = entry;
            write!(out, "{texts}\t{meta_size}\t{data_size}\t{heap_size}\t")?;
            write!(out, "{}\t{}\t{}\t", entry.uid as i32, entry.gid as i32, inert(&entry.perm))?;
            let times = [entry.timestamp, entry.duration].map(seconds).join("\t");
            let (age, intervals) = age(entry);
            writeln!(out, "{times}\t{age:.3}\t{intervals}\t{}", info(entry))?;
        }
        if entries.is_empty() {
            return Ok(());
        }
        let [meta, data, both] = listing.totals();
        writeln!(out, "#total_sets\tmeta_data_kb\tdata_kb\tmemory_kb")?;
        writeln!(out, "{}\t{meta:.2}\t {data:.2}\t{both:.2}", entries.len())
    }

    fn set(&mut self, out: &mut dyn Write, _: &Entry, reading: &Reading) -> io::Result<()> {
        let (set, pushed) = (reading.set, u8::from(reading.pushed));
        writeln!(out, "#instance\tconsistent\tupdate\tupdate.usec\tpush\tlast_push")?;
        write!(out, "{}\t{}\t{}\t", inert(set.name), u8::from(set.consistent), reading.date()?)?;
        writeln!(out, "{}\t{pushed}\t{pushed}", set.time.usec)?;
        if !set.metrics.is_empty() {
            writeln!(out, "#type\tkind\tname\tvalue\tunit")?;
        }
        for metric in &set.metrics {
            let name = inert(metric.label.name);
            write!(out, "{}\t{}\t{name}\t", place(metric), metric.kind.name())?;
            value::write(out, &metric.value)?;
            if let Some(unit) = metric.label.unit {
                write!(out, "\t{}", inert(unit))?;
            }
            writeln!(out)?;
        }
        Ok(())
    }
}
