//! Tracepoints that keep the threads' state true, in every mode.

use aya_ebpf::{
    macros::{raw_tracepoint, tracepoint},
    programs::{RawTracePointContext, TracePointContext},
};
use profiler_common::{Field, events::kind, layout::Control};

use super::signals;
use crate::{
    container,
    kernel::{Address, Pointer, Typed},
    maps::{add, control},
    origin::{find_origin, has_tallies},
    processes, record, runs, thread,
};

/// The current task has made a thread or a process.
#[inline(always)]
fn fork(child: Address) {
    if child.follow(Field::TaskLeader) == child {
        runs::note_fork(child);
        processes::note_fork(child);
    }
}

/// `sched_process_fork`.
#[raw_tracepoint]
fn task_fork(context: RawTracePointContext) -> i32 {
    fork(Address(context.arg(1)));
    0
}

/// The event has only the child's id. But it is the last of this thread's children, and has never
/// run. One made with `CLONE_PARENT` is left to the twin.
#[tracepoint]
fn event_task_fork(_: TracePointContext) -> u32 {
    const TASK_NEW: u32 = 0x800;
    let task = Address::current_task();
    let last = task.follow(Field::TaskLastChild);
    let child = last.container(Field::TaskSibling);
    if last != task.member(Field::TaskChildren) && child.get::<u32>(Field::TaskState) == TASK_NEW {
        fork(child);
    }
    0
}

#[inline(always)]
fn exit() {
    signals::settle(|_| false);
    if let Some(thread) = thread::current(Typed::current_task()) {
        record::heal(thread);
    }
    thread::release(Typed::current_task().get(Field::TaskTid));
    processes::note_end(Address::current_task(), kind::ENDED);
    runs::note_exit();
}

/// `sched_process_free`. The kernel adds up CPU time only at ticks and switches, so at the exit the
/// last stretch is missing, which is most of a short command's.
#[raw_tracepoint]
fn task_free(context: RawTracePointContext) -> i32 {
    processes::note_end(Address(context.arg(0)), kind::FREED);
    0
}

/// `sched_process_exit`.
#[raw_tracepoint]
fn task_exit(_: RawTracePointContext) -> i32 {
    exit();
    0
}

#[tracepoint]
fn event_task_exit(_: TracePointContext) -> u32 {
    exit();
    0
}

/// A thread that is not its process's leader has just taken the leader's id.
#[inline(always)]
fn execute(former_tid: u32) {
    thread::release(former_tid);
    let starts_container = container::note_execution();
    if starts_container {
        advance_epoch();
    }
    let (process, run) = (Address::current_task().get(Field::TaskTgid), runs::current());
    // The sooner the daemon hears of a container, the likelier its files are still there.
    if starts_container || run != 0 || processes::is_told(process) {
        let origin = find_origin(run);
        if !has_tallies(origin) || processes::tell_of_program(origin) == 0 {
            processes::set_told(process, false);
        }
    }
}

/// `sched_process_exec`.
#[raw_tracepoint]
fn task_exec(context: RawTracePointContext) -> i32 {
    execute(context.arg(1));
    0
}

#[tracepoint]
fn event_task_exec(context: TracePointContext) -> u32 {
    // SAFETY: the kernel refuses to attach a program that reads past the event.
    execute(unsafe {
        aya_ebpf::EbpfContext::as_ptr(&context).cast::<u32>().add(4).read_volatile()
    });
    0
}

#[tracepoint]
fn event_task_moved(_: TracePointContext) -> u32 {
    advance_epoch();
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
