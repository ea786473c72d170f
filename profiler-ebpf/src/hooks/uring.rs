//! io_uring: `io_read` and `io_write` make each attempt at a request. Whichever of three hooks first
//! sees its end counts it, since none of them sees every way of ending.

use aya_ebpf::{
    macros::{fentry, fexit, raw_tracepoint},
    programs::{FEntryContext, FExitContext, RawTracePointContext},
};
use profiler_common::{Field, Interface, Op, Source};

use crate::{
    kernel::{Address, Pointer, Typed},
    request,
};

#[inline(always)]
fn attempt(context: &FEntryContext, op: Op) {
    let address = Typed(context.arg(0));
    let (file, tag) = (address.follow(Field::UringFile), address.get(Field::UringTag));
    request::attempt(address, file, tag, op, Interface::IoUring);
}

#[fentry]
fn uring_read_entry(context: FEntryContext) {
    attempt(&context, Op::Read);
}

#[fentry]
fn uring_write_entry(context: FEntryContext) {
    attempt(&context, Op::Write);
}

#[fexit]
fn uring_exit(context: FExitContext) {
    const DONE: i32 = 0;
    const EAGAIN: i32 = -11;
    const EIOCBQUEUED: i32 = -529;
    let (address, outcome) = (Typed(context.arg(0)), context.arg::<i32>(2));
    let Some(request) = request::find(address) else { return };
    match outcome {
        DONE => {
            let result = address.get::<i32>(Field::UringResult).into();
            request::note_source(request, result);
            request::end(address, request, result);
        }
        // A buffered read that is queued is waiting for pages.
        EIOCBQUEUED => {
            request::note_source(request, 0);
            request.source = Source::Storage as u32;
        }
        EAGAIN => {
            request::note_source(request, 0);
        }
        error => request::end(address, request, error.into()),
    }
}

/// The exit of `io_req_rw_complete`, which also sees the requests that ask for no completion entry.
/// If the request has been posted meanwhile, it is no longer found.
#[fexit]
fn uring_complete(context: FExitContext) {
    let address = Typed(context.arg(0));
    if let Some(request) = request::find(address) {
        request::end(address, request, address.get::<i32>(Field::UringResult).into());
    }
}

/// The tracepoint `io_uring_complete`, which also sees the polled and the cancelled requests.
#[raw_tracepoint]
fn uring_posted(context: RawTracePointContext) -> i32 {
    let address = Typed(context.arg(1));
    if let Some(request) = request::find(address) {
        request::end(
            address,
            request,
            Address(context.arg(1)).get::<i32>(Field::UringResult).into(),
        );
    }
    0
}
