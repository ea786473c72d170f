//! System calls, read from their registers by the daemon's table. Tracepoint and kprobe mode get them
//! all from `sys_enter` and `sys_exit`. fentry mode hooks the function of each, but for plain reads and
//! writes: those functions are never inlined, keep their signature, and are not called from inside other calls.

use aya_ebpf::{
    EbpfContext,
    macros::{fentry, fexit, raw_tracepoint, tracepoint},
    programs::{FEntryContext, FExitContext, RawTracePointContext, TracePointContext},
};
use profiler_common::{
    Field, Interface, Op,
    layout::{Call, NO_CELL, SYSCALLS, Thread},
    syscall::{NO_ARGUMENT, Syscall, shape},
};

use super::{closes, paths::end_on_path};
use crate::{
    file::{Copied, File, file_of, has_few_files, typed_file_of},
    kernel::{
        Address, Pointer, Typed, current_registers, event_word, keep_own_stack, plain_argument,
        read_user,
    },
    mapped,
    maps::{constant, within},
    record, route,
    run_files::{AT_POSITION, begin_file_call},
    thread,
};

#[raw_tracepoint]
fn sys_enter(context: RawTracePointContext) -> i32 {
    enter(|| Address(context.arg(0)), context.arg(1));
    0
}

#[tracepoint]
fn event_sys_enter(context: TracePointContext) -> u32 {
    enter(current_registers, event_word(&context, 0) as usize);
    0
}

#[fentry]
fn syscall_entry(context: FEntryContext) {
    keep_own_stack();
    let registers = plain_argument(context.as_ptr(), 0);
    enter(|| registers, number_in(registers));
}

/// For `sys_enter`, where fentry mode is insisted on although the kernel may skip an exit.
#[raw_tracepoint]
fn sys_heal(_: RawTracePointContext) -> i32 {
    if let Some(thread) = thread::current(Typed::current_task()) {
        record::heal(thread);
        if core::mem::take(&mut thread.fault.start_ns) != 0 {
            record::lose_end();
        }
    }
    0
}

#[raw_tracepoint]
fn sys_exit(context: RawTracePointContext) -> i32 {
    let registers = Address(context.arg(0));
    exit_any(|| registers, || number_in(registers), context.arg(1));
    0
}

#[tracepoint]
fn event_sys_exit(context: TracePointContext) -> u32 {
    let number = event_word(&context, 0) as usize;
    exit_any(current_registers, || number, event_word(&context, 1) as i64);
    0
}

#[fexit]
fn syscall_exit(context: FExitContext) {
    keep_own_stack();
    let task = Typed::current_task();
    if let Some(thread) = record::caller(task) {
        exit(task, thread, context.arg(1));
    }
}

#[inline(always)]
fn number_in(registers: Address) -> usize {
    registers.get::<u32>(Field::SyscallNumber) as usize
}

/// The exit of a system call that may be any.
#[inline(always)]
fn exit_any(registers: impl FnOnce() -> Address, number: impl Fn() -> usize, result: i64) {
    let task = Typed::current_task();
    let Some(thread) = record::caller(task) else { return };
    if constant!(may_skip) != 0 && number() != usize::from(thread.number) {
        return record::heal(thread);
    }
    // No hook may have seen the lookup, but an open that succeeded has a descriptor to show.
    let op = thread.call.op;
    if result >= 0 && (op == Op::Open as u8 || op == Op::Create as u8) {
        thread.call.cell = opened(task, thread, result as u32).unwrap_or(NO_CELL);
    } else if thread.call.traits & (Call::BY_PATH | Call::LOOKED_UP) == Call::BY_PATH {
        end_on_path(registers().0, number() as u64, result);
        return;
    }
    exit(task, thread, result);
}

#[inline(always)]
fn opened(task: Typed, thread: &mut Thread, descriptor: u32) -> Option<u32> {
    let file = file_of(task, descriptor).filter(|file| record::is_counted(file.inode()))?;
    let op = thread.call.op.into();
    route::find(task, thread, file.mount(), op)
}

#[inline(always)]
fn exit(task: Typed, thread: &mut Thread, result: i64) {
    if closes::hold(task, thread, result) {
        return;
    }
    if thread.second.start_ns != 0 {
        let ns = record::elapsed(&thread.second);
        record::count(&thread.second, ns, result, 0);
        record::count_file(&mut thread.second_file, &thread.second, ns, result, 0);
        thread.second.start_ns = 0;
    }
    record::end(task, thread, result);
}

#[inline(always)]
pub fn argument(registers: Address, index: u8) -> u64 {
    let index = Field::Argument0 as usize + within::<8>(index.into());
    registers.plus(constant!(offsets[index]).into()).read()
}

#[inline(always)]
fn enter(registers: impl FnOnce() -> Address, number: usize) {
    if number >= SYSCALLS {
        return;
    }
    let number = within::<SYSCALLS>(number);
    let shape = constant!(syscalls[number].shape);
    if shape == shape::NONE
        || Typed::current_task().get::<u32>(Field::TaskAbi) & constant!(compat_bit) != 0
    {
        return;
    }
    let registers = registers();
    if shape == shape::DESCRIPTOR {
        let (descriptor, op) = (argument(registers, 0) as u32, constant!(syscalls[number].op));
        if begin_on_descriptor(descriptor, op.into()) == IN_A_RUN && op <= Op::Write as u8 {
            let second = constant!(syscalls[number].second);
            let offset = if second == 0 { AT_POSITION } else { argument(registers, second) };
            begin_in_run(descriptor, op.into(), offset);
        }
    } else {
        begin_shaped(registers, constant!(syscalls[number]));
    }
    if constant!(may_skip) != 0
        && let Some(thread) = thread::current(Typed::current_task())
    {
        thread.number = number as u16;
    }
}

#[inline(always)]
fn begin_shaped(registers: Address, row: Syscall) -> Option<()> {
    const O_CREAT: u64 = 0o100;
    const AT_REMOVEDIR: u64 = 0x200;
    const F_SETLKW: u32 = 7;
    const F_OFD_SETLKW: u32 = 38;
    let first = || argument(registers, row.first);
    let op = match row.shape {
        shape::COPY => return begin_copy(registers, row.first, row.second),
        shape::FCNTL => {
            begin_on_descriptor(first() as u32, row.op.into());
            if matches!(argument(registers, row.second) as u32, F_SETLKW | F_OFD_SETLKW) {
                thread::current(Typed::current_task())?.call.traits |= Call::WAITS_FOR_LOCK;
            }
            return Some(());
        }
        shape::MAPPING => {
            begin_on_mapping(mapped::file_at(first()), row.op.into());
            return Some(());
        }
        shape::OPEN if first() & O_CREAT != 0 => Op::Create as u8,
        shape::OPEN_HOW if read_user::<u64>(first()) & O_CREAT != 0 => Op::Create as u8,
        shape::UNLINK_AT if first() & AT_REMOVEDIR != 0 => Op::Rmdir as u8,
        _ => row.op,
    };
    match descriptor_for_path(registers, row) {
        Some(descriptor) => begin_on_descriptor(descriptor, op.into()),
        None => begin_on_path(op.into()),
    };
    Some(())
}

/// The descriptor of a call that has no path, which is how glibc makes `fstat` and `futimens`.
#[inline(always)]
fn descriptor_for_path(registers: Address, row: Syscall) -> Option<u32> {
    const AT_EMPTY_PATH: u64 = 0x1000;
    if row.shape != shape::PATH || row.directory == NO_ARGUMENT {
        return None;
    }
    let descriptor = u32::try_from(argument(registers, row.directory) as i32).ok()?;
    let path = argument(registers, row.path);
    // A page that the program has not touched yet reads as zero, and this flag seldom comes with a path.
    let is_empty = path == 0
        || row.flags != NO_ARGUMENT
            && argument(registers, row.flags) & AT_EMPTY_PATH != 0
            && read_user::<u8>(path) == 0;
    is_empty.then_some(descriptor)
}

/// What the functions that begin a call return.
const NOT_COUNTED: u64 = 0;
const COUNTED: u64 = 1;
const IN_A_RUN: u64 = 2;

#[inline(always)]
fn verdict(begun: Option<&mut Thread>) -> u64 {
    match begun {
        None => NOT_COUNTED,
        Some(Thread { run: 0, .. }) => COUNTED,
        Some(_) => IN_A_RUN,
    }
}

#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn begin_on_path(op: u32) -> u64 {
    verdict(record::begin_on_path(op as u8))
}

#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn begin_on_mapping(file: u64, op: u32) -> u64 {
    let file = Address(file);
    verdict(record::begin_through(file, |thread| mapped::mount(file, thread), op as u8))
}

#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn begin_on_descriptor(descriptor: u32, op: u32) -> u64 {
    let task = Typed::current_task();
    verdict(if has_few_files(task) {
        typed_file_of(task, descriptor).and_then(|file| record::begin(file, op as u8))
    } else {
        file_of(task, descriptor).and_then(|file| record::begin(Copied::of(file), op as u8))
    })
}

#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn begin_in_run(descriptor: u32, op: u32, offset: u64) -> u64 {
    let task = Typed::current_task();
    if let Some((thread, file)) = thread::current(task).zip(file_of(task, descriptor)) {
        thread.file = begin_file_call(file.0, thread.run, op, offset);
    }
    0
}

/// Either side may be a pipe or a socket, which is not counted. One that is counted alone is the
/// thread's call; with both, the write is its second.
#[inline(always)]
fn begin_copy(registers: Address, from: u8, to: u8) -> Option<()> {
    let task = Typed::current_task();
    if begin_side(registers, to, Op::Write) {
        let thread = thread::current(task)?;
        thread.call.interface = Interface::Splice as u8;
        (thread.second, thread.second_file) = (thread.call, core::mem::take(&mut thread.file));
        thread.call.start_ns = 0;
    }
    let reads = begin_side(registers, from, Op::Read);
    let thread = thread::current(task)?;
    if reads {
        record::set_interface(&mut thread.call, Interface::Splice);
    } else {
        (thread.call, thread.file) = (thread.second, core::mem::take(&mut thread.second_file));
        thread.second.start_ns = 0;
    }
    Some(())
}

/// Returns whether the descriptor in the argument `index` is counted.
#[inline(always)]
fn begin_side(registers: Address, index: u8, op: Op) -> bool {
    let descriptor = argument(registers, index) as u32;
    let begun = begin_on_descriptor(descriptor, op as u32);
    if begun == IN_A_RUN {
        let pointer =
            if op == Op::Write && index == 0 { 0 } else { argument(registers, index + 1) };
        begin_in_run(
            descriptor,
            op as u32,
            if pointer == 0 { AT_POSITION } else { read_user(pointer) },
        );
    }
    begun != NOT_COUNTED
}
