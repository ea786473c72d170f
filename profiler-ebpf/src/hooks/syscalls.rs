//! System calls, read from their registers by the daemon's table. Tracepoint mode gets them all from
//! `sys_enter` and `sys_exit`. fentry mode hooks the function of each, but for plain reads and writes:
//! those functions are never inlined, keep their signature, and are not called from inside other calls.

use aya_ebpf::{
    EbpfContext,
    macros::{fentry, fexit, raw_tracepoint},
    programs::{FEntryContext, FExitContext, RawTracePointContext},
};
use profiler_common::{
    Field, Interface, Op,
    layout::{Call, NO_CELL, SYSCALLS, Thread},
    syscall::{Syscall, shape},
};

use crate::{
    cache,
    file::{Copied, File, file_of, has_few_files, typed_file_of},
    kernel::{Address, Pointer, Typed, now_ns, plain_argument, read_user},
    maps::{constant, within},
    record, route,
    run_files::{AT_POSITION, begin_file_call},
    thread,
};

#[raw_tracepoint]
fn sys_enter(context: RawTracePointContext) -> i32 {
    enter(Address(context.arg(0)), context.arg(1));
    0
}

#[fentry]
fn syscall_entry(context: FEntryContext) {
    let registers = plain_argument(context.as_ptr(), 0);
    enter(registers, registers.get::<u32>(Field::SyscallNumber) as usize);
}

#[raw_tracepoint]
fn sys_exit(context: RawTracePointContext) -> i32 {
    let (task, result) = (Typed::current_task(), context.arg(1));
    if let Some(thread) = record::caller(task) {
        // No hook has seen the lookup, but an open that succeeded has a descriptor to show.
        let op = thread.call.op;
        if result >= 0 && (op == Op::Open as u8 || op == Op::Create as u8) {
            thread.call.cell = opened(task, thread, result as u32).unwrap_or(NO_CELL);
        }
        exit(task, thread, result);
    }
    0
}

#[fexit]
fn syscall_exit(context: FExitContext) {
    let task = Typed::current_task();
    if let Some(thread) = record::caller(task) {
        exit(task, thread, context.arg(1));
    }
}

#[inline(always)]
fn opened(task: Typed, thread: &mut Thread, descriptor: u32) -> Option<u32> {
    let file = file_of(task, descriptor).filter(|file| record::is_counted(file.inode()))?;
    let op = thread.call.op.into();
    Some(route::find(task, thread, file.mount(), op)?.cell())
}

#[inline(always)]
fn exit(task: Typed, thread: &mut Thread, result: i64) {
    if thread.second.start_ns != 0 {
        let ns = record::elapsed(&thread.second);
        record::count(&thread.second, ns, result, 0);
        record::count_file(&mut thread.second_file, &thread.second, ns, result, 0);
        thread.second.start_ns = 0;
    }
    record::end(task, thread, result);
}

#[inline(always)]
fn argument(registers: Address, index: u8) -> u64 {
    let index = Field::Argument0 as usize + within::<4>(index.into());
    registers.plus(constant!(offsets[index]).into()).read()
}

#[inline(always)]
fn enter(registers: Address, number: usize) -> Option<()> {
    const O_CREAT: u64 = 0o100;
    const AT_REMOVEDIR: u64 = 0x200;
    if number >= SYSCALLS {
        return None;
    }
    let number = within::<SYSCALLS>(number);
    if constant!(syscalls[number].shape) == shape::NONE
        || Typed::current_task().get::<u32>(Field::TaskAbi) & constant!(compat_bit) != 0
    {
        return None;
    }
    let Syscall { shape, op, first, second } = constant!(syscalls[number]);
    if shape == shape::COPY {
        return begin_copy(registers, first, second);
    }
    let first = argument(registers, first);
    let descriptor = match shape {
        shape::DESCRIPTOR => Some(first as u32),
        shape::STAT_AT => stat_descriptor(registers, first),
        _ => None,
    };
    if let Some(descriptor) = descriptor {
        if begin_on_descriptor(descriptor, op.into()) == IN_A_RUN && op <= Op::Write as u8 {
            let offset = if second == 0 { AT_POSITION } else { argument(registers, second) };
            begin_in_run(descriptor, op.into(), offset);
        }
        return Some(());
    }
    begin_on_path(match shape {
        shape::OPEN if first & O_CREAT != 0 => Op::Create as u8,
        shape::OPEN_HOW if read_user::<u64>(first) & O_CREAT != 0 => Op::Create as u8,
        shape::UNLINK_AT if first & AT_REMOVEDIR != 0 => Op::Rmdir as u8,
        _ => op,
    })
}

/// The descriptor of a `stat` that has no path, which is how glibc makes `fstat`.
#[inline(always)]
fn stat_descriptor(registers: Address, flags: u64) -> Option<u32> {
    const AT_EMPTY_PATH: u64 = 0x1000;
    let descriptor = argument(registers, 0) as i32;
    // A page that the program has not touched yet reads as zero, and this flag seldom comes with a path.
    (flags & AT_EMPTY_PATH != 0 && descriptor >= 0 && read_user::<u8>(argument(registers, 1)) == 0)
        .then_some(descriptor as u32)
}

#[inline(always)]
fn begin_on_path(op: u8) -> Option<()> {
    let thread = thread::watched(Typed::current_task())?;
    let cell = route::without_mount(thread, op.into())?.cell();
    thread.call =
        Call { cell, op, interface: 0, rule: cache::NO_RULE, by_path: 1, start_ns: now_ns() };
    Some(())
}

/// What [`begin_on_descriptor`] returns.
const NOT_COUNTED: u64 = 0;
const COUNTED: u64 = 1;
const IN_A_RUN: u64 = 2;

#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn begin_on_descriptor(descriptor: u32, op: u32) -> u64 {
    let task = Typed::current_task();
    let begun = if has_few_files(task) {
        typed_file_of(task, descriptor).and_then(|file| record::begin(file, op as u8))
    } else {
        file_of(task, descriptor).and_then(|file| record::begin(Copied::of(file), op as u8))
    };
    match begun {
        None => NOT_COUNTED,
        Some(Thread { run: 0, .. }) => COUNTED,
        Some(_) => IN_A_RUN,
    }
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
    let writes = begin_side(registers, to, Op::Write);
    if writes {
        let thread = thread::current(task)?;
        thread.call.interface = Interface::Splice as u8;
        (thread.second, thread.second_file) = (thread.call, thread.file);
    }
    let reads = begin_side(registers, from, Op::Read);
    let thread = thread::current(task)?;
    thread.call.interface = Interface::Splice as u8;
    if !reads {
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
