//! Linux AIO: `aio_read` and `aio_write` begin a request, and `aio_complete_rw` ends it. One that
//! `aio_fsync` begins is done by a worker, in `aio_fsync_work`.

use aya_ebpf::{
    EbpfContext,
    macros::{fentry, fexit, kprobe, kretprobe},
    programs::{FEntryContext, FExitContext, ProbeContext, RetProbeContext},
};
use profiler_common::{Field, Interface, Op};

use crate::{
    kernel::{Address, Pointer, Typed, first_argument, plain_argument},
    request,
};

/// Each kind of request begins with its file. `block` gives the `struct iocb` that asked for it.
#[inline(always)]
fn submit(address: impl Pointer, op: Op, block: impl FnOnce() -> Address) {
    /// `IOCB_CMD_PREADV`. From here on the length counts buffers.
    const VECTORED: u16 = 7;
    request::attempt(address, address.follow(Field::AioFile), 0, op, Interface::Aio, || {
        let [command, _, length, offset]: [u64; 4] = block().plus(16).read();
        (offset, ((command as u16) < VECTORED).then_some(length))
    });
}

/// A request that is refused is never completed.
#[inline(always)]
fn submitted(address: u64, error: i32) {
    if error != 0
        && let Some(request) = request::find(address)
    {
        request::end(address, request, error.into());
    }
}

/// A buffered request is completed by its submitter, before `aio_read` returns.
#[inline(always)]
fn complete(address: u64, result: i64) {
    if let Some(request) = request::find(address) {
        request::note_source(request, result);
        request::end(address, request, result);
    }
}

macro_rules! submitters {
    ($($name:ident $op:ident,)+) => {$(pastey::paste! {
        #[fentry]
        fn [<aio_ $name _entry>](context: FEntryContext) {
            submit(Typed(context.arg(0)), Op::$op, || plain_argument(context.as_ptr(), 1));
        }

        #[kprobe]
        fn [<kprobe_aio_ $name _entry>](context: ProbeContext) {
            submit(first_argument(&context), Op::$op, || Address(context.arg(1).unwrap_or(0)));
            request::remember(first_argument(&context));
        }
    })+};
}

submitters!(read Read, write Write, fsync Fsync,);

#[fexit]
fn aio_exit(context: FExitContext) {
    submitted(Typed(context.arg(0)).key(), context.arg(4));
}

#[fexit]
fn aio_fsync_exit(context: FExitContext) {
    submitted(Typed(context.arg(0)).key(), context.arg(3));
}

#[kretprobe]
fn kprobe_aio_fsync_exit(context: RetProbeContext) {
    submitted(request::recall().0, context.ret());
}

#[kretprobe]
fn kprobe_aio_exit(context: RetProbeContext) {
    submitted(request::recall().0, context.ret());
}

#[fentry]
fn aio_complete(context: FEntryContext) {
    complete(Typed(context.arg(0)).key(), context.arg(1));
}

#[kprobe]
fn kprobe_aio_complete(context: ProbeContext) {
    complete(first_argument(&context).0, context.arg(1).unwrap_or(0));
}

/// A worker has no state of its own, so the request goes by its id until it is done.
#[inline(always)]
fn worker() -> u64 {
    Typed::current_task().get::<u32>(Field::TaskTid).into()
}

#[inline(always)]
fn take_up(work: Address) {
    request::rename(work.container(Field::AioSyncWork).0, worker());
}

#[fentry]
fn aio_work_entry(context: FEntryContext) {
    take_up(plain_argument(context.as_ptr(), 0));
}

#[kprobe]
fn kprobe_aio_work_entry(context: ProbeContext) {
    take_up(first_argument(&context));
}

/// The exit of `vfs_fsync`.
#[fexit]
fn aio_synced(context: FExitContext) {
    complete(worker(), context.arg::<i32>(2).into());
}

#[kretprobe]
fn kprobe_aio_synced(context: RetProbeContext) {
    complete(worker(), context.ret::<i32>().into());
}
