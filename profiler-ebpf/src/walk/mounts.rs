//! Stepping into a mount, and out of one by `..`.

use profiler_common::{Field, hash::SPREAD};

use super::{
    ARRIVED, UNSURE,
    state::{look_at, state},
};
use crate::{
    kernel::{Address, Pointer},
    maps::{at, fresh},
};

/// One of these flags marks a dentry that is a mount point in some namespace; which one depends on
/// the kernel. The other costs only a search that finds nothing.
pub const MAYBE_MOUNTED: u32 = 1 << 15 | 1 << 16;

/// Mounts on top of one another.
const STACKED: usize = 8;
/// A mount's children are searched in this many batches of this many.
const BATCH: usize = 64;

/// In place of a mount's address.
const NOT_MOUNTED: u64 = 1;

/// Moves `walk.next` to the root of whatever is mounted there.
#[unsafe(no_mangle)]
#[inline(never)]
pub extern "C" fn cross_mounts() -> u64 {
    let Some(walk) = state() else { return UNSURE };
    for _ in 0..STACKED {
        if fresh(&walk.next.flags) & MAYBE_MOUNTED == 0 {
            return ARRIVED;
        }
        let parent = Address(walk.next.vfs).container(Field::MountVfs);
        let vfs = match mounted_on(parent.0, walk.next.dentry) {
            UNSURE => break,
            NOT_MOUNTED => return ARRIVED,
            mount => Address(mount).member(Field::MountVfs),
        };
        look_at(vfs.0, vfs.get(Field::VfsRoot));
    }
    UNSURE
}

/// The kernel makes a mount its own parent as it detaches it, so this fails for one that is gone.
#[inline(always)]
fn hangs_on(mount: Address, parent: u64, dentry: u64) -> bool {
    mount.get::<u64>(Field::MountPoint) == dentry && mount.get::<u64>(Field::MountParent) == parent
}

#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn mounted_on(parent: u64, dentry: u64) -> u64 {
    let Some(walk) = state() else { return UNSURE };
    let place = (parent ^ dentry.rotate_left(17)).wrapping_mul(SPREAD) >> 58;
    let remembered = at(&mut walk.crossed, place as usize);
    if *remembered != 0 && *remembered != parent && hangs_on(Address(*remembered), parent, dentry) {
        return *remembered;
    }
    let head = Address(parent).member(Field::MountChildren);
    let mut node = head;
    for _ in 0..BATCH {
        node = Address(search_mounts(node.0, head.0, dentry));
        if node == head {
            return NOT_MOUNTED;
        }
        if node == Address::NULL {
            break;
        }
        let mount = node.container(Field::MountSibling);
        if hangs_on(mount, parent, dentry) {
            *remembered = mount.0;
            return mount.0;
        }
    }
    UNSURE
}

/// Goes on from `node` in a list of mounts, to one on `dentry`, the list's head or the batch's end.
/// Gives 0 if the list was changed under it.
#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn search_mounts(node: u64, head: u64, dentry: u64) -> u64 {
    let mut node = Address(node);
    for _ in 0..BATCH {
        let next = node.follow(Field::ListNext);
        if next.0 == head {
            return head;
        }
        if next == node {
            return 0;
        }
        node = next;
        if node.container(Field::MountSibling).get::<u64>(Field::MountPoint) == dentry {
            break;
        }
    }
    node.0
}

/// Makes the directory above `walk.here` the next place. Above a root is that root.
#[unsafe(no_mangle)]
#[inline(never)]
pub extern "C" fn go_up() -> u64 {
    let Some(walk) = state() else { return UNSURE };
    let (mut vfs, mut dentry) = (Address(walk.here.vfs), Address(walk.here.dentry));
    for _ in 0..STACKED {
        if (vfs.0, dentry.0) == (walk.root_vfs, walk.root_dentry) {
            return look_at(walk.here.vfs, walk.here.dentry);
        }
        if dentry != vfs.follow(Field::VfsRoot) {
            let parent = dentry.follow(Field::DentryParent);
            // The directory has been moved out from under its mount.
            if parent == dentry {
                break;
            }
            return look_at(vfs.0, parent.0);
        }
        let mount = vfs.container(Field::MountVfs);
        let parent = mount.follow(Field::MountParent);
        if parent == mount {
            return look_at(walk.here.vfs, walk.here.dentry);
        }
        (vfs, dentry) = (parent.member(Field::MountVfs), mount.follow(Field::MountPoint));
    }
    UNSURE
}
