//! Stand-ins for the programs that many functions share. An fentry program is verified and compiled
//! anew for each function that it is attached to. These take next to no time, and jump to one copy of
//! the real program, which the daemon puts in their map. That one must call `keep_own_stack`.

use aya_ebpf::{
    macros::{fentry, fexit, map},
    maps::ProgramArray,
    programs::{FEntryContext, FExitContext},
};

macro_rules! relays {
    ($($name:ident $kind:ident $context:ident,)+) => {$(pastey::paste! {
        #[map]
        static [<$name:upper>]: ProgramArray = ProgramArray::with_max_entries(1, 0);

        #[$kind]
        fn [<relay_ $name>](context: $context) {
            // SAFETY: the program in the map was loaded for a function with the same parameters.
            unsafe { [<$name:upper>].tail_call(&context, 0) };
        }
    })+};
}

relays! {
    syscall_entry fentry FEntryContext,
    syscall_exit fexit FExitContext,
    uring_call_entry fentry FEntryContext,
    uring_call_exit fexit FExitContext,
}
