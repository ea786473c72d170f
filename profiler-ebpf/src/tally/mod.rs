//! Counting a call for its file or folder too. Only threads of jobs, containers and runs do.
//!
//! A call finds its thread's tally for the file through an index, and uses it until it ends. The index
//! may forget a tally, since a second for the same file only costs an announcement.

mod claim;
mod index;

use profiler_common::{
    Activity, Field, Op, Source, buckets, errnos,
    layout::{Call, NO_CELL, Thread},
    tally::{NOWHERE, Tally, order},
};

use self::{
    claim::claim_tally,
    index::{Name, find, note_ancestry},
};
use crate::{
    kernel::{Address, Pointer},
    maps::{TALLIES, add, add32, at, fresh, value, within},
};

#[inline(always)]
fn activity_of(op: u8) -> u8 {
    static OF_OP: [u8; 32] = {
        let (mut table, mut op) = ([0; 32], 0);
        while op < Op::COUNT {
            table[op] = Activity::of(Op::ALL[op]) as u8;
            op += 1;
        }
        table
    };
    if op <= Op::Write as u8 { op } else { OF_OP[within::<32>(op.into())] }
}

#[inline(always)]
fn of(call: &Call) -> Option<&'static mut Tally> {
    (call.tally != 0).then(|| value(TALLIES.get_ptr_mut(call.tally))).flatten()
}

/// Makes the call use the tally of a dentry, which it reached through the `vfsmount`. A call that
/// has just looked it up `by_name` may have found a new file at an old one's address.
#[inline(always)]
pub fn begin(
    thread: &mut Thread,
    call: &mut Call,
    vfs: impl Pointer,
    dentry: impl Pointer,
    by_name: bool,
) -> Option<&'static mut Tally> {
    let (vfs, address) = (vfs.address(&mut thread.scratch), dentry.address(&mut thread.scratch));
    let name = Name::new(address, dentry.get(Field::DentryNameHash));
    if by_name {
        note_ancestry(name, dentry, &mut thread.scratch);
    }
    call.activity = activity_of(call.op);
    if let Some((index, tally)) = find(name.tag(thread.salt, vfs), name) {
        call.tally = index;
        return Some(tally);
    }
    call.tally = claim_tally(vfs.0, address.0, call.cell);
    of(call)
}

/// The same for the thread's own call, whose lookup has ended there. It may have had another before.
#[inline(always)]
pub fn begin_by_name(thread: &mut Thread, vfs: impl Pointer, dentry: impl Pointer) {
    if thread.salt == 0 {
        return;
    }
    give_up(&mut thread.call);
    if thread.call.cell == NO_CELL {
        return;
    }
    let mut call = thread.call;
    let tally = begin(thread, &mut call, vfs, dentry, true);
    (thread.call.tally, thread.call.activity) = (call.tally, call.activity);
    // An open has not truncated its file yet.
    if let Some(tally) = tally.filter(|_| call.activity != Activity::Open as u8) {
        note_size(tally, dentry.follow(Field::DentryInode));
    }
}

/// Before the end of the thread's call on a path. If no lookup was seen, it counts for its program alone.
#[inline(always)]
pub fn settle(thread: &mut Thread) {
    if thread.salt != 0 && thread.call.tally == 0 && thread.call.cell != NO_CELL {
        thread.call.activity = activity_of(thread.call.op);
        thread.call.tally = claim_tally(Address::NULL.0, Address::NULL.0, thread.call.cell);
    }
}

#[inline(always)]
pub fn note_size(tally: &mut Tally, inode: impl Pointer) -> u64 {
    let size = inode.get(Field::InodeSize);
    tally.size = tally.size.max(size);
    size
}

/// A read or write begins at this offset.
#[inline(always)]
pub fn place(tally: &mut Tally, call: &mut Call, offset: u64) {
    let last = core::mem::replace(at(&mut tally.next, call.op.into()), offset);
    call.order = match offset {
        NOWHERE => order::UNKNOWN,
        _ if offset == last || offset == 0 => order::SEQUENTIAL,
        _ if last == NOWHERE && offset == tally.size => order::SEQUENTIAL,
        _ if last == NOWHERE => order::UNKNOWN,
        _ if offset > last => order::FORWARD,
        _ => order::BACKWARD,
    };
}

/// The same for a call that has begun, unless it appends.
#[inline(always)]
pub fn place_later(call: &mut Call, offset: impl FnOnce() -> u64) {
    if call.order == order::UNKNOWN
        && let Some(tally) = of(call)
    {
        place(tally, call, offset());
    }
}

/// The same for a request, with its length if that is known. The next may begin before it ends.
#[inline(always)]
pub fn place_request(call: &mut Call, extent: impl FnOnce() -> (u64, Option<u64>)) {
    call.traits |= Call::OVERLAPS;
    if call.order == order::UNKNOWN
        && call.op <= Op::Write as u8
        && let Some(tally) = of(call)
    {
        let (offset, length) = extent();
        place(tally, call, offset);
        let end = length.map_or(NOWHERE, |length| offset.saturating_add(length));
        *at(&mut tally.next, call.op.into()) = end;
    }
}

/// The call will not be counted.
#[inline(always)]
pub fn give_up(call: &mut Call) {
    if let Some(tally) = of(call) {
        add32(&mut tally.users, -1);
        call.tally = 0;
    }
}

#[inline(always)]
pub fn count_time(call: &Call, ns: u64) -> Option<()> {
    let tally = of(call)?;
    add(tally.counts.ns.get_mut(usize::from(fresh(&call.activity)))?, ns);
    tally.last_ns = call.start_ns.wrapping_add(ns);
    add32(&mut tally.users, -1);
    Some(())
}

/// Adds a finished call to its tally. `source` matters only for a read.
#[inline(always)]
pub fn count(call: &Call, ns: u64, result: i64, source: usize) -> Option<()> {
    const ENOENT: i64 = 2;
    let tally = of(call)?;
    let (counts, activity) = (&mut tally.counts, usize::from(fresh(&call.activity)));
    add(counts.ns.get_mut(activity)?, ns);
    if result >= 0 && activity <= Activity::Write as usize {
        let bytes = result as u64;
        let size = core::hint::black_box(buckets::request_size(bytes));
        add32(at(&mut counts.sizes, activity).get_mut(size)?, 1);
        if bytes != 0 {
            add(at(&mut counts.bytes, activity), bytes);
            if let Some(calls) = at(&mut counts.orders, activity).get_mut(usize::from(call.order)) {
                add32(calls, 1);
            }
            if activity == Activity::Read as usize
                && (source == Source::Storage as usize || source == Source::Direct as usize)
            {
                add(&mut counts.fetched, bytes);
            }
            let next = at(&mut tally.next, activity);
            if *next != NOWHERE {
                *next += if call.traits & Call::OVERLAPS == 0 { bytes } else { 0 };
                // A request may have asked for more than the file has.
                if call.traits & Call::OVERLAPS == 0 || activity == Activity::Write as usize {
                    tally.size = tally.size.max(*next);
                }
            }
        }
    } else {
        add32(counts.calls.get_mut(activity)?, 1);
        if result < 0 {
            add32(&mut counts.errors, 1);
            if result == -ENOENT && call.traits & Call::BY_PATH != 0 {
                add32(&mut counts.failed_lookups, 1);
            }
            if errnos::is_grave(result.wrapping_neg() as u64) {
                counts.error_number = result.wrapping_neg() as u32;
            }
        }
    }
    tally.last_ns = call.start_ns.wrapping_add(ns);
    add32(&mut tally.users, -1);
    Some(())
}
