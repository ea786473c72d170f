//! The one path on which every hook records a call.

use profiler_common::{Field, Interface, Op, buckets, layout::Call};

use crate::{
    kernel::{Pointer, Typed, now_ns},
    maps::{CELLS, add, add32, at, constant, value},
    route, thread,
};

/// Whether the file is of a kind that is counted. Most calls on a node are on pipes and sockets,
/// and end here.
#[inline(always)]
fn is_counted(file: impl Pointer) -> bool {
    let mode: u16 = file.follow(Field::FileInode).get(Field::InodeMode);
    constant!(file_kinds) >> (mode >> 12) & 1 != 0
}

/// The current thread begins a call on a file.
#[inline(always)]
pub fn begin(file: impl Pointer, op: u32) -> Option<()> {
    if !is_counted(file) {
        return None;
    }
    let task = Typed::current_task();
    let thread = thread::watched(task)?;
    let cell = route::find(task, thread, file.follow(Field::FileMount), op)?;
    thread.call = Call { cell, op, start_ns: now_ns() };
    Some(())
}

/// The current thread's call returns: bytes moved, or a negative error.
#[inline(always)]
pub fn end(result: i64) -> Option<()> {
    let call = &mut thread::existing(Typed::current_task().get(Field::TaskTid))?.call;
    if call.start_ns == 0 {
        return None;
    }
    count(call, result);
    call.start_ns = 0;
    Some(())
}

#[inline(always)]
fn count(call: &Call, result: i64) -> Option<()> {
    let ns = now_ns().wrapping_sub(call.start_ns).max(1);
    let cell = value(CELLS.get_ptr_mut(call.cell))?;
    add32(at(&mut cell.latency, buckets::latency(ns)), 1);
    if result < 0 {
        add(&mut cell.errors, 1);
    } else if call.op <= Op::Write as u32 {
        let bytes = result as u64;
        add32(at(&mut cell.size, buckets::size(bytes)), 1);
        if bytes != 0 {
            let rate = buckets::rate(bytes, ns);
            add32(at(&mut cell.throughput, buckets::throughput(rate)), 1);
            add(&mut cell.rates, rate);
            add(&mut cell.by_interface[Interface::Posix as usize], bytes);
        }
    }
    add(&mut cell.ns, ns);
    Some(())
}
