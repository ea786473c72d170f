//! What a walk knows between its steps. That is too much for the stack, so each CPU has a copy in a
//! map. Only the program on `sys_exit` uses it, and the kernel never runs that twice at once on a CPU.

use aya_ebpf::{helpers::generated::bpf_probe_read_kernel, macros::map, maps::PerCpuArray};
use profiler_common::Field;

use super::{
    ARRIVED, UNSURE,
    text::{LINK_BYTES, NAME_WORDS, TEXT_BYTES},
};
use crate::{
    kernel::{Address, Pointer, offset},
    maps::{fresh, value},
};

/// A dentry, and the mount through which it was reached.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Place {
    pub vfs: u64,
    pub dentry: u64,
    /// 0 if the kernel remembers that the name does not exist.
    pub inode: u64,
    /// What starts the hash of a name in this directory.
    pub salt: u64,
    pub flags: u32,
    pub mode: u32,
}

impl Place {
    #[inline(always)]
    pub fn is_directory(&self) -> bool {
        self.mode >> 12 == 0o4
    }

    #[inline(always)]
    pub fn is_link(&self) -> bool {
        self.mode >> 12 == 0o12
    }
}

/// Most kernels keep every member of a dentry that is wanted this near its start.
const HEAD_BYTES: usize = 104;

#[repr(C)]
pub struct Walk {
    pub here: Place,
    /// Becomes `here`, unless it is a link to follow.
    pub next: Place,
    pub root_vfs: u64,
    pub root_dentry: u64,
    /// Bits of [`super::manner`].
    pub manner: u32,
    pub left_first_mount: u32,
    pub was_empty: u32,
    /// Where in `text` the rest of the path begins.
    pub cursor: u32,
    pub name_length: u32,
    pub name_hash: u32,
    /// The dentry of which `head` is a copy.
    copied: u64,
    head: [u64; HEAD_BYTES / 8],
    /// The name of this step, padded with NULs to a whole word.
    pub name: [u64; NAME_WORDS],
    /// Mounts that were crossed lately. Each is checked before it is used.
    pub crossed: [u64; 64],
    /// Holds a dentry's name or a link's target.
    pub spare: [u64; LINK_BYTES / 8],
    /// With room to spare, as the verifier cannot see that a copy ends within `TEXT_BYTES`.
    pub text: [u8; TEXT_BYTES + LINK_BYTES],
}

#[map]
static WALKS: PerCpuArray<Walk> = PerCpuArray::with_max_entries(1, 0);

#[inline(always)]
pub fn state() -> Option<&'static mut Walk> {
    value(WALKS.get_ptr_mut(0))
}

impl Walk {
    #[inline(always)]
    pub fn advance(&mut self) {
        if self.next.vfs != self.here.vfs {
            self.left_first_mount = 1;
        }
        self.here = self.next;
    }

    /// Reads a dentry by one helper call, for [`Self::member`].
    #[inline(always)]
    pub fn copy(&mut self, dentry: Address) {
        self.copied = dentry.0;
        // SAFETY: the helper fills the buffer, with zeros if the address is bad.
        unsafe {
            bpf_probe_read_kernel(self.head.as_mut_ptr().cast(), HEAD_BYTES as u32, dentry.0 as _)
        };
    }

    /// A member of the copied dentry. The verifier knows the offset, and drops the other branch.
    #[inline(always)]
    pub fn member<T: Copy + Default>(&self, field: Field) -> T {
        match offset(field) as usize {
            // SAFETY: the member lies within the buffer, as aligned as it is in the kernel.
            at if at <= HEAD_BYTES - size_of::<T>() => unsafe {
                self.head.as_ptr().byte_add(at).cast::<T>().read_volatile()
            },
            _ => Address(fresh(&self.copied)).get(field),
        }
    }

    /// Makes the copied dentry the next place.
    #[inline(always)]
    pub fn choose_copied(&mut self, vfs: u64) {
        self.next.vfs = vfs;
        self.next.dentry = self.copied;
        self.next.inode = self.member(Field::DentryInode);
        self.next.flags = self.member(Field::DentryFlags);
        self.next.salt = match offset(Field::DentrySeed) {
            0 => self.copied,
            _ => self.member(Field::DentrySeed),
        };
        // A read through null would give 0 too, but by way of a page fault.
        self.next.mode = match self.next.inode {
            0 => 0,
            inode => Address(inode).get::<u16>(Field::InodeMode).into(),
        };
    }
}

/// Makes a dentry the next place.
#[unsafe(no_mangle)]
#[inline(never)]
pub extern "C" fn look_at(vfs: u64, dentry: u64) -> u64 {
    let Some(walk) = state() else { return UNSURE };
    walk.copy(Address(dentry));
    walk.choose_copied(vfs);
    ARRIVED
}
