//! What slow spells cost one record, as far as its own node can tell.

use std::collections::BTreeMap;

use anyhow::Result;

use super::{
    episodes::SHORTEST_US,
    inquiry::{Assessment, assess, pieces},
    ledger::Ledger,
    spans::{Spans, Time, length},
};
use crate::record::{
    Mounted, Record,
    load::{HOUR_US, Hour, Setback},
};

/// A record that waited for less on a mount can have lost nothing worth telling.
const LEAST_WAIT_US: u64 = 200_000;

/// The filesystems and times in which a record waited long enough.
fn waits(record: &Record) -> Vec<(&Mounted, Time)> {
    let mut all = Vec::new();
    for time in pieces(&(record.header.start_us..record.header.end_us)) {
        let mut waited = BTreeMap::<_, (&Mounted, u64)>::new();
        let first = record.load.partition_point(|it| it.start_us + HOUR_US <= time.start);
        for hour in record.load[first..].iter().take_while(|it| it.start_us < time.end) {
            let mounted = &record.mounts[hour.mount as usize];
            let sum = &mut waited.entry(&mounted.filesystem).or_insert((mounted, 0)).1;
            for demand in hour.beats().flat_map(|it| it.demands) {
                *sum = sum.saturating_add(demand.wait_us).max(demand.pending_us);
            }
        }
        let long =
            waited.into_values().filter(|it| it.1 >= LEAST_WAIT_US && !it.0.filesystem.is_empty());
        all.extend(long.map(|it| (it.0, time.clone())));
    }
    all
}

pub fn may_have_setbacks(record: &Record) -> bool {
    record.header.end_us - record.header.start_us >= SHORTEST_US && !waits(record).is_empty()
}

/// It goes back in time for as long as it `goes_on`.
pub fn setbacks(
    record: &Record,
    ledger: &dyn Ledger,
    goes_on: impl Fn() -> bool,
) -> Result<Vec<Setback>> {
    let mut found = Vec::new();
    for (mounted, time) in waits(record).into_iter().rev().take_while(|_| goes_on()) {
        let Assessment { spells, setbacks, .. } = assess(ledger, mounted, &time, Some(record))?;
        for (_, own) in setbacks.into_iter().filter(|it| it.0 == record.header.id) {
            let has_suspect = (spells.iter()).any(|it| {
                !it.suspects.is_empty() && (it.start_us..it.end_us).contains(&own.start_us)
            });
            found.push((own, mounted, has_suspect));
        }
    }
    let slow = Spans::new(found.iter().map(|(it, ..)| it.start_us..it.end_us), 0);
    let mut kept = Vec::new();
    for (own, mounted, has_suspect) in found {
        // A job can swamp shared servers with a load that is small on each of its nodes.
        let before = own.start_us - 3 * SHORTEST_US..own.start_us - SHORTEST_US;
        let is_cleared = has_suspect
            || Mounted::is_local(&mounted.filesystem)
            || was_ever_well(record, &own, &slow)
            || slow.overlap(&before) == 0
                && goes_on()
                && !assess(ledger, mounted, &before, Some(record))?.spells.is_empty();
        kept.extend(is_cleared.then_some(own));
    }
    kept.sort_by_key(|it| it.start_us);
    Ok(kept)
}

/// Whether it made such calls outside its `slow` times.
fn was_ever_well(record: &Record, own: &Setback, slow: &Spans) -> bool {
    let filesystem = |mount: u32| &record.mounts[mount as usize].filesystem;
    let hours = record.load.iter().filter(|it| filesystem(it.mount) == filesystem(own.mount));
    let with_such_calls = hours
        .flat_map(Hour::beats)
        .filter(|beat| beat.demands.iter().any(|it| it.need == own.need && it.waits > 0));
    with_such_calls.map(|it| it.time).any(|it| 2 * slow.overlap(&it) < length(&it))
}
