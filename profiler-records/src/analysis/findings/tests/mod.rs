//! Each finding, beside the healthy pattern that is nearest to it.

mod bursts;
mod files;
mod parallel;
mod troubles;
mod verdicts;

use super::{Finding, Kind, Kind::*};
use crate::{
    analysis::{Analysis, Report},
    counts::{Activity, Op, Op::*, OpCounters, Source, Work},
    record::{
        Point, ProgramRow, Record, Rows, Usage,
        testing::{Calls, SECOND},
        usage::CPU_NS,
    },
};

const KIB: u64 = 1 << 10;
const MIB: u64 = 1 << 20;
const US: u64 = 1000;
const MS: u64 = 1000 * US;

/// A job in the making, whose points can be of any length.
#[derive(Clone)]
struct Job(Record);

impl Job {
    fn new() -> Self {
        Self(Record::of_job("1", "a"))
    }

    fn on(mut self, node: &str) -> Self {
        self.0.header.node.name = node.into();
        self
    }

    fn on_nfs(mut self) -> Self {
        self.0.mounts[0].mount = crate::names::Mount::new("/scratch", "nfs");
        self
    }

    /// A program makes these calls on a file, in the point that is open.
    fn by(mut self, who: (&str, Option<u32>), path: &str, all: &[Calls]) -> Self {
        let end_us = self.0.header.end_us;
        self.0.use_file(path, who, all);
        self.0.header.end_us = end_us;
        let point = self.0.points.pop().unwrap();
        match self.0.points.last_mut().filter(|it| it.start_us == end_us) {
            Some(open) => open.absorb(point),
            None => self.0.points.push(point),
        }
        self
    }

    fn uses(self, path: &str, all: &[Calls]) -> Self {
        self.by(("app", None), path, all)
    }

    /// Ends the point after so many seconds, in which the last program took this CPU time.
    fn lasts(mut self, seconds: f64, cpu_seconds: f64) -> Self {
        let record = &mut self.0;
        let (start_us, cpu_ns) = (record.header.end_us, (cpu_seconds * 1e9) as u64);
        let end_us = start_us + (seconds * 1e6) as i64;
        let mut point = record.points.pop_if(|it| it.start_us == start_us).unwrap_or_default();
        point.add_usage(Usage::default().with(CPU_NS, Some(cpu_ns)));
        record.points.push(Point { start_us, end_us, ..point });
        record.header.end_us = end_us;
        for file in record.rows.files.iter_mut().filter(|it| it.last_us == Some(start_us + SECOND))
        {
            file.last_us = Some(end_us);
        }
        record.rows.programs.last_mut().into_iter().for_each(|it| it.cpu_ns += cpu_ns);
        self
    }

    fn mark(mut self, phase: &str) -> Self {
        self.0.mark(phase);
        self
    }

    fn holding(mut self, path: &str, size_bytes: u64) -> Self {
        self.0.rows.files.iter_mut().find(|it| it.path == path).unwrap().size_bytes = size_bytes;
        self
    }

    fn program(mut self, change: impl FnOnce(&mut ProgramRow)) -> Self {
        change(self.0.rows.programs.last_mut().unwrap());
        self
    }

    /// Changes the calls of every row.
    fn rows(mut self, change: impl Fn(&mut Work)) -> Self {
        let Rows { files, folders, programs, ranks } = &mut self.0.rows;
        files.iter_mut().for_each(|it| change(&mut it.work));
        folders.iter_mut().for_each(|it| change(&mut it.work));
        programs.iter_mut().for_each(|it| change(&mut it.work));
        ranks.iter_mut().for_each(|it| change(&mut it.work));
        self
    }

    fn totals(mut self, op: Op, change: impl Fn(&mut OpCounters)) -> Self {
        self.0.totals.iter_mut().filter(|it| it.0.op == op).for_each(|it| change(it.1));
        self
    }

    /// All that has been read came from storage.
    fn cold(self) -> Self {
        self.rows(|it| it.fetched_bytes = it.read.bytes).totals(Read, |it| {
            let by_source = &mut it.transfers.as_mut().unwrap().by_source;
            by_source.swap(Source::Cache as usize, Source::Storage as usize);
        })
    }

    /// So many calls of one operation failed with this error, in every row.
    fn failing(mut self, op: Op, errno: u16, count: u64) -> Self {
        let errno = crate::counts::Errno(errno);
        let flows = self.0.points.iter_mut().flat_map(|it| &mut it.flows);
        flows.filter(|it| it.key.op == op).for_each(|it| it.errors += count);
        let rows = self.rows(|it| {
            if it[Activity::of(op)].calls > 0 {
                it.errors += count;
                it.failed_lookups += if errno.0 == 2 { count } else { 0 };
                it.grave_error = errno.is_grave().then_some(errno);
            }
        });
        rows.totals(op, |it| {
            it.errors += count;
            it.errors_by_number.add(errno, count);
        })
    }

    /// As a job of format 1 has it.
    fn old(mut self) -> Self {
        self.0.rows = Rows::default();
        self.0.totals.values_mut().for_each(|it| it.errors_by_number = Default::default());
        self
    }

    fn report(&self) -> Report {
        report(std::slice::from_ref(self))
    }

    fn kinds(&self) -> Vec<Kind> {
        self.report().findings.iter().map(|it| it.kind).collect()
    }

    /// Its only finding, which must be of this kind and claim about so many seconds.
    #[track_caller]
    fn has(&self, kind: Kind, seconds: f64) -> Finding {
        only(self.report(), kind, seconds)
    }
}

#[track_caller]
fn only(mut report: Report, kind: Kind, seconds: f64) -> Finding {
    let found = &report.findings;
    let is_near = |it: &Finding| (it.seconds - seconds).abs() <= 0.2 * seconds + 0.01;
    assert!(found.len() == 1 && found[0].kind == kind && is_near(&found[0]), "{found:#?}");
    report.findings.remove(0)
}

/// No report may claim more time than there was.
fn report(nodes: &[Job]) -> Report {
    let others = Vec::from_iter(nodes[1..].iter().map(|it| &it.0.header));
    let mut analysis = Analysis::new(&nodes[0].0.header, &others);
    nodes.iter().for_each(|it| analysis.add(&it.0));
    let report = analysis.finish(Vec::new());
    assert!(
        report.findings.iter().map(|it| it.share).sum::<f64>() <= 1.000_001,
        "{:#?}",
        report.findings
    );
    assert!(report.findings.is_sorted_by(|a, b| a.seconds >= b.seconds));
    report
}

fn name(text: &Option<String>) -> &str {
    text.as_deref().unwrap_or("-")
}

/// Each of so many files in ten folders gets these calls, and a record lists 200 of them.
fn tree(root: &str, (program, ending): (&str, &str), files: u64, each: &[Calls]) -> Job {
    let path = |at| format!("{root}/c{}/{at:05}.{ending}", at % 10);
    let mut job = (0..files).fold(Job::new(), |job, at| job.by((program, None), &path(at), each));
    job.0.list_only(|it| it.rsplit('/').next() < Some("00200"));
    job
}
