//! The few lines that `iolens run` prints when the command has ended.

use std::collections::BTreeSet;

use profiler_records::{
    analysis::Report,
    record::{Record, Totals},
    text::{
        format::{bytes, duration},
        terminal::inert,
    },
};

pub fn of(record: &Record) -> Vec<String> {
    let Totals { reads, read_bytes, writes, write_bytes, metadata_calls, io_ns, .. } =
        record.summary().totals;
    let seconds = (record.header.end_us - record.header.start_us) as f64 / 1e6;
    let [read, written] = [read_bytes, write_bytes].map(|it| bytes(it as f64));
    let (elapsed, inside) = (duration(seconds), duration(io_ns as f64 / 1e9));
    let ending = |number: u64| if number == 1 { "" } else { "s" };
    let calls = |number, kind| format!("{number} {kind}{}", ending(number));
    let mut lines = vec![format!(
        "{elapsed} elapsed, {inside} in I/O: read {read} in {}, wrote {written} in {}, {}",
        calls(reads, "call"),
        calls(writes, "call"),
        calls(metadata_calls, "metadata call")
    )];
    let Report { findings, lacks, tables, .. } = Report::of(record);
    lines.extend(tables.files.first().filter(|it| !it.is_rest).map(|it| {
        let time = duration(it.work.ns() as f64 / 1e9);
        format!("costliest file: {}, with {time} in I/O", inert(&it.own.path))
    }));
    lines.extend(lacks.iter().map(|lack| format!("incomplete: {lack}")));
    let titles = BTreeSet::from_iter(findings.iter().map(|it| it.kind.title().to_lowercase()));
    lines.extend(
        (!titles.is_empty()).then(|| format!("found {}", Vec::from_iter(titles).join(", "))),
    );
    lines
}
