//! Which processes belong to a command under `iolens run`. A process is followed from its fork, so
//! none of its calls is missed, and it stays in its cgroups.

use profiler_common::{Field, runs::Followed};

use crate::{
    kernel::{Address, Pointer},
    maps::{FOLLOWED, add, constant, control, value},
};

#[inline(always)]
fn any() -> bool {
    control().is_some_and(|control| control.following != 0)
}

/// The id of a task's process in the daemon's pid namespace, or 0 if it has none there.
#[unsafe(no_mangle)]
#[inline(never)]
pub extern "C" fn process_id(task: u64) -> u32 {
    /// Of a `struct upid`: the number, then the namespace.
    const UPID_BYTES: u64 = 16;
    const DEEPEST_NESTING: u64 = 32;
    let pid = Address(task).follow(Field::TaskLeader).follow(Field::TaskPid);
    let deepest = u64::from(pid.get::<u32>(Field::PidLevel));
    for level in 0..=DEEPEST_NESTING {
        if level > deepest {
            break;
        }
        let numbers = pid.plus(level * UPID_BYTES);
        let namespace: u32 = numbers.follow(Field::PidFirstNs).get(Field::PidNsInode);
        if namespace == constant!(pid_namespace) {
            return numbers.get(Field::PidFirstNumber);
        }
    }
    0
}

#[inline(always)]
fn entry(task: Address) -> Option<Followed> {
    value(FOLLOWED.get_ptr_mut(process_id(task.0))).map(|followed| *followed)
}

/// The run that the current task is in, or 0.
#[inline(always)]
pub fn current() -> u32 {
    any().then(|| entry(Address::current_task())).flatten().unwrap_or_default().own.into()
}

/// The current task has made a process.
#[inline(always)]
pub fn note_fork(child: Address) {
    if !any() {
        return;
    }
    let id = process_id(child.0);
    let Some(Followed { children, .. }) = entry(Address::current_task()) else {
        // The daemon may have entered the id's last owner just as that ended.
        let _ = FOLLOWED.remove(id);
        return;
    };
    if FOLLOWED.insert(id, Followed { own: children, children }, 0).is_err()
        && let Some(control) = control()
    {
        add(&mut control.unfollowed, 1);
    }
}

/// The current thread is ending, and its process with it if it is the last.
#[inline(always)]
pub fn note_exit() {
    let task = Address::current_task();
    if any() && task.follow(Field::TaskSignals).get::<u32>(Field::SignalsLive) == 0 {
        let _ = FOLLOWED.remove(process_id(task.0));
    }
}
