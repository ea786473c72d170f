//! Before Linux 6.6, `close` leaves the filesystem's part to `task_work_run`, which the thread calls on
//! its way back to the program. The call is then held open until that returns.

use aya_ebpf::{
    macros::{fexit, kretprobe},
    programs::{FExitContext, RetProbeContext},
};
use profiler_common::{
    Field, Op,
    layout::{Call, Thread},
};

use crate::{
    kernel::{Pointer, Typed},
    maps::control,
    record,
};

/// Returns whether the call that is returning is a close which goes on.
#[inline(always)]
pub fn hold(task: Typed, thread: &mut Thread, result: i64) -> bool {
    let goes_on = thread.call.op == Op::Close as u8
        && control().is_some_and(|control| control.sees_task_work != 0)
        && task.get::<u64>(Field::TaskWork) != 0;
    if goes_on {
        thread.call.traits |= Call::HELD;
        thread.held_result = result as i16;
    }
    goes_on
}

#[inline(always)]
fn finish() {
    let task = Typed::current_task();
    if let Some(thread) = record::caller(task).filter(|it| it.call.traits & Call::HELD != 0) {
        record::end(task, thread, thread.held_result.into());
    }
}

#[fexit]
fn task_work_exit(_: FExitContext) {
    finish();
}

#[kretprobe]
fn kprobe_task_work_exit(_: RetProbeContext) {
    finish();
}
