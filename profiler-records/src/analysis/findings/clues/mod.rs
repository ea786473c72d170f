//! What only single records show, and a report's sums do not.

mod errors;
mod rhythm;
mod setbacks;
mod slow_calls;

pub use self::{errors::Failure, rhythm::Rhythm, slow_calls::Slow};
use crate::{
    analysis::wall::Window,
    record::{Flow, Key, Record},
};

#[derive(Default)]
pub struct Clues {
    pub errors: errors::Errors,
    pub setbacks: setbacks::Setbacks,
    pub slow_calls: slow_calls::SlowCalls,
    pub writes: rhythm::Writes,
}

impl Clues {
    pub fn add(&mut self, record: &Record) {
        self.errors.add(record);
        self.setbacks.add(record);
        self.slow_calls.add(record);
        self.writes.add(record);
    }
}

/// Where and when some calls were made.
#[derive(Clone)]
pub struct Spot {
    pub node: String,
    pub phase: String,
    pub window: Window,
}

impl Spot {
    /// It spans the points whose flow of this key `shows` the calls. A call may have begun before its point.
    fn of(record: &Record, key: &Key, shows: impl Fn(&Flow) -> bool) -> Self {
        let header = &record.header;
        let windows = record.points.iter().filter_map(|point| {
            let flow = &point.flows[point.flows.binary_search_by_key(key, |it| it.key).ok()?];
            let lasted_us = (flow.pending_ns.max(flow.ns / flow.calls.max(1)) / 1000) as i64;
            shows(flow).then(|| point.start_us.min(point.end_us - lasted_us)..point.end_us)
        });
        Self {
            node: header.node.name.clone(),
            phase: record.phases[key.phase as usize].clone(),
            window: windows.reduce(|a, b| a.start..b.end).unwrap_or(header.start_us..header.end_us),
        }
    }
}
