//! fentry and fexit on `vfs_read` and `vfs_write`.

use aya_ebpf::{
    EbpfContext,
    macros::{fentry, fexit},
    programs::{FEntryContext, FExitContext},
};
use profiler_common::Op;

use crate::{
    kernel::{Typed, plain_argument},
    record::{self, Start},
    tally,
};

#[inline(always)]
fn begin(context: &FEntryContext, op: Op) {
    if let Some(thread) = record::begin(Typed(context.arg(0)), op as u8, Start::Elsewhere) {
        tally::place_later(&mut thread.call, || plain_argument(context.as_ptr(), 3).read());
    }
}

#[fentry]
fn read_entry(context: FEntryContext) {
    begin(&context, Op::Read);
}

#[fentry]
fn write_entry(context: FEntryContext) {
    begin(&context, Op::Write);
}

#[fexit]
fn vfs_exit(context: FExitContext) {
    let task = Typed::current_task();
    if let Some(thread) = record::caller(task) {
        record::end_system_call(task, thread, context.arg(4));
    }
}
