//! What to leave out of an export.

use crate::{
    counts::Op,
    record::{Key, Micros, Record, Row},
};

/// The part of each record to export. What is empty or absent lets all pass.
#[derive(Default)]
pub struct Selection {
    pub since_us: Option<Micros>,
    pub until_us: Option<Micros>,
    pub mounts: Vec<String>,
    pub ops: Vec<Op>,
}

impl Selection {
    /// The record without the other mounts and operations. Its rows cannot be cut by operation.
    pub fn apply(&self, mut record: Record) -> Record {
        record.estimate_load();
        let Record { mounts, totals, points, rows, load, .. } = &mut record;
        let is_wanted = |key: &Key| {
            (self.mounts.is_empty() || self.mounts.contains(&mounts[key.mount as usize].mount.path))
                && (self.ops.is_empty() || self.ops.iter().any(|op| key.op == *op))
        };
        totals.retain(|key, _| is_wanted(key));
        points.iter_mut().for_each(|point| point.flows.retain(|flow| is_wanted(&flow.key)));
        if !self.mounts.is_empty() {
            // A rest is of no one mount. What is left of it follows from the totals.
            let is_chosen = |mount: Option<u32>| {
                mount.is_some_and(|at| self.mounts.contains(&mounts[at as usize].mount.path))
            };
            load.retain(|hour| is_chosen(Some(hour.mount)));
            rows.files.retain(|row| !row.is_rest() && is_chosen(row.mount));
            rows.folders.retain(|row| !row.is_rest() && is_chosen(row.mount));
        }
        record
    }

    /// A point goes by its start, so that ranges which touch share none.
    pub(super) fn has(&self, start_us: Micros) -> bool {
        self.since_us.is_none_or(|since| start_us >= since)
            && self.until_us.is_none_or(|until| start_us < until)
    }
}
