//! io_uring: `io_read` and `io_write` make each attempt at a request. Whichever of three hooks first
//! sees its end counts it, since none of them sees every way of ending.

use aya_ebpf::{
    EbpfContext,
    macros::{fentry, fexit, kprobe, kretprobe, raw_tracepoint, tracepoint},
    programs::{
        FEntryContext, FExitContext, ProbeContext, RawTracePointContext, RetProbeContext,
        TracePointContext,
    },
};
use profiler_common::{Field, Interface, Op, Source};

use crate::{
    kernel::{Address, Pointer, Typed, event_word, first_argument, plain_argument},
    request,
};

/// What an attempt returns if it would have to wait.
pub const EAGAIN: i32 = -11;

#[inline(always)]
fn attempt(address: impl Pointer, op: Op, plain: impl FnOnce() -> Address) {
    /// `IORING_OP_READ_FIXED`. Before it, the length counts buffers.
    const SINGLE: u8 = 4;
    let (file, tag) = (address.follow(Field::UringFile), address.get(Field::UringTag));
    request::attempt(address, file, tag, op, Interface::IoUring, || {
        // Its start is laid out by its kind, which a typed pointer does not know.
        let request = plain();
        let is_single = request.get::<u8>(Field::UringOpcode) >= SINGLE;
        let length = is_single.then(|| request.get::<u32>(Field::UringLength).into());
        (request.get(Field::UringOffset), length)
    });
}

#[fentry]
fn uring_read_entry(context: FEntryContext) {
    attempt(Typed(context.arg(0)), Op::Read, || plain_argument(context.as_ptr(), 0));
}

#[fentry]
fn uring_write_entry(context: FEntryContext) {
    attempt(Typed(context.arg(0)), Op::Write, || plain_argument(context.as_ptr(), 0));
}

#[kprobe]
fn kprobe_uring_read_entry(context: ProbeContext) {
    attempt(first_argument(&context), Op::Read, || first_argument(&context));
    request::remember(first_argument(&context));
}

#[kprobe]
fn kprobe_uring_write_entry(context: ProbeContext) {
    attempt(first_argument(&context), Op::Write, || first_argument(&context));
    request::remember(first_argument(&context));
}

#[inline(always)]
fn attempted(address: impl Pointer, outcome: i32) {
    const DONE: i32 = 0;
    const EIOCBQUEUED: i32 = -529;
    let Some(request) = request::find(address.key()) else { return };
    match outcome {
        DONE => {
            let result = address.get::<i32>(Field::UringResult).into();
            request::note_source(request, result);
            request::end(address.key(), request, result);
        }
        // A buffered read that is queued is waiting for pages.
        EIOCBQUEUED => {
            request::note_source(request, 0);
            request.source = Source::Storage as u32;
        }
        EAGAIN => {
            request::note_source(request, 0);
        }
        error => request::end(address.key(), request, error.into()),
    }
}

#[fexit]
fn uring_exit(context: FExitContext) {
    attempted(Typed(context.arg(0)), context.arg(2));
}

#[kretprobe]
fn kprobe_uring_exit(context: RetProbeContext) {
    attempted(request::recall(), context.ret());
}

/// If the request has been posted meanwhile, it is no longer found.
#[inline(always)]
fn complete(address: Address) {
    if let Some(request) = request::find(address.0) {
        request::end(address.0, request, address.get::<i32>(Field::UringResult).into());
    }
}

/// The exit of `io_req_rw_complete`, which also sees the requests that ask for no completion entry.
/// Its first parameter is the request's address, in newer kernels inside a structure.
#[fexit]
fn uring_complete(context: FExitContext) {
    complete(plain_argument(context.as_ptr(), 0));
}

#[kprobe]
fn kprobe_before_uring_complete(context: ProbeContext) {
    request::remember(first_argument(&context));
}

#[kretprobe]
fn kprobe_uring_complete(_: RetProbeContext) {
    complete(request::recall());
}

/// The tracepoint `io_uring_complete`, which also sees the polled and the cancelled requests.
#[raw_tracepoint]
fn uring_posted(context: RawTracePointContext) -> i32 {
    complete(Address(context.arg(1)));
    0
}

#[tracepoint]
fn event_uring_posted(context: TracePointContext) -> u32 {
    complete(Address(event_word(&context, 1)));
    0
}
