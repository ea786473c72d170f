//! Runs fio, whose own report gives the counts to expect.

use std::path::Path;

use serde_json::Value;

use super::Cgroup;

/// Calls and bytes, over all jobs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Report {
    pub reads: (u64, u64),
    pub writes: (u64, u64),
}

/// The files must exist at their full size: fio would lay them out with writes that it does not report.
pub fn run(cgroup: &Cgroup, folder: &Path, options: &str) -> Report {
    // The kernel's clock needs no calibration, and is the one that the probes read.
    let output = cgroup.run(
        folder,
        &format!("exec fio --output-format=json --clocksource=clock_gettime {options}"),
    );
    let report: Value =
        serde_json::from_str(&output).unwrap_or_else(|error| panic!("{error}:\n{output}"));
    let jobs = report["jobs"].as_array().unwrap();
    let sum = |op: &str, field: &str| jobs.iter().map(|job| job[op][field].as_u64().unwrap()).sum();
    let [reads, writes] = ["read", "write"].map(|op| (sum(op, "total_ios"), sum(op, "io_bytes")));
    Report { reads, writes }
}
