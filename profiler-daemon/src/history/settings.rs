//! What a site tells the history.

use std::{path::PathBuf, time::Duration};

use profiler_records::record::Tags;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Settings {
    /// Without it only runs are recorded.
    pub storage: Option<Storage>,
    /// The node's name. If it is empty, the host name at the time.
    pub node: String,
    pub cluster: String,
    pub tags: Tags,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Storage {
    pub folder: PathBuf,
    /// For when that is read-only.
    pub spare_folder: Option<PathBuf>,
    pub max_age: Duration,
    pub max_bytes: u64,
    /// Whether a site server waits for its records.
    pub is_sent: bool,
}
