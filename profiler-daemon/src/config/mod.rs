//! The daemon's configuration: the defaults, overridden by a TOML file, overridden by flags.

mod changes;
mod file;
mod flags;
mod history;
mod hooks;
mod producer;
mod scope;
mod values;
mod web;
mod workloads;

use std::{net::SocketAddr, path::PathBuf, time::Duration};

pub use flags::Flags;
use serde::Deserialize;
pub use values::tag;

use crate::{
    http, identity,
    probe::{self, Attach},
    sampler,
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
    state_dir: PathBuf,
    #[serde(deserialize_with = "values::interval_key")]
    interval: Duration,
    #[serde(deserialize_with = "values::attach_key")]
    attach: Attach,
    #[serde(deserialize_with = "values::cgroups_key")]
    cgroup: Vec<String>,
    #[serde(deserialize_with = "values::tags_key")]
    tag: Vec<(String, String)>,
    /// Empty for munge's default.
    munge_socket: String,
    include: scope::Include,
    exclude: scope::Exclude,
    hooks: hooks::Hooks,
    cache: hooks::Cache,
    #[serde(deserialize_with = "hooks::sites_key")]
    probe: Vec<probe::Site>,
    history: history::History,
    limits: Limits,
    metrics: Metrics,
    producer: producer::Producer,
    web: web::Web,
    workloads: workloads::Workloads,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table, [limits]")]
struct Limits {
    #[serde(deserialize_with = "values::series_key")]
    series: usize,
    #[serde(deserialize_with = "values::keep_key")]
    keep_finished: Duration,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table, [metrics]")]
struct Metrics {
    all_buckets: bool,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            http: ([127, 0, 0, 1], 9478).into(),
            ldms: ([127, 0, 0, 1], 10444).into(),
            socket: http::socket::DEFAULT_PATH.into(),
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
            history: history::History::default(),
            limits: Limits::default(),
            metrics: Metrics::default(),
            producer: producer::Producer::default(),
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

impl Config {
    pub fn probe_settings(&self) -> probe::Settings {
        probe::Settings {
            attach: self.attach,
            cgroups: self.cgroup.clone(),
            excluded_cgroups: self.exclude.cgroups.clone(),
            special_files: self.mount_filter().special_files(),
            disabled: self.hooks.disabled.clone(),
            sites: self.probe.clone(),
        }
    }

    fn mount_filter(&self) -> identity::MountFilter {
        scope::mount_filter(&self.include, &self.exclude)
    }

    pub fn identity_settings(&self) -> identity::Settings {
        self.workloads.settings()
    }

    pub fn sampler_settings(&self) -> sampler::Settings {
        let tuning = sampler::Tuning {
            interval: self.interval,
            identity: self.identity_settings(),
            mounts: self.mount_filter(),
            vouched_fstypes: self.cache.fstypes.clone(),
            max_series: self.limits.series,
            keep_finished: self.limits.keep_finished,
        };
        sampler::Settings { probe: self.probe_settings(), tuning }
    }

    pub fn web_files(&self) -> anyhow::Result<http::access::Files> {
        self.web.files(self.http)
    }

    pub fn http_settings(&self) -> http::Settings {
        http::Settings { all_buckets: self.metrics.all_buckets }
    }
}
