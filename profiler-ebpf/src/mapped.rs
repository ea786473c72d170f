//! Files that are mapped into memory.

use profiler_common::{Field, layout::Thread};

use crate::kernel::{Address, Pointer, offset};

/// The mount through which a mapped file was opened, and a way to its dentry. On overlayfs newer kernels
/// map the layer's own file, whose mount is private to the overlay, and keep the opener's path just after it.
#[inline(always)]
pub fn path<P: Pointer>(
    file: P,
    thread: &mut Thread,
) -> (Address, impl FnOnce() -> Address + use<P>) {
    // `FMODE_BACKING` has been each of these bits, so the filesystem's type has the last word.
    const MAYBE_BACKING: u32 = 0b11 << 24;
    const OVERLAYFS_SUPER_MAGIC: u64 = 0x794c_7630;
    let address = file.address(&mut thread.scratch);
    let path = |vfs, dentry: Address| (vfs, move || Address(dentry.read()));
    if offset(Field::BackingUserMount) != 0 && file.get::<u32>(Field::FileMode) & MAYBE_BACKING != 0
    {
        let vfs = address.follow(Field::BackingUserMount);
        if vfs.follow(Field::VfsSuper).get::<u64>(Field::SuperMagic) == OVERLAYFS_SUPER_MAGIC {
            return path(vfs, address.member(Field::BackingUserDentry));
        }
    }
    path(address.follow(Field::FileMount), address.member(Field::FileDentry))
}

/// The file that the current task has mapped at an address, or 0. The search takes no lock, so what
/// it finds is checked.
#[unsafe(no_mangle)]
#[inline(never)]
pub extern "C" fn file_at(address: u64) -> u64 {
    const DEEPEST: usize = 40;
    let memory = Address::current_task().follow(Field::TaskMemory);
    let mut node = memory.follow(Field::MemoryAreas).0;
    for _ in 0..DEEPEST {
        let next = step_down(node, address);
        if next == 0 {
            break;
        }
        node = next;
    }
    let area = match offset(Field::AreaNode) {
        0 => Address(node),
        _ => Address(node).container(Field::AreaNode),
    };
    let is_it = area.follow(Field::AreaMemory) == memory
        && (area.get::<u64>(Field::AreaStart)..area.get(Field::AreaEnd)).contains(&address);
    if is_it { area.get(Field::AreaFile) } else { 0 }
}

/// The node below this one that leads to the address, or 0 at the end of the way. The areas are in a
/// red-black tree before Linux 6.1, and in a maple tree since.
#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn step_down(node: u64, address: u64) -> u64 {
    if offset(Field::AreaNode) != 0 {
        let area = Address(node).container(Field::AreaNode);
        return match () {
            () if address < area.get(Field::AreaStart) => Address(node).get(Field::TreeLeft),
            () if address >= area.get(Field::AreaEnd) => Address(node).get(Field::TreeRight),
            () => 0,
        };
    }
    // The low byte of a pointer to a node has its type, which that of an area cannot be taken for.
    const WITH_GAPS: u64 = 3;
    if node & 7 == 0 {
        return 0;
    }
    let has_gaps = node >> 3 & 15 == WITH_GAPS;
    let slots = if has_gaps { offset(Field::BranchSlots) } else { offset(Field::LeafSlots) };
    let (node, pivots) = (Address(node & !0xff), offset(Field::LeafPivots));
    let mut at = 0;
    while at < 8 * 15 && pivots + at < slots {
        // Each is the highest address of its slot, and the last in use may be left as zero.
        let pivot: u64 = node.plus(pivots + at).read();
        if address <= pivot || pivot == 0 {
            break;
        }
        at += 8;
    }
    node.plus(slots + at).read()
}
