//! What the record path reads of a `struct file`.

use core::mem::MaybeUninit;

use aya_ebpf::helpers::generated::bpf_probe_read_kernel;
use profiler_common::Field;

use crate::kernel::{Address, Pointer, offset};

pub trait File: Copy {
    fn inode(self) -> impl Pointer;
    /// Its `vfsmount`.
    fn mount(self) -> impl Pointer;
    fn flags(self) -> u32;
    fn pointer(self) -> impl Pointer;
}

impl<P: Pointer> File for P {
    #[inline(always)]
    fn inode(self) -> impl Pointer {
        self.follow(Field::FileInode)
    }

    #[inline(always)]
    fn mount(self) -> impl Pointer {
        self.follow(Field::FileMount)
    }

    #[inline(always)]
    fn flags(self) -> u32 {
        self.get(Field::FileFlags)
    }

    #[inline(always)]
    fn pointer(self) -> impl Pointer {
        self
    }
}

/// Most kernels keep all three members this near the start.
const HEAD_BYTES: u64 = 72;

/// Those members of a file that has no typed pointer, read by one helper call and not by three.
#[derive(Clone, Copy)]
pub struct Copied {
    address: Address,
    inode: Address,
    mount: Address,
    flags: u32,
}

impl Copied {
    #[inline(always)]
    pub fn of(address: Address) -> Self {
        let mut head = MaybeUninit::<[u64; HEAD_BYTES as usize / 8]>::uninit();
        let head = head.as_mut_ptr().cast::<u8>();
        // SAFETY: the helper fills the buffer, with zeros if the address is bad.
        unsafe { bpf_probe_read_kernel(head.cast(), HEAD_BYTES as u32, address.0 as _) };
        Self {
            address,
            inode: Address(member(head, address, Field::FileInode)),
            mount: Address(member(head, address, Field::FileMount)),
            flags: member(head, address, Field::FileFlags),
        }
    }
}

/// The verifier knows the offset, and drops the other branch.
#[inline(always)]
fn member<T: Copy + Default>(head: *const u8, file: Address, field: Field) -> T {
    match offset(field) {
        // SAFETY: the member lies within the buffer, as aligned as it is in the kernel.
        at if at <= HEAD_BYTES - size_of::<T>() as u64 => unsafe {
            head.add(at as usize).cast::<T>().read_volatile()
        },
        _ => file.get(field),
    }
}

impl File for Copied {
    #[inline(always)]
    fn inode(self) -> impl Pointer {
        self.inode
    }

    #[inline(always)]
    fn mount(self) -> impl Pointer {
        self.mount
    }

    #[inline(always)]
    fn flags(self) -> u32 {
        self.flags
    }

    #[inline(always)]
    fn pointer(self) -> impl Pointer {
        self.address
    }
}
