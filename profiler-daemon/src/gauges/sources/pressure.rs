//! The time in which some task of a cgroup waited for I/O.

use profiler_records::record::usage::IO_PRESSURE_NS;

use crate::gauges::source::{Reading, Subject};

pub fn read(subject: &Subject) -> Vec<Reading> {
    let ns = subject.read("io.pressure", |text| {
        let some = text.lines().find(|line| line.starts_with("some "))?;
        Some(some.rsplit_once("total=")?.1.parse::<u64>().ok()? * 1000)
    });
    Vec::from_iter(
        ns.map(|ns| Reading { most_per_ns: Some(1), ..Reading::new(IO_PRESSURE_NS, ns) }),
    )
}
