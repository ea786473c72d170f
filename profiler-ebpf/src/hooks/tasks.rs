//! Raw tracepoints that keep the threads' state true, in both modes.

use aya_ebpf::{macros::raw_tracepoint, programs::RawTracePointContext};
use profiler_common::{Field, layout::Control};

use crate::{
    kernel::{Pointer, Typed},
    maps::{add, control},
    thread,
};

/// `sched_process_exit`.
#[raw_tracepoint]
fn task_exit(_: RawTracePointContext) -> i32 {
    thread::release(Typed::current_task().get(Field::TaskTid));
    0
}

/// `sched_process_exec`. A thread that is not its process's leader takes the leader's id here.
#[raw_tracepoint]
fn task_exec(context: RawTracePointContext) -> i32 {
    thread::release(context.arg(1));
    0
}

/// `cgroup_attach_task`. Comparing a task's `css_set` by address is not enough: after two moves it
/// can be another set at the same address.
#[raw_tracepoint]
fn task_moved(_: RawTracePointContext) -> i32 {
    if let Some(control) = control() {
        add(&mut control.epoch, Control::MOVED);
    }
    0
}
