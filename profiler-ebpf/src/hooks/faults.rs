//! Faults on mapped files. The kernel serves one either by `filemap_map_pages`, which maps the cached
//! pages around it, or else by `__do_fault`. A fault on anonymous memory passes neither.

use aya_ebpf::{
    macros::{fentry, fexit},
    programs::{FEntryContext, FExitContext},
};
use profiler_common::{Field, Interface, Op, layout::Thread};

use crate::{
    kernel::{Address, Pointer, Typed, offset},
    record, thread,
};

/// Bits of `vm_fault_t`: out of memory, `SIGBUS`, poisoned memory and `SIGSEGV`.
const FAILED: u32 = 0x73;
const MAPPED: u32 = 0x100;
const RETRY: u32 = 0x400;

/// The mount through which a mapped file was opened. On overlayfs newer kernels map the layer's own
/// file, whose mount is private to the overlay, and keep the opener's path just after it.
#[inline(always)]
fn mapped_mount(file: Typed, thread: &mut Thread) -> Address {
    // `FMODE_BACKING` has been each of these bits, so the filesystem's type has the last word.
    const MAYBE_BACKING: u32 = 0b11 << 24;
    const OVERLAYFS_SUPER_MAGIC: u64 = 0x794c_7630;
    let address = file.address(&mut thread.scratch);
    if offset(Field::BackingUserMount) != 0 && file.get::<u32>(Field::FileMode) & MAYBE_BACKING != 0
    {
        let vfs = address.follow(Field::BackingUserMount);
        if vfs.follow(Field::VfsSuper).get::<u64>(Field::SuperMagic) == OVERLAYFS_SUPER_MAGIC {
            return vfs;
        }
    }
    address.follow(Field::FileMount)
}

#[fentry]
fn fault_entry(context: FEntryContext) {
    let fault = Typed(context.arg(0));
    let file = fault.follow(Field::FaultArea).follow(Field::AreaFile);
    let mount = |thread: &mut Thread| mapped_mount(file, thread);
    let Some((thread, mut call)) =
        record::call_through(file, mount, Op::Fault as u8, Interface::Posix)
    else {
        return;
    };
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
fn faulting() -> Option<&'static mut Thread> {
    thread::current(Typed::current_task()).filter(|thread| thread.fault.start_ns != 0)
}

#[inline(always)]
fn end(thread: &mut Thread, served: bool, failed: bool) {
    let ns = record::elapsed(&thread.fault);
    thread.retry_ns = if served { 0 } else { ns };
    if served {
        record::count(&thread.fault, ns, -i64::from(failed), 0);
    }
    thread.fault.start_ns = 0;
}

#[fexit]
fn fault_exit(context: FExitContext) {
    if let Some(thread) = faulting() {
        let outcome: u32 = context.arg(1);
        end(thread, outcome & RETRY == 0, outcome & FAILED != 0);
    }
}

#[fexit]
fn map_pages_exit(context: FExitContext) {
    if let Some(thread) = faulting() {
        end(thread, context.arg::<u32>(3) & MAPPED != 0, false);
    }
}
