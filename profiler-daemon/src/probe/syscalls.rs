//! Which system calls are counted, and as what.

use libc::c_long;
use profiler_common::{
    Group, Op,
    layout::SYSCALLS,
    syscall::{Syscall, shape::*},
};

/// A call's number, its function in the kernel after [`PREFIX`], and how to read it.
type Row = (c_long, &'static str, Syscall);

const fn call(shape: u8, op: Op, first: u8) -> Syscall {
    Syscall { shape, op: op as u8, first, second: 0 }
}

const fn on_descriptor(op: Op) -> Syscall {
    call(DESCRIPTOR, op, 0)
}

/// Its fourth argument is an offset.
const fn at_offset(op: Op) -> Syscall {
    Syscall { second: 3, ..on_descriptor(op) }
}

const fn on_path(op: Op) -> Syscall {
    call(PATH, op, 0)
}

const fn copy(from: u8, to: u8) -> Syscall {
    Syscall { second: to, ..call(COPY, Op::Read, from) }
}

const READ_WRITE: &[Row] = &[
    (libc::SYS_read, "read", on_descriptor(Op::Read)),
    (libc::SYS_pread64, "pread64", at_offset(Op::Read)),
    (libc::SYS_write, "write", on_descriptor(Op::Write)),
    (libc::SYS_pwrite64, "pwrite64", at_offset(Op::Write)),
];

const VECTORED: &[Row] = &[
    (libc::SYS_readv, "readv", on_descriptor(Op::Read)),
    (libc::SYS_preadv, "preadv", at_offset(Op::Read)),
    (libc::SYS_preadv2, "preadv2", at_offset(Op::Read)),
    (libc::SYS_writev, "writev", on_descriptor(Op::Write)),
    (libc::SYS_pwritev, "pwritev", at_offset(Op::Write)),
    (libc::SYS_pwritev2, "pwritev2", at_offset(Op::Write)),
];

const SPLICE: &[Row] = &[
    (arch::SENDFILE, "sendfile64", copy(1, 0)),
    (libc::SYS_splice, "splice", copy(0, 2)),
    (libc::SYS_copy_file_range, "copy_file_range", copy(0, 2)),
];

const METADATA: &[Row] = &[
    (libc::SYS_openat, "openat", call(OPEN, Op::Open, 2)),
    (libc::SYS_openat2, "openat2", call(OPEN_HOW, Op::Open, 2)),
    (libc::SYS_close, "close", on_descriptor(Op::Close)),
    (libc::SYS_fstat, "newfstat", on_descriptor(Op::Stat)),
    (libc::SYS_newfstatat, "newfstatat", call(STAT_AT, Op::Stat, 3)),
    (libc::SYS_statx, "statx", call(STAT_AT, Op::Stat, 2)),
    (libc::SYS_lseek, "lseek", on_descriptor(Op::Seek)),
    (libc::SYS_fcntl, "fcntl", on_descriptor(Op::Fcntl)),
    (libc::SYS_fsync, "fsync", on_descriptor(Op::Fsync)),
    (libc::SYS_fdatasync, "fdatasync", on_descriptor(Op::Fsync)),
    (libc::SYS_getdents64, "getdents64", on_descriptor(Op::Readdir)),
    (libc::SYS_truncate, "truncate", on_path(Op::Truncate)),
    (libc::SYS_ftruncate, "ftruncate", on_descriptor(Op::Truncate)),
    (libc::SYS_unlinkat, "unlinkat", call(UNLINK_AT, Op::Unlink, 2)),
    (libc::SYS_mkdirat, "mkdirat", on_path(Op::Mkdir)),
    (arch::RENAMEAT, "renameat", on_path(Op::Rename)),
    (libc::SYS_renameat2, "renameat2", on_path(Op::Rename)),
];

pub use arch::{COMPAT_BIT, PREFIX};

#[cfg(target_arch = "x86_64")]
mod arch {
    use super::*;

    pub const PREFIX: &str = "__x64_sys_";
    /// `TS_COMPAT` in `thread_info.status`.
    pub const COMPAT_BIT: u32 = 1 << 1;
    pub const SENDFILE: c_long = libc::SYS_sendfile;
    pub const RENAMEAT: c_long = libc::SYS_renameat;
    pub const OLD_METADATA: &[Row] = &[
        (libc::SYS_open, "open", call(OPEN, Op::Open, 1)),
        (libc::SYS_creat, "creat", on_path(Op::Create)),
        (libc::SYS_stat, "newstat", on_path(Op::Stat)),
        (libc::SYS_lstat, "newlstat", on_path(Op::Stat)),
        (libc::SYS_getdents, "getdents", on_descriptor(Op::Readdir)),
        (libc::SYS_unlink, "unlink", on_path(Op::Unlink)),
        (libc::SYS_mkdir, "mkdir", on_path(Op::Mkdir)),
        (libc::SYS_rmdir, "rmdir", on_path(Op::Rmdir)),
        (libc::SYS_rename, "rename", on_path(Op::Rename)),
    ];
}

#[cfg(target_arch = "aarch64")]
mod arch {
    use super::*;

    pub const PREFIX: &str = "__arm64_sys_";
    /// `TIF_32BIT` in `thread_info.flags`.
    pub const COMPAT_BIT: u32 = 1 << 22;
    pub const SENDFILE: c_long = 71;
    pub const RENAMEAT: c_long = 38;
    pub const OLD_METADATA: &[Row] = &[];
}

pub fn of(group: Group) -> Vec<Row> {
    match group {
        Group::ReadWrite => READ_WRITE.into(),
        Group::Vectored => VECTORED.into(),
        Group::Splice => SPLICE.into(),
        Group::Metadata => [METADATA, arch::OLD_METADATA].concat(),
        Group::Aio | Group::IoUring | Group::Fault | Group::Cache => Vec::new(),
    }
}

/// The probes' table, by number.
pub fn table(disabled: &[Group]) -> [Syscall; SYSCALLS] {
    let mut table = [Syscall::default(); SYSCALLS];
    for (number, _, call) in
        Group::ALL.into_iter().filter(|group| !disabled.contains(group)).flat_map(of)
    {
        table[number as usize] = call;
    }
    table
}
