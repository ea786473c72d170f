//! Reads what workloads use beside their I/O, from their cgroups and from `/proc`.

mod cgroup;
mod meter;
pub mod node;
mod process;
mod run_meter;

use std::{
    fs::File,
    io::Read,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

pub use self::{meter::Meter, process::Whereabouts, run_meter::RunMeter};
use profiler_records::record::NodeMemory;

use crate::identity::{self, Hierarchies};

/// What all meters share.
#[derive(Default)]
pub struct Gauges {
    hierarchies: Option<(Hierarchies, Instant)>,
    node_memory: Option<(Option<NodeMemory>, Instant)>,
}

impl Gauges {
    /// The cgroups of this path, that of v2 first.
    fn folders(&mut self, path: &str) -> Vec<PathBuf> {
        // A scheduler may mount its hierarchies after the daemon starts.
        self.hierarchies.take_if(|(_, found)| found.elapsed() > Duration::from_secs(10));
        let find = || (Hierarchies::find(identity::root()).unwrap_or_default(), Instant::now());
        let (hierarchies, _) = self.hierarchies.get_or_insert_with(find);
        // `(overflow)` is no path.
        hierarchies.folders(path).filter(|_| path.starts_with('/')).collect()
    }

    /// It is read once for each sample.
    pub fn node_memory(&mut self, sample: Instant) -> Option<NodeMemory> {
        self.node_memory.take_if(|(_, read)| *read != sample);
        self.node_memory.get_or_insert_with(|| (node::memory(), sample)).0
    }
}

/// The time between readings of something that has lasted `age`: often while it is young, when a
/// reading more or less matters, and seldom when it is old.
fn period(age: Duration, readings: u32, usual_seconds: u64) -> Duration {
    let usual = (age / readings).min(Duration::from_secs(usual_seconds));
    // A little less, since samples are not exactly an interval apart.
    usual.max(age / 360).min(Duration::from_secs(60)).mul_f32(0.98)
}

/// The start of one of the kernel's small files, by a single read.
fn text(path: impl AsRef<Path>) -> Option<String> {
    let mut bytes = [0; 4096];
    let length = File::open(path).ok()?.read(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes[..length]).into_owned())
}

/// The number after `key`, at the start of a line.
fn number(text: &str, key: &str) -> Option<u64> {
    text.lines().find_map(|line| line.strip_prefix(key))?.split_whitespace().next()?.parse().ok()
}
