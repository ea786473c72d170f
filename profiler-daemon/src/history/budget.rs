//! Keeping the records in memory within one budget, whatever users do. Room is taken from the user
//! who holds most: detail first, then records that can be saved, and last those that cannot.

use std::{cmp::Reverse, collections::HashMap};

use profiler_records::record::Kind;

use super::{
    archive::Archive,
    entries::Entries,
    entry::{Entry, State},
    live::Live,
};
use crate::uptime::Uptime;

pub const MOST_BYTES: usize = 64 << 20;
/// A lighter record has no detail worth taking.
const DETAILED_BYTES: usize = 64 << 10;

pub enum Relief {
    /// A record gave up detail, or some were finished and should be saved.
    Partial,
    /// Finished records that could not be saved were dropped. They were of this time.
    Dropped([Uptime; 2]),
}

/// Returns whether it had any to give.
pub fn shed(entry: &mut Entry, archive: Option<&mut Archive>) -> bool {
    if let Some(archive) = archive.filter(|_| entry.kind() != Kind::Run) {
        archive.take_back(&mut entry.live);
    }
    let live = &mut entry.live;
    has_heavy_rows(live) && live.shed_rows() || live.shed_others() || live.shed_rows()
}

/// Then those go first, since the record stays complete without them.
fn has_heavy_rows(live: &Live) -> bool {
    live.weight_of_rows() >= live.weight() / 4
}

/// Has these follow fewer rows, until about this many bytes are free. Returns whether any are.
fn shed_rows<'a>(all: impl Iterator<Item = &'a mut Live>, wanted: usize) -> bool {
    let mut freed = 0;
    for live in all {
        let before = live.weight_of_rows();
        if freed < wanted && live.shed_rows() {
            freed += before.saturating_sub(live.weight_of_rows()).max(1);
        }
    }
    freed > 0
}

/// Takes one step towards freeing `excess` bytes. What could be saved has been.
pub fn relieve(entries: &mut Entries, mut archive: Option<&mut Archive>, excess: usize) -> Relief {
    let mut held = HashMap::<_, usize>::new();
    entries
        .iter()
        .for_each(|entry| *held.entry(entry.holder()).or_default() += entry.live.weight());
    let mut holders = Vec::from_iter(held);
    holders.sort_by_key(|&(_, bytes)| Reverse(bytes));
    let Some(&(holder, bytes)) = holders.first() else { return Relief::Partial };

    entries.forget_routes();
    let mut own = Vec::from_iter(entries.iter_mut().filter(|entry| entry.holder() == holder));
    own.sort_by_cached_key(|entry| Reverse(entry.live.weight()));
    // No more than leaves them level with the next, who then has a turn.
    let lead = bytes - holders.get(1).map_or(0, |&(_, bytes)| bytes);
    let mut wanted = excess.min(lead.max(bytes / 16)).max(1);
    if shed_rows(
        own.iter_mut().map(|entry| &mut entry.live).filter(|it| has_heavy_rows(it)),
        wanted,
    ) {
        return Relief::Partial;
    }
    let mut heavy = own.iter_mut().take_while(|entry| entry.live.weight() > DETAILED_BYTES);
    if heavy.any(|entry| shed(entry, archive.as_deref_mut()))
        || shed_rows(own.iter_mut().map(|entry| &mut entry.live), wanted)
    {
        return Relief::Partial;
    }

    let idle_since = |entry: &Entry| entry.live.record.points.last().map(|point| point.end_us);
    own.sort_by_key(|entry| (entry.state != State::Finished, idle_since(entry)));
    let has_finished = own.first().is_some_and(|entry| entry.state == State::Finished);
    let (mut dropped, mut span) =
        (std::collections::HashSet::new(), [Uptime(i64::MAX), Uptime(i64::MIN)]);
    for entry in own {
        if wanted == 0 || has_finished && entry.state != State::Finished {
            break;
        }
        wanted = wanted.saturating_sub(entry.live.weight());
        if has_finished {
            span = [span[0].min(entry.live.start()), span[1].max(entry.live.end())];
            dropped.insert(entry.live.header().id.clone());
        } else {
            // If it does more, that goes to this record again or to another.
            entry.finish();
        }
    }
    entries.retain(|entry| !dropped.contains(&entry.live.header().id));
    if has_finished { Relief::Dropped(span) } else { Relief::Partial }
}
