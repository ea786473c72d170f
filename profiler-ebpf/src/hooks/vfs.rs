//! fentry and fexit on `vfs_read` and `vfs_write`.

use aya_ebpf::{
    EbpfContext,
    macros::{fentry, fexit},
    programs::{FEntryContext, FExitContext},
};
use profiler_common::Op;

use crate::{
    kernel::{Typed, plain_argument},
    record,
    run_files::begin_file_call,
};

#[inline(always)]
fn begin(context: &FEntryContext, op: Op) {
    if let Some(thread) = record::begin(Typed(context.arg(0)), op as u8).filter(|it| it.run != 0) {
        let argument = |index| plain_argument(context.as_ptr(), index);
        thread.file = begin_file_call(argument(0).0, thread.run, op as u32, argument(3).read());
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
        record::end(task, thread, context.arg(4));
    }
}
