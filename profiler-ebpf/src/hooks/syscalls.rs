//! System calls, read from their registers by the daemon's table. Tracepoint and kprobe mode get them
//! all from `sys_enter` and `sys_exit`. fentry mode hooks the function of each, but for plain reads and
//! writes: those functions are never inlined, keep their signature, and are not called from inside other calls.

use aya_ebpf::{
    macros::{fentry, fexit, raw_tracepoint, tracepoint},
    programs::{FEntryContext, FExitContext, RawTracePointContext, TracePointContext},
};
use profiler_common::{
    Activity, Field, Interface, Op,
    layout::{Call, NO_CELL, SYSCALLS, Thread},
    syscall::{NO_ARGUMENT, Syscall, shape},
};

use super::{closes, paths::end_on_path};
use crate::{
    file::{Copied, File, file_of, has_typed_files, typed_file_of},
    kernel::{
        Address, Pointer, Registers, Typed, current_registers, event_word, keep_own_stack,
        read_user,
    },
    mapped,
    maps::{constant, within},
    processes,
    record::{self, Start},
    route, tally, thread,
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
    let registers = Typed(context.arg(0));
    enter(|| registers, registers.number());
}

/// Opens and closes are so many that they have programs of their own, with no relay and no table.
#[fentry]
fn openat_entry(context: FEntryContext) {
    record::begin_on_path(op_of_open(Typed(context.arg(0)).argument(2)));
}

#[fentry]
fn close_entry(context: FEntryContext) {
    let (task, descriptor) = (Typed::current_task(), Typed(context.arg(0)).argument(0) as u32);
    if !has_typed_files(task) {
        begin_on_copied_file(descriptor, Op::Close as u32, 0);
    } else if let Some(file) = typed_file_of(task, descriptor) {
        record::begin(file, Op::Close as u8, Start::Elsewhere);
    }
}

#[inline(always)]
fn op_of_open(flags: u64) -> u8 {
    const O_CREAT: u64 = 0o100;
    if flags & O_CREAT != 0 { Op::Create as u8 } else { Op::Open as u8 }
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
    exit_any(|| registers, || registers.number(), context.arg(1));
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
    exit_function(&context);
}

#[fexit]
fn direct_exit(context: FExitContext) {
    exit_function(&context);
}

#[inline(always)]
fn exit_function(context: &FExitContext) {
    let task = Typed::current_task();
    if let Some(thread) = record::caller(task) {
        tally::settle(thread);
        exit(task, thread, context.arg(1));
    }
}

/// The exit of a system call that may be any.
#[inline(always)]
fn exit_any(registers: impl FnOnce() -> Address, number: impl Fn() -> usize, result: i64) {
    let task = Typed::current_task();
    let Some(thread) = record::caller(task) else { return };
    if constant!(may_skip) != 0 && number() != usize::from(thread.number)
        || thread.call.traits & Call::INTERRUPTED != 0
    {
        return record::heal(thread);
    }
    // No hook may have seen the lookup, but an open that succeeded has a descriptor to show.
    let op = thread.call.op;
    if thread.call.traits & (Call::BY_PATH | Call::LOOKED_UP) == Call::BY_PATH {
        if result < 0 || op != Op::Open as u8 && op != Op::Create as u8 {
            return end_on_path(task, thread, registers(), number(), result);
        }
        note_opened(task, thread, result as u32);
    }
    exit(task, thread, result);
}

#[inline(always)]
fn note_opened(task: Typed, thread: &mut Thread, descriptor: u32) -> Option<()> {
    thread.call.cell = NO_CELL;
    let file = file_of(task, descriptor).filter(|file| record::is_counted(file.inode()))?;
    let (vfs, op) = (file.follow(Field::FileMount), thread.call.op.into());
    thread.call.cell = route::find(task, thread, vfs, op)?;
    if thread.salt != 0 {
        tally::begin_by_name(thread, vfs, file.dentry());
    }
    Some(())
}

#[inline(always)]
fn exit(task: Typed, thread: &mut Thread, result: i64) {
    if closes::hold(task, thread, result) {
        return;
    }
    if thread.second.start_ns != 0 {
        let ns = record::elapsed(&thread.second);
        if record::is_interruption(result) {
            record::count_time(&thread.second, ns);
        } else {
            record::count(&thread.second, ns, result, 0);
        }
        thread.second.start_ns = 0;
    }
    record::end_system_call(task, thread, result);
}

#[inline(always)]
fn enter<R: Registers>(registers: impl FnOnce() -> R, number: usize) {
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
    if shape == shape::RELEASE || shape == shape::LEAVE {
        const MADV_DONTNEED: u32 = 4;
        let advice = constant!(syscalls[number].first);
        if advice == 0 || registers.argument(advice) as u32 == MADV_DONTNEED {
            processes::note_release((shape == shape::LEAVE).into());
        }
        return;
    }
    if shape == shape::DESCRIPTOR {
        let (op, offset) = (constant!(syscalls[number].op), constant!(syscalls[number].second));
        if begin_on_descriptor(registers.argument(0) as u32, op.into(), offset.into()) == UNPLACED {
            place_at(registers.argument(offset), registers.argument(0) as u32);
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
fn begin_shaped(registers: impl Registers, row: Syscall) -> Option<()> {
    const AT_REMOVEDIR: u64 = 0x200;
    let first = || registers.argument(row.first);
    let op = match row.shape {
        shape::COPY => return begin_copy(registers, row.first, row.second),
        shape::FCNTL => {
            if begin_on_descriptor(first() as u32, row.op.into(), 0) != NOT_COUNTED {
                note_command(registers.argument(row.second) as u32);
            }
            return Some(());
        }
        shape::MAPPING => {
            begin_on_mapping(mapped::file_at(first()), row.op.into());
            return Some(());
        }
        shape::OPEN => op_of_open(first()),
        shape::OPEN_HOW => op_of_open(read_user(first())),
        shape::UNLINK_AT if first() & AT_REMOVEDIR != 0 => Op::Rmdir as u8,
        _ => row.op,
    };
    match descriptor_for_path(registers, row) {
        Some(descriptor) => begin_on_descriptor(descriptor, op.into(), 0),
        None => begin_on_path(op.into()),
    };
    Some(())
}

/// Of the thread's `fcntl`.
#[inline(always)]
fn note_command(command: u32) -> Option<()> {
    // `F_GETLK`, `F_SETLK` and `F_SETLKW`, and the same three for open file descriptions.
    if matches!(command, 5..=7 | 36..=38) {
        let call = &mut thread::current(Typed::current_task())?.call;
        call.activity = Activity::Lock as u8;
        if matches!(command, 7 | 38) {
            call.traits |= Call::WAITS_FOR_LOCK;
        }
    }
    Some(())
}

/// The descriptor of a call that has no path, which is how glibc makes `fstat` and `futimens`.
#[inline(always)]
fn descriptor_for_path(registers: impl Registers, row: Syscall) -> Option<u32> {
    const AT_EMPTY_PATH: u64 = 0x1000;
    if row.shape != shape::PATH || row.directory == NO_ARGUMENT {
        return None;
    }
    let descriptor = u32::try_from(registers.argument(row.directory) as i32).ok()?;
    let path = registers.argument(row.path);
    // A page that the program has not touched yet reads as zero, and this flag seldom comes with a path.
    let is_empty = path == 0
        || row.flags != NO_ARGUMENT
            && registers.argument(row.flags) & AT_EMPTY_PATH != 0
            && read_user::<u8>(path) == 0;
    is_empty.then_some(descriptor)
}

/// What the functions that begin a call return.
const NOT_COUNTED: u64 = 0;
const COUNTED: u64 = 1;
/// Its tally wants its offset.
const UNPLACED: u64 = 2;

#[inline(always)]
fn verdict(begun: Option<&mut Thread>) -> u64 {
    begun.map_or(NOT_COUNTED, |_| COUNTED)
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
    verdict(record::begin_through(
        file,
        |thread| mapped::path(file, thread),
        op as u8,
        Start::Elsewhere,
    ))
}

/// Unless `has_offset` is 0, a read or write does not begin at the file's position.
#[inline(always)]
fn begin_on_descriptor(descriptor: u32, op: u32, has_offset: u32) -> u64 {
    if has_typed_files(Typed::current_task()) {
        begin_on_typed_file(descriptor, op, has_offset)
    } else {
        begin_on_copied_file(descriptor, op, has_offset)
    }
}

#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn begin_on_typed_file(descriptor: u32, op: u32, has_offset: u32) -> u64 {
    let file = typed_file_of(Typed::current_task(), descriptor);
    file.map_or(NOT_COUNTED, |file| begin_on_file(file, op as u8, has_offset))
}

#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn begin_on_copied_file(descriptor: u32, op: u32, has_offset: u32) -> u64 {
    let file = file_of(Typed::current_task(), descriptor);
    file.map_or(NOT_COUNTED, |file| begin_on_file(Copied::of(file), op as u8, has_offset))
}

#[inline(always)]
fn begin_on_file(file: impl File, op: u8, has_offset: u32) -> u64 {
    let start = if has_offset == 0 { Start::AtPosition } else { Start::Elsewhere };
    match record::begin(file, op, start) {
        Some(thread) if has_offset != 0 && thread.call.tally != 0 => UNPLACED,
        begun => verdict(begun),
    }
}

/// In place of an offset, as `preadv2` takes it: the file's position.
const AT_POSITION: u64 = u64::MAX;

#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn place_at(offset: u64, descriptor: u32) -> u64 {
    let task = Typed::current_task();
    let position = || file_of(task, descriptor).map_or(0, |file| file.get(Field::FilePosition));
    if let Some(thread) = thread::current(task) {
        tally::place_later(&mut thread.call, || {
            if offset == AT_POSITION { position() } else { offset }
        });
    }
    0
}

/// Either side may be a pipe or a socket, which is not counted. One that is counted alone is the
/// thread's call; with both, the write is its second.
#[inline(always)]
fn begin_copy(registers: impl Registers, from: u8, to: u8) -> Option<()> {
    let task = Typed::current_task();
    if begin_side(registers, to, Op::Write) {
        let thread = thread::current(task)?;
        thread.call.interface = Interface::Splice as u8;
        thread.second = thread.call;
        thread.call.start_ns = 0;
    }
    let reads = begin_side(registers, from, Op::Read);
    let thread = thread::current(task)?;
    if reads {
        record::set_interface(&mut thread.call, Interface::Splice);
    } else {
        thread.call = thread.second;
        thread.second.start_ns = 0;
    }
    Some(())
}

/// Returns whether the descriptor in the argument `index` is counted.
#[inline(always)]
fn begin_side(registers: impl Registers, index: u8, op: Op) -> bool {
    let descriptor = registers.argument(index) as u32;
    let begun = begin_on_descriptor(descriptor, op as u32, 1);
    if begun == UNPLACED {
        let pointer = if op == Op::Write && index == 0 { 0 } else { registers.argument(index + 1) };
        place_at(if pointer == 0 { AT_POSITION } else { read_user(pointer) }, descriptor);
    }
    begun != NOT_COUNTED
}
