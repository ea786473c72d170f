//! From a thread, a mount and an operation to a cell, through a small cache on each CPU.
//!
//! A route is one word, so that it cannot be read half written: a tag, and a cell's index. The tag
//! covers all that could make the route wrong. When any of that changes, the route no longer
//! matches, so nothing ever has to be removed.

use profiler_common::{
    Field,
    hash::SPREAD,
    layout::{CELL_BITS, Thread, Token, token},
};

use crate::{
    cell,
    kernel::{Pointer, Typed},
    maps::{ROUTE_BITS, ROUTES, at, value},
    mount::find_mount,
};

const CELL_MASK: u64 = (1 << CELL_BITS) - 1;
/// In place of a cell: the mount is not watched.
const IGNORED: u64 = CELL_MASK;

/// The cell for an operation on a `vfsmount`, unless the mount is not watched.
#[inline(always)]
pub fn find(task: Typed, thread: &mut Thread, vfs: impl Pointer, op: u32) -> Option<u32> {
    let address = vfs.address(&mut thread.scratch).0;
    // Changes with every mount and unmount in the task's namespace, and so whenever an address is reused there.
    let event: u64 =
        task.follow(Field::TaskNamespaces).follow(Field::NamespacesMount).get(Field::MountNsEvent);
    // A mount of another namespace, reached through a passed descriptor, is told by its root.
    let root = vfs.follow(Field::VfsRoot).address(&mut thread.scratch).0;
    let mount = (address ^ root.rotate_left(32)).wrapping_add(u64::from(op));
    let tag = ((thread.context ^ event).wrapping_mul(SPREAD) ^ mount).wrapping_mul(SPREAD);

    let routes = value(ROUTES.get_ptr_mut(0))?;
    let first = (tag >> (64 - ROUTE_BITS)) as usize;
    // The top bits chose the place; the others are compared.
    let tag = (tag << ROUTE_BITS | 1 << CELL_BITS) & !CELL_MASK;
    let mut cell = *at(routes, first) ^ tag;
    if cell > CELL_MASK {
        // Each route has two places, so that two which collide do not evict each other on every call.
        cell = *at(routes, first ^ 1) ^ tag;
        if cell > CELL_MASK {
            cell = find_route(thread.origin, address, op, thread.account) & CELL_MASK;
            *at(routes, first ^ 1) = *at(routes, first);
            *at(routes, first) = tag | cell;
        }
    }
    (cell != IGNORED).then_some(cell as u32)
}

#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn find_route(origin: Token, vfs: u64, op: u32, account: u32) -> u64 {
    match find_mount(vfs) {
        token::IGNORED => IGNORED,
        mount => u64::from(cell::find(origin, mount, op, account)),
    }
}
