//! Runs fio, whose own report gives the counts to expect.

use std::path::Path;

use serde_json::Value;

use super::{Cgroup, Run, command, scratch};

/// The kernel's clock needs no calibration, and is the one that the probes read.
const COMMON: [&str; 2] = ["--output-format=json", "--clocksource=clock_gettime"];

/// Calls and bytes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Report {
    pub reads: (u64, u64),
    pub writes: (u64, u64),
}

/// The files must exist at their full size: fio would lay them out with writes that it does not report.
pub fn run(cgroup: &Cgroup, folder: &Path, options: &str) -> Report {
    let common = COMMON.join(" ");
    reports(&cgroup.run(folder, &format!("exec fio {common} --group_reporting {options}")))[0]
}

/// Runs one job for each cgroup and its options, all at once. One fio starts them all, since it is
/// slow to load in a guest, and each moves to its cgroup before its first I/O.
pub fn run_each<'a>(jobs: impl Iterator<Item = (&'a Cgroup, String)>) -> Vec<Report> {
    let (mut fio, folder) = (command("fio", &COMMON), scratch());
    for (index, (cgroup, options)) in jobs.enumerate() {
        let members = cgroup.directory().join("cgroup.procs");
        fio.arg(format!("--name=job{index}"))
            .arg(format!("--exec_prerun=echo $PPID | tee {}", members.display()))
            .args(options.split_whitespace());
    }
    let report = folder.path().join("report");
    fio.arg("--output").arg(&report).current_dir(folder.path()).succeeds();
    reports(&std::fs::read_to_string(report).unwrap())
}

fn reports(output: &str) -> Vec<Report> {
    // Notes may come first.
    let json = &output[output.find("{\n").unwrap_or(0)..];
    let report: Value =
        serde_json::from_str(json).unwrap_or_else(|error| panic!("{error}:\n{output}"));
    let of_job = |job: &Value| {
        let [reads, writes] = ["read", "write"].map(|op| {
            (job[op]["total_ios"].as_u64().unwrap(), job[op]["io_bytes"].as_u64().unwrap())
        });
        Report { reads, writes }
    };
    report["jobs"].as_array().unwrap().iter().map(of_job).collect()
}
