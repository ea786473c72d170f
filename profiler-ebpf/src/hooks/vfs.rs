//! fentry and fexit on `vfs_read` and `vfs_write`.

use aya_ebpf::{
    macros::{fentry, fexit},
    programs::{FEntryContext, FExitContext},
};
use profiler_common::Op;

use crate::{kernel::Typed, record};

#[fentry]
fn read_entry(context: FEntryContext) {
    record::begin(Typed(context.arg(0)), Op::Read as u8);
}

#[fentry]
fn write_entry(context: FEntryContext) {
    record::begin(Typed(context.arg(0)), Op::Write as u8);
}

#[fexit]
fn vfs_exit(context: FExitContext) {
    let task = Typed::current_task();
    if let Some(thread) = record::caller(task) {
        record::end(task, thread, context.arg(4));
    }
}
