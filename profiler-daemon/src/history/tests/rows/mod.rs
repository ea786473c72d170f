//! A record's files, folders, programs and ranks.

mod actors;
mod files;
mod records;

use std::{collections::HashMap, fmt::Debug};

use profiler_records::{
    counts::{Activity, Class, Work},
    record::{
        FileRow, FolderRow,
        path::{parent, upwards},
    },
};

use super::*;
use crate::{
    identity::{Actor, Rank},
    increments::{
        Detail, Effort, RunSerial, Used,
        testing::{call, counted, file},
    },
    sighting::Target,
};

const OWNER: u32 = 7;

/// A node with one job.
struct Bench {
    node: Node,
    job: Arc<Scope>,
    volume: Arc<Volume>,
}

impl Node {
    /// One second with these details, and the increments that they are among.
    fn work(&mut self, details: impl IntoIterator<Item = Detail>) {
        let details = Vec::from_iter(details);
        self.observe(Sample { increments: counted(&details), details, ..sample(self.second, []) });
    }

    fn observe(&mut self, sample: Sample) {
        self.second += 1;
        self.recorder.observe(sample, false);
    }
}

impl Bench {
    fn new() -> Self {
        let node = Node::new();
        Self { job: node.begin(job(1, OWNER)), node, volume: volume("/a") }
    }

    fn call(&self, target: Target, op: Op, bytes: u64, ns: u64) -> Detail {
        call(&self.job, &self.volume, target, op, bytes, ns)
    }

    fn write(&self, path: &str, bytes: u64, ns: u64) -> Detail {
        self.call(file(path), Op::Write, bytes, ns)
    }

    /// Opens it, and writes a byte.
    fn create(&self, target: Target) -> Detail {
        let mut detail = self.call(target.clone(), Op::Create, 0, 900);
        detail.work += &self.call(target, Op::Write, 1, 100).work;
        detail
    }

    fn work(
        &mut self,
        numbers: impl IntoIterator<Item = u64>,
        each: impl Fn(&Self, u64) -> Detail,
    ) {
        for some in Vec::from_iter(numbers).chunks(5000) {
            let details = Vec::from_iter(some.iter().map(|&number| each(self, number)));
            self.node.work(details);
        }
    }

    fn record(&mut self) -> Record {
        checked(self.node.record("1"))
    }
}

/// Calls and time by class, then bytes and errors.
fn figures(work: &Work) -> impl PartialEq + Debug + use<> {
    (Class::ALL.map(|it| work.of_class(it)), work.read.bytes, work.written.bytes, work.errors)
}

fn sum<'a>(all: impl IntoIterator<Item = &'a Work>) -> Work {
    let mut sum = Work::default();
    all.into_iter().for_each(|work| sum += work);
    sum
}

/// Each of its tables must add up to its totals.
#[track_caller]
fn checked(record: Record) -> Record {
    record.check().unwrap();
    let mut totals = Work::default();
    for (key, counters) in &record.totals {
        let op = Op::from_name(key.op.name()).unwrap();
        let spent = &mut totals[Activity::of(op)];
        (spent.calls, spent.ns) = (spent.calls + counters.ops(), spent.ns + counters.ns);
        let moved = if op == Op::Read { &mut totals.read } else { &mut totals.written };
        moved.bytes += counters.bytes();
        totals.errors += counters.errors;
    }
    let rows = &record.rows;
    for table in [
        sum(rows.files.iter().map(|it| &it.work)),
        sum(rows.folders.iter().map(|it| &it.work)),
        sum(rows.programs.iter().map(|it| &it.work)),
        sum(rows.ranks.iter().map(|it| &it.work)),
    ] {
        assert_eq!(figures(&table), figures(&totals));
    }
    record
}

#[track_caller]
fn file_of<'a>(record: &'a Record, path: &str) -> &'a FileRow {
    record.rows.files.iter().find(|it| it.path == path).expect(path)
}

#[track_caller]
fn folder_of<'a>(record: &'a Record, path: &str) -> &'a FolderRow {
    record.rows.folders.iter().find(|it| it.path == path).expect(path)
}

fn paths(record: &Record) -> Vec<&str> {
    let (files, folders) = (record.rows.files.iter(), record.rows.folders.iter());
    let mut all = Vec::from_iter(files.map(|it| &*it.path).chain(folders.map(|it| &*it.path)));
    all.retain(|path| !path.is_empty());
    all.sort();
    all
}

fn by(program: &str, rank: Option<(u32, u8)>) -> Arc<Actor> {
    Actor {
        variables: Default::default(),
        program: program.into(),
        rank: rank.map(|(number, tier)| Rank { number, tier, floor: tier }),
    }
    .into()
}

fn step(job: &Scope, step: &str) -> Arc<Scope> {
    let cgroup = format!("{}/{step}", job.job_cgroup);
    scope(Workload { cgroup, step: step.into(), ..Workload::clone(&job.workload) }, &job.job_cgroup)
}

/// Numbers below a bound, the same for one seed.
fn dice(mut state: u64) -> impl FnMut(u64) -> u64 {
    move |bound| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (state >> 33) % bound
    }
}
