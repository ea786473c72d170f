//! Linux AIO: `aio_read` and `aio_write` begin a request, and `aio_complete_rw` ends it.

use aya_ebpf::{
    macros::{fentry, fexit},
    programs::{FEntryContext, FExitContext},
};
use profiler_common::{Field, Interface, Op};

use crate::{
    kernel::{Pointer, Typed},
    request,
};

#[inline(always)]
fn submit(context: &FEntryContext, op: Op) {
    let address = Typed(context.arg(0));
    request::attempt(address, address.follow(Field::AioFile), 0, op, Interface::Aio);
}

#[fentry]
fn aio_read_entry(context: FEntryContext) {
    submit(&context, Op::Read);
}

#[fentry]
fn aio_write_entry(context: FEntryContext) {
    submit(&context, Op::Write);
}

/// A request that is refused is never completed.
#[fexit]
fn aio_exit(context: FExitContext) {
    let (address, error) = (Typed(context.arg(0)), context.arg::<i32>(4));
    if error != 0
        && let Some(request) = request::find(address)
    {
        request::end(address, request, error.into());
    }
}

/// A buffered request is completed by its submitter, before `aio_read` returns.
#[fentry]
fn aio_complete(context: FEntryContext) {
    let (address, result) = (Typed(context.arg(0)), context.arg(1));
    if let Some(request) = request::find(address) {
        request::note_source(request, result);
        request::end(address, request, result);
    }
}
