//! Open descriptors.

use std::fs;

use profiler_records::record::usage::DESCRIPTORS;

use crate::gauges::source::{Reading, Subject};

pub fn read(subject: &Subject) -> Vec<Reading> {
    // Without a process there is nothing to show, which is not the same as none.
    let sum = subject.pids.iter().filter_map(count).reduce(|sum, more| sum + more);
    Vec::from_iter(sum.map(|sum| Reading::new(DESCRIPTORS, sum)))
}

fn count(pid: &u32) -> Option<u64> {
    let folder = format!("/proc/{pid}/fd");
    // From Linux 6.2 on, the size is the count.
    match fs::metadata(&folder).ok()?.len() {
        0 => Some(fs::read_dir(folder).ok()?.count() as u64),
        count => Some(count),
    }
}
