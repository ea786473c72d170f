//! Records made by hand, for the tests of what reads them.

use profiler_common::buckets;

use super::{
    header::{Header, Kind, Node},
    points::{Flow, Key, Point},
    time::Micros,
    whole::{Mark, Mounted, Record},
};
use crate::{
    counts::{Errno, Op, OpCounters, Source, Transfers},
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
        });
        record.workloads.push(Workload { job_id: job.into(), ..Workload::plain("/job") });
        let filesystem = format!("local:{node}:8:1");
        record.mounts.push(Mounted { mount: Mount::new("/scratch", "ext4"), filesystem });
        record
    }

    /// Begins a phase at the record's present end.
    pub fn mark(&mut self, name: &str) {
        let phase = self.phase_named(name);
        self.marks.push(Mark { time_us: self.header.end_us, phase });
    }

    /// Adds a second in which the first workload makes these calls on the first mount.
    pub fn second(&mut self, calls: &[(Op, OpCounters)]) {
        let start_us = self.header.end_us;
        self.header.end_us += SECOND;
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
