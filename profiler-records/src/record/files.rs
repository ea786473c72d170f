//! The files of a run.

use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

/// The successful reads and writes of one file. An empty path stands for all that are not listed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileUse {
    /// As the program saw it.
    pub path: String,
    pub reads: u64,
    pub read_bytes: u64,
    pub writes: u64,
    pub write_bytes: u64,
    pub ns: u64,
    /// Calls that moved bytes from where the thread's last one had ended, or from the start of the file.
    pub sequential: u64,
    /// Calls that moved bytes from anywhere else. Some calls are neither: their place is not known.
    pub random: u64,
    /// Of the bytes read, those that did not come from the page cache.
    pub fetched_bytes: u64,
    /// The greatest that it had when it was read.
    pub size_bytes: u64,
}

/// Adds the counts, and keeps the path.
impl AddAssign<&Self> for FileUse {
    fn add_assign(&mut self, other: &Self) {
        self.reads += other.reads;
        self.read_bytes += other.read_bytes;
        self.writes += other.writes;
        self.write_bytes += other.write_bytes;
        self.ns = self.ns.saturating_add(other.ns);
        self.sequential += other.sequential;
        self.random += other.random;
        self.fetched_bytes += other.fetched_bytes;
        self.size_bytes = self.size_bytes.max(other.size_bytes);
    }
}
