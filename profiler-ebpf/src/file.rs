//! From a descriptor to its `struct file`, and what the record path reads of that.

use core::{arch::asm, mem::MaybeUninit};

use aya_ebpf::helpers::generated::bpf_probe_read_kernel;
use profiler_common::{Field, blanks};

use crate::kernel::{Address, Pointer, Typed, offset};

/// Where the task keeps the file of a descriptor.
#[inline(always)]
fn place_of(task: Typed, descriptor: u32) -> Option<Address> {
    let table = task.follow(Field::TaskFiles).follow(Field::FilesTable);
    (descriptor < table.get(Field::TableSize))
        .then(|| Address(table.get(Field::TableFiles)).plus(u64::from(descriptor) * 8))
}

/// The file behind one of the task's descriptors.
#[inline(always)]
pub fn file_of(task: Typed, descriptor: u32) -> Option<Address> {
    Some(Address(place_of(task, descriptor)?.read())).filter(|&file| file != Address::NULL)
}

/// Until a process has more descriptors than this, they lie in an array inside its `files_struct`.
const FEW: u32 = 64;

#[inline(always)]
pub fn has_typed_files(task: Typed) -> bool {
    let table = || task.follow(Field::TaskFiles).follow(Field::FilesTable);
    cfg!(feature = "casts")
        || !cfg!(feature = "untyped") && table().get::<u32>(Field::TableSize) == FEW
}

/// Like [`file_of`] for a task that [`has_typed_files`], but typed, so that no read takes a helper call.
#[inline(always)]
pub fn typed_file_of(task: Typed, descriptor: u32) -> Option<Typed> {
    if cfg!(feature = "casts") {
        let file =
            place_of(task, descriptor)?.cast::<{ blanks::FILE_HOLDER }>().follow(Field::AioFile);
        return (!file.0.is_null()).then_some(file);
    }
    if descriptor >= FEW {
        return None;
    }
    // The verifier allows only a constant offset. With a branch for each bit, it is one on every path.
    let mut at = 0_usize;
    macro_rules! add_bits {
        ($($bit:literal)+) => {$(
            if descriptor & $bit != 0 {
                // SAFETY: the instruction only adds. It keeps LLVM from turning the branches into arithmetic.
                unsafe { asm!("{} += {}", inout(reg) at, const 8 * $bit, options(nomem, nostack)) };
            }
        )+};
    }
    add_bits!(1 2 4 8 16 32);
    let file = Typed(task.follow(Field::TaskFiles).0.wrapping_add(at)).follow(Field::FilesFirst);
    (!file.0.is_null()).then_some(file)
}

pub trait File: Copy {
    fn inode(self) -> impl Pointer;
    /// Its `vfsmount`.
    fn mount(self) -> impl Pointer;
    fn dentry(self) -> impl Pointer;
    fn flags(self) -> u32;
    fn pointer(self) -> impl Pointer;
    /// Whether nothing has been read through it. `last` is the file that the thread read before.
    fn is_unread(self, last: u64) -> bool;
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
    fn dentry(self) -> impl Pointer {
        self.follow(Field::FileDentry)
    }

    #[inline(always)]
    fn flags(self) -> u32 {
        self.get(Field::FileFlags)
    }

    #[inline(always)]
    fn pointer(self) -> impl Pointer {
        self
    }

    #[inline(always)]
    fn is_unread(self, _: u64) -> bool {
        self.get::<i64>(Field::FileReadEnd) == -1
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
    /// A function of its own, so that its buffer is not on the stack below the deepest calls.
    #[inline(never)]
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
    fn dentry(self) -> impl Pointer {
        self.address.follow(Field::FileDentry)
    }

    #[inline(always)]
    fn flags(self) -> u32 {
        self.flags
    }

    #[inline(always)]
    fn pointer(self) -> impl Pointer {
        self.address
    }

    /// To save a helper call, this misses a file that has the address of the last.
    #[inline(always)]
    fn is_unread(self, last: u64) -> bool {
        self.address.0 != last && self.address.is_unread(last)
    }
}
