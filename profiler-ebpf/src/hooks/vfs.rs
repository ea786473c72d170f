//! fentry and fexit on `vfs_read` and `vfs_write`.

use aya_ebpf::{
    macros::{fentry, fexit},
    programs::{FEntryContext, FExitContext},
};
use profiler_common::Op;

use crate::{kernel::Typed, record};

#[fentry]
fn read_entry(context: FEntryContext) {
    record::begin(Typed(context.arg(0)), Op::Read as u32);
}

#[fentry]
fn write_entry(context: FEntryContext) {
    record::begin(Typed(context.arg(0)), Op::Write as u32);
}

/// The result follows the four arguments. The daemon checks their number against BTF.
#[fexit]
fn vfs_exit(context: FExitContext) {
    record::end(context.arg(4));
}
