//! The keys of the file, and their defaults.

use std::{net::SocketAddr, path::PathBuf, time::Duration};

use serde::Deserialize;

use super::{gpus, history, hooks, producer, scope, site, values, web, workloads};
use crate::{
    http, ldms,
    probe::{self, Attach},
};

/// Top-level keys are named as their flags are. `deploy/iolens.toml` describes every key.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    #[serde(deserialize_with = "values::address_key")]
    pub http: SocketAddr,
    #[serde(deserialize_with = "values::address_key")]
    pub ldms: SocketAddr,
    #[serde(deserialize_with = "values::path_key")]
    pub socket: PathBuf,
    #[serde(deserialize_with = "values::path_key")]
    pub(super) state_dir: PathBuf,
    #[serde(deserialize_with = "values::interval_key")]
    pub(super) interval: Duration,
    #[serde(deserialize_with = "values::attach_key")]
    pub(super) attach: Attach,
    #[serde(deserialize_with = "values::cgroups_key")]
    pub(super) cgroup: Vec<String>,
    #[serde(deserialize_with = "values::tags_key")]
    pub(super) tag: Vec<(String, String)>,
    /// Empty for munge's default.
    pub(super) munge_socket: String,
    pub(super) include: scope::Include,
    pub(super) exclude: scope::Exclude,
    pub(super) hooks: hooks::Hooks,
    pub(super) cache: hooks::Cache,
    #[serde(deserialize_with = "hooks::sites_key")]
    pub(super) probe: Vec<probe::Site>,
    pub(super) gpus: gpus::Gpus,
    pub(super) history: history::History,
    pub(super) limits: Limits,
    pub(super) metrics: Metrics,
    pub(super) producer: producer::Producer,
    pub(super) site: site::Site,
    pub(super) web: web::Web,
    pub(super) workloads: workloads::Workloads,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table, [limits]")]
pub struct Limits {
    #[serde(deserialize_with = "values::series_key")]
    pub(super) series: usize,
    #[serde(deserialize_with = "values::keep_key")]
    pub(super) keep_finished: Duration,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table, [metrics]")]
pub struct Metrics {
    pub(super) all_buckets: bool,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            http: ([127, 0, 0, 1], 9478).into(),
            ldms: ([127, 0, 0, 1], ldms::DEFAULT_PORT).into(),
            socket: http::DEFAULT_SOCKET.into(),
            state_dir: "/var/lib/iolens".into(),
            interval: Duration::from_secs(1),
            attach: Attach::Auto,
            cgroup: Vec::new(),
            tag: Vec::new(),
            munge_socket: String::new(),
            include: scope::Include::default(),
            exclude: scope::Exclude::default(),
            hooks: hooks::Hooks::default(),
            cache: hooks::Cache::default(),
            probe: Vec::new(),
            gpus: gpus::Gpus::default(),
            history: history::History::default(),
            limits: Limits::default(),
            metrics: Metrics::default(),
            producer: producer::Producer::default(),
            site: site::Site::default(),
            web: web::Web::default(),
            workloads: workloads::Workloads::default(),
        }
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self { series: 2000, keep_finished: Duration::from_secs(300) }
    }
}
