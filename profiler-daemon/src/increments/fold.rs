//! Making room among the details that wait for the recorder. Names go before counts, and both are
//! taken from the users who have most.

use std::{cmp::Reverse, collections::hash_map::Entry, hash::Hash, sync::Arc};

use foldhash::HashMap;
use profiler_records::record::path::parent;

use super::{
    detail::{Detail, Effort},
    scope::Scope,
};
use crate::{shares::level, sighting::Target};

/// Makes one of all that have the same key.
fn combine<T, K: Eq + Hash>(all: Vec<T>, key: impl Fn(&T) -> K, add: impl Fn(&mut T, T)) -> Vec<T> {
    let (mut sums, mut places) = (Vec::new(), HashMap::<_, usize>::default());
    for more in all {
        match places.entry(key(&more)) {
            Entry::Occupied(place) => add(&mut sums[*place.get()], more),
            Entry::Vacant(place) => {
                place.insert(sums.len());
                sums.push(more);
            }
        }
    }
    sums
}

fn combine_details(all: Vec<Detail>) -> Vec<Detail> {
    let key = |Detail { scope, volume, runs, actor, uid, target, .. }: &Detail| {
        (scope.serial, volume.serial, runs.clone(), Arc::clone(actor), *uid, target.clone())
    };
    combine(all, key, |sum, more| {
        sum.work += &more.work;
        sum.size_bytes = sum.size_bytes.max(more.size_bytes);
        (sum.first, sum.last) = (sum.first.min(more.first), sum.last.max(more.last));
    })
}

/// Leaves at most `most`. `fit` brings one user's down to a number.
fn share<T>(
    all: Vec<T>,
    most: usize,
    scope: impl Fn(&T) -> &Scope,
    fit: impl Fn(Vec<T>, usize) -> Vec<T>,
) -> Vec<T> {
    if all.len() <= most {
        return all;
    }
    let mut users = HashMap::<_, Vec<_>>::default();
    all.into_iter().for_each(|it| users.entry(scope(&it).uid).or_default().push(it));
    let each = level(users.values().map(Vec::len).collect(), most);
    users
        .into_values()
        .flat_map(|own| if own.len() > each { fit(own, each) } else { own })
        .collect()
}

fn without_file(target: Target) -> Target {
    match target {
        Target::File(path) => Target::Within(parent(&path).into()),
        other => other,
    }
}

fn without_folder(target: Target) -> Target {
    if target == Target::Nameless { target } else { Target::Unlisted }
}

/// Leaves at most `most`. What even the loss of all names leaves no room for is left to the totals.
pub fn details(all: Vec<Detail>, most: usize) -> Vec<Detail> {
    let fit = |mut own: Vec<Detail>, room: usize| {
        // The files and folders that failed, and the costliest, keep their names.
        for (kept, blur) in [(room / 4, without_file as fn(_) -> _), (room / 2, without_folder)] {
            if own.len() > room {
                own.sort_by_cached_key(|it| {
                    Reverse((it.work.grave_error, it.work.ns(), it.work.bytes()))
                });
                for detail in &mut own[kept..] {
                    detail.target = blur(std::mem::replace(&mut detail.target, Target::Nameless));
                }
                own = combine_details(own);
            }
        }
        own.truncate(room);
        own
    };
    share(combine_details(all), most, |it| &it.scope, fit)
}

/// Leaves at most `most`. The programs that used least lose their names, and their ranks.
pub fn efforts(all: Vec<Effort>, most: usize) -> Vec<Effort> {
    let combine_efforts = |all| {
        let key = |it: &Effort| (it.scope.serial, it.runs.clone(), Arc::clone(&it.actor));
        combine(all, key, |sum, more| sum.used.absorb(more.used))
    };
    let fit = |mut own: Vec<Effort>, room: usize| {
        own.sort_by_key(|it| Reverse(it.used.cpu_ns));
        let unknown = Arc::default();
        own[room / 2..].iter_mut().for_each(|it| it.actor = Arc::clone(&unknown));
        own = combine_efforts(own);
        own.truncate(room);
        own
    };
    share(combine_efforts(all), most, |it| &it.scope, fit)
}
