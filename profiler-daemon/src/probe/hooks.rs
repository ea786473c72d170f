//! Attaching the programs. The mode is settled first; after that each hook attaches or fails alone.

use std::sync::Arc;

use aya::Ebpf;
use profiler_common::Group;

use super::{
    btf::Kernel,
    error::Error,
    links::{Link, LinkError, Linker, Relays},
    points::{self, Kind, Point},
    settings::{Attach, Settings},
};
use crate::snapshot::Hook;

const FENTRY: &str = "fentry";
const KPROBE: &str = "kprobe";
const TRACEPOINT: &str = "tracepoint";
/// The group of the hooks that cannot be switched off.
const CORE: &str = "core";

pub struct Attached {
    pub mode: &'static str,
    pub hooks: Arc<[Hook]>,
    /// Beginnings come first, so that they are detached before their ends.
    links: Vec<Link>,
    site_links: Vec<Link>,
    _relays: Relays,
}

impl Attached {
    pub fn has(&self, name: &str) -> bool {
        self.hooks.iter().any(|hook| hook.name == name && hook.failure.is_none())
    }

    /// Of the programs that count file calls, and of the site probes.
    pub fn skipped_runs(&self) -> [u64; 2] {
        [&self.links, &self.site_links].map(|links| links.iter().map(Link::skipped_runs).sum())
    }
}

/// `preempts` says that the kernel preempts its own code.
pub fn attach(
    ebpf: &mut Ebpf,
    kernel: &Kernel,
    settings: &Settings,
    preempts: bool,
) -> Result<Attached, Error> {
    let linker = Linker::new(ebpf, kernel, preempts)?;
    let mut attacher = Attacher { linker, hooks: Vec::new(), links: Vec::new() };
    attacher.require(CORE, TRACEPOINT, &points::tasks())?;
    attacher.offer(CORE, TRACEPOINT, &points::asides());
    let has = &|function: &str| kernel.parameters(function).is_some();
    let mode = attacher.choose_mode(settings.attach, preempts)?;
    let by_function = mode == FENTRY && (settings.attach == Attach::Fentry || !preempts);
    if !by_function {
        attacher.require(CORE, TRACEPOINT, &points::system_calls())?;
    } else if preempts {
        tracing::warn!(
            "this kernel preempts its own code, so fentry mode misses calls; `auto` does not"
        );
        attacher.offer(CORE, TRACEPOINT, &[points::healer()]);
    }
    for group in Group::ALL.into_iter().filter(|group| !settings.disabled.contains(group)) {
        if mode != TRACEPOINT {
            attacher.offer(group.name(), mode, &points::inner(group, has));
        }
        match (by_function, group) {
            (true, Group::ReadWrite) => {
                attacher.require(group.name(), mode, &points::by_function(group, has))?
            }
            (true, _) => attacher.offer(group.name(), mode, &points::by_function(group, has)),
            _ => attacher.offer(group.name(), TRACEPOINT, &points::by_tracepoint(group, has)),
        }
    }
    let mut links = std::mem::take(&mut attacher.links);
    links.reverse();
    for (number, site) in settings.sites.iter().enumerate() {
        let point = points::site(number, site, |function| mode == FENTRY && has(function));
        attacher.offer("probe", mode, &[point]);
    }
    let Attacher { hooks, links: mut site_links, linker } = attacher;
    site_links.reverse();
    Ok(Attached { mode, hooks: hooks.into(), _relays: linker.relays, links, site_links })
}

struct Attacher<'a> {
    linker: Linker<'a>,
    hooks: Vec<Hook>,
    links: Vec<Link>,
}

impl Attacher<'_> {
    /// Says how functions are hooked, if at all. Where the kernel preempts, kprobes are exact and fentry is not.
    fn choose_mode(&mut self, wish: Attach, preempts: bool) -> Result<&'static str, Error> {
        let modes: &[_] = match wish {
            Attach::Auto if preempts => &[KPROBE, FENTRY],
            Attach::Auto | Attach::Fentry => &[FENTRY],
            Attach::Kprobe => &[KPROBE],
            Attach::Tracepoint => &[],
        };
        for &mode in modes {
            self.linker.uses_kprobes = mode == KPROBE;
            let trial = points::trial();
            match self.linker.link(&trial) {
                Ok(_) => {
                    tracing::info!("using {mode} mode, which this kernel allows");
                    return Ok(mode);
                }
                Err(cause) if wish == Attach::Auto => {
                    tracing::info!("not using {mode} mode, since {} failed: {cause}", trial.name)
                }
                Err(cause) => return Err(refusal(&trial, mode, &cause)),
            }
        }
        self.linker.uses_kprobes = false;
        tracing::info!("using tracepoint mode");
        Ok(TRACEPOINT)
    }

    /// Attaches all of the points, or none.
    fn require(
        &mut self,
        group: &'static str,
        mode: &'static str,
        points: &[Point],
    ) -> Result<(), Error> {
        let mut links = Vec::new();
        for point in points {
            links.extend(self.linker.link(point).map_err(|cause| refusal(point, mode, &cause))?);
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

fn refusal(point: &Point, mode: &'static str, cause: &LinkError) -> Error {
    let remedy = match mode {
        TRACEPOINT => {
            "iolens needs Linux 5.10 or later with CONFIG_BPF_EVENTS and CONFIG_FTRACE_SYSCALLS, and a lockdown mode below `confidentiality`"
        }
        _ => "tracepoint mode needs less of the kernel, and `--attach auto` falls back to it",
    };
    Error::Attach { hook: point.name.clone(), mode, cause: cause.to_string(), remedy }
}
