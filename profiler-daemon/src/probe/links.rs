//! Loading one point's programs and attaching them.

use std::{
    collections::{HashMap, hash_map::Entry},
    fs, io,
    os::fd::{AsFd, AsRawFd},
    path::PathBuf,
};

use aya::{
    Ebpf,
    maps::{MapData, MapError, ProgramArray},
    programs::{
        FEntry, FExit, KProbe, ProgramError, ProgramFd, RawTracePoint, UProbe, uprobe::UProbeScope,
    },
};

use super::{
    Error,
    btf::Kernel,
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
    /// How often the kernel has not run the program because it was already running on that CPU, in
    /// a task that was preempted or interrupted.
    pub fn skipped_runs(&self) -> Option<u64> {
        let descriptor = self.program.as_ref()?.as_fd().as_raw_fd();
        let info = fs::read_to_string(format!("/proc/self/fdinfo/{descriptor}")).ok()?;
        info.lines().find_map(|line| line.strip_prefix("recursion_misses:")?.trim().parse().ok())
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
    pub fn new(ebpf: &'a mut Ebpf, kernel: &'a Kernel) -> Result<Self, Error> {
        Ok(Self { ebpf, kernel, functions: Kernel::for_aya()?, relays: Relays::new() })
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
                if let Some(exit) = exit {
                    links.push(link_function!(self, FExit, exit, function));
                }
                if let Some(entry) = entry {
                    links.push(link_function!(self, FEntry, entry, function));
                }
            }
            Kind::Reentered { function, program } => {
                self.parameters(function)?;
                for _ in 0..2 {
                    let link = link!(
                        self.ebpf,
                        FEntry,
                        program,
                        load(function, &self.functions),
                        attach()
                    );
                    links.push(Link { program: None, ..link });
                }
            }
            Kind::Tracepoint { program } => {
                links.push(link!(self.ebpf, RawTracePoint, program, load(), attach(&point.name)))
            }
            Kind::Kprobe { function, site } => {
                for program in [format!("site_kprobe_{site}"), format!("site_kretprobe_{site}")] {
                    let mut one =
                        || Ok(link!(self.ebpf, KProbe, &program, load(), attach(function, 0)));
                    links.push(one().map_err(|cause| LinkError::Kprobe {
                        function: function.clone(),
                        cause: Box::new(cause),
                    })?);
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
        let statistics = ["processed ", "verification time", "stack depth"];
        match log.lines().rfind(|line| {
            !line.is_empty() && !statistics.iter().any(|start| line.starts_with(start))
        }) {
            Some(line) => Self::Verifier { cause, line: line.into() },
            None => Self::Program { cause },
        }
    }
}
