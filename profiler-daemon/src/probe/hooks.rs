//! Attaching the programs. The mode is settled first; after that each hook attaches or fails alone.

use std::{
    fs,
    os::fd::{AsFd, AsRawFd},
    sync::Arc,
};

use aya::{
    Ebpf,
    programs::{
        FEntry, FExit, KProbe, ProgramError, ProgramFd, RawTracePoint, UProbe, uprobe::UProbeScope,
    },
};
use profiler_common::Group;

use super::{
    Attach, Error, Settings,
    btf::Kernel,
    error::root_cause,
    points::{self, Kind, Point},
};
use crate::snapshot::Hook;

const FENTRY: &str = "fentry";
const TRACEPOINT: &str = "tracepoint";
/// The group of the hooks that cannot be switched off.
const CORE: &str = "core";

struct Link {
    /// Dropping it detaches the program.
    _link: Box<dyn Send>,
    program: ProgramFd,
}

pub struct Attached {
    pub hooks: Arc<[Hook]>,
    links: Vec<Link>,
}

impl Attached {
    /// How often the kernel has not run a program because it was already running on that CPU, in a
    /// task that was preempted.
    pub fn skipped_runs(&self) -> u64 {
        let skipped = |link: &Link| {
            let info = fs::read_to_string(format!(
                "/proc/self/fdinfo/{}",
                link.program.as_fd().as_raw_fd()
            ))
            .ok()?;
            info.lines()
                .find_map(|line| line.strip_prefix("recursion_misses:")?.trim().parse::<u64>().ok())
        };
        self.links.iter().filter_map(skipped).sum()
    }
}

pub fn attach(ebpf: &mut Ebpf, kernel: &Kernel, settings: &Settings) -> Result<Attached, Error> {
    let mut attacher = Attacher {
        ebpf,
        kernel,
        functions: Kernel::for_aya()?,
        hooks: Vec::new(),
        links: Vec::new(),
    };
    attacher.require(CORE, TRACEPOINT, &points::tasks())?;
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
    let Attacher { hooks, mut links, .. } = attacher;
    // Beginnings are detached before their ends.
    links.reverse();
    Ok(Attached { hooks: hooks.into(), links })
}

struct Attacher<'a> {
    ebpf: &'a mut Ebpf,
    kernel: &'a Kernel,
    functions: aya::Btf,
    hooks: Vec<Hook>,
    links: Vec<Link>,
}

/// Loads a program, attaches it and unloads it. The link keeps it alive in the kernel, and aya can
/// load it again for another function.
macro_rules! link {
    ($ebpf:expr, $kind:ty, $name:expr, load($($load:expr),*), attach($($attach:expr),*)) => {{
        let program = $ebpf.program_mut($name).ok_or_else(|| format!("the probes have no program {}", $name))?;
        let program: &mut $kind = program.try_into().map_err(describe)?;
        program.load($($load),*).map_err(describe)?;
        let link = program.attach($($attach),*).and_then(|id| program.take_link(id));
        let kept = program.fd().map_err(describe)?.try_clone();
        program.unload().map_err(describe)?;
        Link { _link: Box::new(link.map_err(describe)?), program: kept.map_err(|error| error.to_string())? }
    }};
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
            FENTRY => "use `--attach tracepoint`, which needs less of the kernel",
            _ => {
                "iolens needs Linux 5.14 or later with CONFIG_BPF_EVENTS and CONFIG_FTRACE_SYSCALLS, and a lockdown mode below `confidentiality`"
            }
        };
        let mut links = Vec::new();
        for point in points {
            links.extend(self.link(point).map_err(|cause| Error::Attach {
                hook: point.name.clone(),
                mode,
                cause,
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
                || self.link(point),
                |other| Err(format!("it needs the hook {other}")),
            );
            let failure = linked.map(|links| self.links.extend(links)).err();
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

    fn link(&mut self, point: &Point) -> Result<Vec<Link>, String> {
        self.kernel.require(point.fields).map_err(|error| error.to_string())?;
        let mut links = Vec::new();
        match &point.kind {
            Kind::Function { function, parameters, entry, exit } => {
                let found = self
                    .kernel
                    .parameters(function)
                    .ok_or_else(|| format!("this kernel has no function {function}"))?;
                if let Some(expected) = parameters.filter(|&expected| expected != found) {
                    return Err(format!(
                        "{function} has {found} parameters in this kernel, not {expected}"
                    ));
                }
                if let Some(exit) = exit {
                    links.push(link!(
                        self.ebpf,
                        FExit,
                        exit,
                        load(function, &self.functions),
                        attach()
                    ));
                }
                if let Some(entry) = entry {
                    links.push(link!(
                        self.ebpf,
                        FEntry,
                        entry,
                        load(function, &self.functions),
                        attach()
                    ));
                }
            }
            Kind::Tracepoint { program } => {
                links.push(link!(self.ebpf, RawTracePoint, program, load(), attach(&point.name)))
            }
            Kind::Kprobe { function, site } => {
                for program in [format!("site_kprobe_{site}"), format!("site_kretprobe_{site}")] {
                    let mut one =
                        || Ok(link!(self.ebpf, KProbe, &program, load(), attach(function, 0)));
                    links.push(one().map_err(|cause: String| {
                        format!("no kprobe on {function}: {cause}; check the name in /proc/kallsyms, and that the kernel has kprobes")
                    })?);
                }
            }
            Kind::Uprobe { path, symbol, site } => {
                for program in [format!("site_uprobe_{site}"), format!("site_uretprobe_{site}")] {
                    let mut one = || {
                        Ok(link!(
                            self.ebpf,
                            UProbe,
                            &program,
                            load(),
                            attach(symbol.as_str(), path, UProbeScope::AllProcesses)
                        ))
                    };
                    links.push(one().map_err(|cause: String| {
                        // aya's last resort for a symbol is a debug file, which is seldom there.
                        let cause =
                            if cause.contains("debuglink") { "no such symbol" } else { &cause };
                        format!(
                            "no uprobe on {symbol} in {}: {cause}; check the name with `nm -D`",
                            path.display()
                        )
                    })?);
                }
            }
            Kind::Part => {}
        }
        Ok(links)
    }
}

/// The cause in one line, with the verifier's last word if it had one.
fn describe(error: ProgramError) -> String {
    let cause = root_cause(&error).to_string();
    let ProgramError::LoadError { verifier_log, .. } = &error else { return cause };
    let log = verifier_log.to_string();
    tracing::debug!("the verifier's log:\n{log}");
    let statistics = ["processed ", "verification time", "stack depth"];
    match log
        .lines()
        .rfind(|line| !line.is_empty() && !statistics.iter().any(|start| line.starts_with(start)))
    {
        Some(line) => format!("{cause} (the verifier said: {line})"),
        None => cause,
    }
}
