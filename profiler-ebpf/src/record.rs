//! The one path on which every hook records a call.

use profiler_common::{
    Field, Interface, Op, buckets, errnos,
    layout::{Call, Thread},
};

use crate::{
    cache,
    file::File,
    kernel::{Pointer, Typed, now_ns},
    maps::{CELLS, add, add32, at, constant, control, fresh, value},
    route,
    run_files::end_file_call,
    thread,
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

/// The current thread, and a call on the file that begins now, if both are watched. `mount` chooses
/// the `vfsmount` to charge. A thread that has state is `seen`, whatever the file.
#[inline(always)]
pub fn call_through<Vfs: Pointer>(
    file: impl File,
    mount: impl FnOnce(&mut Thread) -> Vfs,
    op: u8,
    interface: Interface,
    seen: impl FnOnce(&mut Thread),
) -> Option<(&'static mut Thread, Call)> {
    let task = Typed::current_task();
    let thread = thread::watched_if(task, seen, || is_counted(file.inode()))?;
    let vfs = mount(thread);
    let cell = route::find(task, thread, vfs, op.into())?;
    let rule = if op == Op::Read as u8 {
        cache::prepare(task, &mut thread.reading, file)
    } else {
        cache::NO_RULE
    };
    let call = Call { cell, op, interface: interface as u8, rule, traits: 0, start_ns: now_ns() };
    Some((thread, call))
}

/// The current thread begins a plain call on a file.
#[inline(always)]
pub fn begin(file: impl File, op: u8) -> Option<&'static mut Thread> {
    begin_through(file, |_| file.mount(), op)
}

#[inline(always)]
pub fn begin_through<Vfs: Pointer>(
    file: impl File,
    mount: impl FnOnce(&mut Thread) -> Vfs,
    op: u8,
) -> Option<&'static mut Thread> {
    let (thread, call) = call_through(file, mount, op, Interface::Posix, heal)?;
    thread.call = call;
    Some(thread)
}

/// The current thread begins a call whose mount is not known yet.
#[inline(always)]
pub fn begin_on_path(op: u8) -> Option<&'static mut Thread> {
    let thread = thread::watched_if(Typed::current_task(), heal, || true)?;
    let (cell, rule) = (route::without_mount(thread, op.into())?, cache::NO_RULE);
    thread.call = Call { cell, op, interface: 0, rule, traits: Call::BY_PATH, start_ns: now_ns() };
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
    } else {
        lose_end();
    }
    (thread.call.start_ns, thread.second.start_ns) = (0, 0);
    (thread.file, thread.second_file, thread.request) = (0, 0, 0);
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
    count_file(&mut thread.file, &thread.call, ns, result, source);
}

/// Adds a finished call to its file, if it was a run's.
#[inline(always)]
pub fn count_file(file: &mut u64, call: &Call, ns: u64, result: i64, source: usize) {
    if *file != 0 {
        end_file_call(core::mem::take(file), call.op.into(), result, ns, source as u32);
    }
}

#[inline(always)]
pub fn elapsed(call: &Call) -> u64 {
    now_ns().wrapping_sub(call.start_ns).max(1)
}

/// Adds a finished call to its cell. `source` matters only for a read.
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
    Some(())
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
