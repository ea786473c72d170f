//! From the kernel's tokens to workloads and mounts.

use std::{collections::HashSet, mem::replace, sync::Arc};

use anyhow::Context;
use foldhash::HashMap;
use profiler_records::{
    blame::LEAST_LOAD,
    names::{Mount, OVERFLOW, UNKNOWN},
};

use super::{
    settings::Tuning,
    tokens::{Found, Tokens},
};
use crate::{
    identity::{self, Anchor, Filesystem, Lineage, MountFilter, Mounts, Naming, Workloads},
    increments::{Sample, Scope, Volume},
    probe::{Audience, Token, token},
    series::Survey,
    sighting::{MountSighting, OriginSighting},
    snapshot::TableUse,
};

/// A name is settled as late as can be, when its first counts arrive, to give lookups their time.
struct NamedOrigin {
    uid: u32,
    audience: Audience,
    serial: u64,
    task: Option<u32>,
    has_details: bool,
    /// Whether a record that it counts in has no cgroup of its own.
    lacks_cgroup: bool,
    lineage: Option<Lineage>,
    naming: Option<Naming>,
    scope: Option<Arc<Scope>>,
}

struct NamedMount {
    volume: Arc<Volume>,
    is_watched: bool,
}

pub struct Names {
    workloads: Workloads,
    host: Mounts,
    origins: Tokens<NamedOrigin>,
    last_serial: u64,
    /// Set whenever an origin gets its name.
    pub has_new_scope: bool,
    mounts: Tokens<NamedMount>,
    overflow: (Arc<Scope>, Arc<Volume>),
    unknown: (Arc<Scope>, Arc<Volume>),
}

pub enum Lookup {
    Named(Arc<Scope>, Arc<Volume>),
    LeftOut,
    /// Waiting could give a better name.
    NotYet,
}

impl Names {
    pub fn new(tuning: &Tuning) -> anyhow::Result<Self> {
        let stand_in = |serial, name| {
            let (mount, filesystem) = (Mount::new(name, "").into(), Filesystem::Unknown);
            (Scope::stand_in(serial, name).into(), Volume { serial, mount, filesystem }.into())
        };
        Ok(Self {
            workloads: Workloads::new(identity::root(), tuning.identity.clone()),
            host: Mounts::open(identity::root(), tuning.mounts.clone())
                .context("cannot read the host's mountinfo; mount /proc")?,
            origins: Tokens::new(),
            last_serial: 2,
            mounts: Tokens::new(),
            overflow: stand_in(1, OVERFLOW),
            unknown: stand_in(2, UNKNOWN),
            has_new_scope: false,
        })
    }

    /// Returns whether it is in a job, a container or a run, whose records have details.
    pub fn learn_origin(
        &mut self,
        token: Token,
        seen: OriginSighting,
        audience: Audience,
        from: Option<Lineage>,
    ) -> bool {
        let uid = seen.uid;
        self.last_serial += 1;
        self.origins.learn(token, uid, || {
            let task = identity::task_of(&seen.cgroups);
            let mut naming = self.workloads.begin(seen);
            self.workloads.adopt(&mut naming, from);
            NamedOrigin {
                uid,
                audience,
                serial: self.last_serial,
                task,
                has_details: audience.run.is_some()
                    || naming.is_job_or_container()
                    || naming.is_on_the_way(),
                lineage: naming.lineage(),
                lacks_cgroup: audience.run.is_some() || naming.is_known_by_namespace(),
                naming: Some(naming),
                scope: None,
            }
        });
        self.may_have_details(token)
    }

    /// Sessions and services get details once they load storage, so that a slow spell can be traced
    /// to their folders. Returns the origins that do so first in this sample.
    pub fn find_heavy(&mut self, sample: &Sample) -> Vec<Token> {
        let mut weights = HashMap::<u64, f64>::default();
        let is_plain =
            |it: &Scope| it.workload.job_id.is_empty() && it.workload.container.is_empty();
        for it in sample.increments.iter().filter(|it| is_plain(&it.scope)) {
            if let Some(demand) = it.demand().filter(|it| !it.is_idle()) {
                *weights.entry(it.scope.serial).or_default() += demand.weight();
            }
        }
        let least = LEAST_LOAD * (sample.end - sample.start).as_secs_f64().max(1.0);
        weights.retain(|_, weight| *weight >= least);
        if weights.is_empty() {
            return Vec::new();
        }
        let heavy = self.origins.iter_mut().filter(|(_, it)| weights.contains_key(&it.serial));
        heavy
            .filter_map(|(token, it)| (!replace(&mut it.has_details, true)).then_some(token))
            .collect()
    }

    pub fn lineage(&mut self, origin: Token) -> Option<Lineage> {
        if let Found::Value(it) = self.origins.find(origin) { it.lineage.clone() } else { None }
    }

    pub fn lacks_cgroup(&mut self, origin: Token) -> bool {
        matches!(self.origins.find(origin), Found::Value(NamedOrigin { lacks_cgroup: true, .. }))
    }

    pub fn may_have_details(&mut self, origin: Token) -> bool {
        match self.origins.find(origin) {
            Found::Value(origin) => origin.has_details,
            Found::NoRoom => false,
            Found::NotAnnounced => true,
        }
    }

    /// Returns whether the mount is watched.
    pub fn learn_mount(&mut self, token: Token, seen: &MountSighting) -> bool {
        self.last_serial += 1;
        self.mounts.learn(token, seen.uid, || {
            let (mount, filesystem) = (Arc::new(self.host.name(seen)), self.host.filesystem(seen));
            let is_watched = self.host.is_watched(&mount);
            NamedMount {
                is_watched,
                volume: Volume { serial: self.last_serial, mount, filesystem }.into(),
            }
        });
        !matches!(self.mounts.find(token), Found::Value(NamedMount { is_watched: false, .. }))
    }

    /// Returns the tokens that come to be watched, and those that come to be left out.
    pub fn set_filter(&mut self, filter: MountFilter) -> (Vec<Token>, Vec<Token>) {
        self.host.set_filter(filter);
        let (mut watched, mut left_out) = (Vec::new(), Vec::new());
        for (token, target) in self.mounts.iter_mut() {
            match (target.is_watched, self.host.is_watched(&target.volume.mount)) {
                (false, true) => watched.push(token),
                (true, false) => left_out.push(token),
                _ => continue,
            }
            target.is_watched = !target.is_watched;
        }
        (watched, left_out)
    }

    /// Origins that are known keep their names.
    pub fn set_rules(&mut self, rules: identity::Settings) {
        self.workloads.set_settings(rules);
    }

    /// The names for some counts. If they cannot wait, the best names that there are.
    pub fn look_up(&mut self, origin: Token, mount: Token, can_wait: bool) -> Lookup {
        let mount = match self.mounts.find(mount) {
            Found::Value(target) if target.is_watched => target.volume.clone(),
            Found::Value(_) => return Lookup::LeftOut,
            Found::NoRoom => self.overflow.1.clone(),
            Found::NotAnnounced if mount == token::OVERFLOW => self.overflow.1.clone(),
            Found::NotAnnounced if can_wait && mount != token::UNKNOWN => return Lookup::NotYet,
            Found::NotAnnounced => self.unknown.1.clone(),
        };
        let scope = match self.origins.find(origin) {
            Found::Value(origin) => {
                if let Some(naming) =
                    origin.naming.take_if(|naming| !can_wait || self.workloads.is_ready(naming))
                {
                    let named = self.workloads.finish(naming);
                    self.has_new_scope = true;
                    let uid = named.workload.uid.unwrap_or(origin.uid);
                    origin.scope = Some(Arc::new(Scope {
                        workload: Arc::new(named.workload),
                        anchor: Some(named.anchor),
                        job_cgroup: named.job_cgroup,
                        uid,
                        is_on_node: origin.audience.node,
                        run: origin.audience.run,
                        task: origin.task,
                        serial: origin.serial,
                    }));
                }
                let Some(scope) = &origin.scope else { return Lookup::NotYet };
                scope.clone()
            }
            Found::NoRoom => self.overflow.0.clone(),
            Found::NotAnnounced if origin == token::OVERFLOW => self.overflow.0.clone(),
            Found::NotAnnounced if can_wait => return Lookup::NotYet,
            Found::NotAnnounced => self.unknown.0.clone(),
        };
        Lookup::Named(scope, mount)
    }

    /// Catches up with the host's mounts, so that one that is lazily unmounted later is known.
    pub fn refresh(&mut self) {
        self.host.refresh();
    }

    /// What still exists.
    pub fn survey(&mut self) -> Survey<impl FnMut(&Anchor) -> bool + use<>> {
        Survey { mounts: self.host.present(), is_alive: self.workloads.survey() }
    }

    /// Returns the tokens that the kernel should forget.
    pub fn sweep(&mut self, in_use: &HashSet<Token>) -> Vec<Token> {
        [self.origins.sweep(in_use), self.mounts.sweep(in_use)].concat()
    }

    /// Whether sweeps should come as often as they can, or names could run out.
    pub fn are_short(&self) -> bool {
        self.tables().iter().any(|table| table.used > table.capacity / 8)
    }

    pub fn tables(&self) -> [TableUse; 2] {
        [self.origins.table_use("origin_names"), self.mounts.table_use("mount_names")]
    }
}
