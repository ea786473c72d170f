//! The maps and constants, and the few ways in which programs write shared memory.

use core::{arch::asm, mem::MaybeUninit};

use aya_ebpf::{
    bindings::BPF_F_MMAPABLE,
    macros::map,
    maps::{Array, HashMap, LruHashMap, PerCpuArray, RingBuf, Stack},
};
use profiler_common::{
    layout::{Cell, CellKey, Constants, Control, Request, SLOTS, Slot, Thread, Token},
    runs::{self, Followed},
    tally::{self, Tally},
};

/// The daemon overwrites this before loading.
#[unsafe(no_mangle)]
pub static CONSTANTS: MaybeUninit<Constants> = MaybeUninit::zeroed();

/// Reads a member of [`CONSTANTS`].
macro_rules! constant {
    ($($member:tt)+) => {{
        let constants = $crate::maps::CONSTANTS.as_ptr();
        // SAFETY: the static is initialised. The read is volatile, or the compiler would put in the zeros that it sees.
        unsafe { (&raw const (*constants).$($member)+).read_volatile() }
    }};
}
pub(crate) use constant;

#[map]
static CONTROL: Array<Control> = Array::with_max_entries(1, BPF_F_MMAPABLE);

/// The daemon sizes this and the next two.
#[map]
pub static CELLS: Array<Cell> = Array::with_max_entries(1, BPF_F_MMAPABLE);

#[map]
pub static CELL_INDEX: HashMap<CellKey, u32> = HashMap::with_max_entries(1, 0);

/// A stack, so that the cells in use stay at the front of the array.
#[map]
pub static FREE_CELLS: Stack<u32> = Stack::with_max_entries(1, 0);

pub const ROUTE_BITS: u32 = 10;

#[map]
pub static ROUTES: PerCpuArray<[u64; 1 << ROUTE_BITS]> = PerCpuArray::with_max_entries(1, 0);

#[map]
pub static THREADS: Array<Slot> = Array::with_max_entries(SLOTS, BPF_F_MMAPABLE);

/// The threads whose slot was taken. The daemon sizes it.
#[map]
pub static SPILLED: HashMap<u32, Thread> = HashMap::with_max_entries(1, 0);

/// The daemon sizes it.
#[map]
pub static REQUESTS: HashMap<u64, Request> = HashMap::with_max_entries(1, 0);

/// A `verdict` for each token that has been seen. An evicted one is only announced again.
#[map]
pub static TOKENS: LruHashMap<Token, u32> = LruHashMap::with_max_entries(1, 0);

/// Whether to watch the subtree whose path has this hash.
#[map]
pub static CGROUP_RULES: HashMap<u64, u32> = HashMap::with_max_entries(1, 0);

#[map]
pub static FOLLOWED: HashMap<u32, Followed> = HashMap::with_max_entries(runs::FOLLOWED, 0);

#[map]
pub static TALLIES: Array<Tally> = Array::with_max_entries(tally::TALLIES, BPF_F_MMAPABLE);

#[map]
pub static FREE_TALLIES: Stack<u32> = Stack::with_max_entries(tally::TALLIES, 0);

/// A thread's way forward through a file, since it last had to wait for it.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Pass {
    /// Tells the file from an earlier one at its address.
    pub mapping: u64,
    /// Where the last read ended.
    pub from: u64,
    /// How much beyond that came from storage during the pass.
    pub ahead: u64,
    /// How much of the file was not cached after the last read.
    pub absent: u64,
}

/// By file and thread. The daemon sizes it.
#[map]
pub static PASSES: LruHashMap<[u64; 2], Pass> = LruHashMap::with_max_entries(1, 0);

pub const EVENT_BYTES: u32 = 2 << 20;

#[map]
pub static EVENTS: RingBuf = RingBuf::with_byte_size(EVENT_BYTES, 0);

/// Borrows the map value that a lookup found.
#[inline(always)]
pub fn value<T>(found: Option<*mut T>) -> Option<&'static mut T> {
    // SAFETY: a map's memory outlives the program. What other CPUs write too is only written through `add`.
    found.map(|value| unsafe { &mut *value })
}

/// Borrows a variable. Unlike an array map, it takes no lookup.
#[inline(always)]
pub fn global<T>(variable: *mut T) -> &'static mut T {
    // SAFETY: as above. Callers pass the address of a static.
    unsafe { &mut *variable }
}

#[inline(always)]
pub fn control() -> Option<&'static mut Control> {
    value(CONTROL.get_ptr_mut(0))
}

/// Adds atomically. Even a CPU's own cells need that: interrupts and the daemon write them too.
#[inline(always)]
pub fn add(counter: &mut u64, amount: u64) {
    // SAFETY: the reference is valid and aligned.
    unsafe { asm!("lock *(u64 *)({} + 0) += {}", in(reg) counter, in(reg) amount) }
}

#[inline(always)]
pub fn add32(counter: &mut u32, amount: i32) {
    // SAFETY: the reference is valid and aligned.
    unsafe { asm!("lock *(u32 *)({} + 0) += {}", in(reg) counter, in(reg) i64::from(amount)) }
}

/// Reads from memory, even if the compiler thinks that it knows the value.
#[inline(always)]
pub fn fresh<T: Copy>(value: &T) -> T {
    // SAFETY: the reference is valid and aligned.
    unsafe { core::ptr::read_volatile(value) }
}

/// `index % LENGTH`, in a form that the verifier sees. LLVM drops a mask that it can prove
/// redundant, by reasoning that the verifier cannot follow.
#[inline(always)]
pub fn within<const LENGTH: usize>(mut index: usize) -> usize {
    const { assert!(LENGTH.is_power_of_two()) };
    // SAFETY: the instruction only masks the register, which is what the hint says.
    unsafe {
        asm!("{} &= {}", inout(reg) index, const LENGTH - 1, options(pure, nomem, nostack));
        core::hint::assert_unchecked(index < LENGTH);
    }
    index
}

/// The element at `index % LENGTH`.
#[inline(always)]
pub fn at<T, const LENGTH: usize>(array: &mut [T; LENGTH], index: usize) -> &mut T {
    &mut array[within::<LENGTH>(index)]
}
