//! Records made by hand, for the tests of what reads them.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use profiler_common::buckets;

use super::{
    course::Course,
    header::{Header, Kind, Node},
    memory::MemoryMeasure,
    points::{Flow, Key, Point},
    rows::{FileRow, FolderRow, ProgramRow, RankRow, Row},
    time::Micros,
    whole::{Mark, Mounted, Record},
};
use crate::{
    counts::{Activity, Errno, Op, OpCounters, REQUEST_BOUNDS, Source, Spent, Transfers, Work},
    names::{Mount, Workload},
};

pub const SECOND: Micros = 1_000_000;
/// 2027-01-01 00:00:00 UTC.
pub const START: Micros = 1_798_761_600 * SECOND;

/// `calls` successful calls, each of `bytes` and `ns`. Reads come from the cache.
pub fn calls(op: Op, calls: u64, bytes: u64, ns: u64) -> OpCounters {
    let mut counters = OpCounters { ns: calls * ns, ..OpCounters::default() };
    counters.latency[buckets::latency(ns)] = calls;
    if op.moves_data() {
        let mut transfers = Transfers::default();
        transfers.by_interface[0] = calls * bytes;
        transfers.by_source[Source::Cache as usize] = u64::from(op == Op::Read) * calls * bytes;
        transfers.size[buckets::size(bytes)] = calls;
        transfers.throughput[buckets::throughput(buckets::rate(bytes, ns))] = calls;
        counters.transfers = Some(Box::new(transfers));
    }
    counters
}

/// Calls of a microsecond each, of which these numbers failed with these errors.
pub fn failures(op: Op, errors: &[(u16, u64)]) -> OpCounters {
    let all = errors.iter().map(|it| it.1).sum();
    let mut counters = OpCounters { errors: all, ..calls(op, all, 0, 1000) };
    errors.iter().for_each(|&(number, calls)| counters.errors_by_number.add(Errno(number), calls));
    counters
}

impl Record {
    /// A finished job of user 1000 with one workload and the mount `/scratch`, which has lasted no time yet.
    pub fn of_job(job: &str, node: &str) -> Self {
        let mut record = Self::new(Header {
            id: format!("{job}@{node}"),
            kind: Kind::Job,
            name: job.into(),
            uid: Some(1000),
            user: "user".into(),
            command: Vec::new(),
            exit_status: None,
            start_us: START,
            end_us: START,
            running: false,
            resolution_us: SECOND,
            clock_offset_us: 0,
            node: Node { name: node.into(), ..Node::default() },
            tags: Default::default(),
            memory_measure: MemoryMeasure::Needed,
            wait_ns: 0,
            submission: Default::default(),
        });
        record.workloads.push(Workload { job_id: job.into(), ..Workload::plain("/job") });
        let filesystem = format!("local:{node}:8:1");
        record.mounts.push(Mounted { mount: Mount::new("/scratch", "ext4"), filesystem });
        record
    }

    /// What `work` adds is of this step.
    pub fn in_step(&mut self, step: &str, work: impl FnOnce(&mut Self)) {
        let (earlier, points) = (std::mem::take(&mut self.totals), self.points.len());
        work(self);
        let workload = self.workloads.len() as u32;
        self.workloads.push(Workload { step: step.into(), ..self.workloads[0].clone() });
        let flows = self.points[points..].iter_mut().flat_map(|point| &mut point.flows);
        flows.for_each(|flow| flow.key.workload = workload);
        let own = std::mem::replace(&mut self.totals, earlier);
        self.totals.extend(own.into_iter().map(|(key, it)| (Key { workload, ..key }, it)));
    }

    /// Begins a phase at the record's present end.
    pub fn mark(&mut self, name: &str) {
        let phase = self.phase_named(name);
        self.marks.push(Mark { time_us: self.header.end_us, phase });
    }

    /// Adds a second in which the first workload makes these calls on the first mount.
    pub fn second(&mut self, calls: &[(Op, OpCounters)]) {
        self.lasting(SECOND, calls);
    }

    /// The same, for a point of any length.
    pub fn lasting(&mut self, length_us: Micros, calls: &[(Op, OpCounters)]) {
        let start_us = self.header.end_us;
        self.header.end_us += length_us;
        let mut point = Point { start_us, end_us: self.header.end_us, ..Point::default() };
        let phase = self.marks.last().map_or(0, |mark| mark.phase);
        for (op, counters) in calls {
            let key = Key { workload: 0, phase, mount: 0, op: (*op).into() };
            *self.totals.entry(key).or_default() += counters;
            let (calls, bytes) = (counters.ops(), counters.bytes());
            let OpCounters { errors, ns, .. } = *counters;
            point.add_flow(Flow { calls, errors, bytes, ns, ..Flow::new(key) });
        }
        self.points.extend((!point.is_empty()).then_some(point));
    }
}

/// The operation, the number of calls, and the bytes and the time of each.
pub type Calls = (Op, u64, u64, u64);

/// The row that `is_it` finds, or else a new one.
fn row<R: Row>(table: &mut Vec<R>, is_it: impl Fn(&R) -> bool, new: impl FnOnce(&mut R)) -> &mut R {
    let at = table.iter().rposition(is_it).unwrap_or_else(|| {
        new(table.push_mut(R::default()));
        table.len() - 1
    });
    &mut table[at]
}

impl Record {
    /// Adds a second in which a program, perhaps as a rank, makes these calls on one file, in order.
    /// They are in the totals and in all four tables.
    pub fn use_file(&mut self, path: &str, (program, rank): (&str, Option<u32>), all: &[Calls]) {
        let (first_us, mut work) = (self.header.end_us, Work::default());
        self.second(&Vec::from_iter(all.iter().map(|it| (it.0, calls(it.0, it.1, it.2, it.3)))));
        for &(op, calls, bytes, ns) in all {
            work[Activity::of(op)] += Spent { calls, ns: calls * ns };
            if op.moves_data() {
                let moved = if op == Op::Read { &mut work.read } else { &mut work.written };
                moved.bytes += calls * bytes;
                moved.sizes[REQUEST_BOUNDS.partition_point(|&most| most < bytes)] += calls;
                moved.sequential += calls;
            }
        }
        let rows = &mut self.rows;
        let file = row(&mut rows.files, |it| it.path == path, |it| it.path = path.into());
        let is_new = file.first_us.is_none();
        *file = FileRow {
            mount: Some(0),
            size_bytes: file.size_bytes.max(work.read.bytes).max(work.written.bytes),
            first_us: file.first_us.or(Some(first_us)),
            last_us: Some(self.header.end_us),
            ..file.clone()
        };
        file.work += &work;
        file.ranks.extend(rank);
        file.ranks.sort_unstable();
        file.ranks.dedup();
        file.phases.push((self.marks.last().map_or(0, |mark| mark.phase), work.ns()));
        file.programs.push((program.into(), work.ns()));

        let parent = &path[..path.rfind('/').unwrap_or(0).max(1)];
        let new = |it: &mut FolderRow| (it.path, it.mount) = (parent.into(), Some(0));
        let folder = row(&mut rows.folders, |it| it.path == parent, new);
        folder.work += &work;
        if is_new {
            folder.files += 1;
            folder.sample.push(BuildHasherDefault::<DefaultHasher>::new().hash_one(path) as u32);
            folder.sample.sort_unstable();
            folder.sample.truncate(64);
        }
        let new = |it: &mut ProgramRow| (it.name, it.processes, it.cpu_ns) = (program.into(), 1, 7);
        row(&mut rows.programs, |it| it.name == program, new).work += &work;
        let new = |it: &mut RankRow| (it.rank, it.cpu_ns) = (rank, 7);
        let own = row(&mut rows.ranks, |it| it.rank == rank, new);
        own.work += &work;
        if rank.is_some() {
            let course = own.over_time.get_or_insert_with(|| Course::new(first_us));
            course.add([first_us, self.header.end_us], [work.ns(), work.bytes()]);
        }
    }

    /// Moves the files that are not `wanted` to the rest.
    pub fn list_only(&mut self, wanted: impl Fn(&str) -> bool) {
        let mut rest = FileRow::default();
        self.rows.files.extract_if(.., |it| !wanted(&it.path)).for_each(|it| rest.work += &it.work);
        self.rows.files.push(rest);
    }
}
