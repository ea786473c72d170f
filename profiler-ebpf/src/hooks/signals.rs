//! Signals decide whether a call that was interrupted fails or is made again, and can end a process.

use aya_ebpf::{macros::raw_tracepoint, programs::RawTracePointContext};
use profiler_common::{Field, layout::Call};

use crate::{
    kernel::{Address, Pointer, Typed},
    processes,
    record::{self, ERESTARTNOINTR, ERESTARTSYS},
};

/// `signal_deliver`.
#[raw_tracepoint]
fn signal_delivered(context: RawTracePointContext) -> i32 {
    const SIGKILL: i32 = 9;
    const SIG_DFL: u64 = 0;
    const SIG_IGN: u64 = 1;
    const SA_RESTART: u64 = 0x1000_0000;
    let action = Address(context.arg(2));
    let handler =
        if context.arg::<i32>(0) == SIGKILL { SIG_DFL } else { action.get(Field::ActionHandler) };
    if handler == SIG_DFL {
        processes::note_release(true.into());
    } else if handler != SIG_IGN {
        let asks_restart = action.get::<u64>(Field::ActionFlags) & SA_RESTART != 0;
        settle(|code| code == ERESTARTNOINTR || code == ERESTARTSYS && asks_restart);
    }
    0
}

/// Counts the current thread's call, if that was interrupted.
#[inline(always)]
pub fn settle(is_restarted: impl FnOnce(i16) -> bool) {
    const EINTR: i64 = 4;
    let caller = record::caller(Typed::current_task());
    let Some(thread) = caller.filter(|it| it.call.traits & Call::INTERRUPTED != 0) else { return };
    if is_restarted(thread.held_result.wrapping_neg()) {
        record::count_time(&thread.call, thread.interrupted_ns);
    } else {
        record::count(&thread.call, thread.interrupted_ns, -EINTR, 0);
    }
    thread.call.start_ns = 0;
}
