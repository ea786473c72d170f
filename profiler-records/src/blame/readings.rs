//! How quickly storage served a workload in each beat, in a form that can be held against other beats.

use std::collections::HashMap;

use super::spans::{SECOND, Time, length};
use crate::{
    record::{
        Micros,
        load::{Beat, Demand, Need},
    },
    text::time::seconds,
};

/// Moving so many bytes takes about as long as the call itself.
const UNIT_BYTES: f64 = 256.0 * 1024.0;
/// Calls are alike up to each of these sizes.
const SIZES: [u64; 4] = [16 << 10, 128 << 10, 1 << 20, 8 << 20];
/// The kernel has written back what was dirty for so long.
pub const WRITEBACK_US: Micros = 30 * SECOND;
/// Whoever has so much dirty waits for their own writes.
pub const BACKLOG_BYTES: u64 = 128 << 20;
/// A small call that takes so long hangs, whatever is usual.
const HANG_US: u64 = 4_000_000;
/// Any storage moves so many bytes in a microsecond.
const LEAST_SPEED: u64 = 20;
/// What a write or a change takes that does not wait, and the bytes that it copies in a microsecond.
const UNHINDERED_US: f64 = 20.0;
const COPY_SPEED: f64 = 1000.0;

/// Calls of one pattern take about equally long.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Pattern {
    need: Need,
    size: u8,
    /// Reading ahead, and reading at random.
    mostly_waits: bool,
}

pub struct Reading {
    /// From the beginning of its longest call.
    pub time: Time,
    pub need: Need,
    /// None if its time says nothing of the storage.
    pub pattern: Option<Pattern>,
    pub calls: u64,
    pub us: f64,
    /// Its calls, each weighed by its size.
    pub units: f64,
    /// Whether most of those waited.
    pub is_direct: bool,
    /// Whether so few did that a busy CPU may have held them up. Reads know their source.
    pub is_stray: bool,
    /// The age of a call that hung, or 0.
    pub hung_us: u64,
}

impl Reading {
    pub fn cost(&self) -> f64 {
        self.us / self.units
    }

    /// In calls a second.
    pub fn pace(&self) -> f64 {
        self.calls as f64 / seconds(length(&self.time))
    }

    /// How many calls were under way at once, and at least one.
    pub fn depth(&self) -> f64 {
        (self.us / length(&self.time) as f64).max(1.0)
    }
}

pub fn each(beats: impl Iterator<Item = Beat>, mut visit: impl FnMut(Reading)) {
    // What it has written into the cache since it last synced, and when it last did anything.
    let (mut dirty, mut last_us) = (0_u64, Micros::MIN);
    for beat in beats {
        if beat.time.start.saturating_sub(last_us) > WRITEBACK_US {
            dirty = 0;
        }
        let deferred = beat.demand(Need::Write).filter(|it| it.is_deferred());
        dirty = dirty.saturating_add(deferred.map_or(0, |it| it.stored)).min(64 * BACKLOG_BYTES);
        beat.demands.iter().filter_map(|it| read(&beat.time, it, dirty)).for_each(&mut visit);
        let has_synced = |it: &Demand| matches!(it.need, Need::Fsync | Need::Close) && it.waits > 0;
        if beat.demands.iter().any(has_synced)
            && beat.demands.iter().all(|it| it.pending_us < HANG_US)
        {
            dirty = 0;
        }
        last_us = beat.time.end;
    }
}

fn read(time: &Time, demand: &Demand, dirty: u64) -> Option<Reading> {
    let Demand { need, calls, bytes, waits, wait_us, pending_us, .. } = *demand;
    let size = match need {
        Need::Read | Need::Write => bytes / calls.max(1),
        Need::Fsync | Need::Close => dirty / waits.max(1),
        Need::Lookup | Need::Change => 0,
    };
    let longest_us = pending_us.max(wait_us / waits.max(1));
    let own_bytes = if need == Need::Read { size } else { size.max(dirty) };
    let hung_us = if longest_us >= HANG_US + own_bytes / LEAST_SPEED { longest_us } else { 0 };

    let is_direct = waits > calls / 2;
    // These two are load also when they do not wait, so that is their usual.
    let (counted, us) = match need {
        Need::Write | Need::Change => {
            let each_us = UNHINDERED_US + size as f64 / COPY_SPEED;
            (calls, wait_us as f64 + calls.saturating_sub(waits) as f64 * each_us)
        }
        _ => (waits, wait_us as f64),
    };
    let class = SIZES.partition_point(|&most| most < size);
    // Some of a large sync's work is done before it.
    let is_telling = match need {
        Need::Fsync | Need::Close => class < SIZES.len(),
        Need::Write | Need::Change => dirty < BACKLOG_BYTES,
        Need::Read | Need::Lookup => true,
    };
    let pattern =
        Pattern { need, size: class as u8, mostly_waits: need == Need::Read && is_direct };
    let pattern = (is_telling && counted > 0 && us > 0.0).then_some(pattern);
    let began_us = time.end.saturating_sub(longest_us.min(1 << 50) as Micros);
    (pattern.is_some() || hung_us > 0).then(|| Reading {
        time: time.start.min(began_us)..time.end,
        need,
        pattern,
        calls: counted,
        us,
        units: counted.max(1) as f64 * (1.0 + size as f64 / UNIT_BYTES),
        is_direct,
        is_stray: need != Need::Read && waits < calls / 8,
        hung_us,
    })
}

/// The costs of some readings, by their pattern.
#[derive(Default)]
pub struct Costs(HashMap<Pattern, Vec<f32>>);

impl Costs {
    pub fn add(&mut self, reading: &Reading) {
        if let Some(pattern) = reading.pattern {
            self.0.entry(pattern).or_default().push(reading.cost() as f32);
        }
    }

    /// The median of the quick ones. That holds even if most of the time was slow.
    pub fn usual(self) -> HashMap<Pattern, f64> {
        let usual = |(pattern, mut all): (Pattern, Vec<f32>)| {
            let quick = if all.len() >= 200 { all.len() / 4 } else { (all.len() / 10).max(1) };
            let most = 2.0
                * *(all.len() >= 3).then(|| all.select_nth_unstable_by(quick, f32::total_cmp))?.1;
            all.retain(|&it| it <= most);
            let middle = all.len() / 2;
            Some((pattern, f64::from(*all.select_nth_unstable_by(middle, f32::total_cmp).1)))
        };
        self.0.into_iter().filter_map(usual).collect()
    }
}
