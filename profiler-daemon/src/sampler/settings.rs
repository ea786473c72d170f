//! What a site tells the sampler.

use std::time::Duration;

use crate::{gpus, identity, probe};

#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    pub probe: probe::Settings,
    pub tuning: Tuning,
}

/// The settings that can change while the sampler runs.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Tuning {
    pub interval: Duration,
    pub identity: identity::Settings,
    pub mounts: identity::MountFilter,
    /// Filesystem types on which the site trusts the rule that tells the cache from storage.
    pub vouched_fstypes: Vec<String>,
    /// Whether records get the names of files and folders.
    pub file_names: bool,
    /// None if they are switched off.
    pub gpus: Option<gpus::Settings>,
    pub max_series: usize,
    /// How long a finished series stays.
    pub keep_finished: Duration,
}
