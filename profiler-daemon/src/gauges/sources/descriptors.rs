//! Open descriptors.

use std::fs;

use profiler_records::record::usage::DESCRIPTORS;

use crate::gauges::source::{Reading, Subject};

pub fn read(subject: &Subject) -> Vec<Reading> {
    // After a command's end there is nothing to show, which is not the same as none.
    if subject.folders.is_empty() && subject.pids.is_empty() {
        return Vec::new();
    }
    vec![Reading::new(DESCRIPTORS, subject.pids.iter().filter_map(count).sum())]
}

fn count(pid: &u32) -> Option<u64> {
    let folder = format!("/proc/{pid}/fd");
    // From Linux 6.2 on, the size is the count.
    match fs::metadata(&folder).ok()?.len() {
        0 => Some(fs::read_dir(folder).ok()?.count() as u64),
        count => Some(count),
    }
}
