//! What slow spells cost, by mount.

use std::collections::BTreeMap;

use crate::{
    analysis::wall::Window,
    record::{Record, load::Need},
};

/// The slow calls of one need.
#[derive(Clone, Copy, Default)]
pub struct Delay {
    pub calls: f64,
    pub usual_seconds: f64,
    pub lost_seconds: f64,
}

#[derive(Default)]
pub struct Delays {
    pub by_need: BTreeMap<Need, Delay>,
    /// Each with the seconds lost in it.
    pub windows: Vec<(Window, f64)>,
}

#[derive(Default)]
pub struct Setbacks(pub BTreeMap<String, Delays>);

impl Setbacks {
    pub fn add(&mut self, record: &Record) {
        for it in &record.setbacks {
            let own =
                self.0.entry(record.mounts[it.mount as usize].mount.path.clone()).or_default();
            let (delay, lost_seconds) =
                (own.by_need.entry(it.need).or_default(), it.lost_us as f64 / 1e6);
            delay.calls += it.calls as f64;
            delay.usual_seconds += it.usual_us as f64 / 1e6;
            delay.lost_seconds += lost_seconds;
            own.windows.push((it.start_us..it.end_us, lost_seconds));
        }
    }
}

impl Delays {
    /// Over all nodes and needs, in the order of time.
    pub fn spells(&self) -> Vec<(Window, f64)> {
        let mut all = self.windows.clone();
        all.sort_by_key(|it| it.0.start);
        all.dedup_by(|next, own| {
            let is_near = next.0.start <= own.0.end + 10_000_000;
            if is_near {
                (own.0.end, own.1) = (own.0.end.max(next.0.end), own.1 + next.1);
            }
            is_near
        });
        all
    }
}
