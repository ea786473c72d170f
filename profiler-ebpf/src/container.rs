//! Containers that have no cgroup of their own.
//!
//! Every runtime makes a mount namespace and changes the root directory. Its other signs are in
//! the environment of the program that it starts, which the probe copies at once: the program may
//! be gone before the daemon could look, and reading `/proc/PID/environ` can block.

use aya_ebpf::{helpers::generated::bpf_probe_read_user, macros::map, maps::Array};
use profiler_common::{
    Field,
    events::{ENVIRONMENT_PIECE_BYTES, ENVIRONMENT_PIECES, Environment, kind},
    layout::Token,
};

use crate::{
    announce::send,
    kernel::{Address, Pointer},
    maps::{constant, value, within},
    mount::announce_path,
};

const REMEMBERED: u32 = 32_768;

/// The serials of the mount namespaces in which a program has been executed under a container's root,
/// each at its remainder. One whose place is taken is only announced again.
#[map]
static STARTED: Array<u64> = Array::with_max_entries(REMEMBERED, 0);

#[inline(always)]
fn place_of(serial: u64) -> Option<&'static mut u64> {
    value(STARTED.get_ptr_mut(serial as u32 % REMEMBERED))
}

/// The serial of the current task's mount namespace if that could be a container's, else 0. One
/// with the host's root, as `PrivateTmp` and Slurm's tmpfs plugin make, cannot.
#[unsafe(no_mangle)]
#[inline(never)]
pub extern "C" fn container_serial() -> u64 {
    let task = Address::current_task();
    let namespace = task.follow(Field::TaskNamespaces).follow(Field::NamespacesMount);
    if namespace.get::<u32>(Field::MountNsInode) == constant!(host_namespace) {
        return 0;
    }
    let init = task.follow(Field::TaskPid).follow(Field::PidFirstNs).follow(Field::PidNsInit);
    if root_of(task) == root_of(init) { 0 } else { namespace.get(Field::MountNsSerial) }
}

#[inline(always)]
fn root_of(task: Address) -> Address {
    task.follow(Field::TaskFs).follow(Field::FsRootDentry)
}

/// Tells apart the namespaces, and in each the time before and after its first program starts.
/// Until then the only environment to be seen is the runtime's own.
#[inline(always)]
pub fn stage(serial: u64) -> u64 {
    if serial == 0 {
        0
    } else {
        serial << 1 | u64::from(place_of(serial).is_some_and(|it| *it == serial))
    }
}

/// The current task has executed a program. Returns whether that starts a container.
#[inline(always)]
pub fn note_execution() -> bool {
    let serial = container_serial();
    serial != 0 && place_of(serial).is_some_and(|it| core::mem::replace(it, serial) != serial)
}

/// Sends the current task's root and environment, and returns 1 if there was room.
#[unsafe(no_mangle)]
#[inline(never)]
pub extern "C" fn announce_container(origin: Token) -> u64 {
    let task = Address::current_task();
    let memory = task.follow(Field::TaskMemory);
    let (start, end): (u64, u64) =
        (memory.get(Field::MemoryEnvironment), memory.get(Field::MemoryEnvironmentEnd));
    for piece in 0..ENVIRONMENT_PIECES {
        let from = start + piece * ENVIRONMENT_PIECE_BYTES as u64;
        if from >= end {
            break;
        }
        if announce_environment(origin, from, end - from) == 0 {
            return 0;
        }
    }
    announce_path(origin, kind::MOUNT_ROOT, root_of(task).0, 0, 0)
}

#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn announce_environment(origin: Token, from: u64, left: u64) -> u64 {
    let length = within::<ENVIRONMENT_PIECE_BYTES>(
        (left as usize).min(ENVIRONMENT_PIECE_BYTES).wrapping_sub(1),
    ) as u32
        + 1;
    u64::from(send(origin, kind::ENVIRONMENT, |record: &mut Environment| {
        record.tid = Address::current_task().get(Field::TaskTid);
        record.length = length;
        // SAFETY: `length` is at most the size of `text`. A page that is swapped out gives zeros; the helper never waits.
        unsafe { bpf_probe_read_user(record.text.as_mut_ptr().cast(), length, from as _) };
    }))
}
