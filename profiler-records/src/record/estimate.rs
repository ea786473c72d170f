//! The load of a record from before format 5, as far as its points tell it.

use std::borrow::Cow;

use profiler_common::buckets;

use super::{
    load::{Counted, Demand, Hour, USUAL_WAIT_NS, Writer, reaches_storage},
    time::Micros,
    whole::Record,
};
use crate::counts::Operation;

impl Record {
    /// An earlier record has only the mean time of each point's calls, and the sources of its totals.
    pub fn load_or_estimate(&self) -> Cow<'_, [Hour]> {
        if self.header.wait_ns > 0 {
            return Cow::Borrowed(&self.load);
        }
        let (mut writer, mut hours) = (Writer::default(), Vec::new());
        for point in &self.points {
            for flow in point.flows.iter().filter(|it| reaches_storage(&self.mount(&it.key).fstype))
            {
                let (Operation::Known(op), Some(total)) = (flow.key.op, self.totals.get(&flow.key))
                else {
                    continue;
                };
                let share = flow.bytes as f64 / total.bytes().max(1) as f64;
                let mut counted = Counted {
                    errors: flow.errors,
                    bytes: flow.bytes,
                    ns: flow.ns,
                    by_source: Counted::from(total)
                        .by_source
                        .map(|it| (it as f64 * share).round() as u64),
                    pending_ns: flow.pending_ns,
                    ..Counted::default()
                };
                counted.latency[buckets::latency(flow.ns / flow.calls.max(1))] = flow.calls;
                Demand::of(op, &counted, USUAL_WAIT_NS)
                    .inspect(|it| writer.add(flow.key.mount, it));
            }
            writer.close(&mut hours, point.start_us..point.end_us, self.header.start_us);
        }
        Cow::Owned(hours)
    }

    /// Gives an earlier record that estimate as its load.
    pub fn estimate_load(&mut self) {
        if self.header.wait_ns == 0 {
            (self.load, self.header.wait_ns) =
                (self.load_or_estimate().into_owned(), USUAL_WAIT_NS);
        }
    }

    /// Its load on a filesystem in these whole hours, each with its id.
    pub fn load_on(&self, filesystem: &str, hours: &[Micros]) -> Vec<(String, Hour)> {
        let is_wanted = |it: &&Hour| {
            self.mounts[it.mount as usize].filesystem == filesystem
                && hours.contains(&it.nominal_us())
        };
        let all = self.load_or_estimate();
        all.iter().filter(is_wanted).map(|it| (self.header.id.clone(), it.clone())).collect()
    }
}
