//! Loading one point's programs and attaching them.

use std::{
    collections::{HashMap, hash_map::Entry},
    io,
    path::PathBuf,
};

use aya::{
    Ebpf,
    maps::{MapData, MapError, ProgramArray},
    programs::{
        FEntry, FExit, KProbe, ProgramError, ProgramFd, RawTracePoint, TracePoint, UProbe,
        uprobe::UProbeScope,
    },
};

use super::{
    Error,
    btf::Kernel,
    commands,
    error::root_cause,
    library, load,
    points::{Kind, Point},
};

/// Why a point is not attached.
#[derive(Debug, thiserror::Error)]
pub enum LinkError {
    #[error("the probes have no program {name}")]
    NoProgram { name: String },
    #[error("this kernel has no function {function}")]
    NoFunction { function: String },
    #[error("{function} has {found} parameters in this kernel, not {expected}")]
    Parameters { function: String, found: usize, expected: usize },
    #[error("it needs the hook {hook}")]
    Needs { hook: String },
    #[error("{cause}")]
    Program { cause: String },
    #[error("{cause} (the verifier said: {line})")]
    Verifier { cause: String, line: String },
    #[error(
        "no kprobe on {function}: {cause}; check the name in /proc/kallsyms, that the kernel has kprobes, and that iolens has CAP_SYS_ADMIN"
    )]
    Kprobe { function: String, cause: Box<Self> },
    #[error(
        "no uprobe on {symbol} in {path}: {cause}; check the name with `nm -D`, and that iolens has CAP_SYS_ADMIN"
    )]
    Uprobe { symbol: String, path: PathBuf, cause: Box<Self> },
    #[error("no such symbol")]
    NoSymbol,
    #[error(transparent)]
    Library(#[from] library::Unfit),
    #[error(transparent)]
    Probe(#[from] Error),
    #[error(transparent)]
    Map(#[from] MapError),
    #[error(transparent)]
    Descriptor(#[from] io::Error),
}

pub struct Link {
    /// Dropping it detaches the program.
    _link: Box<dyn Send>,
    /// None if another copy makes up for the runs that it skips.
    program: Option<ProgramFd>,
}

impl Link {
    pub fn skipped_runs(&self) -> u64 {
        self.program.as_ref().map_or(0, commands::skipped_runs)
    }

    /// For one that makes up for another, which makes up for it.
    fn twin(self) -> Self {
        Self { program: None, ..self }
    }
}

/// The maps that relays jump through, by the program in each. The kernel empties one when its last
/// descriptor is closed.
pub type Relays = HashMap<String, ProgramArray<MapData>>;

pub struct Linker<'a> {
    ebpf: &'a mut Ebpf,
    kernel: &'a Kernel,
    functions: aya::Btf,
    pub relays: Relays,
    /// Whether functions get kprobes, in place of fentry programs.
    pub uses_kprobes: bool,
    /// Whether tracepoints get events, since raw ones can be skipped.
    uses_events: bool,
}

macro_rules! program {
    ($ebpf:expr, $kind:ty, $name:expr) => {{
        let program = $ebpf
            .program_mut($name)
            .ok_or_else(|| LinkError::NoProgram { name: $name.to_string() })?;
        <&mut $kind>::try_from(program)?
    }};
}

/// Loads a program, attaches it and unloads it. The link keeps it alive in the kernel, and aya can
/// load it again for another function.
macro_rules! link {
    ($ebpf:expr, $kind:ty, $name:expr, load($($load:expr),*), attach($($attach:expr),*)) => {{
        let program = program!($ebpf, $kind, $name);
        program.load($($load),*)?;
        let link = program.attach($($attach),*).and_then(|id| program.take_link(id));
        let kept = program.fd()?.try_clone();
        program.unload()?;
        Link { _link: Box::new(link?), program: Some(kept?) }
    }};
}

/// Attaches a program to a kernel function: by its relay if it has one and the kernel takes that,
/// which it does only for functions whose parameters have the same names.
macro_rules! link_function {
    ($linker:expr, $kind:ty, $name:expr, $function:expr) => {{
        let Linker { ebpf, functions, relays, .. } = $linker;
        let mut by_relay = || -> Result<Link, LinkError> {
            if let Entry::Vacant(vacant) = relays.entry($name.clone()) {
                let mut map: ProgramArray<_> = load::open(ebpf, &$name.to_uppercase())?;
                let target = program!(ebpf, $kind, $name);
                target.load($function, functions)?;
                let stored = map.set(0, target.fd()?, 0);
                target.unload()?;
                stored?;
                vacant.insert(map);
            }
            Ok(link!(
                ebpf,
                $kind,
                &format!("relay_{}", $name),
                load($function, functions),
                attach()
            ))
        };
        match by_relay() {
            Ok(link) => link,
            Err(_) => link!(ebpf, $kind, $name, load($function, functions), attach()),
        }
    }};
}

impl<'a> Linker<'a> {
    pub fn new(ebpf: &'a mut Ebpf, kernel: &'a Kernel, preempts: bool) -> Result<Self, Error> {
        let (functions, relays) = (Kernel::for_aya()?, Relays::new());
        let uses_events = preempts && kernel.may_preempt_tracepoints();
        Ok(Self { ebpf, kernel, functions, relays, uses_kprobes: false, uses_events })
    }

    /// A kprobe's program serves any function, so it is loaded once.
    fn kprobe(&mut self, name: &str, function: &str) -> Result<Link, LinkError> {
        let mut attach = || -> Result<_, LinkError> {
            let program = program!(self.ebpf, KProbe, name);
            let is_first = program.fd().is_err();
            if is_first {
                program.load()?;
            }
            let link = program.attach(function, 0).and_then(|id| program.take_link(id))?;
            Ok(Link {
                _link: Box::new(link),
                program: is_first.then_some(program.fd()?.try_clone()?),
            })
        };
        attach()
            .map_err(|cause| LinkError::Kprobe { function: function.into(), cause: cause.into() })
    }

    /// The kernel has few kretprobes to spare, and skips one while many threads sleep in its function.
    /// So an fexit program goes beside it where it can, which is skipped for another reason.
    fn around_by_kprobe(
        &mut self,
        function: &str,
        entry: Option<&String>,
        exit: Option<&String>,
    ) -> Result<Vec<Link>, LinkError> {
        let mut links = Vec::new();
        if let Some(exit) = exit {
            links.push(self.kprobe(&format!("kprobe_{exit}"), function)?.twin());
            let mut twin = || -> Result<_, LinkError> {
                Ok(link_function!(self, FExit, exit, function).twin())
            };
            links.extend(twin().ok());
        }
        // A kretprobe sees no arguments, so it may need something to keep them.
        let keeper = exit
            .map(|exit| format!("kprobe_before_{exit}"))
            .filter(|it| self.ebpf.program(it).is_some());
        if let Some(entry) = entry.map(|entry| format!("kprobe_{entry}")).or(keeper) {
            links.push(self.kprobe(&entry, function)?);
        }
        Ok(links)
    }

    fn tracepoint(
        &mut self,
        [system, name, program]: [&str; 3],
        can_repeat: bool,
    ) -> Result<Vec<Link>, LinkError> {
        let event = format!("event_{program}");
        let mut links = Vec::new();
        if self.uses_events && self.ebpf.program(&event).is_some() {
            let mut attach = || -> Result<_, LinkError> {
                self.kernel.require_events()?;
                Ok(link!(self.ebpf, TracePoint, &event, load(), attach(system, name)))
            };
            match attach() {
                Ok(link) if can_repeat => links.push(link.twin()),
                Ok(link) => return Ok(vec![link]),
                Err(cause) => tracing::warn!(
                    "this kernel preempts its own code and may skip {name}, whose event cannot be used: {cause}; mount tracefs, and let iolens use perf_event_open"
                ),
            }
        }
        let raw = link!(self.ebpf, RawTracePoint, program, load(), attach(name));
        links.push(if links.is_empty() { raw } else { raw.twin() });
        Ok(links)
    }

    fn parameters(&self, function: &str) -> Result<usize, LinkError> {
        let found = self.kernel.parameters(function);
        found.ok_or_else(|| LinkError::NoFunction { function: function.into() })
    }

    /// Attaches all programs of the point, or none.
    pub fn link(&mut self, point: &Point) -> Result<Vec<Link>, LinkError> {
        self.kernel.require(point.fields)?;
        let mut links = Vec::new();
        match &point.kind {
            Kind::Function { function, parameters, entry, exit } => {
                let found = self.parameters(function)?;
                if let Some(expected) = parameters.filter(|&expected| expected != found) {
                    return Err(LinkError::Parameters {
                        function: function.clone(),
                        found,
                        expected,
                    });
                }
                if self.uses_kprobes {
                    return self.around_by_kprobe(function, entry.as_ref(), exit.as_ref());
                }
                if let Some(exit) = exit {
                    links.push(link_function!(self, FExit, exit, function));
                }
                if let Some(entry) = entry {
                    links.push(link_function!(self, FEntry, entry, function));
                }
            }
            Kind::Reentered { function, program } => {
                self.parameters(function)?;
                if self.uses_kprobes {
                    links.push(self.kprobe(&format!("kprobe_{program}"), function)?.twin());
                }
                for _ in 0..2 {
                    let mut copy = || -> Result<_, LinkError> {
                        Ok(link!(
                            self.ebpf,
                            FEntry,
                            program,
                            load(function, &self.functions),
                            attach()
                        ))
                    };
                    match copy() {
                        Ok(link) => links.push(link.twin()),
                        Err(_) if self.uses_kprobes => {}
                        Err(error) => return Err(error),
                    }
                }
            }
            Kind::Tracepoint { system, program, can_repeat } => {
                return self.tracepoint([system, &point.name, program], *can_repeat);
            }
            Kind::Aside { program } => {
                let link = link!(self.ebpf, RawTracePoint, program, load(), attach(&point.name));
                links.push(link.twin());
            }
            Kind::Kprobe { function, site } => {
                for program in [format!("site_kretprobe_{site}"), format!("site_kprobe_{site}")] {
                    links.push(self.kprobe(&program, function)?);
                }
            }
            Kind::Uprobe { path, symbol, site } => {
                library::check(path, symbol)?;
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
                    links.push(one().map_err(|cause| LinkError::Uprobe {
                        symbol: symbol.clone(),
                        path: path.clone(),
                        cause: Box::new(match cause {
                            // aya's last resort for a symbol is a debug file, which is seldom there.
                            LinkError::Program { cause } if cause.contains("debuglink") => {
                                LinkError::NoSymbol
                            }
                            cause => cause,
                        }),
                    })?);
                }
            }
            Kind::Part => {}
        }
        Ok(links)
    }
}

impl From<ProgramError> for LinkError {
    /// Keeps the cause in one line, with the verifier's last word if it had one.
    fn from(error: ProgramError) -> Self {
        let cause = root_cause(&error).to_string();
        let ProgramError::LoadError { verifier_log, .. } = &error else {
            return Self::Program { cause };
        };
        let log = verifier_log.to_string();
        tracing::debug!("the verifier's log:\n{log}");
        match complaint(&log) {
            Some(line) => Self::Verifier { cause, line: line.into() },
            None => Self::Program { cause },
        }
    }
}

/// The error in a verifier's log. It comes before the statistics, and the long explanation of newer kernels.
fn complaint(log: &str) -> Option<&str> {
    let statistics = ["processed ", "verification time", "stack depth", "subprog "];
    let is_error =
        |line: &&str| !line.is_empty() && !statistics.iter().any(|start| line.starts_with(start));
    log.split("\nVerification failed:").next()?.lines().rfind(is_error)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_verifiers_error_is_quoted_and_not_what_follows_it() {
        let error = "14: (61) r7 = *(u32 *)(r2 +0)\nR2 invalid mem access 'scalar'\n";
        let explanation =
            "\nVerification failed: Register Type Safety\n\nSuggestion:\n  Reload it.\n\n";
        let statistics = "verification time 12 usec\nstack depth max 0\nsubprog 1 (end) global\nprocessed 13 insns\n";
        for between in ["", explanation] {
            let log = [error, between, statistics].concat();
            assert_eq!(complaint(&log), Some("R2 invalid mem access 'scalar'"));
        }
    }
}
