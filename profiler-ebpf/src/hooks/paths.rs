//! The end of a call that took a path and whose lookup no hook saw. Its arguments say what to walk.

use profiler_common::{
    Op,
    layout::{NO_CELL, SYSCALLS, Thread},
    syscall::{NO_ARGUMENT, Syscall, ending, shape},
};

use crate::{
    kernel::{Address, Registers, Typed, read_user},
    maps::{constant, within},
    record, route, tally,
    walk::{self, End, manner},
};

/// Counts the current thread's call, on the mount where its lookup ended if that can be told.
/// It is inlined because finding a new route takes all the frames that are left.
#[inline(always)]
pub fn end_on_path(
    task: Typed,
    thread: &mut Thread,
    registers: Address,
    number: usize,
    result: i64,
) {
    // First, so that the walk is not taken for the filesystem's time.
    let ns = record::elapsed(&thread.call);
    let op = thread.call.op.into();
    match mount_of_call(registers.0, number as u64, op, result) {
        UNKNOWN => {}
        NOT_COUNTED => thread.call.cell = NO_CELL,
        vfs => {
            thread.call.cell = route::find(task, thread, Address(vfs), op).unwrap_or(NO_CELL);
            tally::begin_by_name(thread, Address(vfs), walk::last_dentry());
        }
    }
    tally::settle(thread);
    if record::is_interruption(result) {
        return record::interrupt(thread, ns, result);
    }
    record::count(&thread.call, ns, result, 0);
    thread.call.start_ns = 0;
}

/// In place of a `vfsmount`.
const UNKNOWN: u64 = 0;
const NOT_COUNTED: u64 = 1;

#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn mount_of_call(registers: u64, number: u64, op: u32, result: i64) -> u64 {
    let row = constant!(syscalls[within::<SYSCALLS>(number as usize)]);
    // The cell stays as it is if a tracer has changed the call's number.
    if row.shape < shape::PATH {
        return UNKNOWN;
    }
    let opens = op == Op::Open as u32 || op == Op::Create as u32;
    match last_lookup(Address(registers), row, op as u8, result) {
        None => UNKNOWN,
        // Opening a pipe or a device is no work for the filesystem.
        Some(end) if opens && !record::is_counted_mode(end.mode) => NOT_COUNTED,
        Some(end) => end.vfs.0,
    }
}

/// Of two paths the kernel looks up the old one first, and the new one only if that went well.
#[inline(always)]
fn last_lookup(registers: Address, row: Syscall, op: u8, result: i64) -> Option<End> {
    let mut old_mount = Address::NULL;
    if result < 0 && matches!(row.ending, ending::RENAME | ending::LINK) {
        let back = if row.directory == NO_ARGUMENT { 1 } else { 2 };
        let old = look_up(registers, row, back, manner_of_old(registers, row), op, result)?;
        if !old.arrived {
            return Some(old);
        }
        old_mount = old.vfs;
    }
    look_up(registers, row, 0, manner_of(registers, row), op, result).filter(|new| {
        old_mount == Address::NULL || old_mount == new.vfs || walk::went_all_the_way(op, result)
    })
}

/// Walks the path whose arguments lie `back` before those that the row names.
#[inline(always)]
fn look_up(
    registers: Address,
    row: Syscall,
    back: u8,
    manner: u32,
    op: u8,
    result: i64,
) -> Option<End> {
    const AT_FDCWD: i32 = -100;
    let directory = match row.directory {
        NO_ARGUMENT => AT_FDCWD,
        index => registers.argument(index.wrapping_sub(back)) as i32,
    };
    walk::end_of(directory, registers.argument(row.path.wrapping_sub(back)), manner, op, result)
}

#[inline(always)]
fn manner_of_old(registers: Address, row: Syscall) -> u32 {
    const AT_SYMLINK_FOLLOW: u64 = 0x400;
    /// The argument of `linkat` that holds its flags.
    const FLAGS: u8 = 4;
    if row.ending == ending::RENAME {
        manner::ON_PARENT
    } else {
        follows_if(
            row.directory != NO_ARGUMENT && registers.argument(FLAGS) & AT_SYMLINK_FOLLOW != 0,
        )
    }
}

#[inline(always)]
fn manner_of(registers: Address, row: Syscall) -> u32 {
    const AT_SYMLINK_NOFOLLOW: u64 = 0x100;
    const RESOLVE_IN_ROOT: u64 = 0x10;
    /// The offset of `resolve` in a `struct open_how`.
    const RESOLVE: u64 = 16;
    match (row.shape, row.ending) {
        (shape::OPEN, _) => manner_of_open(registers.argument(row.first)),
        (shape::OPEN_HOW, _) => {
            let how = registers.argument(row.first);
            let in_root = read_user::<u64>(how.wrapping_add(RESOLVE)) & RESOLVE_IN_ROOT != 0;
            manner_of_open(read_user(how)) | if in_root { manner::IN_ROOT } else { 0 }
        }
        (_, ending::FOLLOW) => follows_if(
            row.flags == NO_ARGUMENT || registers.argument(row.flags) & AT_SYMLINK_NOFOLLOW == 0,
        ),
        (_, ending::STAY) => 0,
        _ => manner::ON_PARENT,
    }
}

#[inline(always)]
fn manner_of_open(flags: u64) -> u32 {
    /// `O_CREAT` and `O_EXCL`.
    const MUST_BE_NEW: u64 = 0o300;
    follows_if(flags as u32 & constant!(nofollow_flag) == 0 && flags & MUST_BE_NEW != MUST_BE_NEW)
}

#[inline(always)]
fn follows_if(follows: bool) -> u32 {
    if follows { manner::FOLLOWS } else { 0 }
}
