//! From a thread, a mount and an operation to a cell, through a small cache on each CPU.
//!
//! A route is one word, so that it cannot be read half written: a tag, and a cell's index. The tag
//! covers all that could make the route wrong. When any of that changes, the route no longer
//! matches, so nothing ever has to be removed.

use profiler_common::{
    Field,
    hash::SPREAD,
    layout::{CELL_BITS, NO_CELL, Thread, Token, token},
};

use crate::{
    cell,
    kernel::{Address, Pointer, Typed},
    maps::{ROUTE_BITS, ROUTES, at, value},
    mount::find_mount,
};

const UNTAGGED: u64 = (1 << CELL_BITS) - 1;

/// The cell for an operation on a `vfsmount`, unless the mount is not watched.
#[inline(always)]
pub fn find(task: Typed, thread: &mut Thread, vfs: impl Pointer, op: u32) -> Option<u32> {
    let address = vfs.address(&mut thread.scratch);
    // Changes with every mount and unmount in the task's namespace, and so whenever an address is reused there.
    let event: u64 =
        task.follow(Field::TaskNamespaces).follow(Field::NamespacesMount).get(Field::MountNsEvent);
    // A mount of another namespace, reached through a passed descriptor, is told by its root.
    let root = vfs.follow(Field::VfsRoot).address(&mut thread.scratch).0;
    cached(thread, address, event, address.0 ^ root.rotate_left(32), op)
}

/// The cell for a call whose mount is not known.
#[inline(always)]
pub fn without_mount(thread: &Thread, op: u32) -> Option<u32> {
    cached(thread, Address::NULL, 0, 0, op)
}

#[inline(always)]
fn cached(thread: &Thread, vfs: Address, event: u64, mount: u64, op: u32) -> Option<u32> {
    let hash = ((thread.context ^ event).wrapping_mul(SPREAD) ^ mount.wrapping_add(u64::from(op)))
        .wrapping_mul(SPREAD);
    let routes = value(ROUTES.get_ptr_mut(0))?;
    // The top bits choose the place; the others are compared.
    let first = (hash >> (64 - ROUTE_BITS)) as usize;
    let tag = (hash << ROUTE_BITS | 1 << CELL_BITS) & !UNTAGGED;
    let mut route = *at(routes, first) ^ tag;
    if route > UNTAGGED {
        // Each route has two places, so that two which collide do not evict each other on every call.
        route = *at(routes, first ^ 1) ^ tag;
        if route > UNTAGGED {
            route = find_route(thread.origin, vfs.0, op, thread.account) & UNTAGGED;
            *at(routes, first ^ 1) = *at(routes, first);
            *at(routes, first) = tag | route;
        }
    }
    (route != u64::from(NO_CELL)).then_some(route as u32)
}

#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn find_route(origin: Token, vfs: u64, op: u32, account: u32) -> u64 {
    let mount = if vfs == 0 { token::UNKNOWN } else { find_mount(vfs) };
    if mount == token::IGNORED {
        return NO_CELL.into();
    }
    cell::find(origin, mount, op, account).into()
}
