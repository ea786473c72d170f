//! Following a symbolic link, if its target is in memory where it can be found.

use profiler_common::Field;

use super::{
    GOES_ON, UNSURE,
    state::{look_at, state},
    text::{next_byte, prepend, prepend_byte, skip_slashes},
};
use crate::kernel::{Address, Pointer, offset};

pub const PROC: u64 = 0x9fa0;
const XFS: u64 = 0x5846_5342;
const OVERLAY: u64 = 0x794c_7630;

#[inline(always)]
pub fn magic_of(superblock: Address) -> u64 {
    superblock.get(Field::SuperMagic)
}

/// For fields that no kernel has at the start of their structure.
#[inline(always)]
fn are_known<const COUNT: usize>(fields: [Field; COUNT]) -> bool {
    fields.iter().all(|&field| offset(field) != 0)
}

/// Puts the target of the link `walk.next` in front of the rest of the path.
#[unsafe(no_mangle)]
#[inline(never)]
pub extern "C" fn expand_link() -> u64 {
    const SELF: u64 = u32::from_le_bytes(*b"self") as u64;
    let Some(walk) = state() else { return UNSURE };
    let superblock = Address(walk.next.vfs).follow(Field::VfsSuper);
    if walk.name[0] == SELF && magic_of(superblock) == PROC {
        return expand_own_process(superblock.0);
    }
    let target = Address(target_of(walk.next.inode));
    if target == Address::NULL || !prepend(walk, target) {
        return UNSURE;
    }
    if next_byte(walk) == b'/' {
        look_at(walk.root_vfs, walk.root_dentry);
        walk.advance();
    }
    skip_slashes()
}

/// The address of a link's text, or 0.
#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn target_of(inode: u64) -> u64 {
    let mut inode = Address(inode);
    // The kernel stacks filesystems two deep at most.
    for _ in 0..3 {
        let target = inode.get(Field::InodeLink);
        if target != 0 {
            return target;
        }
        match magic_of(inode.follow(Field::InodeSuper)) {
            PROC => return target_in_proc(inode),
            XFS => return target_in_xfs(inode),
            OVERLAY => inode = Address(under_overlay(inode.0)),
            _ => break,
        }
    }
    0
}

/// For links with a fixed text, such as `/proc/mounts`. Those of a process, such as `cwd`, have no entry.
#[inline(always)]
fn target_in_proc(inode: Address) -> u64 {
    if !are_known([Field::ProcInode, Field::ProcEntry, Field::ProcEntryData]) {
        return 0;
    }
    match inode.container(Field::ProcInode).follow(Field::ProcEntry) {
        Address::NULL => 0,
        entry => entry.get(Field::ProcEntryData),
    }
}

/// XFS keeps a short target in the inode's data fork.
#[inline(always)]
fn target_in_xfs(inode: Address) -> u64 {
    const LOCAL_FORMAT: u8 = 1;
    let known = are_known([Field::XfsInode, Field::XfsFormat, Field::XfsData]);
    let own = inode.container(Field::XfsInode);
    if known && own.get::<u8>(Field::XfsFormat) == LOCAL_FORMAT {
        own.get(Field::XfsData)
    } else {
        0
    }
}

/// The inode in the topmost layer that has the file, or 0.
#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn under_overlay(inode: u64) -> u64 {
    if !are_known([Field::OverlayInode, Field::OverlayUpper]) {
        return 0;
    }
    let own = Address(inode).container(Field::OverlayInode);
    let upper = own.follow(Field::OverlayUpper);
    if upper != Address::NULL {
        upper.get(Field::DentryInode)
    } else if are_known([Field::OverlayLayers, Field::LayersFirst]) {
        own.follow(Field::OverlayLayers).follow(Field::LayersFirst).get(Field::DentryInode)
    } else if are_known([Field::OverlayLowerDentry]) {
        own.follow(Field::OverlayLowerDentry).get(Field::DentryInode)
    } else if are_known([Field::OverlayLowerInode]) {
        own.get(Field::OverlayLowerInode)
    } else {
        0
    }
}

/// `/proc/self` stands for the process's number in the pid namespace of that `/proc`.
#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn expand_own_process(superblock: u64) -> u64 {
    /// A `struct upid`.
    const NUMBER_BYTES: u64 = 16;
    const DIGITS: usize = 7;
    let Some(walk) = state() else { return UNSURE };
    let namespace = Address(superblock).follow(Field::SuperPrivate).follow(Field::ProcPidNs);
    let level = namespace.get::<u32>(Field::PidNsLevel);
    let pid = Address::current_task().follow(Field::TaskLeader).follow(Field::TaskPid);
    let entry = pid.plus(NUMBER_BYTES * u64::from(level));
    if level > pid.get(Field::PidLevel) || entry.follow(Field::PidFirstNs) != namespace {
        return UNSURE;
    }
    let mut number = u64::from(entry.get::<u32>(Field::PidFirstNumber));
    for _ in 0..DIGITS {
        if !prepend_byte(walk, b'0' + (number % 10) as u8) {
            break;
        }
        number /= 10;
        if number == 0 {
            return GOES_ON;
        }
    }
    UNSURE
}
