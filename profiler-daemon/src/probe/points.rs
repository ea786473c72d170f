//! The table of hooks: where each program goes, in each group and mode.

use std::path::PathBuf;

use profiler_common::{Field, Group};

use super::{Site, Target, syscalls};

/// A place in the kernel or in a library, and the programs for it.
pub struct Point {
    pub name: String,
    pub kind: Kind,
    /// What its programs read beyond the essential fields.
    pub fields: &'static [Field],
    /// Whether the points after it in its group would miscount without it.
    pub needed: bool,
}

pub enum Kind {
    /// A kernel function. An exit program that reads the result needs the number of parameters to be right.
    Function {
        function: String,
        parameters: Option<usize>,
        entry: Option<String>,
        exit: Option<String>,
    },
    /// The entry of a function that interrupts call too. The kernel skips a program that the interrupt
    /// has caught running, so there are two copies. The second to see a call must do nothing.
    Reentered {
        function: &'static str,
        program: &'static str,
    },
    Tracepoint {
        program: &'static str,
    },
    Kprobe {
        function: String,
        site: usize,
    },
    Uprobe {
        path: PathBuf,
        symbol: String,
        site: usize,
    },
    /// Attaches nothing: it works inside other hooks, if the kernel has its fields.
    Part,
}

impl Point {
    fn new(name: &str, kind: Kind) -> Self {
        Self { name: name.into(), kind, fields: &[], needed: false }
    }

    fn reading(self, fields: &'static [Field]) -> Self {
        Self { fields, ..self }
    }

    fn needed(self) -> Self {
        Self { needed: true, ..self }
    }
}

fn function(
    name: &str,
    parameters: Option<usize>,
    entry: Option<&str>,
    exit: Option<&str>,
) -> Point {
    let (entry, exit) = (entry.map(Into::into), exit.map(Into::into));
    Point::new(name, Kind::Function { function: name.into(), parameters, entry, exit })
}

fn around(name: &str, parameters: usize, entry: &str, exit: &str) -> Point {
    function(name, Some(parameters), Some(entry), Some(exit))
}

fn reentered(function: &'static str, program: &'static str) -> Point {
    Point::new(function, Kind::Reentered { function, program })
}

fn tracepoint(name: &str, program: &'static str) -> Point {
    Point::new(name, Kind::Tracepoint { program })
}

/// Both modes need these, and first: a thread that gets a slot must lose it when it exits.
pub fn tasks() -> Vec<Point> {
    vec![
        tracepoint("sched_process_exit", "task_exit"),
        tracepoint("sched_process_exec", "task_exec"),
        tracepoint("cgroup_attach_task", "task_moved"),
    ]
}

pub const FORK: &str = "sched_process_fork";

/// Without it everything works but `iolens run`.
pub fn forks() -> Point {
    tracepoint(FORK, "task_fork").reading(&[
        Field::TaskLeader,
        Field::TaskSignals,
        Field::SignalsLive,
        Field::PidLevel,
        Field::PidFirstNumber,
        Field::PidNsInode,
        Field::CredEuid,
        Field::CredGid,
        Field::CredEgid,
        Field::FileDentry,
        Field::FilePosition,
        Field::InodeSize,
        Field::FileFlags,
    ])
}

/// What tracepoint mode attaches, for all groups. Here and below, ends go before beginnings, so
/// that no call begins whose end would be missed.
pub fn system_calls() -> Vec<Point> {
    vec![tracepoint("sys_exit", "sys_exit"), tracepoint("sys_enter", "sys_enter")]
}

pub const SOURCE_FIELDS: &[Field] = &[
    Field::TaskFetched,
    Field::FileFlags,
    Field::FileMapping,
    Field::FileReadEnd,
    Field::MappingPages,
];

/// What a group is in tracepoint mode.
pub fn by_tracepoint(group: Group) -> Vec<Point> {
    match group {
        Group::Cache => vec![Point::new("read_source", Kind::Part).reading(SOURCE_FIELDS)],
        _ => syscalls::of(group)
            .iter()
            .map(|(_, name, _)| Point::new(&format!("sys_{name}"), Kind::Part))
            .collect(),
    }
}

/// What a group is in fentry mode.
pub fn by_fentry(group: Group) -> Vec<Point> {
    const LOOKUP: &[Field] =
        &[Field::LookupMount, Field::LookupDentry, Field::LookupOuter, Field::DentryInode];
    const FAULT: &[Field] = &[Field::FaultArea, Field::FaultAddress, Field::AreaFile];
    const AIO: &[Field] = &[Field::AioFile];
    const URING: &[Field] = &[Field::UringFile, Field::UringTag, Field::UringResult];
    let calls = syscalls::of(group).into_iter().map(|(_, name, _)| Point {
        name: format!("sys_{name}"),
        ..around(&format!("{}{name}", syscalls::PREFIX), 1, "syscall_entry", "syscall_exit")
    });
    match group {
        Group::ReadWrite => vec![
            around("vfs_read", 4, "read_entry", "vfs_exit"),
            around("vfs_write", 4, "write_entry", "vfs_exit"),
        ],
        Group::Vectored | Group::Splice => calls.collect(),
        Group::Metadata => {
            let lookups = ["complete_walk", "terminate_walk"]
                .map(|name| function(name, Some(1), Some("lookup_end"), None).reading(LOOKUP));
            lookups.into_iter().chain(calls).collect()
        }
        Group::Aio => vec![
            reentered("aio_complete_rw", "aio_complete").needed(),
            around("aio_read", 4, "aio_read_entry", "aio_exit").reading(AIO),
            around("aio_write", 4, "aio_write_entry", "aio_exit").reading(AIO),
        ],
        Group::IoUring => vec![
            tracepoint("io_uring_complete", "uring_posted").reading(URING).needed(),
            function("io_req_rw_complete", None, None, Some("uring_complete")),
            around("io_read", 2, "uring_read_entry", "uring_exit"),
            around("io_write", 2, "uring_write_entry", "uring_exit"),
        ],
        Group::Fault => vec![
            around("filemap_map_pages", 3, "fault_entry", "map_pages_exit").reading(FAULT),
            around("__do_fault", 1, "fault_entry", "fault_exit").reading(FAULT),
        ],
        Group::Cache => by_tracepoint(group),
    }
}

/// A site's probe. `by_fentry` says whether fentry can reach a kernel function; a kprobe also reaches those of modules.
pub fn site(site: usize, Site { name, target }: &Site, by_fentry: impl Fn(&str) -> bool) -> Point {
    let kind = match target.clone() {
        Target::Kernel { function } if by_fentry(&function) => Kind::Function {
            function,
            parameters: None,
            entry: Some(format!("site_fentry_{site}")),
            exit: Some(format!("site_fexit_{site}")),
        },
        Target::Kernel { function } => Kind::Kprobe { function, site },
        Target::Library { path, symbol } => Kind::Uprobe { path, symbol, site },
    };
    Point::new(&format!("probe:{name}"), kind)
}
