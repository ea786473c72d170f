//! The table of hooks: where each program goes, in each group and mode.

use std::path::PathBuf;

use profiler_common::{Field, Group};

use super::{
    settings::{Site, Target},
    syscalls,
};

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
        system: &'static str,
        program: &'static str,
        /// Whether a second program there does no harm.
        can_repeat: bool,
    },
    /// A raw tracepoint whose skipped runs cost no call.
    Aside {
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

/// Tells whether the kernel has a function.
pub type Has<'a> = &'a dyn Fn(&str) -> bool;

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

fn tracepoint(system: &'static str, name: &str, program: &'static str) -> Point {
    Point::new(name, Kind::Tracepoint { system, program, can_repeat: system != "raw_syscalls" })
}

/// Every mode needs these, and first: a thread that gets a slot must lose it when it exits.
pub fn tasks() -> Vec<Point> {
    vec![
        tracepoint("sched", "sched_process_exit", "task_exit"),
        tracepoint("sched", "sched_process_fork", "task_fork"),
        tracepoint("sched", "sched_process_exec", "task_exec"),
        tracepoint("cgroup", "cgroup_attach_task", "task_moved"),
    ]
}

/// Without the first, a thread's CPU time since its last tick or switch is missing. Without the second, a
/// call that fails with `EINTR` is taken for one that is restarted.
pub fn asides() -> [Point; 2] {
    [
        Point::new("sched_process_free", Kind::Aside { program: "task_free" }),
        Point::new("signal_deliver", Kind::Aside { program: "signal_delivered" })
            .reading(&[Field::ActionFlags]),
    ]
}

/// The system calls of all groups at once. Here and below, ends go before beginnings, so that no call
/// begins whose end would be missed.
pub fn system_calls() -> Vec<Point> {
    ["sys_exit", "sys_enter"].map(|name| tracepoint("raw_syscalls", name, name)).into()
}

/// Shows whether functions can be hooked. Its program does nothing here.
pub fn trial() -> Point {
    function("vfs_read", None, None, Some("task_work_exit"))
}

/// For fentry programs on system calls, where the kernel may skip them.
pub fn healer() -> Point {
    tracepoint("raw_syscalls", "sys_enter", "sys_heal")
}

pub const SOURCE_FIELDS: &[Field] = &[
    Field::TaskFetched,
    Field::TaskSleeps,
    Field::FileMapping,
    Field::FileReadEnd,
    Field::InodeReaders,
    Field::MappingHost,
    Field::MappingPages,
];

/// Without these, tracepoint mode counts calls that take a path under `(unknown)`.
pub const WALK_FIELDS: &[Field] = &[
    Field::FsWorkingMount,
    Field::FsWorkingDentry,
    Field::DentryFlags,
    Field::DentryChain,
    Field::DentryChainBack,
    Field::DentryChildren,
    Field::DentrySibling,
    Field::MountChildren,
    Field::MountChildNode,
    Field::InodeLink,
    Field::InodeSuper,
    Field::SuperPrivate,
];

/// What [`system_calls`] sees of a group.
pub fn by_tracepoint(group: Group, has: Has) -> Vec<Point> {
    match group {
        Group::Cache => vec![Point::new("read_source", Kind::Part).reading(SOURCE_FIELDS)],
        _ => calls(group, has, |name| Point::new(name, Kind::Part)),
    }
}

/// The same, by a hook on each call's function.
pub fn by_function(group: Group, has: Has) -> Vec<Point> {
    match group {
        Group::ReadWrite => vec![
            around("vfs_read", 4, "read_entry", "vfs_exit"),
            around("vfs_write", 4, "write_entry", "vfs_exit"),
        ],
        Group::Cache => by_tracepoint(group, has),
        Group::Memory => calls(group, has, |name| {
            function(&format!("{}{name}", syscalls::PREFIX), Some(1), Some("syscall_entry"), None)
        }),
        _ => calls(group, has, |name| {
            let (entry, exit) = match name {
                "openat" => ("openat_entry", "direct_exit"),
                "close" => ("close_entry", "direct_exit"),
                _ => ("syscall_entry", "syscall_exit"),
            };
            around(&format!("{}{name}", syscalls::PREFIX), 1, entry, exit)
        }),
    }
}

fn calls(group: Group, has: Has, point: impl Fn(&str) -> Point) -> Vec<Point> {
    const AREAS: &[Field] =
        &[Field::MemoryAreas, Field::AreaMemory, Field::AreaStart, Field::AreaEnd, Field::AreaFile];
    let named = |(_, name, _)| Point {
        name: format!("sys_{name}"),
        fields: match (group, name) {
            (Group::Memory, _) => &[Field::MemoryMostPages, Field::MemoryPrivatePages],
            (_, "msync") => AREAS,
            _ => &[],
        },
        ..point(name)
    };
    syscalls::of(group, has).into_iter().map(named).collect()
}

pub const TASK_WORK: &str = "task_work_run";

/// What only hooks inside the kernel see of a group.
pub fn inner(group: Group, has: Has) -> Vec<Point> {
    const LOOKUP: &[Field] = &[Field::LookupMount, Field::LookupDentry, Field::LookupOuter];
    const FAULT: &[Field] = &[Field::FaultArea, Field::FaultAddress, Field::AreaFile];
    const AIO: &[Field] = &[Field::AioFile];
    match group {
        Group::Metadata => {
            let lookups = ["complete_walk", "terminate_walk"]
                .map(|name| function(name, Some(1), Some("lookup_end"), None).reading(LOOKUP));
            // A kernel that has split this off does all of a close inside the call.
            let closes = (!has("filp_flush")).then(|| {
                function(TASK_WORK, None, None, Some("task_work_exit")).reading(&[Field::TaskWork])
            });
            lookups.into_iter().chain(closes).collect()
        }
        Group::Aio => vec![
            reentered("aio_complete_rw", "aio_complete").needed(),
            around("aio_read", 4, "aio_read_entry", "aio_exit").reading(AIO),
            around("aio_write", 4, "aio_write_entry", "aio_exit").reading(AIO),
            function("vfs_fsync", Some(2), None, Some("aio_synced")).needed(),
            function("aio_fsync_work", Some(1), Some("aio_work_entry"), None)
                .reading(&[Field::AioSyncWork])
                .needed(),
            around("aio_fsync", 3, "aio_fsync_entry", "aio_fsync_exit").reading(AIO),
        ],
        Group::IoUring => uring(has),
        Group::Fault => {
            // Where the compiler has inlined it, the handlers that nearly all filesystems use stand in.
            let handlers: &[_] =
                if has("__do_fault") { &["__do_fault"] } else { &["filemap_fault", "shmem_fault"] };
            let handlers = handlers.iter().map(|name| around(name, 1, "fault_entry", "fault_exit"));
            // This one went when the function got a result.
            let exit = if has("alloc_set_pte") { "old_map_pages_exit" } else { "map_pages_exit" };
            let cached = around("filemap_map_pages", 3, "fault_entry", exit);
            [cached].into_iter().chain(handlers).map(|point| point.reading(FAULT)).collect()
        }
        Group::ReadWrite | Group::Vectored | Group::Splice | Group::Cache | Group::Memory => {
            Vec::new()
        }
    }
}

fn uring(has: Has) -> Vec<Point> {
    const TRANSFERS: &[Field] = &[
        Field::UringFile,
        Field::UringOffset,
        Field::UringLength,
        Field::UringTag,
        Field::UringResult,
    ];
    const CALLS: &[Field] = &[
        Field::UringOpcode,
        Field::UringOpenFlags,
        Field::UringUnlinkFlags,
        Field::UringCloseDescriptor,
        Field::UringCloseSlot,
        Field::UringSpliceSource,
        Field::UringSpliceFlags,
    ];
    let transfers = [
        tracepoint("io_uring", "io_uring_complete", "uring_posted").reading(TRANSFERS).needed(),
        function("io_req_rw_complete", None, None, Some("uring_complete")),
        around("io_read", 2, "uring_read_entry", "uring_exit"),
        around("io_write", 2, "uring_write_entry", "uring_exit"),
    ];
    let names = "openat openat2 close statx fsync sync_file_range fallocate fadvise splice renameat \
        unlinkat mkdirat symlinkat linkat getxattr fgetxattr setxattr fsetxattr ftruncate";
    // A kernel has only those of its time.
    let calls = names.split_whitespace().map(|name| format!("io_{name}")).filter(|name| has(name));
    let calls =
        calls.map(|name| around(&name, 2, "uring_call_entry", "uring_call_exit").reading(CALLS));
    transfers.into_iter().chain(calls).collect()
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn where_the_fault_function_is_inlined_its_handlers_are_hooked_and_never_both() {
        let names =
            |has: Has| Vec::from_iter(inner(Group::Fault, has).into_iter().map(|it| it.name));
        assert_eq!(names(&|_| true), ["filemap_map_pages", "__do_fault"]);
        assert_eq!(
            names(&|it| it != "__do_fault"),
            ["filemap_map_pages", "filemap_fault", "shmem_fault"]
        );
    }
}
