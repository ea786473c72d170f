//! From the kernel's tokens to workloads and mounts.

use std::{collections::HashSet, sync::Arc};

use anyhow::Context;
use profiler_records::names::{Mount, OVERFLOW, UNKNOWN};

use super::{
    Tuning,
    ledger::{Actor, Survey},
    tokens::{Found, Tokens},
};
use crate::{
    identity::{self, Anchor, MountFilter, Mounts, Naming, Workloads},
    probe::{Audience, Token, token},
    sighting::{MountSighting, OriginSighting},
    snapshot::TableUse,
};

/// A name is settled as late as can be, when its first counts arrive, to give lookups their time.
struct Origin {
    uid: u32,
    audience: Audience,
    serial: u64,
    naming: Option<Naming>,
    actor: Option<Arc<Actor>>,
}

struct Target {
    mount: Arc<Mount>,
    is_watched: bool,
}

pub struct Names {
    workloads: Workloads,
    host: Mounts,
    origins: Tokens<Origin>,
    last_serial: u64,
    mounts: Tokens<Target>,
    overflow: (Arc<Actor>, Arc<Mount>),
    unknown: (Arc<Actor>, Arc<Mount>),
}

pub enum Lookup {
    Named(Arc<Actor>, Arc<Mount>),
    LeftOut,
    /// Waiting could give a better name.
    NotYet,
}

impl Names {
    pub fn new(tuning: &Tuning) -> anyhow::Result<Self> {
        let stand_in = |name| (Arc::new(Actor::stand_in(name)), Arc::new(Mount::new(name, "")));
        Ok(Self {
            workloads: Workloads::new(identity::root(), tuning.identity.clone()),
            host: Mounts::open(identity::root(), tuning.mounts.clone())
                .context("cannot read the host's mountinfo; mount /proc")?,
            origins: Tokens::new(),
            last_serial: 0,
            mounts: Tokens::new(),
            overflow: stand_in(OVERFLOW),
            unknown: stand_in(UNKNOWN),
        })
    }

    pub fn learn_origin(&mut self, token: Token, seen: OriginSighting, audience: Audience) {
        let uid = seen.uid;
        self.last_serial += 1;
        self.origins.learn(token, uid, || Origin {
            uid,
            audience,
            serial: self.last_serial,
            naming: Some(self.workloads.begin(seen)),
            actor: None,
        });
    }

    /// Returns whether the mount is watched.
    pub fn learn_mount(&mut self, token: Token, seen: &MountSighting) -> bool {
        self.mounts.learn(token, seen.uid, || {
            let mount = Arc::new(self.host.name(seen));
            Target { is_watched: self.host.is_watched(&mount), mount }
        });
        !matches!(self.mounts.find(token), Found::Value(Target { is_watched: false, .. }))
    }

    /// Returns the tokens that come to be watched, and those that come to be left out.
    pub fn set_filter(&mut self, filter: MountFilter) -> (Vec<Token>, Vec<Token>) {
        self.host.set_filter(filter);
        let (mut watched, mut left_out) = (Vec::new(), Vec::new());
        for (token, target) in self.mounts.iter_mut() {
            match (target.is_watched, self.host.is_watched(&target.mount)) {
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
            Found::Value(target) if target.is_watched => target.mount.clone(),
            Found::Value(_) => return Lookup::LeftOut,
            Found::NoRoom => self.overflow.1.clone(),
            Found::NotAnnounced if mount == token::OVERFLOW => self.overflow.1.clone(),
            Found::NotAnnounced if can_wait && mount != token::UNKNOWN => return Lookup::NotYet,
            Found::NotAnnounced => self.unknown.1.clone(),
        };
        let actor = match self.origins.find(origin) {
            Found::Value(origin) => {
                if let Some(naming) =
                    origin.naming.take_if(|naming| !can_wait || self.workloads.is_ready(naming))
                {
                    let named = self.workloads.finish(naming);
                    let uid = named.workload.uid.unwrap_or(origin.uid);
                    origin.actor = Some(Arc::new(Actor {
                        workload: Arc::new(named.workload),
                        anchor: Some(named.anchor),
                        job_cgroup: named.job_cgroup,
                        uid,
                        audience: origin.audience,
                        serial: origin.serial,
                    }));
                }
                let Some(actor) = &origin.actor else { return Lookup::NotYet };
                actor.clone()
            }
            Found::NoRoom => self.overflow.0.clone(),
            Found::NotAnnounced if origin == token::OVERFLOW => self.overflow.0.clone(),
            Found::NotAnnounced if can_wait => return Lookup::NotYet,
            Found::NotAnnounced => self.unknown.0.clone(),
        };
        Lookup::Named(actor, mount)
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

    pub fn tables(&self) -> [TableUse; 2] {
        [self.origins.table_use("origin_names"), self.mounts.table_use("mount_names")]
    }
}
