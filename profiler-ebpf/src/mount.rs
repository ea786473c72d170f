//! Where a call goes: the token for a mount.
//!
//! The token is a hash of what the mount is and where it hangs, not of its id or address. The
//! kernel reuses those at once, and the copies of one mount in many namespaces share a token.

use profiler_common::{
    Field,
    events::{DEPTH, Mount, REACHES, Reach, kind, place},
    hash::mix,
    layout::{Token, token, verdict},
};

use crate::{
    announce::{append, conclude, send, send_path, verdict_on},
    kernel::{Address, Pointer, hash_text, offset},
    maps::{constant, fresh, within},
};

/// The token of a `vfsmount`, announced if it is new.
#[inline(always)]
pub fn find_mount(vfs: u64) -> Token {
    let vfs = Address(vfs);
    let mount = vfs.container(Field::MountVfs);
    let place = place_of(mount.0);
    let superblock = vfs.follow(Field::VfsSuper);
    let root = vfs.follow(Field::VfsRoot);
    // Outside the host, a path counts from the task's root, which `chroot` may have moved.
    let top = if place == place::OTHER {
        Address::current_task().follow(Field::TaskFs)
    } else {
        Address::NULL
    };

    let mut hash = mix(hash_path(root.0, mount.0, top.0), hash_path(root.0, 0, 0));
    hash = mix(hash, hash_instance(superblock.0));
    hash = mix(hash, superblock.get(Field::SuperType));
    hash = mix(hash, hash_text(superblock.get(Field::SuperSubtype)));
    hash = mix(hash, u64::from(superblock.get::<u32>(Field::SuperDevice)) << 32 | u64::from(place));
    hash = mix(hash, u64::from(group_of(mount.0)));
    if place == place::DETACHED {
        hash = mix(hash, u64::from(mount.get::<u32>(Field::MountId)));
    }
    let token = token::from_hash(hash);

    match verdict_on(token) {
        Some(verdict::IGNORED) => return token::IGNORED,
        Some(_) => {}
        None => conclude(
            token,
            announce_path(token, kind::MOUNT_POINT, root.0, mount.0, top.0) != 0
                && announce_path(token, kind::MOUNT_ROOT, root.0, 0, 0) != 0
                && announce_mount(token, mount.0, place) != 0,
        ),
    }
    token
}

/// Tells a filesystem from an earlier one with the same address and device number, whose mount on the
/// host had another name. tmpfs has a new UUID, a remote filesystem a new backing device, and an image
/// a new serial number for its loop device.
#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn hash_instance(superblock: u64) -> u64 {
    let superblock = Address(superblock);
    let disk = superblock.follow(Field::SuperBlockDevice).follow(Field::BlockDeviceDisk);
    let hash = mix(superblock.0, superblock.member(Field::SuperUuid).read());
    let hash = mix(hash, superblock.follow(Field::SuperBacking).get(Field::BackingId));
    mix(hash, disk.get(Field::DiskSerial))
}

#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn place_of(mount: u64) -> u32 {
    /// `MNT_NS_INTERNAL`, which is `ERR_PTR(-EINVAL)`.
    const INTERNAL: Address = Address(-22_i64 as u64);
    match Address(mount).follow(Field::MountNs) {
        Address::NULL => place::DETACHED,
        INTERNAL => place::INTERNAL,
        namespace if namespace.get::<u32>(Field::MountNsInode) == constant!(host_namespace) => {
            place::HOST
        }
        _ => place::OTHER,
    }
}

#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn group_of(mount: u64) -> u32 {
    let mount = Address(mount);
    let master = mount.follow(Field::MountMaster);
    if master == Address::NULL { mount } else { master }.get(Field::MountGroup)
}

/// Calls `visit` with each directory from `dentry` upwards, until it returns false, and returns
/// whether the top was reached. With a mount the walk crosses mounts, up to the root of the
/// `fs_struct` at `top` if it passes that. Without one it stays in the filesystem.
#[inline(always)]
pub fn walk(
    mut dentry: Address,
    mut mount: Address,
    top: Address,
    mut visit: impl FnMut(Address) -> bool,
) -> bool {
    let top_dentry = top.follow(Field::FsRootDentry);
    let top_mount = top.follow(Field::FsRootMount).container(Field::MountVfs);
    for _ in 0..DEPTH {
        if dentry == top_dentry && mount == top_mount {
            return true;
        }
        if dentry == mount.member(Field::MountVfs).follow(Field::VfsRoot) {
            let parent = mount.follow(Field::MountParent);
            if parent == mount {
                return true;
            }
            dentry = mount.follow(Field::MountPoint);
            mount = parent;
        } else {
            let parent = dentry.follow(Field::DentryParent);
            if parent == dentry {
                return true;
            }
            if !visit(dentry) {
                break;
            }
            dentry = parent;
        }
    }
    false
}

#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn hash_path(dentry: u64, mount: u64, top: u64) -> u64 {
    let (mut hash, mut last) = (0, Address(dentry));
    walk(Address(dentry), Address(mount), Address(top), |dentry| {
        (hash, last) = (hash_component(hash, dentry.0), dentry);
        true
    });
    // One filesystem can have several trees, as NFS has for each folder that was mounted.
    if mount == 0 { mix(hash, last.follow(Field::DentryParent).0) } else { hash }
}

#[inline(always)]
fn hash_component(hash: u64, dentry: u64) -> u64 {
    let dentry = Address(dentry);
    let length = dentry.get::<u32>(Field::DentryNameLength);
    mix(mix(hash, hash_text(dentry.get(Field::DentryName))), u64::from(length))
}

#[unsafe(no_mangle)]
#[inline(never)]
pub extern "C" fn announce_path(token: Token, kind: u32, dentry: u64, mount: u64, top: u64) -> u64 {
    u64::from(send_path(token, kind, |path| {
        walk(Address(dentry), Address(mount), Address(top), |dentry| {
            append(&mut path.text, &mut path.length, dentry.follow(Field::DentryName))
        })
    }))
}

#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn announce_mount(token: Token, mount: u64, place: u32) -> u64 {
    let superblock = Address(mount).member(Field::MountVfs).follow(Field::VfsSuper);
    u64::from(send(token, kind::MOUNT, |record: &mut Mount| {
        record.place = place;
        record.id = Address(mount).get(Field::MountId);
        record.device = superblock.get(Field::SuperDevice);
        record.group = group_of(mount);
        // A failed copy leaves the buffer zeroed.
        superblock.follow(Field::SuperType).follow(Field::TypeName).copy_text(&mut record.fstype);
        superblock.follow(Field::SuperSubtype).copy_text(&mut record.subtype);
        record.padding = 0;
        record.reach_count = u32::MAX;
        if place == place::OTHER || place == place::DETACHED {
            list_reaches(record, Address(mount).member(Field::MountVfs));
        }
    }))
}

/// Paths and device numbers cannot tell which of the host's mounts a copy stems from: mounts of two
/// folders of Lustre, NFS or CephFS have one number, and each calls its folder `/`.
#[inline(always)]
fn list_reaches(record: &mut Mount, vfs: Address) {
    const ROUNDS: usize = 48;
    let (superblock, root) = (vfs.follow(Field::VfsSuper), vfs.follow(Field::VfsRoot));
    // A list that changes underfoot may lead elsewhere, and then counts as not all found.
    let end = match offset(Field::MountLink) {
        0 => Address::NULL,
        _ => superblock.member(Field::SuperMounts),
    };
    let mut link = superblock.follow(Field::SuperMounts);
    if offset(Field::SuperMounts) == 0 || offset(Field::MountSibling) == 0 {
        return;
    }
    record.reach_count = 0;
    for _ in 0..ROUNDS {
        link = Address(skip_to_host(link.0, end.0));
        if link == end {
            return;
        }
        let mount = link.container(Field::MountLink);
        let depth = depth_on_host(root.0, mount.0);
        // Reading the count back from memory makes all rounds look alike to the verifier.
        let count = fresh(&record.reach_count);
        if depth != OUT_OF_REACH {
            record.reach_count = count + 1;
            record.reaches[within::<REACHES>(count as usize)] =
                Reach { id: mount.get(Field::MountId), depth };
        }
        link = mount.follow(Field::MountSibling);
    }
    record.reach_count = u32::MAX;
}

/// Follows a filesystem's mounts for a while, and stops at one of the host or at the `end`.
#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn skip_to_host(mut link: u64, end: u64) -> u64 {
    for _ in 0..64 {
        let mount = Address(link).container(Field::MountLink);
        if link == end || place_of(mount.0) == place::HOST {
            break;
        }
        link = mount.get(Field::MountSibling);
    }
    link
}

const OUT_OF_REACH: u32 = u32::MAX;

/// How far `dentry` lies below the top of `mount`, if that is one of the host's.
#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn depth_on_host(dentry: u64, mount: u64) -> u32 {
    if place_of(mount) != place::HOST {
        return OUT_OF_REACH;
    }
    let top = Address(mount).member(Field::MountVfs).follow(Field::VfsRoot);
    let mut dentry = Address(dentry);
    for depth in 0..DEPTH as u32 {
        if dentry == top {
            return depth;
        }
        dentry = dentry.follow(Field::DentryParent);
    }
    OUT_OF_REACH
}
