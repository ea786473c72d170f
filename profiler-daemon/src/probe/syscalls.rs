//! Which system calls are counted, and as what.

use libc::c_long;
use profiler_common::{
    Group, Op,
    layout::SYSCALLS,
    syscall::{NO_ARGUMENT, Syscall, ending::*, shape::*},
};

/// A call's number, its function in the kernel after [`PREFIX`], and how to read it.
type Row = (c_long, &'static str, Syscall);

const fn call(shape: u8, op: Op, first: u8, second: u8) -> Syscall {
    let (path, directory, flags) = (NO_ARGUMENT, NO_ARGUMENT, NO_ARGUMENT);
    Syscall { shape, op: op as u8, first, second, path, directory, flags, ending: FOLLOW }
}

const fn on_descriptor(op: Op) -> Syscall {
    call(DESCRIPTOR, op, 0, 0)
}

/// Its fourth argument is an offset.
const fn at_offset(op: Op) -> Syscall {
    call(DESCRIPTOR, op, 0, 3)
}

const fn copy(from: u8, to: u8) -> Syscall {
    call(COPY, Op::Read, from, to)
}

const fn on_path(op: Op, ending: u8) -> Syscall {
    Syscall { path: 0, ending, ..call(PATH, op, 0, 0) }
}

/// The path comes after the argument `directory`.
const fn at(op: Op, directory: u8, ending: u8) -> Syscall {
    Syscall { directory, path: directory + 1, ..on_path(op, ending) }
}

const fn with_flags(op: Op, flags: u8) -> Syscall {
    Syscall { flags, ..at(op, 0, FOLLOW) }
}

const fn shaped(shape: u8, first: u8, call: Syscall) -> Syscall {
    Syscall { shape, first, ..call }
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
    (libc::SYS_openat, "openat", shaped(OPEN, 2, at(Op::Open, 0, FOLLOW))),
    (libc::SYS_openat2, "openat2", shaped(OPEN_HOW, 2, at(Op::Open, 0, FOLLOW))),
    (libc::SYS_close, "close", on_descriptor(Op::Close)),
    (libc::SYS_fstat, "newfstat", on_descriptor(Op::Stat)),
    (libc::SYS_newfstatat, "newfstatat", with_flags(Op::Stat, 3)),
    (libc::SYS_statx, "statx", with_flags(Op::Stat, 2)),
    (libc::SYS_lseek, "lseek", on_descriptor(Op::Seek)),
    (libc::SYS_fcntl, "fcntl", call(FCNTL, Op::Fcntl, 0, 1)),
    (libc::SYS_fsync, "fsync", on_descriptor(Op::Fsync)),
    (libc::SYS_fdatasync, "fdatasync", on_descriptor(Op::Fsync)),
    (libc::SYS_getdents64, "getdents64", on_descriptor(Op::Readdir)),
    (libc::SYS_truncate, "truncate", on_path(Op::Truncate, FOLLOW)),
    (libc::SYS_ftruncate, "ftruncate", on_descriptor(Op::Truncate)),
    (libc::SYS_unlinkat, "unlinkat", shaped(UNLINK_AT, 2, at(Op::Unlink, 0, PARENT))),
    (libc::SYS_mkdirat, "mkdirat", at(Op::Mkdir, 0, PARENT)),
    (arch::RENAMEAT, "renameat", at(Op::Rename, 2, RENAME)),
    (libc::SYS_renameat2, "renameat2", at(Op::Rename, 2, RENAME)),
    (libc::SYS_fchmod, "fchmod", on_descriptor(Op::Setattr)),
    (libc::SYS_fchmodat, "fchmodat", at(Op::Setattr, 0, FOLLOW)),
    (libc::SYS_fchown, "fchown", on_descriptor(Op::Setattr)),
    (libc::SYS_fchownat, "fchownat", with_flags(Op::Setattr, 4)),
    (libc::SYS_utimensat, "utimensat", with_flags(Op::Setattr, 3)),
    (libc::SYS_getxattr, "getxattr", on_path(Op::Getxattr, FOLLOW)),
    (libc::SYS_lgetxattr, "lgetxattr", on_path(Op::Getxattr, STAY)),
    (libc::SYS_fgetxattr, "fgetxattr", on_descriptor(Op::Getxattr)),
    (libc::SYS_listxattr, "listxattr", on_path(Op::Getxattr, FOLLOW)),
    (libc::SYS_llistxattr, "llistxattr", on_path(Op::Getxattr, STAY)),
    (libc::SYS_flistxattr, "flistxattr", on_descriptor(Op::Getxattr)),
    (libc::SYS_setxattr, "setxattr", on_path(Op::Setxattr, FOLLOW)),
    (libc::SYS_lsetxattr, "lsetxattr", on_path(Op::Setxattr, STAY)),
    (libc::SYS_fsetxattr, "fsetxattr", on_descriptor(Op::Setxattr)),
    (libc::SYS_removexattr, "removexattr", on_path(Op::Setxattr, FOLLOW)),
    (libc::SYS_lremovexattr, "lremovexattr", on_path(Op::Setxattr, STAY)),
    (libc::SYS_fremovexattr, "fremovexattr", on_descriptor(Op::Setxattr)),
    (libc::SYS_readlinkat, "readlinkat", at(Op::Readlink, 0, STAY)),
    (libc::SYS_faccessat, "faccessat", at(Op::Access, 0, FOLLOW)),
    (libc::SYS_faccessat2, "faccessat2", with_flags(Op::Access, 3)),
    (libc::SYS_statfs, "statfs", on_path(Op::Statfs, FOLLOW)),
    (libc::SYS_fstatfs, "fstatfs", on_descriptor(Op::Statfs)),
    (libc::SYS_linkat, "linkat", at(Op::Link, 2, LINK)),
    (libc::SYS_symlinkat, "symlinkat", at(Op::Link, 1, PARENT)),
    (libc::SYS_mknodat, "mknodat", at(Op::Link, 0, PARENT)),
    (libc::SYS_flock, "flock", on_descriptor(Op::Lock)),
    (libc::SYS_fallocate, "fallocate", on_descriptor(Op::Allocate)),
    (arch::FADVISE.0, arch::FADVISE.1, on_descriptor(Op::Advise)),
    (libc::SYS_readahead, "readahead", on_descriptor(Op::Advise)),
    (libc::SYS_msync, "msync", call(MAPPING, Op::Sync, 0, 0)),
    (libc::SYS_syncfs, "syncfs", on_descriptor(Op::Sync)),
    (arch::SYNC_FILE_RANGE, "sync_file_range", on_descriptor(Op::Sync)),
];

/// They are not counted, so their operation means nothing.
const MEMORY: &[Row] = &[
    (libc::SYS_munmap, "munmap", call(RELEASE, Op::Read, 0, 0)),
    (libc::SYS_mremap, "mremap", call(RELEASE, Op::Read, 0, 0)),
    (libc::SYS_brk, "brk", call(RELEASE, Op::Read, 0, 0)),
    (libc::SYS_madvise, "madvise", call(RELEASE, Op::Read, 2, 0)),
    (libc::SYS_shmdt, "shmdt", call(RELEASE, Op::Read, 0, 0)),
    (libc::SYS_execve, "execve", call(LEAVE, Op::Read, 0, 0)),
    (libc::SYS_exit, "exit", call(LEAVE, Op::Read, 0, 0)),
    (libc::SYS_exit_group, "exit_group", call(LEAVE, Op::Read, 0, 0)),
];

/// Calls that older kernels do not have. Their numbers are the same on every architecture.
const RECENT_METADATA: &[Row] = &[
    (452, "fchmodat2", with_flags(Op::Setattr, 3)),
    (463, "setxattrat", with_flags(Op::Setxattr, 2)),
    (464, "getxattrat", with_flags(Op::Getxattr, 2)),
    (465, "listxattrat", with_flags(Op::Getxattr, 2)),
    (466, "removexattrat", with_flags(Op::Setxattr, 2)),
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
    pub const FADVISE: (c_long, &str) = (libc::SYS_fadvise64, "fadvise64");
    pub const SYNC_FILE_RANGE: c_long = libc::SYS_sync_file_range;
    pub const OLD_METADATA: &[Row] = &[
        (libc::SYS_open, "open", shaped(OPEN, 1, on_path(Op::Open, FOLLOW))),
        (libc::SYS_creat, "creat", on_path(Op::Create, FOLLOW)),
        (libc::SYS_stat, "newstat", on_path(Op::Stat, FOLLOW)),
        (libc::SYS_lstat, "newlstat", on_path(Op::Stat, STAY)),
        (libc::SYS_getdents, "getdents", on_descriptor(Op::Readdir)),
        (libc::SYS_unlink, "unlink", on_path(Op::Unlink, PARENT)),
        (libc::SYS_mkdir, "mkdir", on_path(Op::Mkdir, PARENT)),
        (libc::SYS_rmdir, "rmdir", on_path(Op::Rmdir, PARENT)),
        (libc::SYS_rename, "rename", Syscall { path: 1, ..on_path(Op::Rename, RENAME) }),
        (libc::SYS_chmod, "chmod", on_path(Op::Setattr, FOLLOW)),
        (libc::SYS_chown, "chown", on_path(Op::Setattr, FOLLOW)),
        (libc::SYS_lchown, "lchown", on_path(Op::Setattr, STAY)),
        (libc::SYS_utime, "utime", on_path(Op::Setattr, FOLLOW)),
        (libc::SYS_utimes, "utimes", on_path(Op::Setattr, FOLLOW)),
        (libc::SYS_futimesat, "futimesat", at(Op::Setattr, 0, FOLLOW)),
        (libc::SYS_readlink, "readlink", on_path(Op::Readlink, STAY)),
        (libc::SYS_access, "access", on_path(Op::Access, FOLLOW)),
        (libc::SYS_link, "link", Syscall { path: 1, ..on_path(Op::Link, LINK) }),
        (libc::SYS_symlink, "symlink", Syscall { path: 1, ..on_path(Op::Link, PARENT) }),
        (libc::SYS_mknod, "mknod", on_path(Op::Link, PARENT)),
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
    pub const FADVISE: (c_long, &str) = (223, "fadvise64_64");
    pub const SYNC_FILE_RANGE: c_long = 84;
    pub const OLD_METADATA: &[Row] = &[];
}

/// `has` tells whether the kernel has a function.
pub fn of(group: Group, has: impl Fn(&str) -> bool) -> Vec<Row> {
    let recent = RECENT_METADATA.iter().filter(|(_, name, _)| has(&format!("{PREFIX}{name}")));
    match group {
        Group::ReadWrite => READ_WRITE.into(),
        Group::Vectored => VECTORED.into(),
        Group::Splice => SPLICE.into(),
        Group::Metadata => {
            METADATA.iter().chain(arch::OLD_METADATA).chain(recent).copied().collect()
        }
        Group::Memory => MEMORY.into(),
        Group::Aio | Group::IoUring | Group::Fault | Group::Cache => Vec::new(),
    }
}

/// The probes' table, by number.
pub fn table(disabled: &[Group], has: impl Fn(&str) -> bool) -> [Syscall; SYSCALLS] {
    let mut table = [Syscall::default(); SYSCALLS];
    let groups = Group::ALL.into_iter().filter(|group| !disabled.contains(group));
    for (number, _, call) in groups.flat_map(|group| of(group, &has)) {
        table[number as usize] = call;
    }
    table
}
