//! io_uring's requests other than reads and writes. Each has a function that does all of it in one
//! thread, or nothing if that would wait. So it is that thread's call.

use aya_ebpf::{
    EbpfContext,
    macros::{fentry, fexit, kprobe, kretprobe},
    programs::{FEntryContext, FExitContext, ProbeContext, RetProbeContext},
};
use profiler_common::{Field, Interface, Op, layout::Thread};

use super::uring::EAGAIN;
use crate::{
    file::file_of,
    kernel::{Address, Pointer, Typed, first_argument, keep_own_stack, plain_argument},
    record::{self, Start},
    tally, thread,
};

#[inline(always)]
fn begin(request: Address) -> Option<()> {
    const O_CREAT: u64 = 0o100;
    const AT_REMOVEDIR: u32 = 0x200;
    const SPLICE_F_FD_IN_FIXED: u32 = 1 << 31;
    let task = Typed::current_task();
    // `io_openat` calls `io_openat2`.
    if record::caller(task).is_some_and(|thread| thread.request == request.0) {
        return None;
    }
    let (own, descriptor) = (request.follow(Field::UringFile), |it| file_of(task, request.get(it)));
    // The numbers of `enum io_uring_op`.
    let (op, file) = match request.get::<u8>(Field::UringOpcode) {
        3 => (Op::Fsync, own),
        8 => (Op::Sync, own),
        17 => (Op::Allocate, own),
        18 | 28 if request.get::<u64>(Field::UringOpenFlags) & O_CREAT != 0 => {
            (Op::Create, Address::NULL)
        }
        18 | 28 => (Op::Open, Address::NULL),
        19 if request.get::<u32>(Field::UringCloseSlot) == 0 => {
            (Op::Close, descriptor(Field::UringCloseDescriptor)?)
        }
        21 => (Op::Stat, Address::NULL),
        24 => (Op::Advise, own),
        // One side of a splice is a pipe.
        30 if record::is_counted(own.follow(Field::FileInode)) => (Op::Write, own),
        30 if request.get::<u32>(Field::UringSpliceFlags) & SPLICE_F_FD_IN_FIXED == 0 => {
            (Op::Read, descriptor(Field::UringSpliceSource)?)
        }
        35 => (Op::Rename, Address::NULL),
        36 if request.get::<u32>(Field::UringUnlinkFlags) & AT_REMOVEDIR != 0 => {
            (Op::Rmdir, Address::NULL)
        }
        36 => (Op::Unlink, Address::NULL),
        37 => (Op::Mkdir, Address::NULL),
        38 | 39 => (Op::Link, Address::NULL),
        41 => (Op::Setxattr, own),
        42 => (Op::Setxattr, Address::NULL),
        43 => (Op::Getxattr, own),
        44 => (Op::Getxattr, Address::NULL),
        55 => (Op::Truncate, own),
        _ => return None,
    };
    begin_request(request.0, file.0, op as u32);
    Some(())
}

/// Without a file, it takes a path.
#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn begin_request(request: u64, file: u64, op: u32) -> u64 {
    let begun = match file {
        0 => record::begin_on_path(op as u8),
        _ => record::begin(Address(file), op as u8, Start::Elsewhere),
    };
    if let Some(thread) = begun {
        record::set_interface(&mut thread.call, Interface::Splice);
        thread.request = request;
    }
    0
}

#[inline(always)]
fn end(outcome: i32) {
    let task = Typed::current_task();
    let is_in_one = |thread: &&mut Thread| thread.call.start_ns != 0 && thread.request != 0;
    let Some(thread) = thread::current(task).filter(is_in_one) else { return };
    let request = Address(core::mem::take(&mut thread.request));
    if outcome == EAGAIN {
        tally::give_up(&mut thread.call);
        thread.call.start_ns = 0;
        return;
    }
    tally::settle(thread);
    let result = if outcome == 0 { request.get(Field::UringResult) } else { outcome };
    record::end(task, thread, result.into());
}

#[fentry]
fn uring_call_entry(context: FEntryContext) {
    keep_own_stack();
    begin(plain_argument(context.as_ptr(), 0));
}

#[kprobe]
fn kprobe_uring_call_entry(context: ProbeContext) {
    begin(first_argument(&context));
}

#[fexit]
fn uring_call_exit(context: FExitContext) {
    keep_own_stack();
    end(context.arg(2));
}

#[kretprobe]
fn kprobe_uring_call_exit(context: RetProbeContext) {
    end(context.ret());
}
