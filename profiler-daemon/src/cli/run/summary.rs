//! The few lines that `iolens run` prints when the command has ended.

use profiler_records::{
    analysis::{BRIEF_LINES, Report, brief},
    record::{Record, Totals},
    text::{
        format::{bytes, duration},
        terminal::inert,
    },
};

pub fn of(record: &Record) -> Vec<String> {
    let report = Report::of(record);
    // These two follow, and the line that names the profile.
    let mut lines = brief(&report, BRIEF_LINES - 3);
    let Totals { reads, read_bytes, writes, write_bytes, metadata_calls, .. } =
        record.summary().totals;
    let [read, written] = [read_bytes, write_bytes].map(|it| bytes(it as f64));
    let ending = |number: u64| if number == 1 { "" } else { "s" };
    let calls = |number, kind| format!("{number} {kind}{}", ending(number));
    lines.push(format!(
        "read {read} in {}, wrote {written} in {}, {}",
        calls(reads, "call"),
        calls(writes, "call"),
        calls(metadata_calls, "metadata call")
    ));
    lines.extend(report.tables.files.first().filter(|it| !it.is_rest).map(|it| {
        let time = duration(it.work.ns() as f64 / 1e9);
        format!("costliest file: {}, with {time} in I/O", inert(&it.own.path))
    }));
    lines
}
