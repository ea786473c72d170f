//! Where the load of all workloads is kept: a node's history, a spool or the site server.

use std::collections::{BTreeSet, HashMap};

use anyhow::Result;

use super::spans::Time;
use crate::record::{
    Header, Micros, Mounted, Record,
    load::{HOUR_US, Hour, hour_of},
};

/// Beside the hours next to a time, these before it show what is usual. So a spell of many hours is
/// still seen as one, and the cost does not grow with what is stored.
const EARLIER_HOURS: [Micros; 5] = [3, 6, 12, 24, 48];

pub trait Ledger {
    /// Those that may have been used in this time.
    fn mounts(&self, time: &Time) -> Result<Vec<Mounted>>;

    /// The load on a filesystem in these whole hours, each with its record's id.
    fn load(&self, filesystem: &str, hours: &[Micros]) -> Result<Vec<(String, Hour)>>;

    /// Those that are gone are left out.
    fn headers(&self, ids: &[String]) -> Result<Vec<Header>>;

    /// If it knows: the filesystems and the times outside which there was no slow spell.
    fn troubled(&self, _: &Time) -> Result<Option<Vec<(String, Time)>>> {
        Ok(None)
    }
}

pub fn near(time: &Time) -> Time {
    hour_of(time.start) - HOUR_US..hour_of(time.end - 1) + 2 * HOUR_US
}

/// The hours that tell about a time.
pub fn hours_around(time: &Time) -> Vec<Micros> {
    let earlier = EARLIER_HOURS.iter().rev().map(|it| hour_of(time.start) - it * HOUR_US);
    earlier.chain(near(time).step_by(HOUR_US as usize)).collect()
}

/// A ledger in memory.
#[derive(Default)]
pub struct Gathered {
    headers: HashMap<String, Header>,
    mounts: Vec<(Time, Mounted)>,
    load: HashMap<String, Vec<(String, Hour)>>,
}

impl Gathered {
    pub fn add(&mut self, record: &Record) {
        let header = &record.header;
        for hour in record.load_or_estimate().iter() {
            let filesystem = record.mounts[hour.mount as usize].filesystem.clone();
            self.load.entry(filesystem).or_default().push((header.id.clone(), hour.clone()));
        }
        let end_us = if header.running { Micros::MAX } else { header.end_us };
        self.mounts.extend(record.mounts.iter().map(|it| (header.start_us..end_us, it.clone())));
        self.headers.insert(header.id.clone(), header.clone());
    }
}

impl Ledger for Gathered {
    fn mounts(&self, time: &Time) -> Result<Vec<Mounted>> {
        let used = self.mounts.iter().filter(|it| it.0.start <= time.end && it.0.end >= time.start);
        Ok(BTreeSet::from_iter(used.map(|it| &it.1)).into_iter().cloned().collect())
    }

    fn load(&self, filesystem: &str, hours: &[Micros]) -> Result<Vec<(String, Hour)>> {
        let all = self.load.get(filesystem).into_iter().flatten();
        Ok(all.filter(|it| hours.contains(&it.1.nominal_us())).cloned().collect())
    }

    fn headers(&self, ids: &[String]) -> Result<Vec<Header>> {
        Ok(ids.iter().filter_map(|id| self.headers.get(id)).cloned().collect())
    }
}
