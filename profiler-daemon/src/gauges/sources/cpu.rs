//! A cgroup's CPU time. What has no cgroup, or has lost it, gets that of its processes from the meter.

use profiler_records::record::usage::CPU_NS;

use crate::gauges::source::{Reading, Subject, number};

pub fn read(subject: &Subject) -> Vec<Reading> {
    let ns = (subject.read("cpu.stat", |text| Some(number(text, "usage_usec ")? * 1000)))
        .or_else(|| subject.read_number("cpuacct.usage"));
    let most_per_ns = Some(subject.cpus.into());
    Vec::from_iter(ns.map(|ns| Reading {
        is_nested: true,
        most_per_ns,
        ..Reading::new(CPU_NS, ns)
    }))
}
