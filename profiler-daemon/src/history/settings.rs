//! What a site tells the history.

use std::{path::PathBuf, time::Duration};

use profiler_records::record::Tags;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Settings {
    /// Without it only runs are recorded.
    pub storage: Option<Storage>,
    /// The node's name.
    pub node: String,
    pub cluster: String,
    pub tags: Tags,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Storage {
    pub folder: PathBuf,
    pub max_age: Duration,
    pub max_bytes: u64,
}
