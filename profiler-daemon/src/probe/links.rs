//! Loading one point's programs and attaching them.

use std::{
    collections::{HashMap, hash_map::Entry},
    fs,
    os::fd::{AsFd, AsRawFd},
};

use aya::{
    Ebpf,
    maps::{MapData, ProgramArray},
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
            .ok_or_else(|| format!("the probes have no program {}", $name))?;
        <&mut $kind>::try_from(program).map_err(describe)?
    }};
}

/// Loads a program, attaches it and unloads it. The link keeps it alive in the kernel, and aya can
/// load it again for another function.
macro_rules! link {
    ($ebpf:expr, $kind:ty, $name:expr, load($($load:expr),*), attach($($attach:expr),*)) => {{
        let program = program!($ebpf, $kind, $name);
        program.load($($load),*).map_err(describe)?;
        let link = program.attach($($attach),*).and_then(|id| program.take_link(id));
        let kept = program.fd().map_err(describe)?.try_clone();
        program.unload().map_err(describe)?;
        Link { _link: Box::new(link.map_err(describe)?), program: Some(kept.map_err(|error| error.to_string())?) }
    }};
}

/// Attaches a program to a kernel function: by its relay if it has one and the kernel takes that,
/// which it does only for functions whose parameters have the same names.
macro_rules! link_function {
    ($linker:expr, $kind:ty, $name:expr, $function:expr) => {{
        let Linker { ebpf, functions, relays, .. } = $linker;
        let mut by_relay = || -> Result<Link, String> {
            if let Entry::Vacant(vacant) = relays.entry($name.clone()) {
                let mut map: ProgramArray<_> =
                    load::open(ebpf, &$name.to_uppercase()).map_err(|error| error.to_string())?;
                let target = program!(ebpf, $kind, $name);
                target.load($function, functions).map_err(describe)?;
                let stored = map.set(0, target.fd().map_err(describe)?, 0);
                target.unload().map_err(describe)?;
                stored.map_err(|error| error.to_string())?;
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

    fn parameters(&self, function: &str) -> Result<usize, String> {
        let found = self.kernel.parameters(function);
        found.ok_or_else(|| format!("this kernel has no function {function}"))
    }

    /// Attaches all programs of the point, or none. The error is the cause.
    pub fn link(&mut self, point: &Point) -> Result<Vec<Link>, String> {
        self.kernel.require(point.fields).map_err(|error| error.to_string())?;
        let mut links = Vec::new();
        match &point.kind {
            Kind::Function { function, parameters, entry, exit } => {
                let found = self.parameters(function)?;
                if let Some(expected) = parameters.filter(|&expected| expected != found) {
                    return Err(format!(
                        "{function} has {found} parameters in this kernel, not {expected}"
                    ));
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
                    links.push(one().map_err(|cause: String| {
                        format!("no kprobe on {function}: {cause}; check the name in /proc/kallsyms, that the kernel has kprobes, and that iolens has CAP_SYS_ADMIN")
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
                    links.push(one().map_err(|cause: String| {
                        // aya's last resort for a symbol is a debug file, which is seldom there.
                        let cause =
                            if cause.contains("debuglink") { "no such symbol" } else { &cause };
                        format!(
                            "no uprobe on {symbol} in {}: {cause}; check the name with `nm -D`, and that iolens has CAP_SYS_ADMIN",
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
