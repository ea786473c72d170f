//! The `sys_enter` and `sys_exit` raw tracepoints, for kernels that refuse fentry.

use aya_ebpf::{macros::raw_tracepoint, programs::RawTracePointContext};
use profiler_common::{Field, layout::SYSCALLS};

use crate::{
    kernel::{Address, Pointer, Typed, file_of},
    maps::{constant, within},
    record,
};

#[raw_tracepoint]
fn sys_enter(context: RawTracePointContext) -> i32 {
    enter(Address(context.arg(0)), context.arg(1));
    0
}

#[inline(always)]
fn enter(registers: Address, number: usize) -> Option<()> {
    if number >= SYSCALLS {
        return None;
    }
    let number = within::<SYSCALLS>(number);
    let op = constant!(syscalls[number]).checked_sub(1)?;
    let task = Typed::current_task();
    if task.get::<u32>(Field::TaskAbi) & constant!(compat_bit) != 0 {
        return None;
    }
    record::begin(file_of(task, registers.get(Field::Argument0))?, op.into())
}

#[raw_tracepoint]
fn sys_exit(context: RawTracePointContext) -> i32 {
    record::end(context.arg(1));
    0
}
