//! What a source of gauges is given, and what it gives.

use std::{
    cell::OnceCell,
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

use crate::increments::Inherited;

/// Reads its gauges. What cannot be read is left out.
pub type Source = fn(&Subject) -> Vec<Reading>;

/// One workload.
#[derive(Default)]
pub struct Subject<'a> {
    /// Its cgroup in each hierarchy that has it. Empty if it is known only by its processes.
    pub folders: &'a [PathBuf],
    pub pids: &'a [u32],
    /// Whether neither it nor a workload below it has a process.
    pub is_deserted: bool,
    pub inherited: Inherited,
    /// If it stands for a whole record, the cgroups whose limits hold for that.
    pub confined_by: Option<&'a [PathBuf]>,
    /// Whether those may not have been set yet.
    pub is_being_set_up: bool,
    /// Of a run: the process whose CPUs it inherits.
    pub caller: Option<u32>,
    /// Whether it stands for a whole record that has read from storage.
    pub has_fetched: bool,
    /// The node's.
    pub cpus: u32,
    pub memory_stat: OnceCell<Option<String>>,
}

/// An amount is all since the subject began, and the meter takes the differences.
/// `profiler_records::record::usage::is_amount` tells amounts from levels by their names.
#[derive(Debug, PartialEq, Eq)]
pub struct Reading {
    pub gauge: &'static str,
    pub value: u64,
    /// Whether it includes the workloads below, which are to be taken off so that records add up.
    pub is_nested: bool,
    /// The most that an amount can grow in a nanosecond. More was used before the record began.
    pub most_per_ns: Option<u64>,
}

impl Reading {
    pub fn new(gauge: &'static str, value: u64) -> Self {
        Self { gauge, value, is_nested: false, most_per_ns: None }
    }
}

impl Subject<'_> {
    /// What `parse` finds in the file of this name, in the first hierarchy where it finds anything.
    pub fn read(&self, name: &str, parse: impl Fn(&str) -> Option<u64>) -> Option<u64> {
        self.folders.iter().find_map(|folder| parse(&text(folder.join(name))?))
    }

    /// It costs more than all other files together, so it is read once.
    pub fn memory_stat(&self) -> Option<&str> {
        let read = || self.folders.iter().find_map(|folder| text(folder.join("memory.stat")));
        self.memory_stat.get_or_init(read).as_deref()
    }

    /// The same as [`Self::read`], for a file that holds one number.
    pub fn read_number(&self, name: &str) -> Option<u64> {
        self.read(name, |text| text.trim().parse().ok())
    }
}

/// The start of one of the kernel's small files, by a single read.
pub fn text(path: impl AsRef<Path>) -> Option<String> {
    let mut bytes = [0; 4096];
    let length = File::open(path).ok()?.read(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes[..length]).into_owned())
}

/// The number after `key`, at the start of a line.
pub fn number(text: &str, key: &str) -> Option<u64> {
    text.lines().find_map(|line| line.strip_prefix(key))?.split_whitespace().next()?.parse().ok()
}
