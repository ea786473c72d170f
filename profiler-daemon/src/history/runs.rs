//! The records of commands under `iolens run`. They stay in memory, since the client writes the file.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
    time::{Instant, SystemTime},
};

use profiler_records::{
    names::Workload,
    record::{Kind, Record, micros},
};
use serde::{Deserialize, Serialize};

use super::{
    Error, Process,
    gauges::{Gauges, RunMeter},
    live::{Clock, Live, MOST_CELLS},
    node::Origin,
};
use crate::snapshot::{self, RunSerial, Series, SeriesId, Snapshot};

/// The runs at one time share these evenly.
const ALL_CELLS: usize = 4 * MOST_CELLS;

#[derive(Debug, Serialize, Deserialize)]
pub struct RunRecord {
    pub record: Record,
    /// Processes that the kernel had no room to follow. Some may have been this run's.
    pub missed_processes: u64,
}

pub struct Run {
    pub live: Live,
    began: Instant,
    meter: RunMeter,
    seen: HashMap<SeriesId, Arc<Series>>,
    processes: Vec<u32>,
    missed: u64,
}

#[derive(Default)]
pub struct Runs(BTreeMap<RunSerial, Run>);

impl Runs {
    /// A run's first workload stands for all of it, and has its resources.
    pub fn begin(&mut self, serial: RunSerial, caller: Process, origin: &Origin) -> String {
        let clock = Clock(Instant::now(), micros(SystemTime::now()));
        let mut live = Live::new(origin.header(Kind::Run, "", clock.1), clock);
        live.workload(&Workload { uid: Some(caller.uid), ..Workload::default() });
        let (id, meter) = (live.header().id.clone(), RunMeter::new(caller.pid, clock.0));
        let (seen, processes) = Default::default();
        self.0.insert(serial, Run { live, began: clock.0, meter, seen, processes, missed: 0 });
        id
    }

    pub fn find(&self, id: &str, caller: Process) -> Result<RunSerial, Error> {
        let is_wanted = |run: &Run| {
            let header = run.live.header();
            header.id == id && (caller.uid == 0 || header.uid == Some(caller.uid))
        };
        self.0.iter().find(|(_, run)| is_wanted(run)).map(|it| *it.0).ok_or(Error::NotFound)
    }

    /// Resources are read at once for the runs that `read_now` picks.
    pub fn observe(
        &mut self,
        snapshot: &Snapshot,
        gauges: &mut Gauges,
        read_now: impl Fn(&snapshot::Run) -> bool,
    ) {
        let most_cells = MOST_CELLS.min(ALL_CELLS / self.0.len().max(1));
        self.0.retain(|serial, run| {
            if snapshot.clock <= run.began {
                return true;
            }
            let Some(now) = snapshot.runs.iter().find(|it| it.serial == *serial) else {
                return false;
            };
            run.observe(now, snapshot.clock, gauges, read_now(now));
            if run.live.is_too_long(most_cells, false) {
                run.live.shorten(most_cells);
            }
            true
        });
    }

    /// Reads a run's resources once more at the last sample.
    pub fn read(&mut self, serial: RunSerial, gauges: &mut Gauges, sample: Instant) {
        self.0.entry(serial).and_modify(|run| run.advance(sample, gauges, true));
    }

    pub fn all(&self) -> impl Iterator<Item = &Live> {
        self.0.values().map(|run| &run.live)
    }

    pub fn holding(&mut self, pid: u32) -> impl Iterator<Item = &mut Live> {
        self.0.values_mut().filter(move |run| run.processes.contains(&pid)).map(|run| &mut run.live)
    }

    pub fn record(&mut self, serial: RunSerial, end: bool) -> Result<RunRecord, Error> {
        let run = self.0.get_mut(&serial).ok_or(Error::NotFound)?;
        run.live.record.header.running = !end;
        let found = RunRecord { record: run.live.whole(Vec::new()), missed_processes: run.missed };
        if end {
            self.0.remove(&serial);
        }
        Ok(found)
    }
}

impl Run {
    fn observe(&mut self, run: &snapshot::Run, now: Instant, gauges: &mut Gauges, read_now: bool) {
        let earlier = std::mem::take(&mut self.seen);
        for series in &run.series {
            let before = earlier.get(&series.id);
            if !before.is_some_and(|before| Arc::ptr_eq(before, series)) {
                self.live.add(before, series);
            }
            self.seen.insert(series.id, Arc::clone(series));
        }
        (self.processes, self.missed) = (run.processes.clone(), run.missed);
        self.advance(now, gauges, read_now);
    }

    fn advance(&mut self, now: Instant, gauges: &mut Gauges, read_now: bool) {
        if read_now || self.meter.is_due(now) {
            let usage = self.meter.read(&self.processes, now);
            self.live.add_usage(vec![usage], gauges.node_memory(now));
        }
        self.live.advance(now);
    }
}
