//! Finding the kernel's hash table of dentries, whose address and size BTF does not give.
//!
//! A dentry's chain leads back to its bucket, and a bucket's number is the top bits of the hash.
//! So two dentries give both. The samples are mount points in the root of process 1, such as
//! `/proc` and `/sys`, which also show that mount points are marked as expected.

use aya_ebpf::{macros::map, maps::Array};
use profiler_common::Field;

use super::mounts::MAYBE_MOUNTED;
use crate::{
    kernel::{Address, Pointer},
    maps::{fresh, value},
};

/// Every CPU that writes one of these words writes the same.
#[repr(C)]
pub struct Table {
    /// The address, which is that of a page, plus the shift from a hash to its bucket. 0 if unknown.
    layout: u64,
    marks_mounts: u64,
    /// A search can fail because a chain changed under it, so a few are made.
    searches: u64,
    /// Whether a name of under 8 bytes has been found by its hash, and whether a longer one has.
    pub proven: [u64; 2],
}

const SHIFT_BITS: u64 = 0xfff;
/// The low bit of a bucket is its lock.
pub const LOCK: u64 = 1;

#[map]
static DENTRY_TABLE: Array<Table> = Array::with_max_entries(1, 0);

#[inline(always)]
pub fn table() -> Option<&'static mut Table> {
    value(DENTRY_TABLE.get_ptr_mut(0))
}

impl Table {
    #[inline(always)]
    pub fn bucket(&self, hash: u32) -> Option<Address> {
        let layout = fresh(&self.layout);
        (layout != 0)
            .then_some(Address(layout & !SHIFT_BITS).plus(8 * (u64::from(hash) >> (layout & 31))))
    }
}

/// Whether paths can be walked, be it without the table.
#[inline(always)]
pub fn is_ready() -> bool {
    let Some(table) = table() else { return false };
    if table.layout == 0 && table.searches < 64 {
        table.searches += 1;
        search_for_table();
    }
    fresh(&table.marks_mounts) != 0
}

#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn search_for_table() -> u64 {
    const SAMPLES: usize = 16;
    let Some(table) = table() else { return 0 };
    let pids = Address::current_task().follow(Field::TaskPid).follow(Field::PidFirstNs);
    let root = pids.follow(Field::PidNsInit).follow(Field::TaskFs).follow(Field::FsRootMount);
    let head = root.container(Field::MountVfs).member(Field::MountChildren);
    let (mut node, mut previous) = (head, 0);
    for _ in 0..SAMPLES {
        node = node.follow(Field::ListNext);
        if node == head || node == Address::NULL {
            break;
        }
        let point = node.container(Field::MountSibling).follow(Field::MountPoint);
        if point.get::<u32>(Field::DentryFlags) & MAYBE_MOUNTED == 0 {
            break;
        }
        let layout = layout_from(previous, point.0);
        // One could have such a flag for another reason.
        if previous != 0 {
            table.marks_mounts = 1;
        }
        if layout != 0 {
            table.layout = layout;
            break;
        }
        previous = point.0;
    }
    0
}

/// The [`Table::layout`] that puts both dentries where they are, or 0.
#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn layout_from(one: u64, other: u64) -> u64 {
    let (bucket, other_bucket) = (bucket_of(one), bucket_of(other));
    // Buckets that lie close together fit more than one shift.
    if bucket == 0 || other_bucket == 0 || bucket.abs_diff(other_bucket) < 64 {
        return 0;
    }
    let hash = u64::from(Address(one).get::<u32>(Field::DentryNameHash));
    let other_hash = u64::from(Address(other).get::<u32>(Field::DentryNameHash));
    for shift in 0..24 {
        let start = bucket.wrapping_sub(8 * (hash >> shift));
        if start == other_bucket.wrapping_sub(8 * (other_hash >> shift)) {
            return if start & SHIFT_BITS == 0 { start | shift } else { 0 };
        }
    }
    0
}

/// The bucket that holds a dentry, or 0. The root of a filesystem is in none.
#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn bucket_of(dentry: u64) -> u64 {
    let dentry = Address(dentry);
    if dentry.follow(Field::DentryParent) == dentry {
        return 0;
    }
    let mut link = dentry.follow(Field::DentryChainBack);
    for _ in 0..32 {
        // Only if the link lies in a dentry does the word beside it lead to one that points back.
        let earlier = link.container(Field::DentryChain).follow(Field::DentryChainBack);
        if earlier.read::<u64>() & !LOCK != link.0 {
            return link.0;
        }
        link = earlier;
    }
    0
}
