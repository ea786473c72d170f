//! A record that is still being added to. Once it has been saved, it holds only its last points.

mod room;

use profiler_records::{
    names::{Mount, OVERFLOW, Workload},
    record::{
        Course, FileRow, Flow, Gap, Header, Key, Lack, Mark, Micros, Mounted, NodeMemory, Point,
        Record, Rows, Summary, Totals, Usage,
        load::{self, Hour},
        path::parent,
    },
    store::Unsaved,
};

use super::rows::{Setting, Tables};
use crate::{
    identity::Filesystem,
    increments::{Detail, Effort, Increment, Volume, WAIT_NS},
    sighting::Target,
    uptime::Uptime,
};

/// Further ones count under `(overflow)`.
const MOST_WORKLOADS: usize = 1024;
const MOST_MOUNTS: usize = 256;
/// From this many totals on, new workloads and phases do.
pub const MOST_TOTALS: usize = 32_768;
pub const MOST_POINTS: usize = 1024;
/// Flows and readings, in all points.
pub const MOST_ROWS: usize = 65_536;

/// The parts of a record that are let go once they are in the file.
#[derive(Default)]
pub struct Saved {
    pub points: Vec<Point>,
    pub load: Vec<Hour>,
}

pub struct Live {
    pub record: Record,
    pub sums: Totals,
    /// None while the file is up to date.
    pub unsaved: Option<Unsaved>,
    /// When the node booted, by the record's times. So those follow a clock that is never stepped.
    boot_us: Micros,
    /// The points and their rows that are in the file alone.
    let_go: [usize; 2],
    /// Whether some of its load is too.
    has_let_go_load: bool,
    /// Whether that still names folders from before the job's owner was known.
    has_saved_roots_folders: bool,
    load: load::Writer,
    /// What the sample at hand has shown.
    next: Point,
    /// The serials of the volumes that it has met lately, with their places in its list.
    volumes: Vec<(u64, u32)>,
    /// Whether the last point must not grow, because a phase or a gap follows it.
    is_cut: bool,
    /// Sessions, services and plain cgroups have none.
    tables: Option<Box<Tables>>,
    /// Whether the record's rows are behind the tables or the totals.
    has_old_rows: bool,
    rows_weight: usize,
}

impl Live {
    /// Goes on with a record that has all its points, and that ends at `end`.
    pub fn new(mut record: Record, end: Uptime) -> Self {
        record.estimate_load();
        record.header.wait_ns = *WAIT_NS;
        let tables = || Tables::resume(record.rows.clone(), ordinary_owner(&record.header)).into();
        Self {
            tables: (!record.header.kind.is_background()).then(tables),
            has_old_rows: false,
            rows_weight: weigh(&record.rows),
            sums: record.summary().totals,
            boot_us: record.header.end_us - end.0,
            record,
            unsaved: Some(Unsaved::Lists),
            let_go: [0; 2],
            has_let_go_load: false,
            has_saved_roots_folders: false,
            load: load::Writer::default(),
            next: Point::default(),
            volumes: Vec::new(),
            is_cut: true,
        }
    }

    pub fn header(&self) -> &Header {
        &self.record.header
    }

    pub fn at(&self, moment: Uptime) -> Micros {
        self.boot_us + moment.0
    }

    pub fn start(&self) -> Uptime {
        Uptime(self.header().start_us - self.boot_us)
    }

    pub fn end(&self) -> Uptime {
        Uptime(self.header().end_us - self.boot_us)
    }

    pub fn change(&mut self, how_much: Unsaved) {
        self.unsaved = self.unsaved.max(Some(how_much));
    }

    pub fn set_running(&mut self, is_running: bool) {
        self.record.header.running = is_running;
        self.change_rows();
    }

    fn change_rows(&mut self) {
        self.has_old_rows = true;
        self.change(Unsaved::Counts);
    }

    /// It must have all its points.
    pub fn rename_node(&mut self, name: &str) {
        let old =
            format!("local:{}:", std::mem::replace(&mut self.record.header.node.name, name.into()));
        for Mounted { filesystem, .. } in &mut self.record.mounts {
            *filesystem = filesystem.replacen(&old, &format!("local:{name}:"), 1);
        }
        self.change(Unsaved::All);
    }

    pub fn phase(&self) -> u32 {
        self.record.marks.last().map_or(0, |mark| mark.phase)
    }

    pub fn lose(&mut self, what: Lack, since: Uptime) {
        if self.record.lose(what, self.at(since)) {
            self.change(Unsaved::Lists);
        }
    }

    /// Nothing was counted between these moments. Of those, what it knows already is left out.
    pub fn add_gap(&mut self, start: Uptime, end: Uptime) {
        let known_us = self.record.gaps.iter().map(|gap| gap.end_us).max().unwrap_or(0);
        let gap = Gap { start_us: self.at(start).max(known_us), end_us: self.at(end) };
        if gap.start_us < gap.end_us {
            self.record.gaps.push(gap);
            self.change(Unsaved::Lists);
            self.is_cut = true;
        }
    }

    /// The workload's place in the list.
    pub fn workload(&mut self, workload: &Workload) -> u32 {
        let is_same =
            |it: &Workload| it.cgroup == workload.cgroup && it.container == workload.container;
        let owner = ordinary_owner(&self.record.header);
        self.record.header.learn_owner(workload.uid, &workload.user);
        if owner != ordinary_owner(&self.record.header) {
            self.load.forget_folders();
            self.record.load.iter_mut().for_each(Hour::forget_folders);
            self.has_saved_roots_folders = self.has_let_go_load;
        }
        if let Some((tables, owner)) = self.tables.as_mut().zip(ordinary_owner(&self.record.header))
            && tables.keep_for(owner)
        {
            self.change_rows();
            self.record.rows = Rows::default();
        }
        let record = &mut self.record;
        if let Some(at) = record.workloads.iter().position(is_same) {
            return at as u32;
        }
        let is_full =
            record.workloads.len() >= MOST_WORKLOADS || record.totals.len() >= MOST_TOTALS;
        if is_full && workload.cgroup != OVERFLOW {
            self.lose(Lack::Workloads, self.end());
            return self.workload(&Workload::plain(OVERFLOW));
        }
        record.workloads.push(workload.clone());
        self.change(Unsaved::Lists);
        self.record.workloads.len() as u32 - 1
    }

    fn mount(&mut self, volume: &Volume) -> u32 {
        if let Some(&(_, at)) = self.volumes.iter().find(|(serial, _)| *serial == volume.serial) {
            return at;
        }
        let filesystem = match &volume.filesystem {
            Filesystem::Shared(name) => name.clone(),
            Filesystem::Local(it) => {
                format!("local:{}:{}:{}", self.header().node.name, it.major, it.minor)
            }
            Filesystem::Unknown => String::new(),
        };
        let mut own = Mounted { mount: Mount::clone(&volume.mount), filesystem };
        let mounts = &self.record.mounts;
        // Each container brings filesystems of its own, under the same few paths.
        let is_local = |it: &Mounted| Mounted::is_local(&it.filesystem);
        let place = |own: &Mounted| {
            mounts
                .iter()
                .position(|it| it == own || it.mount == own.mount && is_local(it) && is_local(own))
        };
        if mounts.len() >= MOST_MOUNTS && place(&own).is_none() {
            own = Mounted { mount: Mount::new(OVERFLOW, ""), filesystem: String::new() };
        }
        let at = place(&own).unwrap_or(mounts.len());
        if own.mount.path == OVERFLOW {
            self.lose(Lack::Mounts, self.end());
        }
        if at == self.record.mounts.len() {
            self.record.mounts.push(own);
            self.change(Unsaved::Lists);
        }
        if self.volumes.len() >= MOST_MOUNTS {
            self.volumes.clear();
        }
        self.volumes.push((volume.serial, at as u32));
        at as u32
    }

    /// Adds an increment of the sample at hand to the workload at this place.
    pub fn add(&mut self, workload: u32, increment: &Increment) {
        let Increment { volume, op, calls: counted, pending_ns, .. } = increment;
        let key =
            Key { workload, phase: self.phase(), mount: self.mount(volume), op: (*op).into() };
        let sums @ [calls, errors, bytes, ns] = counted.sums();
        self.next.add_flow(Flow { key, calls, errors, bytes, ns, pending_ns: *pending_ns });
        increment.demand().inspect(|it| self.load.add(key.mount, it));
        if !counted.is_empty() {
            let total = self.record.totals.entry(key).or_default();
            counted.add_to(total, op.moves_data());
            counted.add_errnos_to(&mut total.errors_by_number);
            self.sums.count(key.op, sums);
            self.has_old_rows = true;
        }
    }

    pub fn add_detail(&mut self, detail: &Detail, sample_start: Uptime) {
        let [first_us, last_us, sample_us] =
            [detail.first, detail.last, sample_start].map(|it| self.at(it));
        let setting = Setting {
            mount: self.mount(&detail.volume),
            phase: self.phase(),
            first_us,
            last_us,
            sample_us,
        };
        let folder = match &detail.target {
            Target::File(path) => Some(parent(path)),
            Target::Folder(path) | Target::Within(path) => Some(&**path),
            Target::Unlisted | Target::Nameless => None,
        };
        let Header { wait_ns, .. } = *self.header();
        let folder =
            folder.filter(|_| ordinary_owner(self.header()).is_none_or(|it| it == detail.uid));
        let size_bytes = if let Target::File(_) = detail.target { detail.size_bytes } else { 0 };
        self.load.locate(setting.mount, folder, &detail.work, size_bytes, wait_ns);
        if let Some(tables) = &mut self.tables {
            tables.add(detail, setting);
            self.change_rows();
        }
    }

    pub fn add_effort(&mut self, effort: &Effort) {
        self.tables.iter_mut().for_each(|tables| tables.add_effort(effort));
        self.change_rows();
    }

    /// The record as it is to be saved or shown.
    pub fn with_rows(&mut self) -> &Record {
        if let Some(tables) = self.tables.as_ref().filter(|_| self.has_old_rows) {
            self.record.rows = tables.rows(&self.record);
            (self.has_old_rows, self.rows_weight) = (false, weigh(&self.record.rows));
        }
        &self.record
    }

    /// The same for its files alone, which costs less.
    pub fn files(&self) -> Vec<FileRow> {
        self.tables.as_ref().map_or_else(Vec::new, |tables| tables.files(&self.record))
    }

    /// The bytes that it has read and written.
    pub fn moved(&self) -> u64 {
        self.sums.read_bytes + self.sums.write_bytes
    }

    pub fn has_news(&self) -> bool {
        !self.next.is_empty()
    }

    /// Notes resources that were read for the sample at hand.
    pub fn add_usage(&mut self, all: Vec<Usage>) {
        self.sums.add_usage(&all);
        for mut usage in all {
            usage.phase = self.phase();
            self.next.add_usage(usage);
        }
    }

    pub fn set_node_memory(&mut self, node: Option<NodeMemory>) {
        self.next.node_memory = node;
    }

    /// The sample at hand is of this time, and the record lasts until its end.
    pub fn advance(&mut self, start: Uptime, end: Uptime) {
        let start_us = self.at(start).max(self.header().end_us);
        let end_us = self.at(end).max(start_us + 1);
        self.record.header.end_us = end_us;
        self.change(Unsaved::Counts);
        if !self.has_news() {
            return;
        }
        let Record { header, load, .. } = &mut self.record;
        self.load.close(load, start_us..end_us, header.start_us);
        let flows = Vec::with_capacity(self.next.flows.len());
        let news = std::mem::replace(&mut self.next, Point { flows, ..Point::default() });
        let (point, resolution_us) =
            (Point { start_us, end_us, ..news }, self.header().resolution_us);
        match self.record.points.last_mut() {
            Some(last) if !self.is_cut && last.shares_window(start_us, resolution_us) => {
                last.absorb(point)
            }
            _ => self.record.points.push(point),
        }
        self.is_cut = false;
    }

    /// Begins a phase at the record's end.
    pub fn mark(&mut self, name: &str) {
        let mark = Mark { time_us: self.header().end_us, phase: self.record.phase_named(name) };
        self.record.marks.push(mark);
        self.change(Unsaved::Lists);
        self.is_cut = true;
    }

    pub fn summary(&self) -> Summary {
        self.record.summary_with(self.sums.clone())
    }
}

/// A job looks like root's while only its scheduler has run.
fn ordinary_owner(header: &Header) -> Option<u32> {
    header.uid.filter(|&uid| uid != 0)
}

fn weigh(Rows { files, folders, programs, ranks }: &Rows) -> usize {
    let files = files.iter().map(|it| it.path.len() + 4 * it.ranks.len() + 80 * it.programs.len());
    let folders = folders.iter().map(|it| it.path.len() + 4 * it.sample.len());
    let courses = ranks.iter().filter_map(|it| it.over_time.as_ref()).map(Course::weight);
    files.chain(folders).map(|own| 650 + own).chain(courses).sum::<usize>()
        + 550 * (programs.len() + ranks.len())
}
