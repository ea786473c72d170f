//! Works on a table for the daemon. While a task does that by a system call, the kernel skips every
//! kprobe and event on its CPU, also for as long as the task is preempted there. It cannot be
//! preempted in this program, which it runs instead.

use aya_ebpf::{
    bindings::BPF_F_MMAPABLE,
    macros::{map, raw_tracepoint},
    maps::Array,
    programs::RawTracePointContext,
};
use profiler_common::errand::{Errand, table, verb};

use crate::maps::{
    CELL_INDEX, FOLLOWED, FREE_CELLS, FREE_TALLIES, REQUESTS, SPILLED, TOKENS, value,
};

#[map]
static ERRAND: Array<Errand> = Array::with_max_entries(1, BPF_F_MMAPABLE);

/// The start of some words, as a key or a value.
#[inline(always)]
fn view<T, const WORDS: usize>(words: &mut [u64; WORDS]) -> &mut T {
    const { assert!(size_of::<T>() <= 8 * WORDS && align_of::<T>() <= 8) };
    // SAFETY: it fits, and keys and values are integers alone.
    unsafe { &mut *words.as_mut_ptr().cast() }
}

macro_rules! work_on {
    ($map:ident, $errand:ident) => {{
        let (key, own) = (&*view(&mut $errand.key), view(&mut $errand.value));
        match $errand.verb {
            verb::GET => value($map.get_ptr_mut(key)).map(|found| *own = *found).is_some(),
            verb::PUT => $map.insert(key, &*own, $errand.flags).is_ok(),
            _ => $map.remove(key).is_ok(),
        }
    }};
}

#[raw_tracepoint]
fn run_errand(_: RawTracePointContext) -> i32 {
    let Some(errand) = value(ERRAND.get_ptr_mut(0)) else { return 0 };
    errand.done = u64::from(match errand.table {
        table::CELL_INDEX => work_on!(CELL_INDEX, errand),
        table::SPILLED => work_on!(SPILLED, errand),
        table::REQUESTS => work_on!(REQUESTS, errand),
        table::TOKENS => work_on!(TOKENS, errand),
        table::FOLLOWED => work_on!(FOLLOWED, errand),
        table::FREE_CELLS => FREE_CELLS.push(errand.value[0] as u32, 0).is_ok(),
        _ => FREE_TALLIES.push(errand.value[0] as u32, 0).is_ok(),
    });
    0
}
