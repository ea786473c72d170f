//! Each thread's state. A thread takes the slot that its id points to and keeps it until it exits.
//! If another has that slot, the thread lives in a hash table instead. Either way a call inserts
//! and deletes nothing.

use aya_ebpf::bindings::BPF_NOEXIST;
use aya_log_ebpf::warn;
use profiler_common::{
    Field,
    hash::mix,
    layout::{SLOTS, Slot, Thread, Token, account_of, token},
};

use crate::{
    kernel::{Address, Pointer, Typed, current_user, now_ns},
    maps::{SPILLED, THREADS, add, add32, at, control, fresh, value},
    origin::{find_origin, has_tallies},
    processes, runs,
};

#[inline(always)]
fn slot_of(tid: u32) -> Option<&'static mut Slot> {
    value(THREADS.get_ptr_mut(tid % SLOTS))
}

/// The thread's state, if it has any.
#[inline(always)]
pub fn existing(tid: u32) -> Option<&'static mut Thread> {
    let slot = slot_of(tid)?;
    if slot.thread.tid == tid {
        Some(&mut slot.thread)
    } else if slot.spilled == 0 {
        None
    } else {
        value(SPILLED.get_ptr_mut(tid))
    }
}

/// The current thread's state, brought up to date, unless the thread is not watched.
#[inline(always)]
pub fn watched(task: Typed) -> Option<&'static mut Thread> {
    watched_if(task, |_| {}, || true)
}

/// The same, if its call is `wanted`. That is not asked of a thread known not to be watched, and a
/// thread whose calls are never wanted gets no state. One that has some is `seen` in any case.
#[inline(always)]
pub fn watched_if(
    task: Typed,
    seen: impl FnOnce(&mut Thread),
    wanted: impl FnOnce() -> bool,
) -> Option<&'static mut Thread> {
    let mut known = current(task);
    if let Some(thread) = &mut known {
        seen(thread);
    }
    if known.as_ref().is_some_and(|it| it.origin == token::IGNORED && has_not_moved(task, it))
        || !wanted()
    {
        return None;
    }
    match known {
        Some(thread)
            if has_not_moved(task, thread)
                && thread.namespaces == task.get(Field::TaskNamespaces) =>
        {
            Some(thread)
        }
        _ if refresh_thread(task.get(Field::TaskTid)) != 0 => current(task),
        _ => None,
    }
    .filter(|thread| thread.origin != token::IGNORED)
}

/// Whether a thread is watched depends on its cgroups and its run, and it never enters a run.
#[inline(always)]
fn has_not_moved(task: Typed, thread: &Thread) -> bool {
    control().is_some_and(|control| thread.epoch == control.epoch)
        && thread.cgroups == task.get(Field::TaskCgroups)
}

/// Finds the current thread's origin, and returns 1 if there was room to keep it.
#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn refresh_thread(tid: u32) -> u64 {
    const PF_EXITING: u32 = 4;
    let task = Address::current_task();
    // Its slot has been released, and nothing would release it again.
    if task.get::<u32>(Field::TaskFlags) & PF_EXITING != 0 {
        return 0;
    }
    let Some(control) = control() else { return 0 };
    // Read first: a change after this point makes the next call come here again.
    let epoch = fresh(&control.epoch);
    let cgroups = task.get(Field::TaskCgroups);
    let namespaces = task.follow(Field::TaskNamespaces);
    let origin = find_origin(runs::current());

    if existing(tid).is_none() {
        admit_thread(tid);
    }
    let Some(thread) = existing(tid) else {
        if origin != token::IGNORED {
            if control.untracked == 0 {
                warn!((), "the thread tables are full, so calls of thread {} are lost", tid);
            }
            add(&mut control.untracked, 1);
        }
        return 0;
    };
    let serial = namespaces.follow(Field::NamespacesMount).get(Field::MountNsSerial);
    thread.epoch = epoch;
    thread.cgroups = cgroups;
    thread.namespaces = namespaces.0;
    note_origin(thread, origin);
    thread.context = mix(mix(origin, serial), u64::from(epoch as u32));
    thread.account = account_of(current_user());
    1
}

#[inline(always)]
fn note_origin(thread: &mut Thread, origin: Token) {
    let is_new = core::mem::replace(&mut thread.origin, origin) != origin;
    let process = Address::current_task().get(Field::TaskTgid);
    if !has_tallies(origin) {
        (thread.salt, thread.process) = (0, 0);
        if process == thread.tid {
            processes::set_told(process, false);
        }
    } else if is_new || thread.process == 0 {
        thread.process = if processes::note_origin(origin) { process } else { 0 };
        thread.salt = mix(now_ns(), thread.tid.into()) | 1;
    }
}

#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn admit_thread(tid: u32) -> u64 {
    let Some((slot, control)) = slot_of(tid).zip(control()) else { return 0 };
    // SAFETY: a `Thread` is integers alone. The stack has no room for one.
    static NEW: Thread = unsafe { core::mem::zeroed() };
    // Compare-and-swap would do, but arm64 kernels before 5.18 cannot run it.
    add32(&mut slot.claims, 1);
    if fresh(&slot.claims) == 1 {
        slot.thread = NEW;
        slot.thread.tid = tid;
        *at(&mut control.held, tid as usize) = 1;
        return 0;
    }
    add32(&mut slot.claims, -1);
    #[expect(clippy::needless_borrows_for_generic_args, reason = "a copy would be on the stack")]
    if SPILLED.insert(&tid, &NEW, BPF_NOEXIST.into()).is_ok()
        && let Some(thread) = value(SPILLED.get_ptr_mut(tid))
    {
        thread.tid = tid;
        add32(&mut slot.spilled, 1);
        add(&mut control.spilled, 1);
    }
    0
}

/// The current thread's state, if it has any.
#[inline(always)]
pub fn current(task: Typed) -> Option<&'static mut Thread> {
    existing(task.get(Field::TaskTid))
}

/// Forgets a thread whose id is about to become free.
#[inline(always)]
pub fn release(tid: u32) {
    let Some((slot, control)) = slot_of(tid).zip(control()) else { return };
    if slot.thread.tid == tid {
        slot.thread.tid = 0;
        *at(&mut control.held, tid as usize) = 0;
        add32(&mut slot.claims, -1);
    } else if slot.spilled != 0 && SPILLED.remove(tid).is_ok() {
        add32(&mut slot.spilled, -1);
        add(&mut control.spilled, u64::MAX);
    }
}
