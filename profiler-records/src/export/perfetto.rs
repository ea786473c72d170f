//! Records in Chrome's trace format, which Perfetto opens. Each record is a process.

use std::{
    collections::BTreeMap,
    io::{self, Write},
};

use serde_json::{Value, json};

use super::{gpus, selection::Selection};
use crate::{
    analysis::readings,
    counts::Class,
    record::{MemoryMeasure, Micros, Record},
    text::time::seconds,
};

pub struct Trace<W> {
    out: W,
    /// That of the record at hand.
    pid: u32,
    separator: &'static str,
}

impl<W: Write> Trace<W> {
    pub fn new(mut out: W) -> io::Result<Self> {
        write!(out, r#"{{"displayTimeUnit":"ms","traceEvents":["#)?;
        Ok(Self { out, pid: 0, separator: "" })
    }

    pub fn finish(mut self) -> io::Result<()> {
        writeln!(self.out, "\n]}}")?;
        self.out.flush()
    }

    fn event(&mut self, mut event: Value) -> io::Result<()> {
        (event["pid"], event["tid"]) = (self.pid.into(), self.pid.into());
        write!(self.out, "{}\n{event}", std::mem::replace(&mut self.separator, ","))
    }

    fn counter(&mut self, name: &str, time_us: Micros, value: f64) -> io::Result<()> {
        self.event(json!({"ph": "C", "name": name, "ts": time_us, "args": {"value": value}}))
    }

    pub fn add(&mut self, record: &Record, selection: &Selection) -> io::Result<()> {
        self.pid += 1;
        let header = &record.header;
        let title = format!("{} {} on {}", header.kind.name(), header.name, header.node.name);
        for (what, name) in [("process_name", &*title), ("thread_name", "phases")] {
            self.event(json!({"ph": "M", "name": what, "args": {"name": name}}))?;
        }
        let gaps = record.gaps.iter().map(|gap| ("(not counted)", gap.start_us, gap.end_us));
        for (name, start_us, end_us) in slices(record).into_iter().chain(gaps) {
            let start_us = start_us.max(selection.since_us.unwrap_or(start_us));
            let lasts = end_us.min(selection.until_us.unwrap_or(end_us)) - start_us;
            if lasts > 0 {
                self.event(
                    json!({"ph": "X", "cat": "phase", "name": name, "ts": start_us, "dur": lasts}),
                )?;
            }
        }
        self.counters(record, selection)
    }

    fn counters(&mut self, record: &Record, selection: &Selection) -> io::Result<()> {
        // For each counter that is not zero, the end of the point that gave its value.
        let mut ends = BTreeMap::<String, Micros>::new();
        let is_needed = record.header.memory_measure == MemoryMeasure::Needed;
        let memory = if is_needed { "memory bytes" } else { "gross memory bytes" };
        for point in record.points.iter().filter(|point| selection.has(point.start_us)) {
            let mut amounts = BTreeMap::<_, u64>::new();
            for flow in &point.flows {
                let (what, amount) = match flow.key.op.class() {
                    Some(Class::Read) => ("read bytes/s", flow.bytes),
                    Some(Class::Write) => ("written bytes/s", flow.bytes),
                    Some(Class::Fault) => ("faults/s", flow.calls),
                    Some(Class::Metadata) => ("metadata calls/s", flow.calls),
                    _ => ("other calls/s", flow.calls),
                };
                let mount = &record.mount(&flow.key).path;
                *amounts.entry(format!("{mount} {what}")).or_default() += amount;
            }
            for (name, end_us) in std::mem::take(&mut ends) {
                if end_us < point.start_us || !amounts.contains_key(&name) {
                    self.counter(&name, end_us, 0.0)?;
                }
            }
            for (name, amount) in amounts {
                self.counter(
                    &name,
                    point.start_us,
                    amount as f64 / seconds(point.end_us - point.start_us),
                )?;
                ends.insert(name, point.end_us);
            }
        }
        for it in readings::of(record).into_iter().filter(|it| selection.has(it.start_us)) {
            let levels =
                [it.memory_bytes, it.cache_bytes, it.descriptors].map(|level| Some(level? as f64));
            let names = [memory, "cache bytes", "descriptors", "busy CPUs"];
            for (name, value) in names.into_iter().zip(levels.into_iter().chain([it.cpus])) {
                value.map(|value| self.counter(name, it.start_us, value)).transpose()?;
            }
        }
        for (name, time_us, value) in gpus::counters(record, |time_us| selection.has(time_us)) {
            self.counter(name, time_us, value)?;
        }
        ends.into_iter().try_for_each(|(name, end_us)| self.counter(&name, end_us, 0.0))
    }
}

/// The phases, each before its parts and lasting as long as they follow one another.
fn slices(record: &Record) -> Vec<(&str, Micros, Micros)> {
    let mut all = Vec::<(&str, Micros, Micros)>::new();
    // Where in `all` the slices are that the last span lay in, from the outermost.
    let mut open = Vec::<usize>::new();
    for span in record.spans() {
        let name = &record.phases[span.phase as usize];
        let levels = name.match_indices('/').map(|(at, _)| &name[..at]).chain([&**name]);
        let mut now = Vec::new();
        for (depth, level) in
            levels.map(|it| if it.is_empty() { "(unmarked)" } else { it }).enumerate()
        {
            let at = open.get(depth).copied().filter(|&at| all[at].0 == level).unwrap_or(all.len());
            all.resize(all.len().max(at + 1), (level, span.start_us, 0));
            all[at].2 = span.end_us;
            now.push(at);
        }
        open = now;
    }
    all
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        counts::Op,
        record::testing::{SECOND, START, calls},
    };

    #[test]
    fn phases_nest_and_a_rate_falls_to_zero_in_a_pause() {
        let mut record = Record::of_job("1", "a");
        for (phase, bytes) in [("a/x", 100), ("a/y", 0), ("b", 300), ("a/x", 500)] {
            record.mark(phase);
            record.second(&[(Op::Write, calls(Op::Write, 1, bytes, 1))][..usize::from(bytes > 0)]);
        }
        let mut text = Vec::new();
        let mut trace = Trace::new(&mut text).unwrap();
        trace.add(&record, &Selection::default()).and_then(|()| trace.finish()).unwrap();

        let trace: Value = serde_json::from_slice(&text).unwrap();
        let of = |kind: &str, show: fn(&Value) -> String| {
            let events =
                trace["traceEvents"].as_array().unwrap().iter().filter(|it| it["ph"] == kind);
            Vec::from_iter(events.map(|it| {
                format!("{}:{}", (it["ts"].as_i64().unwrap() - START) / SECOND, show(it))
            }))
            .join(" ")
        };
        let slice = |it: &Value| {
            format!("{}+{}", it["name"].as_str().unwrap(), it["dur"].as_i64().unwrap() / SECOND)
        };
        assert_eq!(of("X", slice), "0:a+2 0:a/x+1 1:a/y+1 2:b+1 3:a+1 3:a/x+1");
        assert_eq!(
            of("C", |it| it["args"]["value"].to_string()),
            "0:100.0 1:0.0 2:300.0 3:500.0 4:0.0"
        );
    }
}
