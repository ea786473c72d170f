//! A record that is still being added to. Once it has been saved, it holds only its last points.

use std::{collections::BTreeMap, sync::Arc, time::Instant};

use profiler_records::{
    counts::{Counters, OpCounters},
    names::{Mount, OVERFLOW, Workload},
    record::{
        Flow, Gap, Header, Key, Mark, Micros, NodeMemory, Point, Record, Summary, Totals, Usage,
        coarsen,
    },
    store::Unsaved,
};

use crate::snapshot::{Series, SeriesId};

/// Further ones count under `(overflow)`.
const MOST_WORKLOADS: usize = 1024;
const MOST_MOUNTS: usize = 256;
/// From this many totals on, new workloads do.
const MOST_TOTALS: usize = 16_384;
pub const MOST_POINTS: usize = 1024;
pub const MOST_CELLS: usize = 65_536;

/// Ties a record's times to the clock that is never stepped.
#[derive(Clone, Copy)]
pub struct Clock(pub Instant, pub Micros);

impl Clock {
    pub fn at(self, moment: Instant) -> Micros {
        let (after, before) = (moment - self.0, self.0 - moment);
        self.1 + after.as_micros() as Micros - before.as_micros() as Micros
    }
}

pub struct Live {
    pub record: Record,
    pub sums: Totals,
    /// None while the file is up to date.
    pub unsaved: Option<Unsaved>,
    clock: Clock,
    /// The points and cells that are in the file alone.
    let_go: [usize; 2],
    /// Series whose flows are ahead of their totals. Histograms are costly, so they are brought up
    /// to date only when they are needed.
    unsettled: BTreeMap<SeriesId, Unsettled>,
    /// What the sample at hand has shown.
    next: Point,
    /// Whether the last point must not grow, because a phase or a gap follows it.
    is_cut: bool,
}

struct Unsettled {
    workload: u32,
    mount: u32,
    from: Option<Arc<Series>>,
    to: Arc<Series>,
}

impl Live {
    pub fn new(header: Header, clock: Clock) -> Self {
        Self::of(Record::new(header), clock)
    }

    /// Goes on with a record that has all its points.
    pub fn of(record: Record, clock: Clock) -> Self {
        Self {
            sums: record.summary().totals,
            // The clock may have been set back meanwhile.
            clock: Clock(clock.0, clock.1.max(record.header.end_us)),
            record,
            unsaved: Some(Unsaved::default()),
            let_go: [0; 2],
            unsettled: BTreeMap::new(),
            next: Point::default(),
            is_cut: true,
        }
    }

    pub fn header(&self) -> &Header {
        &self.record.header
    }

    pub fn change(&mut self) -> &mut Unsaved {
        self.unsaved.get_or_insert_default()
    }

    pub fn phase(&self) -> u32 {
        self.record.marks.last().map_or(0, |mark| mark.phase)
    }

    /// The workload's place in the list.
    pub fn workload(&mut self, workload: &Workload) -> u32 {
        let is_same =
            |it: &Workload| it.cgroup == workload.cgroup && it.container == workload.container;
        let record = &mut self.record;
        record.header.learn_owner(workload.uid, &workload.user);
        if let Some(at) = record.workloads.iter().position(is_same) {
            return at as u32;
        }
        let is_full =
            record.workloads.len() >= MOST_WORKLOADS || record.totals.len() >= MOST_TOTALS;
        if is_full && workload.cgroup != OVERFLOW {
            return self.workload(&Workload::plain(OVERFLOW));
        }
        record.workloads.push(workload.clone());
        self.change().lists = true;
        self.record.workloads.len() as u32 - 1
    }

    fn mount(&mut self, mount: &Mount) -> u32 {
        let mounts = &mut self.record.mounts;
        if let Some(at) = mounts.iter().position(|known| known == mount) {
            return at as u32;
        }
        if mounts.len() >= MOST_MOUNTS && mount.path != OVERFLOW {
            return self.mount(&Mount::new(OVERFLOW, ""));
        }
        mounts.push(mount.clone());
        self.change().lists = true;
        self.record.mounts.len() as u32 - 1
    }

    /// Notes how a series has changed in the sample at hand.
    pub fn add(&mut self, before: Option<&Arc<Series>>, now: &Arc<Series>) {
        let (workload, mount) = match self.unsettled.get_mut(&now.id) {
            Some(known) => {
                known.to = Arc::clone(now);
                (known.workload, known.mount)
            }
            None => {
                let (workload, mount) = (self.workload(&now.workload), self.mount(&now.mount));
                let (from, to) = (before.cloned(), Arc::clone(now));
                self.unsettled.insert(now.id, Unsettled { workload, mount, from, to });
                (workload, mount)
            }
        };
        let (phase, none) = (self.phase(), OpCounters::default());
        let flow = |op| Flow::new(Key { workload, phase, mount, op });
        for (op, counters) in now.counters.iter() {
            let earlier = before.and_then(|before| before.counters.get(op)).unwrap_or(&none);
            let grown = |count: fn(&OpCounters) -> u64| count(counters) - count(earlier);
            let (calls, bytes) = (grown(OpCounters::ops), grown(OpCounters::bytes));
            let (errors, ns) = (grown(|it| it.errors), grown(|it| it.ns));
            if calls | bytes | errors | ns != 0 {
                self.next.add_flow(Flow { calls, errors, bytes, ns, ..flow(op) });
            }
        }
        for &(op, age) in &now.pending {
            self.next.add_flow(Flow { pending_ns: age.as_nanos() as u64, ..flow(op) });
        }
    }

    pub fn has_news(&self) -> bool {
        !self.next.is_empty()
    }

    /// Notes resources that were read for the sample at hand.
    pub fn add_usage(&mut self, all: Vec<Usage>, node: Option<NodeMemory>) {
        let phase = self.phase();
        for usage in all {
            let sums = &mut self.sums;
            sums.cpu_ns = sums.cpu_ns.into_iter().chain(usage.cpu_ns).reduce(u64::saturating_add);
            sums.peak_memory_bytes = sums.peak_memory_bytes.max(usage.peak_memory_bytes);
            self.next.add_usage(Usage { phase, ..usage });
        }
        self.next.node_memory = node;
    }

    /// The sample at hand was taken at this moment, and the record lasts until then.
    pub fn advance(&mut self, moment: Instant) {
        let header = &mut self.record.header;
        let (start_us, resolution_us) = (header.end_us, header.resolution_us);
        header.end_us = self.clock.at(moment).max(start_us + 1);
        let point = Point { start_us, end_us: header.end_us, ..std::mem::take(&mut self.next) };
        self.change();
        if point.is_empty() {
            return;
        }
        match self.record.points.last_mut() {
            Some(last) if !self.is_cut && last.shares_window(start_us, resolution_us) => {
                last.absorb(point)
            }
            _ => self.record.points.push(point),
        }
        self.is_cut = false;
    }

    /// Nothing was counted from the record's end until this moment.
    pub fn skip_to(&mut self, moment: Instant) {
        let header = &mut self.record.header;
        let gap = Gap { start_us: header.end_us, end_us: self.clock.at(moment).max(header.end_us) };
        header.end_us = gap.end_us;
        self.record.gaps.push(gap);
        self.change().lists = true;
        self.is_cut = true;
    }

    /// Begins a phase at the record's end.
    pub fn mark(&mut self, name: &str) {
        self.settle();
        let record = &mut self.record;
        let phase = record.phases.iter().position(|known| known == name).unwrap_or_else(|| {
            record.phases.push(name.into());
            record.phases.len() - 1
        });
        record.marks.push(Mark { time_us: record.header.end_us, phase: phase as u32 });
        self.change().lists = true;
        self.is_cut = true;
    }

    /// Brings the totals up to date.
    pub fn settle(&mut self) {
        let (phase, none) = (self.phase(), Counters::default());
        for Unsettled { workload, mount, from, to } in
            std::mem::take(&mut self.unsettled).into_values()
        {
            let before = from.as_ref().map_or(&none, |from| &from.counters);
            for (op, counters) in to.counters.since(before).iter() {
                let key = Key { workload, phase, mount, op };
                *self.record.totals.entry(key).or_default() += counters;
                self.sums.add(op, counters);
                self.change().totals.insert(key);
            }
        }
    }

    pub fn summary(&mut self) -> Summary {
        self.settle();
        Summary { header: self.record.header.clone(), totals: self.sums.clone() }
    }

    pub fn has_all_points(&self) -> bool {
        self.let_go[0] == 0
    }

    /// The file has it all now, so only a point that can still grow is kept.
    pub fn was_saved(&mut self) {
        self.unsaved = None;
        let Record { header, points, .. } = &mut self.record;
        let grows = |last: &Point| last.shares_window(header.end_us, header.resolution_us);
        let kept = usize::from(points.last().is_some_and(grows));
        for point in points.drain(..points.len() - kept) {
            self.let_go = [self.let_go[0] + 1, self.let_go[1] + point.cells()];
        }
        points.shrink_to(16);
    }

    /// The whole record, given the points in the file.
    pub fn whole(&mut self, saved: Vec<Point>) -> Record {
        self.settle();
        let mut record = self.record.clone();
        if !self.has_all_points() {
            record.put_first(saved);
        }
        record
    }

    /// Takes back the points that were let go: those in the file, or none if that was lost.
    pub fn take_back(&mut self, saved: Vec<Point>) {
        self.record = self.whole(saved);
        self.let_go = [0; 2];
        self.change().all_points = true;
    }

    /// Whether it has more points or cells than it may, counting those in the file if `with_saved`.
    pub fn is_too_long(&self, most_cells: usize, with_saved: bool) -> bool {
        let [points, cells] = if with_saved { self.let_go } else { [0; 2] };
        let points = points + self.record.points.len();
        let cells = cells + self.record.points.iter().map(Point::cells).sum::<usize>();
        // However few the points, each may need a cell for every total.
        points > MOST_POINTS || cells > most_cells + 2 * self.record.totals.len() && points > 16
    }

    /// Merges the points at hand until they fit.
    pub fn shorten(&mut self, most_cells: usize) {
        self.settle();
        while self.is_too_long(most_cells, false) {
            let record = &mut self.record;
            record.header.resolution_us *= 2;
            record.points =
                coarsen(std::mem::take(&mut record.points), record.header.resolution_us);
            self.change();
        }
    }
}
