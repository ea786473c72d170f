//! The one path on which every hook records a call.

use profiler_common::{
    Field, Interface, Op, buckets, errnos,
    layout::{Call, Thread},
    tally::order,
};

use crate::{
    cache,
    file::File,
    kernel::{Pointer, Typed, now_ns},
    maps::{CELLS, add, add32, at, constant, control, fresh, value},
    route, tally, thread,
};

/// Whether the inode is of a kind that is counted. Most calls on a node are on pipes and sockets,
/// and end here.
#[inline(always)]
pub fn is_counted(inode: impl Pointer) -> bool {
    is_counted_mode(inode.get(Field::InodeMode))
}

#[inline(always)]
pub fn is_counted_mode(mode: u16) -> bool {
    constant!(file_kinds) >> (mode >> 12) & 1 != 0
}

/// Where a read or write begins.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Start {
    AtPosition,
    /// The hook will tell.
    Elsewhere,
}

/// The current thread, and a call on the file that begins now, if both are watched. `path` chooses
/// the `vfsmount` and the dentry to charge. A thread that has state is `seen`, whatever the file.
#[inline(always)]
pub fn call_through<Vfs: Pointer, Dentry: Pointer, Later: FnOnce() -> Dentry>(
    file: impl File,
    path: impl FnOnce(&mut Thread) -> (Vfs, Later),
    (op, start): (u8, Start),
    interface: Interface,
    seen: impl FnOnce(&mut Thread),
) -> Option<(&'static mut Thread, Call)> {
    const O_APPEND: u32 = 0o2000;
    let task = Typed::current_task();
    let thread = thread::watched_if(task, seen, || is_counted(file.inode()))?;
    let (vfs, dentry) = path(thread);
    let mut call = new_call(route::find(task, thread, vfs, op.into())?, op);
    if thread.salt != 0
        && let Some(tally) = tally::begin(thread, &mut call, vfs, dentry(), false)
    {
        if op == Op::Write as u8 && file.flags() & O_APPEND != 0 {
            (tally.next[1], call.order) =
                (tally::note_size(tally, file.inode()), order::SEQUENTIAL);
        } else {
            if op > Op::Fault as u8 || tally.size == 0 {
                tally::note_size(tally, file.inode());
            }
            if op <= Op::Write as u8 && start == Start::AtPosition {
                tally::place(tally, &mut call, file.pointer().get(Field::FilePosition));
            }
        }
    }
    if op == Op::Read as u8 {
        call.rule = cache::prepare(task, &mut thread.reading, file);
    }
    (call.interface, call.start_ns) = (interface as u8, now_ns());
    Some((thread, call))
}

/// One that has not begun.
#[inline(always)]
pub fn new_call(cell: u32, op: u8) -> Call {
    // SAFETY: a `Call` is integers alone.
    Call { cell, op, rule: cache::NO_RULE, order: order::UNKNOWN, ..unsafe { core::mem::zeroed() } }
}

/// The current thread begins a plain call on a file.
#[inline(always)]
pub fn begin(file: impl File, op: u8, start: Start) -> Option<&'static mut Thread> {
    begin_through(file, |_| (file.mount(), || file.dentry()), op, start)
}

#[inline(always)]
pub fn begin_through<Vfs: Pointer, Dentry: Pointer, Later: FnOnce() -> Dentry>(
    file: impl File,
    path: impl FnOnce(&mut Thread) -> (Vfs, Later),
    op: u8,
    start: Start,
) -> Option<&'static mut Thread> {
    let (thread, call) = call_through(file, path, (op, start), Interface::Posix, heal)?;
    thread.call = call;
    Some(thread)
}

/// The current thread begins a call whose mount is not known yet.
#[inline(always)]
pub fn begin_on_path(op: u8) -> Option<&'static mut Thread> {
    let thread = thread::watched_if(Typed::current_task(), heal, || true)?;
    let call = new_call(route::without_mount(thread, op.into())?, op);
    thread.looked_up = 0;
    thread.call = Call { traits: Call::BY_PATH, start_ns: now_ns(), ..call };
    Some(thread)
}

#[inline(always)]
pub fn set_interface(call: &mut Call, interface: Interface) {
    (call.interface, call.rule) = (interface as u8, cache::rule(call.rule, interface));
}

/// The thread is known to be in no call. If it seems to be, the hook at the end of that was skipped,
/// and a later one must not end it with another call's result.
#[inline(always)]
pub fn heal(thread: &mut Thread) {
    if thread.call.start_ns != 0 {
        abandon_call();
    }
}

#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn abandon_call() -> u64 {
    let Some(thread) = thread::current(Typed::current_task()) else { return 0 };
    if thread.call.traits & Call::HELD != 0 {
        count(&thread.call, elapsed(&thread.call), thread.held_result.into(), 0);
    } else if thread.call.traits & Call::INTERRUPTED != 0 {
        // No handler has run, so this is the call's restart.
        count_time(&thread.call, thread.interrupted_ns);
    } else {
        lose_end();
    }
    (thread.call.start_ns, thread.second.start_ns, thread.request) = (0, 0, 0);
    0
}

#[inline(always)]
pub fn lose_end() {
    if let Some(control) = control() {
        add(&mut control.lost_ends, 1);
    }
}

/// The current thread, if it is in a call.
#[inline(always)]
pub fn caller(task: Typed) -> Option<&'static mut Thread> {
    thread::current(task).filter(|thread| thread.call.start_ns != 0)
}

/// The thread's call returns: bytes moved, or a negative error.
#[inline(always)]
pub fn end(task: Typed, thread: &mut Thread, result: i64) {
    let ns = elapsed(&thread.call);
    let source = cache::source(task, &mut thread.reading, thread.call.rule, result);
    count(&thread.call, ns, result, source);
    // Only now, so that the daemon does not free the cell before it is written.
    thread.call.start_ns = 0;
}

/// The same for a system call, which the kernel may restart.
#[inline(always)]
pub fn end_system_call(task: Typed, thread: &mut Thread, result: i64) {
    if is_interruption(result) {
        interrupt(thread, elapsed(&thread.call), result);
    } else {
        end(task, thread, result);
    }
}

pub const ERESTARTSYS: i16 = 512;
pub const ERESTARTNOINTR: i16 = 513;
const ERESTART_RESTARTBLOCK: i16 = 516;

/// Whether the result is one that no program sees: the kernel makes it `EINTR`, or the call again.
#[inline(always)]
pub fn is_interruption(result: i64) -> bool {
    (i64::from(-ERESTART_RESTARTBLOCK)..=i64::from(-ERESTARTSYS)).contains(&result)
}

/// Keeps the thread's call open until that is known.
#[inline(always)]
pub fn interrupt(thread: &mut Thread, ns: u64, result: i64) {
    thread.call.traits |= Call::INTERRUPTED;
    (thread.held_result, thread.interrupted_ns) = (result as i16, ns);
}

/// Adds the time of an attempt that will be made again, and so is no call of its own.
#[inline(always)]
pub fn count_time(call: &Call, ns: u64) -> Option<()> {
    add(&mut value(CELLS.get_ptr_mut(call.cell))?.ns, ns);
    tally::count_time(call, ns)
}

#[inline(always)]
pub fn elapsed(call: &Call) -> u64 {
    now_ns().wrapping_sub(call.start_ns).max(1)
}

/// Adds a finished call to its cell, and then to its tally, which the daemon takes in the other order.
/// `source` matters only for a read.
#[inline(always)]
pub fn count(call: &Call, ns: u64, result: i64, source: usize) -> Option<()> {
    // For `NO_CELL` this finds nothing.
    let cell = value(CELLS.get_ptr_mut(call.cell))?;
    add32(at(&mut cell.latency, buckets::latency(ns)), 1);
    if result < 0 {
        add(&mut cell.errors, 1);
        count_errno(call.cell, result.wrapping_neg() as u64);
    } else if call.op <= Op::Write as u8 {
        let bytes = result as u64;
        add32(at(&mut cell.size, buckets::size(bytes)), 1);
        if bytes != 0 {
            let rate = buckets::rate(bytes, ns);
            add32(at(&mut cell.throughput, buckets::throughput(rate)), 1);
            add(&mut cell.rates, rate);
            add(at(&mut cell.by_interface, call.interface.into()), bytes);
            if call.op == Op::Read as u8 {
                add(at(&mut cell.by_source, source), bytes);
            }
        }
    }
    add(&mut cell.ns, ns);
    tally::count(call, ns, result, source)
}

/// Counts a failure under its number, and returns 1 if a slot was left for that.
#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn count_errno(cell: u32, number: u64) -> u32 {
    let Some(cell) = value(CELLS.get_ptr_mut(cell)).filter(|_| number < errnos::LIMIT.into())
    else {
        return 0;
    };
    for slot in 0..errnos::SLOTS {
        let word = &mut cell.errnos.keys[slot / 2];
        if errnos::key(fresh(word), slot) == 0 {
            add32(word, errnos::claim(number as u32, slot) as i32);
        }
        if errnos::number(errnos::key(fresh(word), slot)) == Some(number as u32) {
            add32(&mut cell.errnos.counts[slot], 1);
            return 1;
        }
    }
    0
}
