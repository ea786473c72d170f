//! Finding a name in a directory, among the dentries that the kernel has cached.

use aya_ebpf::helpers::generated::bpf_probe_read_kernel;
use profiler_common::Field;

use super::{
    BLOCKED, UNSURE,
    links::{PROC, magic_of},
    state::state,
    table::{LOCK, table},
    text::NAME_WORDS,
};
use crate::{
    kernel::{Address, Pointer},
    maps::{at, fresh, within},
};

/// What [`find_child`] returns, unless it is [`UNSURE`].
pub const ABSENT: u64 = 1;
const FOUND: u64 = 2;

/// The most dentries that are tried for one name.
const CANDIDATES: usize = 64;

/// Flags of a dentry whose filesystem hashes names in its own way, and may drop it once it is unused.
const OWN_HASH: u32 = 1;
const OWN_DELETE: u32 = 8;

/// Makes the child of `walk.here` that has `walk.name` the next place.
#[unsafe(no_mangle)]
#[inline(never)]
pub extern "C" fn find_child() -> u64 {
    let Some((walk, table)) = state().zip(table()) else { return UNSURE };
    if walk.here.flags & OWN_HASH == 0
        && let Some(bucket) = table.bucket(walk.name_hash)
    {
        let outcome = search_chain(bucket.0);
        let proven = at(&mut table.proven, usize::from(walk.name_length >= 8));
        if *proven != 0 {
            return outcome;
        }
        if outcome == FOUND {
            *proven = 1;
            return FOUND;
        }
    }
    search_newest_children()
}

#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn search_chain(bucket: u64) -> u64 {
    let Some(walk) = state() else { return UNSURE };
    let mut node = Address(bucket).read::<u64>() & !LOCK;
    for _ in 0..CANDIDATES {
        if node == 0 {
            return ABSENT;
        }
        if try_child(Address(node).container(Field::DentryChain).0) == FOUND {
            return FOUND;
        }
        node = walk.member(Field::DentryChain);
    }
    UNSURE
}

/// Needs no hash, but cannot show that a name is absent.
#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn search_newest_children() -> u64 {
    let Some(walk) = state() else { return UNSURE };
    let head = Address(walk.here.dentry).member(Field::DentryChildren);
    let mut node = head;
    for _ in 0..CANDIDATES {
        // Kernels have had two kinds of list here. Both begin with the link to the next.
        node = Address(node.read());
        if node == head || node == Address::NULL {
            break;
        }
        if try_child(node.container(Field::DentrySibling).0) == FOUND {
            return FOUND;
        }
    }
    UNSURE
}

#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn try_child(dentry: u64) -> u64 {
    let Some(walk) = state() else { return UNSURE };
    walk.copy(Address(dentry));
    if walk.member::<u64>(Field::DentryParent) != walk.here.dentry
        || walk.member::<u32>(Field::DentryNameLength) != walk.name_length
        || walk.member::<u64>(Field::DentryChainBack) == 0
        || is_the_name(walk.member(Field::DentryName)) == 0
    {
        return ABSENT;
    }
    walk.choose_copied(walk.here.vfs);
    FOUND
}

/// Whether the text, which has the right length, is `walk.name`.
#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn is_the_name(text: u64) -> u64 {
    let Some(walk) = state() else { return 0 };
    let length = within::<{ 8 * NAME_WORDS }>(walk.name_length as usize);
    *at(&mut walk.spare, length / 8) = 0;
    // SAFETY: the helper writes `length` bytes, and the buffer is longer than any name.
    unsafe { bpf_probe_read_kernel(walk.spare.as_mut_ptr().cast(), length as u32, text as _) };
    for word in 0..NAME_WORDS {
        if *at(&mut walk.spare, word) != *at(&mut walk.name, word) {
            return 0;
        }
        if word as u32 >= fresh(&walk.name_length) / 8 {
            break;
        }
    }
    1
}

/// What it means that a name is not cached. The lookup stopped in this directory, unless the name
/// was a link that its filesystem has already forgotten, as 9p and virtiofs can.
#[unsafe(no_mangle)]
#[inline(never)]
pub extern "C" fn keeps_links() -> u64 {
    const TMPFS: u64 = 0x0102_1994;
    const NFS: u64 = 0x6969;
    const LUSTRE: u64 = 0x0bd0_0bd0;
    const FUSE: u64 = 0x6573_5546;
    let Some(walk) = state() else { return UNSURE };
    let superblock = Address(walk.here.vfs).follow(Field::VfsSuper);
    let keeps = match magic_of(superblock) {
        // These drop only what does not exist, or is no longer valid.
        TMPFS | PROC | NFS | LUSTRE => true,
        // Of the types with this number, only virtiofs drops what it has just looked up.
        FUSE => superblock.follow(Field::SuperType).follow(Field::TypeName).read::<u8>() == b'f',
        _ => walk.here.flags & OWN_DELETE == 0,
    };
    if keeps { BLOCKED } else { UNSURE }
}
