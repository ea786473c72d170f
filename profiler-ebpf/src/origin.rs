//! Who is calling: the token for the current task's cgroups.

use profiler_common::{
    Field,
    events::{Origin, kind},
    layout::{Token, token, verdict},
};

use crate::{
    announce::{conclude, send, verdict_on},
    cgroup::{self, EXCLUDED, INCLUDED, announce_cgroup, hash_cgroup, judge_cgroup},
    kernel::{Address, Pointer},
    maps::{TOKENS, constant},
};

/// The current task's origin, announced if it is new.
#[unsafe(no_mangle)]
#[inline(never)]
pub extern "C" fn find_origin() -> Token {
    let cgroups = Address::current_task().follow(Field::TaskCgroups);
    let origin = token::from_hash(hash_cgroups(cgroups.0));
    match verdict_on(origin) {
        Some(verdict::IGNORED) => return token::IGNORED,
        Some(_) => return origin,
        None => {}
    }
    if is_watched(cgroups.0) == 0 {
        // If this fails, the rules are only applied again.
        let _ = TOKENS.insert(origin, verdict::IGNORED, 0);
        return token::IGNORED;
    }
    let sent =
        announce_cgroups(origin, cgroups.0) != 0 && send(origin, kind::ORIGIN, |_: &mut Origin| {});
    conclude(origin, sent);
    origin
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
