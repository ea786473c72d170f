//! A whole record.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{
    header::Header,
    load::{Hour, Setback},
    losses::{Gap, Lack, Loss},
    memory::MemoryMeasure,
    points::{Flow, Key, Point},
    rows::Rows,
    summary::{Summary, Totals},
    time::Micros,
    usage::{PEAK_MEMORY_BYTES, Usage},
};
use crate::{
    counts::OpCounters,
    names::{Mount, Workload},
};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Record {
    #[serde(flatten)]
    pub header: Header,
    pub workloads: Vec<Workload>,
    pub mounts: Vec<Mounted>,
    /// Their names. The first is empty, and stands for the time before any mark.
    pub phases: Vec<String>,
    /// In the order of time.
    pub marks: Vec<Mark>,
    pub gaps: Vec<Gap>,
    /// One at most for each thing that it lacks.
    #[serde(default)]
    pub losses: Vec<Loss>,
    #[serde(with = "as_list")]
    pub totals: BTreeMap<Key, OpCounters>,
    /// In the order of time, and apart. Their flows add up to `totals`. Where there is none, nothing happened.
    pub points: Vec<Point>,
    #[serde(flatten)]
    pub rows: Rows,
    /// In the order of time, and then of mounts.
    #[serde(default)]
    pub load: Vec<Hour>,
    /// A daemon or a server finds these as it gives the record out, since only it has the others.
    #[serde(default)]
    pub setbacks: Vec<Setback>,
}

/// A mount, and what is mounted there.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Mounted {
    #[serde(flatten)]
    pub mount: Mount,
    /// The same on every node for a shared filesystem, and different for a local one. Empty if it is not known.
    #[serde(default)]
    pub filesystem: String,
}

impl Mounted {
    /// Whether the filesystem of this name is one node's own.
    pub fn is_local(filesystem: &str) -> bool {
        filesystem.starts_with("local:")
    }
}

/// A phase begins, and the one before it ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mark {
    pub time_us: Micros,
    pub phase: u32,
}

/// From one mark to the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    pub phase: u32,
    pub start_us: Micros,
    pub end_us: Micros,
}

impl Record {
    pub fn new(header: Header) -> Self {
        Self {
            header,
            workloads: Vec::new(),
            mounts: Vec::new(),
            phases: vec![String::new()],
            marks: Vec::new(),
            gaps: Vec::new(),
            losses: Vec::new(),
            totals: BTreeMap::new(),
            points: Vec::new(),
            rows: Rows::default(),
            load: Vec::new(),
            setbacks: Vec::new(),
        }
    }

    pub fn mount(&self, key: &Key) -> &Mount {
        &self.mounts[key.mount as usize].mount
    }

    /// That of the job which it is of, or ran in. Empty outside jobs.
    pub fn job_id(&self) -> &str {
        self.workloads.iter().map(|it| &*it.job_id).find(|id| !id.is_empty()).unwrap_or_default()
    }

    /// The path of a row's mount.
    pub fn mount_path(&self, mount: Option<u32>) -> Option<&str> {
        mount.map(|at| &*self.mounts[at as usize].mount.path)
    }

    /// Whether nothing is known to be missing.
    pub fn is_complete(&self) -> bool {
        self.gaps.is_empty() && self.losses.is_empty()
    }

    /// As a route gives it.
    pub fn shown(self) -> impl Serialize {
        #[derive(Serialize)]
        struct Shown {
            #[serde(flatten)]
            record: Record,
            complete: bool,
        }
        Shown { complete: self.is_complete(), record: self }
    }

    /// Writes a loss into it. Returns whether that is news.
    pub fn lose(&mut self, what: Lack, since_us: Micros) -> bool {
        let since_us = since_us.clamp(self.header.start_us, self.header.end_us);
        let known = self.losses.iter().position(|loss| loss.what == what);
        match known {
            Some(at) if self.losses[at].since_us <= since_us => return false,
            Some(at) => self.losses[at].since_us = since_us,
            None => self.losses.push(Loss { what, since_us }),
        }
        self.losses.sort_by_key(|loss| loss.what);
        true
    }

    /// The phase's place in the list, to which it is added if need be.
    pub fn phase_named(&mut self, name: &str) -> u32 {
        self.phases.iter().position(|known| known == name).unwrap_or_else(|| {
            self.phases.push(name.into());
            self.phases.len() - 1
        }) as u32
    }

    /// They cover the record from its start to its end. A phase that is marked twice has two.
    pub fn spans(&self) -> Vec<Span> {
        let first = Mark { time_us: self.header.start_us, phase: 0 };
        let ends = self.marks.iter().map(|mark| mark.time_us).chain([self.header.end_us]);
        (std::iter::once(&first).chain(&self.marks).zip(ends))
            .map(|(mark, end_us)| Span { phase: mark.phase, start_us: mark.time_us, end_us })
            .collect()
    }

    pub fn summary(&self) -> Summary {
        let mut totals = Totals::default();
        self.totals.iter().for_each(|(key, counters)| totals.add(key.op, counters));
        self.points.iter().for_each(|point| totals.add_usage(&point.usage));
        self.summary_with(totals)
    }

    /// For one that has let go of some of its points.
    pub fn summary_with(&self, totals: Totals) -> Summary {
        let (complete, marked) = (self.is_complete(), !self.marks.is_empty());
        Summary { header: self.header.clone(), totals, complete, marked }
    }

    /// The most that the whole record needed in the time of these readings, also between them. Gross
    /// peaks do not tell that: they are of one workload, since it began.
    pub fn peak_memory<'a>(&self, readings: impl IntoIterator<Item = &'a Usage>) -> Option<u64> {
        let peak = readings.into_iter().filter_map(|usage| usage.get(PEAK_MEMORY_BYTES)).max();
        peak.filter(|_| self.header.memory_measure == MemoryMeasure::Needed)
    }

    /// What no sum of its workloads' memory can truly exceed. Those of one point need not have been at one time.
    pub fn memory_ceiling(&self) -> u64 {
        self.peak_memory(self.points.iter().flat_map(|point| &point.usage)).unwrap_or(u64::MAX)
    }

    /// Takes in the hours of load that it does not have at hand.
    pub fn add_load(&mut self, saved: Vec<Hour>) {
        self.load.extend(saved);
        self.load.sort_by_key(|it| (it.start_us, it.mount));
        self.load.dedup_by_key(|it| (it.start_us, it.mount));
    }

    pub fn load_bytes(&self) -> usize {
        self.load.iter().map(Hour::bytes).sum()
    }

    /// Puts earlier points before those at hand. If some were lost, one point stands for them, so
    /// that the flows still add up to the totals.
    pub fn put_first(&mut self, mut earlier: Vec<Point>) {
        let first_us = self.points.first().map_or(self.header.end_us, |point| point.start_us);
        earlier.retain(|point| point.start_us < first_us);
        self.points.splice(..0, earlier);

        let mut lost = BTreeMap::new();
        for (&key, it) in &self.totals {
            lost.insert(key, [it.ops(), it.errors, it.bytes(), it.ns]);
        }
        for flow in self.points.iter().flat_map(|point| &point.flows) {
            let counts = [flow.calls, flow.errors, flow.bytes, flow.ns];
            for (left, count) in lost.get_mut(&flow.key).into_iter().flatten().zip(counts) {
                *left = left.saturating_sub(count);
            }
        }
        let flows = lost.into_iter().filter(|(_, left)| *left != [0; 4]);
        let flows: Vec<_> = flows
            .map(|(key, [calls, errors, bytes, ns])| Flow {
                calls,
                errors,
                bytes,
                ns,
                ..Flow::new(key)
            })
            .collect();
        if flows.is_empty() {
            return;
        }
        let start_us = self.header.start_us;
        self.lose(Lack::Timeline, start_us);
        match self.points.first_mut() {
            Some(first) if first.start_us == start_us => {
                flows.into_iter().for_each(|flow| first.add_flow(flow))
            }
            first => {
                let end_us = first.map_or(self.header.end_us, |first| first.start_us);
                self.points.insert(0, Point { start_us, end_us, flows, ..Point::default() });
            }
        }
    }
}

/// In JSON the totals are a list.
mod as_list {
    use std::collections::BTreeMap;

    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use crate::{
        counts::{Counts, OpCounters},
        record::points::Key,
    };

    #[derive(Serialize, Deserialize)]
    struct Total {
        #[serde(flatten)]
        key: Key,
        #[serde(flatten)]
        counts: Counts,
    }

    pub fn serialize<S: Serializer>(
        totals: &BTreeMap<Key, OpCounters>,
        out: S,
    ) -> Result<S::Ok, S::Error> {
        let total = |(&key, counters)| Total { key, counts: Counts::new(key.op, counters) };
        out.collect_seq(totals.iter().map(total))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(
        from: D,
    ) -> Result<BTreeMap<Key, OpCounters>, D::Error> {
        let list = Vec::<Total>::deserialize(from)?;
        Ok(list.into_iter().map(|total| (total.key, total.counts.counters())).collect())
    }
}
