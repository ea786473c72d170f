//! Evicted pages of files that a cgroup fetched again.

use nix::unistd::{SysconfVar, sysconf};
use profiler_records::record::usage::REFAULT_BYTES;

use crate::gauges::source::{Reading, Subject, number};

pub fn read(subject: &Subject) -> Vec<Reading> {
    let bytes = subject.memory_stat().filter(|_| subject.has_fetched).and_then(bytes);
    Vec::from_iter(bytes.map(|bytes| Reading::new(REFAULT_BYTES, bytes)))
}

fn bytes(text: &str) -> Option<u64> {
    let keys = ["total_workingset_refault_file ", "workingset_refault_file "];
    let page_bytes = sysconf(SysconfVar::PAGE_SIZE).ok()?? as u64;
    Some(keys.into_iter().find_map(|key| number(text, key))? * page_bytes)
}
