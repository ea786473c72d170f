//! Whether a record from a file or another node holds together, so that readers can index its lists.

use anyhow::ensure;

use super::{header::Header, points::Key, time::Micros, whole::Record};

/// The end of the year 9998, so that every time has a date in every zone.
const LATEST_US: Micros = 253_370_764_800_000_000;

impl Header {
    pub fn check(&self) -> anyhow::Result<()> {
        ensure!(
            0 <= self.start_us && self.start_us <= self.end_us && self.end_us <= LATEST_US,
            "its start or end is impossible"
        );
        ensure!((1..=LATEST_US).contains(&self.resolution_us), "its resolution is impossible");
        Ok(())
    }
}

impl Record {
    pub fn check(&self) -> anyhow::Result<()> {
        let header = &self.header;
        header.check()?;
        ensure!(!self.phases.is_empty(), "it has no phase");

        let in_order = |times: &mut dyn Iterator<Item = Micros>| {
            [header.start_us].into_iter().chain(times).chain([header.end_us]).is_sorted()
        };
        ensure!(
            in_order(&mut self.marks.iter().map(|mark| mark.time_us))
                && self.gaps.iter().all(|gap| [0, gap.start_us, gap.end_us, LATEST_US].is_sorted())
                && in_order(&mut self.points.iter().flat_map(|it| [it.start_us, it.end_us]))
                && self.points.iter().all(|point| point.start_us < point.end_us),
            "its times are out of order"
        );

        let has_workload = |index| (index as usize) < self.workloads.len();
        let has_phase = |index| (index as usize) < self.phases.len();
        let is_listed = |key: &Key| {
            has_workload(key.workload)
                && has_phase(key.phase)
                && (key.mount as usize) < self.mounts.len()
        };
        let mut flows = self.points.iter().flat_map(|point| &point.flows);
        let mut usage = self.points.iter().flat_map(|point| &point.usage);
        ensure!(
            self.totals.keys().all(is_listed)
                && flows.all(|flow| is_listed(&flow.key))
                && usage.all(|usage| has_workload(usage.workload) && has_phase(usage.phase))
                && self.marks.iter().all(|mark| has_phase(mark.phase)),
            "it speaks of a workload, mount or phase that it does not list"
        );
        Ok(())
    }
}
