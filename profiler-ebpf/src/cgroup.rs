//! A task's cgroups: one in the v2 hierarchy, and one in each v1 hierarchy.

use profiler_common::{
    Field,
    events::{DEPTH, kind},
    hash::mix,
    layout::Token,
};

use crate::{
    announce::{append, send_path},
    kernel::{Address, Pointer, hash_text},
    maps::{CGROUP_RULES, at, constant, value},
};

/// The most hierarchies that Linux can have in practice: one per controller, v2, and a few named.
const HIERARCHIES: usize = 20;

/// Calls `visit` with each cgroup of a `css_set`.
#[inline(always)]
pub fn each(css_set: Address, mut visit: impl FnMut(Address)) {
    let head = css_set.member(Field::CssSetLinks);
    let mut node = head;
    for _ in 0..HIERARCHIES {
        node = node.follow(Field::ListNext);
        if node == head || node == Address::NULL {
            break;
        }
        visit(node.container(Field::LinkNode).follow(Field::LinkCgroup));
    }
}

#[inline(always)]
fn hierarchy(cgroup: Address) -> u32 {
    cgroup.follow(Field::CgroupRoot).get(Field::RootHierarchy)
}

/// Tells this cgroup from every other since boot.
#[unsafe(no_mangle)]
#[inline(never)]
pub extern "C" fn hash_cgroup(cgroup: u64) -> u64 {
    let cgroup = Address(cgroup);
    let id = cgroup.follow(Field::CgroupNode).get(Field::NodeId);
    mix(mix(constant!(seed), u64::from(hierarchy(cgroup))), id)
}

/// The ancestor up to [`DEPTH`] steps above.
#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn climb(cgroup: u64, steps: u64) -> u64 {
    (0..steps.min(DEPTH as u64))
        .fold(Address(cgroup), |cgroup, _| cgroup.follow(Field::CgroupParent))
        .0
}

/// The directory of the ancestor at `level`, where the root's children are at 1. Null if the cgroup
/// is not that deep, or more than 1,024 levels deeper.
#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn directory_at(cgroup: u64, level: u64) -> u64 {
    let mut cgroup = Address(cgroup);
    for _ in 0..=DEPTH {
        let Some(steps) = u64::from(cgroup.get::<u32>(Field::CgroupLevel)).checked_sub(level)
        else {
            break;
        };
        if steps == 0 {
            return cgroup.get(Field::CgroupNode);
        }
        cgroup = Address(climb(cgroup.0, steps));
    }
    0
}

/// Bit 0 of [`judge_cgroup`]: a rule includes the cgroup.
pub const INCLUDED: u64 = 1;
/// Bit 1: a rule excludes it.
pub const EXCLUDED: u64 = 2;

/// What the deepest rule on the cgroup's path says, or 0. Rules go by name, so they hold for a
/// cgroup that is made, or made again, after the daemon has started.
#[unsafe(no_mangle)]
#[inline(never)]
pub extern "C" fn judge_cgroup(cgroup: u64) -> u64 {
    let mut path = constant!(seed);
    let mut ruling = 0;
    for level in 1..=DEPTH as u64 {
        let directory = Address(directory_at(cgroup, level));
        if directory == Address::NULL {
            break;
        }
        path = mix(path, hash_text(directory.get(Field::NodeName)));
        ruling = rule_on(path, ruling);
    }
    ruling
}

#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn rule_on(path: u64, otherwise: u64) -> u64 {
    match value(CGROUP_RULES.get_ptr_mut(path)) {
        Some(0) => EXCLUDED,
        Some(_) => INCLUDED,
        None => otherwise,
    }
}

/// Returns 1 if the path was sent or says nothing, as the root of a v1 hierarchy does.
#[unsafe(no_mangle)]
#[inline(never)]
pub extern "C" fn announce_cgroup(token: Token, cgroup: u64) -> u64 {
    let hierarchy = hierarchy(Address(cgroup));
    if hierarchy != 0 && Address(cgroup).get::<u32>(Field::CgroupLevel) == 0 {
        return 1;
    }
    u64::from(send_path(token, kind::CGROUP, |path| {
        path.hierarchy = hierarchy;
        for level in 0..DEPTH {
            let directory = Address(directory_at(cgroup, level as u64 + 1));
            if directory == Address::NULL {
                return level as u32 == Address(cgroup).get(Field::CgroupLevel);
            }
            // A directory without attributes is root's, and reading through null gives 0.
            *at(&mut path.owners, level) =
                directory.follow(Field::NodeAttributes).get(Field::AttributesUid);
            *at(&mut path.modes, level) = directory.get(Field::NodeMode);
            if !append(&mut path.text, &mut path.length, directory.follow(Field::NodeName)) {
                break;
            }
        }
        false
    }))
}
