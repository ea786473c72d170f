//! Raw tracepoints that keep the threads' state true, in both modes.

use aya_ebpf::{macros::raw_tracepoint, programs::RawTracePointContext};
use profiler_common::{Field, layout::Control};

use crate::{
    container,
    kernel::{Address, Pointer, Typed},
    maps::{add, control},
    origin::find_origin,
    runs, thread,
};

/// `sched_process_fork`.
#[raw_tracepoint]
fn task_fork(context: RawTracePointContext) -> i32 {
    runs::note_fork(Address(context.arg(1)));
    0
}

/// `sched_process_exit`.
#[raw_tracepoint]
fn task_exit(_: RawTracePointContext) -> i32 {
    thread::release(Typed::current_task().get(Field::TaskTid));
    runs::note_exit();
    0
}

/// `sched_process_exec`.
#[raw_tracepoint]
fn task_exec(context: RawTracePointContext) -> i32 {
    // By its former id: a thread that is not its process's leader has just taken the leader's.
    thread::release(context.arg(1));
    if container::note_execution() {
        advance_epoch();
        // The sooner the daemon hears of a container, the likelier its files are still there.
        find_origin(runs::membership().run);
    }
    0
}

/// `cgroup_attach_task`. Comparing a task's `css_set` by address is not enough: after two moves it
/// can be another set at the same address.
#[raw_tracepoint]
fn task_moved(_: RawTracePointContext) -> i32 {
    advance_epoch();
    0
}

/// Makes every thread find its origin again.
#[inline(always)]
fn advance_epoch() {
    if let Some(control) = control() {
        add(&mut control.epoch, Control::MOVED);
    }
}
