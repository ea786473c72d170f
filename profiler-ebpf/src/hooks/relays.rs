//! Stand-ins for `syscall_entry` and `syscall_exit`. An fentry program is verified and compiled anew
//! for each function that it is attached to. These take next to no time, and jump to one copy of the
//! real program, which the daemon puts in their map.

use aya_ebpf::{
    macros::{fentry, fexit, map},
    maps::ProgramArray,
    programs::{FEntryContext, FExitContext},
};

#[map]
static SYSCALL_ENTRY: ProgramArray = ProgramArray::with_max_entries(1, 0);

#[map]
static SYSCALL_EXIT: ProgramArray = ProgramArray::with_max_entries(1, 0);

#[fentry]
fn relay_syscall_entry(context: FEntryContext) {
    // SAFETY: the program in the map was loaded for a function with the same parameters.
    unsafe { SYSCALL_ENTRY.tail_call(&context, 0) };
}

#[fexit]
fn relay_syscall_exit(context: FExitContext) {
    // SAFETY: as above.
    unsafe { SYSCALL_EXIT.tail_call(&context, 0) };
}
