//! The totals of every series and mount.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use crate::snapshot::{
    Counters, Mount, MountTotals, OVERFLOW, Op, OpCounters, Series, SeriesId, TableUse, Workload,
};

type Labels = (String, String, Arc<Mount>);

pub struct Ledger {
    max_series: usize,
    ids: HashMap<Labels, SeriesId>,
    series: BTreeMap<SeriesId, Arc<Series>>,
    mounts: BTreeMap<Arc<Mount>, Arc<MountTotals>>,
    overflow: Arc<Workload>,
}

impl Ledger {
    pub fn new(max_series: usize) -> Self {
        let overflow = Arc::new(Workload::plain(OVERFLOW));
        Self {
            max_series,
            ids: HashMap::new(),
            series: BTreeMap::new(),
            mounts: BTreeMap::new(),
            overflow,
        }
    }

    pub fn add(
        &mut self,
        workload: &Arc<Workload>,
        mount: &Arc<Mount>,
        op: Op,
        counts: &OpCounters,
    ) {
        let labels = |workload: &Workload| {
            (workload.cgroup.clone(), workload.container.clone(), mount.clone())
        };
        let fits = self.ids.len() < self.max_series || self.ids.contains_key(&labels(workload));
        let workload = if fits { workload } else { &self.overflow };
        let next = SeriesId(self.ids.len() as u64);
        let id = *self.ids.entry(labels(workload)).or_insert(next);
        let series = self.series.entry(id).or_insert_with(|| {
            Arc::new(Series {
                id,
                workload: workload.clone(),
                mount: mount.clone(),
                counters: Counters::default(),
            })
        });
        *Arc::make_mut(series).counters.entry(op) += counts;
        let totals = (self.mounts.entry(mount.clone())).or_insert_with(|| {
            Arc::new(MountTotals { mount: mount.clone(), counters: Counters::default() })
        });
        *Arc::make_mut(totals).counters.entry(op) += counts;
    }

    pub fn series(&self) -> Vec<Arc<Series>> {
        self.series.values().cloned().collect()
    }

    pub fn mounts(&self) -> Vec<Arc<MountTotals>> {
        self.mounts.values().cloned().collect()
    }

    pub fn table_use(&self) -> TableUse {
        TableUse {
            name: "series",
            used: self.series.len() as u64,
            capacity: self.max_series as u64,
        }
    }
}
