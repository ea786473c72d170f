//! Where a path lookup ends, which is the mount that its call is charged to. `complete_walk` sees
//! the lookups that succeed, and `terminate_walk` those that fail or create.

use aya_ebpf::{
    macros::{fentry, kprobe},
    programs::{FEntryContext, ProbeContext},
};
use profiler_common::{
    Field, Op,
    layout::{Call, NO_CELL},
};

use crate::{
    kernel::{Address, Pointer, Typed, first_argument},
    record, route, tally,
};

#[fentry]
fn lookup_end(context: FEntryContext) {
    end(Typed(context.arg(0)));
}

#[kprobe]
fn kprobe_lookup_end(context: ProbeContext) {
    end(first_argument(&context));
}

#[inline(always)]
fn end(lookup: impl Pointer) {
    let task = Typed::current_task();
    let Some(thread) = record::caller(task).filter(|it| it.call.traits & Call::BY_PATH != 0) else {
        return;
    };
    let (vfs, dentry) = (lookup.follow(Field::LookupMount), lookup.follow(Field::LookupDentry));
    let mount = vfs.address(&mut thread.scratch);
    let place = mount.0 ^ dentry.address(&mut thread.scratch).0.rotate_left(32);
    // A lookup that has handed its result over has no mount, and one inside another is the filesystem's own.
    if place == thread.looked_up
        || mount == Address::NULL
        || lookup.get::<u64>(Field::LookupOuter) != 0
    {
        return;
    }
    thread.looked_up = place;
    let op = thread.call.op;
    // Opening a pipe or a device is no work for the filesystem, and may wait for ever.
    let special = (op == Op::Open as u8 || op == Op::Create as u8) && {
        let mode = dentry.follow(Field::DentryInode).get(Field::InodeMode);
        mode != 0 && !record::is_counted_mode(mode)
    };
    let route = if special { None } else { route::find(task, thread, vfs, op.into()) };
    thread.call.cell = route.unwrap_or(NO_CELL);
    thread.call.traits |= Call::LOOKED_UP;
    tally::begin_by_name(thread, vfs, dentry);
}
