//! Where a path lookup ends, which is the mount that its call is charged to. `complete_walk` sees
//! the lookups that succeed, and `terminate_walk` those that fail or create.

use aya_ebpf::{macros::fentry, programs::FEntryContext};
use profiler_common::{Field, Op, layout::NO_CELL};

use crate::{
    kernel::{Address, Pointer, Typed},
    record, route,
};

#[fentry]
fn lookup_end(context: FEntryContext) {
    let task = Typed::current_task();
    let Some(thread) = record::caller(task).filter(|thread| thread.call.by_path != 0) else {
        return;
    };
    let lookup = Typed(context.arg(0));
    let vfs = lookup.follow(Field::LookupMount);
    // A lookup that has handed its result over has no mount, and one inside another is the filesystem's own.
    if vfs.address(&mut thread.scratch) == Address::NULL
        || lookup.get::<u64>(Field::LookupOuter) != 0
    {
        return;
    }
    let op = thread.call.op;
    // Opening a pipe or a device is no work for the filesystem, and may wait for ever.
    let inode = lookup.follow(Field::LookupDentry).follow(Field::DentryInode);
    let special = (op == Op::Open as u8 || op == Op::Create as u8)
        && inode.get::<u16>(Field::InodeMode) != 0
        && !record::is_counted(inode);
    let route = if special { None } else { route::find(task, thread, vfs, op.into()) };
    thread.call.cell = route.map_or(NO_CELL, route::Route::cell);
}
