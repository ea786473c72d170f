//! The configuration, turned into each module's settings.

use anyhow::ensure;
use profiler_net::{credentials::Files, munge::Munge};

use super::{
    history::{History, slurms_cluster},
    keys::Config,
    producer::{Method, Producer},
    scope,
};
use crate::{
    history::{self, Storage},
    http, identity,
    ldms::{self, Access, Auth, Ownership, Secret},
    probe, sampler, sender,
};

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
            mounts: self.mount_filter().through_links(),
            vouched_fstypes: self.cache.fstypes.clone(),
            file_names: self.history.file_names,
            gpus: self.gpus.settings(),
            max_series: self.limits.series,
            keep_finished: self.limits.keep_finished,
        };
        sampler::Settings { probe: self.probe_settings(), tuning }
    }

    pub fn web_files(&self) -> anyhow::Result<Files> {
        self.web.files(self.http)
    }

    pub fn http_settings(&self) -> http::Settings {
        http::Settings { all_buckets: self.metrics.all_buckets, ..Default::default() }
    }

    pub fn history_settings(&self) -> history::Settings {
        let History { enabled, max_age, max_size, ref cluster, .. } = self.history;
        let cluster =
            if cluster.is_empty() { slurms_cluster().unwrap_or_default() } else { cluster.clone() };
        let storage = Storage {
            folder: self.state_dir.clone(),
            spare_folder: Some(self.socket.with_file_name("history")),
            max_age,
            max_bytes: max_size,
            is_sent: self.site.url.is_some(),
        };
        let (node, tags) = (self.producer.name.clone(), self.tag.iter().cloned().collect());
        history::Settings { storage: enabled.then_some(storage), node, cluster, tags }
    }

    pub fn sender_settings(&self) -> anyhow::Result<Option<sender::Settings>> {
        ensure!(
            self.history.enabled || self.site.url.is_none(),
            "records are sent from the history, which is off; set `enabled = true` under [history], or no `url` under [site]"
        );
        self.site.settings(self.munge())
    }

    pub fn munge(&self) -> Munge {
        Munge::new((!self.munge_socket.is_empty()).then(|| self.munge_socket.clone().into()))
    }

    /// Whether LDMS shows a user only the sets of their own jobs.
    pub fn ldms_hides_sets(&self) -> bool {
        self.producer.auth == Method::Munge
    }

    pub fn follows_host_name(&self) -> bool {
        self.producer.name.is_empty()
    }

    pub fn ldms_settings(&self) -> anyhow::Result<(ldms::Settings, Access)> {
        let Producer { component_id, sampler_ops, extra_sets, uid, gid, perm, .. } =
            self.producer.clone();
        let host = if self.follows_host_name() {
            identity::host_name()
        } else {
            self.producer.name.clone()
        };
        let ownership = Ownership { uid, gid, mode: perm.0, by_user: self.ldms_hides_sets() };
        let aggregators = self.producer.aggregator_accounts.iter().map(|it| it.0).collect();
        let access = Access { auth: self.ldms_auth()?, aggregators, ..Access::default() };
        Ok((ldms::Settings { host, component_id, sampler_ops, extra_sets, ownership }, access))
    }

    fn ldms_auth(&self) -> anyhow::Result<Auth> {
        let Producer { auth, secret_file, allow_unauthenticated, .. } = &self.producer;
        // A secret that is silently unused would leave the port open.
        ensure!(
            (*auth == Method::Ovis) != secret_file.as_os_str().is_empty(),
            r#"`auth = "ovis"` and `secret_file` go together; set both under [producer], or neither"#
        );
        Ok(match auth {
            Method::None => {
                ensure!(
                    *allow_unauthenticated || self.ldms.ip().to_canonical().is_loopback(),
                    "anyone who reaches {} could read every LDMS set; under [producer], set `auth` \
                     to \"munge\" or \"ovis\", or `allow_unauthenticated = true`",
                    self.ldms
                );
                Auth::None
            }
            Method::Ovis => Auth::Ovis(Secret::read(secret_file)?),
            Method::Munge => Auth::Munge(self.munge()),
        })
    }
}
