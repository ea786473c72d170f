//! Where each program is attached.

use std::sync::Arc;

use aya::{
    Ebpf,
    programs::{FEntry, FExit, ProgramError, RawTracePoint},
};

use super::{Attach, Error, btf::Kernel, error::root_cause};
use crate::snapshot::Hook;

enum Point {
    /// A kernel function with this many parameters, and the programs for its entry and exit.
    Function {
        name: &'static str,
        parameters: usize,
        entry: &'static str,
        exit: &'static str,
    },
    Tracepoint {
        name: &'static str,
        program: &'static str,
    },
}

/// Both modes need these, and first: a thread that gets a slot must lose it when it exits.
const TASKS: &[Point] = &[
    Point::Tracepoint { name: "sched_process_exit", program: "task_exit" },
    Point::Tracepoint { name: "sched_process_exec", program: "task_exec" },
    Point::Tracepoint { name: "cgroup_attach_task", program: "task_moved" },
];

const FENTRY: &[Point] = &[
    Point::Function { name: "vfs_read", parameters: 4, entry: "read_entry", exit: "vfs_exit" },
    Point::Function { name: "vfs_write", parameters: 4, entry: "write_entry", exit: "vfs_exit" },
];

/// Exits go before entries, so that no call begins whose end would be missed.
const TRACEPOINT: &[Point] = &[
    Point::Tracepoint { name: "sys_exit", program: "sys_exit" },
    Point::Tracepoint { name: "sys_enter", program: "sys_enter" },
];

/// Dropping a link detaches its program.
type Link = Box<dyn Send>;

pub struct Attached {
    pub hooks: Arc<[Hook]>,
    _links: Vec<Link>,
}

pub fn attach(ebpf: &mut Ebpf, kernel: &Kernel, mode: Attach) -> Result<Attached, Error> {
    let mut attacher = Attacher { ebpf, kernel, functions: Kernel::for_aya()? };
    let mut links = attacher.all(TASKS)?;
    let (points, more) = match mode {
        Attach::Fentry => (FENTRY, attacher.all(FENTRY)?),
        Attach::Tracepoint => (TRACEPOINT, attacher.all(TRACEPOINT)?),
        Attach::Auto => match attacher.all(FENTRY) {
            Ok(links) => {
                tracing::info!("using fentry mode, which this kernel allows");
                (FENTRY, links)
            }
            Err(Error::Attach { hook, cause, .. }) => {
                tracing::info!("using tracepoint mode, since fentry on {hook} failed: {cause}");
                (TRACEPOINT, attacher.all(TRACEPOINT)?)
            }
            Err(other) => return Err(other),
        },
    };
    links.extend(more);
    let hook = |point: &Point| Hook {
        name: point.name().into(),
        group: "read_write",
        mode: point.mode(),
        failure: None,
    };
    Ok(Attached { hooks: points.iter().chain(TASKS).map(hook).collect(), _links: links })
}

impl Point {
    fn name(&self) -> &'static str {
        let (Self::Function { name, .. } | Self::Tracepoint { name, .. }) = self;
        name
    }

    fn mode(&self) -> &'static str {
        match self {
            Self::Function { .. } => "fentry",
            Self::Tracepoint { .. } => "tracepoint",
        }
    }

    fn remedy(&self) -> &'static str {
        match self {
            Self::Function { .. } => "use `--attach tracepoint`, which needs less of the kernel",
            Self::Tracepoint { .. } => {
                "iolens needs Linux 5.14 or later with CONFIG_BPF_EVENTS and CONFIG_FTRACE_SYSCALLS, and a lockdown mode below `confidentiality`"
            }
        }
    }
}

struct Attacher<'a> {
    ebpf: &'a mut Ebpf,
    kernel: &'a Kernel,
    functions: aya::Btf,
}

/// Loads a program, attaches it and unloads it. The link keeps it alive in the kernel, and aya can
/// load it again for another function.
macro_rules! link {
    ($ebpf:expr, $kind:ty, $name:expr, load($($load:expr),*), attach($($attach:expr),*)) => {{
        let program = $ebpf.program_mut($name).ok_or_else(|| format!("the probes have no program {}", $name))?;
        let program: &mut $kind = program.try_into().map_err(describe)?;
        program.load($($load),*).map_err(describe)?;
        let link = program.attach($($attach),*).and_then(|id| program.take_link(id));
        program.unload().map_err(describe)?;
        Box::new(link.map_err(describe)?) as Link
    }};
}

impl Attacher<'_> {
    /// Attaches all of the points, or none.
    fn all(&mut self, points: &[Point]) -> Result<Vec<Link>, Error> {
        let mut links = Vec::new();
        for point in points {
            links.extend(self.one(point).map_err(|cause| Error::Attach {
                hook: point.name().into(),
                mode: point.mode(),
                cause,
                remedy: point.remedy(),
            })?);
        }
        Ok(links)
    }

    fn one(&mut self, point: &Point) -> Result<Vec<Link>, String> {
        match *point {
            Point::Function { name, parameters, entry, exit } => {
                let found =
                    self.kernel.parameters(name).ok_or("this kernel has no such function")?.len();
                if found != parameters {
                    return Err(format!(
                        "it has {found} parameters in this kernel, not {parameters}"
                    ));
                }
                let exit = link!(self.ebpf, FExit, exit, load(name, &self.functions), attach());
                let entry = link!(self.ebpf, FEntry, entry, load(name, &self.functions), attach());
                Ok(vec![entry, exit])
            }
            Point::Tracepoint { name, program } => {
                Ok(vec![link!(self.ebpf, RawTracePoint, program, load(), attach(name))])
            }
        }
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
