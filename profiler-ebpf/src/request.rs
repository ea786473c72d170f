//! Asynchronous requests, which end in another thread or in an interrupt. The cell is
//! chosen at the beginning, so the submitter is charged. io_uring's workers and polling threads are
//! threads of the submitter's process.

use aya_ebpf::bindings::BPF_NOEXIST;
use profiler_common::{
    Field, Interface, Op, Source,
    layout::{Request, Thread},
};

use crate::{
    cache,
    file::File,
    kernel::{Address, Pointer, Typed},
    maps::{REQUESTS, add, control, value},
    record::{self, Start},
    tally, thread,
};

/// The current thread sets to work on a request, for the first time or again. `extent` gives its offset and its length.
#[inline(always)]
pub fn attempt(
    address: impl Pointer,
    file: impl Pointer,
    tag: u64,
    op: Op,
    interface: Interface,
    extent: impl FnOnce() -> (u64, Option<u64>),
) -> Option<()> {
    let path = |_: &mut Thread| (file.mount(), || file.dentry());
    let (thread, mut call) =
        record::call_through(file, path, (op as u8, Start::Elsewhere), interface, |_| {})?;
    let key = address.key();
    if interface == Interface::IoUring
        && let Some(known) = find(key).filter(|known| known.tag == tag)
    {
        known.tid = thread.tid;
        tally::give_up(&mut call);
        return Some(());
    }
    tally::place_request(&mut call, extent);
    let new = Request { call, tag, tid: thread.tid, source: Source::Cache as u32 };
    match find(key) {
        Some(stale) => {
            *stale = new;
            lose();
        }
        None if REQUESTS.insert(key, new, BPF_NOEXIST.into()).is_err() => lose(),
        None => tell_daemon(),
    }
    Some(())
}

/// Writes once between two samples, so that CPUs do not contend.
#[inline(always)]
fn tell_daemon() {
    if let Some(control) = control().filter(|control| control.new_requests == 0) {
        add(&mut control.new_requests, 1);
    }
}

#[inline(always)]
fn lose() {
    if let Some(control) = control() {
        add(&mut control.lost_requests, 1);
    }
}

#[inline(always)]
pub fn find(address: u64) -> Option<&'static mut Request> {
    value(REQUESTS.get_ptr_mut(address))
}

/// Lets a request go by another key.
#[inline(always)]
pub fn rename(from: u64, to: u64) {
    if let Some(request) = find(from) {
        if REQUESTS.insert(to, *request, 0).is_err() {
            lose();
        }
        // It can only fail if the daemon has just given the request up.
        let _ = REQUESTS.remove(from);
    }
}

/// Keeps a request's address for a kretprobe, which sees no arguments.
#[inline(always)]
pub fn remember(address: Address) {
    if let Some(thread) = thread::current(Typed::current_task()) {
        thread.request = address.0;
    }
}

#[inline(always)]
pub fn recall() -> Address {
    Address(thread::current(Typed::current_task()).map_or(0, |it| core::mem::take(&mut it.request)))
}

/// Notes where an attempt's bytes came from, if it was the current thread's. One attempt that
/// fetched makes the whole request one from storage.
#[inline(always)]
pub fn note_source(request: &mut Request, result: i64) -> Option<()> {
    let task = Typed::current_task();
    if task.get::<u32>(Field::TaskTid) == request.tid {
        let source = cache::source(
            task,
            &mut thread::existing(request.tid)?.reading,
            request.call.rule,
            result,
        );
        request.source = request.source.max(source as u32);
    }
    Some(())
}

#[inline(always)]
pub fn end(address: u64, request: &mut Request, result: i64) {
    let rule = u32::from(request.call.rule);
    let source = if rule < Source::COUNT as u32 { rule } else { request.source };
    let ns = record::elapsed(&request.call);
    record::count(&request.call, ns, result, source as usize);
    // It can only fail if the daemon has just given the request up.
    let _ = REQUESTS.remove(address);
}
