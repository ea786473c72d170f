//! Who is calling: the token for the current task's cgroups, container and run.

use profiler_common::{
    Field,
    events::{Origin, kind},
    hash::mix,
    layout::{Token, token, verdict},
    runs::RunId,
};

use crate::{
    announce::{conclude, send, verdict_on},
    cgroup::{self, EXCLUDED, INCLUDED, announce_cgroup, hash_cgroup, judge_cgroup},
    container::{self, announce_container, container_serial},
    kernel::{Address, Pointer, current_user},
    maps::{TOKENS, constant},
};

/// The current task's origin, announced if it is new.
#[unsafe(no_mangle)]
#[inline(never)]
pub extern "C" fn find_origin(run: u32) -> Token {
    let cgroups = Address::current_task().follow(Field::TaskCgroups);
    let serial = container_serial();
    // A job's task begins as root's. Announcing it again as a user's tells the owner of even the shortest job.
    let is_users = serial == 0 && current_user() != 0;
    let place = mix(hash_cgroups(cgroups.0), container::stage(serial));
    let hash = mix(place, u64::from(run) << 1 | u64::from(is_users));
    let origin = token::from_hash(hash);
    match verdict_on(origin) {
        Some(verdict::IGNORED) => return token::IGNORED,
        Some(_) => return origin,
        None => {}
    }
    let in_scope = is_watched(cgroups.0);
    if in_scope == 0 && run == 0 {
        // If this fails, the rules are only applied again.
        let _ = TOKENS.insert(origin, verdict::IGNORED, 0);
        return token::IGNORED;
    }
    conclude(
        origin,
        announce_cgroups(origin, cgroups.0) != 0
            && (serial == 0 || announce_container(origin) != 0)
            && announce_origin(origin, serial, run, in_scope) != 0,
    );
    origin
}

/// Only the daemon can tell a job or a container, so an origin has tallies until it says otherwise.
#[inline(always)]
pub fn has_tallies(origin: Token) -> bool {
    origin != token::IGNORED && verdict_on(origin) != Some(verdict::PLAIN)
}

#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn announce_origin(origin: Token, serial: u64, run: u32, in_scope: u64) -> u64 {
    let task = Address::current_task();
    u64::from(send(origin, kind::ORIGIN, |record: &mut Origin| {
        record.serial = serial;
        record.inode = task
            .follow(Field::TaskNamespaces)
            .follow(Field::NamespacesMount)
            .get(Field::MountNsInode);
        record.pid = task.get(Field::TaskTgid);
        record.tid = task.get(Field::TaskTid);
        record.run = run as RunId;
        record.in_scope = in_scope as u16;
    }))
}

#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn hash_cgroups(css_set: u64) -> u64 {
    let mut hash = 0;
    cgroup::each(Address(css_set), |cgroup| hash ^= hash_cgroup(cgroup.0));
    hash
}

/// An exclusion in any hierarchy beats an inclusion in another.
#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn is_watched(css_set: u64) -> u64 {
    let mut rulings = 0;
    cgroup::each(Address(css_set), |cgroup| rulings |= judge_cgroup(cgroup.0));
    u64::from(
        rulings & EXCLUDED == 0 && (rulings & INCLUDED != 0 || constant!(watch_by_default) != 0),
    )
}

#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn announce_cgroups(origin: Token, css_set: u64) -> u64 {
    let mut sent = 1;
    cgroup::each(Address(css_set), |cgroup| sent &= announce_cgroup(origin, cgroup.0));
    sent
}
