//! Attaching the programs. The mode is settled first; after that each hook attaches or fails alone.

use std::sync::Arc;

use aya::Ebpf;
use profiler_common::Group;

use super::{
    Attach, Error, Settings,
    btf::Kernel,
    links::{Link, LinkError, Linker, Relays},
    points::{self, Kind, Point},
};
use crate::snapshot::Hook;

const FENTRY: &str = "fentry";
const TRACEPOINT: &str = "tracepoint";
/// The group of the hooks that cannot be switched off.
const CORE: &str = "core";

pub struct Attached {
    pub mode: &'static str,
    pub hooks: Arc<[Hook]>,
    links: Vec<Link>,
    _relays: Relays,
}

impl Attached {
    pub fn sees_forks(&self) -> bool {
        self.hooks.iter().any(|hook| hook.name == points::FORK && hook.failure.is_none())
    }

    pub fn skipped_runs(&self) -> u64 {
        self.links.iter().filter_map(Link::skipped_runs).sum()
    }
}

pub fn attach(ebpf: &mut Ebpf, kernel: &Kernel, settings: &Settings) -> Result<Attached, Error> {
    let mut attacher =
        Attacher { linker: Linker::new(ebpf, kernel)?, hooks: Vec::new(), links: Vec::new() };
    attacher.require(CORE, TRACEPOINT, &points::tasks())?;
    attacher.offer(CORE, TRACEPOINT, &[points::forks()]);
    let mode = attacher.choose_mode(settings)?;
    for group in Group::ALL.into_iter().filter(|group| !settings.disabled.contains(group)) {
        match (mode, group) {
            (FENTRY, Group::ReadWrite) => {}
            (FENTRY, _) => attacher.offer(group.name(), mode, &points::by_fentry(group)),
            _ => attacher.offer(group.name(), mode, &points::by_tracepoint(group)),
        }
    }
    for (number, site) in settings.sites.iter().enumerate() {
        let point = points::site(number, site, |function| {
            mode == FENTRY && kernel.parameters(function).is_some()
        });
        attacher.offer("probe", mode, &[point]);
    }
    let Attacher { hooks, mut links, linker } = attacher;
    // Beginnings are detached before their ends.
    links.reverse();
    Ok(Attached { mode, hooks: hooks.into(), _relays: linker.relays, links })
}

struct Attacher<'a> {
    linker: Linker<'a>,
    hooks: Vec<Hook>,
    links: Vec<Link>,
}

impl Attacher<'_> {
    /// fentry mode is possible if plain reads and writes can be hooked with it.
    fn choose_mode(&mut self, settings: &Settings) -> Result<&'static str, Error> {
        if settings.attach != Attach::Tracepoint {
            let before = (self.hooks.len(), self.links.len());
            match self.require(
                Group::ReadWrite.name(),
                FENTRY,
                &points::by_fentry(Group::ReadWrite),
            ) {
                Ok(()) => {
                    if settings.disabled.contains(&Group::ReadWrite) {
                        self.hooks.truncate(before.0);
                        self.links.drain(before.1..).rev().for_each(drop);
                    }
                    tracing::info!("using fentry mode, which this kernel allows");
                    return Ok(FENTRY);
                }
                Err(Error::Attach { hook, cause, .. }) if settings.attach == Attach::Auto => {
                    tracing::info!("using tracepoint mode, since fentry on {hook} failed: {cause}");
                }
                Err(error) => return Err(error),
            }
        }
        self.require(CORE, TRACEPOINT, &points::system_calls())?;
        Ok(TRACEPOINT)
    }

    /// Attaches all of the points, or none.
    fn require(
        &mut self,
        group: &'static str,
        mode: &'static str,
        points: &[Point],
    ) -> Result<(), Error> {
        let remedy = match mode {
            FENTRY => {
                "tracepoint mode needs less of the kernel, and `--attach auto` falls back to it"
            }
            _ => {
                "iolens needs Linux 5.14 or later with CONFIG_BPF_EVENTS and CONFIG_FTRACE_SYSCALLS, and a lockdown mode below `confidentiality`"
            }
        };
        let mut links = Vec::new();
        for point in points {
            links.extend(self.linker.link(point).map_err(|cause| Error::Attach {
                hook: point.name.clone(),
                mode,
                cause: cause.to_string(),
                remedy,
            })?);
        }
        self.links.extend(links);
        self.hooks.extend(points.iter().map(|point| Hook {
            name: point.name.clone(),
            group,
            mode,
            failure: None,
        }));
        Ok(())
    }

    /// Attaches those of the points that it can.
    fn offer(&mut self, group: &'static str, mode: &'static str, points: &[Point]) {
        let mut lacking: Option<&str> = None;
        for point in points {
            let linked = lacking.map_or_else(
                || self.linker.link(point),
                |other| Err(LinkError::Needs { hook: other.into() }),
            );
            let failure =
                linked.map(|links| self.links.extend(links)).err().map(|it| it.to_string());
            if let Some(cause) = &failure {
                tracing::warn!("going on without the hook {}: {cause}", point.name);
                lacking = lacking.or(point.needed.then_some(&point.name));
            }
            let mode = match point.kind {
                Kind::Kprobe { .. } => "kprobe",
                Kind::Uprobe { .. } => "uprobe",
                _ => mode,
            };
            self.hooks.push(Hook { name: point.name.clone(), group, mode, failure });
        }
    }
}
