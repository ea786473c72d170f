//! Faults on mapped files. The kernel serves one either by `filemap_map_pages`, which maps the cached
//! pages around it, or else by `__do_fault`. A fault on anonymous memory passes neither.

use aya_ebpf::{
    EbpfContext,
    macros::{fentry, fexit, kprobe, kretprobe},
    programs::{FEntryContext, FExitContext, ProbeContext, RetProbeContext},
};
use profiler_common::{Field, Interface, Op, layout::Thread};

use crate::{
    kernel::{Address, Pointer, Typed, first_argument, plain_argument},
    mapped,
    maps::constant,
    record::{self, Start},
    tally, thread,
};

/// Bits of `vm_fault_t`: out of memory, `SIGBUS`, poisoned memory and `SIGSEGV`.
const FAILED: u32 = 0x73;
const MAPPED: u32 = 0x100;
const RETRY: u32 = 0x400;

#[inline(always)]
fn begin(fault: impl Pointer) {
    let file = fault.follow(Field::FaultArea).follow(Field::AreaFile);
    let path = |thread: &mut Thread| mapped::path(file, thread);
    let Some((thread, mut call)) = record::call_through(
        file,
        path,
        (Op::Fault as u8, Start::Elsewhere),
        Interface::Posix,
        |_| {},
    ) else {
        return;
    };
    if thread.fault.start_ns != 0 {
        record::lose_end();
    }
    // A fault that waits for storage lets go of its lock, returns, and is tried again.
    let address = fault.get(Field::FaultAddress);
    if thread.retry_address != address {
        thread.retry_address = address;
        thread.retry_ns = 0;
    }
    call.start_ns -= thread.retry_ns;
    thread.fault = call;
}

#[inline(always)]
fn end(served: bool, failed: bool) {
    let faulting = thread::current(Typed::current_task());
    let Some(thread) = faulting.filter(|thread| thread.fault.start_ns != 0) else { return };
    let ns = record::elapsed(&thread.fault);
    thread.retry_ns = if served { 0 } else { ns };
    if served {
        record::count(&thread.fault, ns, -i64::from(failed), 0);
    } else {
        tally::give_up(&mut thread.fault);
    }
    thread.fault.start_ns = 0;
}

#[fentry]
fn fault_entry(context: FEntryContext) {
    begin(Typed(context.arg(0)));
}

#[kprobe]
fn kprobe_fault_entry(context: ProbeContext) {
    begin(first_argument(&context));
}

#[inline(always)]
fn end_fault(outcome: u32) {
    end(outcome & RETRY == 0, outcome & FAILED != 0);
}

#[fexit]
fn fault_exit(context: FExitContext) {
    end_fault(context.arg(1));
}

#[kretprobe]
fn kprobe_fault_exit(context: RetProbeContext) {
    end_fault(context.ret());
}

#[fexit]
fn map_pages_exit(context: FExitContext) {
    end(context.arg::<u32>(3) & MAPPED != 0, false);
}

#[kretprobe]
fn kprobe_map_pages_exit(context: RetProbeContext) {
    end(context.ret::<u32>() & MAPPED != 0, false);
}

/// Before Linux 5.12 the function has no result. It leaves the last page table entry that it set, with
/// that one's address, and the fault is served if its own entry nearby is set.
#[inline(always)]
fn end_by_entry(fault: Address) {
    let (area, page) = (fault.follow(Field::FaultArea), u64::from(constant!(page_bytes)));
    let wanted = fault.get::<u64>(Field::FaultPage).wrapping_sub(area.get(Field::AreaPage));
    let last = fault.get::<u64>(Field::FaultAddress).wrapping_sub(area.get(Field::AreaStart))
        / page.max(1);
    let entry = fault.follow(Field::FaultEntry).plus(wanted.wrapping_sub(last).wrapping_mul(8));
    end(entry.read::<u64>() != 0, false);
}

#[fexit]
fn old_map_pages_exit(context: FExitContext) {
    end_by_entry(plain_argument(context.as_ptr(), 0));
}
