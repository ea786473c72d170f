//! Records with load, made by hand.

use super::spans::SECOND;
use crate::{
    counts::{Activity, Op, Source, Spent, Work},
    names::Mount,
    record::{
        Micros, Mounted, Record,
        load::{Counted, Demand, USUAL_WAIT_NS, Writer},
        testing::{Calls, START, calls},
    },
};

pub const SHARED: &str = "lustre:scratch";
pub const MS: u64 = 1_000_000;

/// Twenty small syncs of this time each, or as many as fit in a second.
pub fn syncs(ms: u64) -> Vec<Calls> {
    let count = (1000 / ms).clamp(1, 20);
    vec![(Op::Write, count, 4096, 5000), (Op::Fsync, count, 0, ms * MS)]
}

/// So many MiB in a second, which wait for storage.
pub fn stream(mib: u64) -> Vec<Calls> {
    vec![(Op::Write, mib, 1 << 20, 1000 * MS / mib)]
}

pub fn cached_opens() -> Vec<Calls> {
    vec![(Op::Open, 200_000, 0, 2000), (Op::Close, 200_000, 0, 500)]
}

/// A job on the shared `/scratch`, whose calls are in `/scratch/JOB`.
pub struct Script {
    pub record: Record,
    writer: Writer,
    /// The length of a sample, in seconds.
    step: u64,
}

impl Script {
    /// It starts so many seconds after [`START`].
    pub fn new(job: &str, node: &str, start: i64) -> Self {
        let mut record = Record::of_job(job, node);
        record.mounts =
            vec![Mounted { mount: Mount::new("/scratch", "lustre"), filesystem: SHARED.into() }];
        let header = &mut record.header;
        (header.start_us, header.end_us, header.wait_ns) =
            (START + start * SECOND, START + start * SECOND, USUAL_WAIT_NS);
        Self { record, writer: Writer::default(), step: 1 }
    }

    pub fn in_steps_of(self, seconds: u64) -> Self {
        Self { step: seconds, ..self }
    }

    /// It makes these calls in each of so many seconds. Slow reads come from storage.
    pub fn then(self, seconds: u64, each_second: &[Calls]) -> Self {
        self.add(seconds, each_second, |_| 0)
    }

    /// One call takes so many seconds.
    pub fn hangs(self, seconds: u64, op: Op) -> Self {
        self.add(seconds - 1, &[(op, 0, 0, 0)], |passed| passed * 1000 * MS)
            .then(1, &[(op, 1, 0, seconds * 1000 * MS)])
    }

    fn add(mut self, seconds: u64, each_second: &[Calls], pending_ns: impl Fn(u64) -> u64) -> Self {
        let (folder, step) = (format!("/scratch/{}", self.record.header.name), self.step);
        for passed in (step..=seconds).step_by(step as usize) {
            let (start_us, mut all) = (self.record.header.end_us, Vec::new());
            for &(op, count, bytes, ns) in each_second {
                let mut counters = calls(op, count * step, bytes, ns);
                if let Some(it) =
                    counters.transfers.as_mut().filter(|_| op == Op::Read && ns > 50_000)
                {
                    it.by_source.swap(Source::Cache as usize, Source::Storage as usize);
                }
                let counted =
                    Counted { pending_ns: pending_ns(passed), ..Counted::from(&counters) };
                Demand::of(op, &counted, USUAL_WAIT_NS).inspect(|it| self.writer.add(0, it));
                let mut work = Work {
                    fetched_bytes: counted.by_source[Source::Storage as usize],
                    ..Work::default()
                };
                work[Activity::of(op)] = Spent { calls: count * step, ns: counted.ns };
                work.written.bytes = if op == Op::Write { counted.bytes } else { 0 };
                self.writer.locate(0, Some(&folder), &work, 0, USUAL_WAIT_NS);
                all.push((op, counters));
            }
            self.record.lasting(step as Micros * SECOND, &all);
            let Record { header, load, .. } = &mut self.record;
            self.writer.close(load, start_us..header.end_us, header.start_us);
        }
        self
    }

    pub fn end(self) -> Record {
        self.record
    }
}

/// From second 60 to 90, job 2 of user 1002 writes 500 MiB/s, and job 1's syncs go from 10 ms to 200.
/// Job 3 opens a cached file all that time.
pub fn hog_victim_and_bystander() -> [Record; 3] {
    let victim = Script::new("1", "n1", 0)
        .then(60, &syncs(10))
        .then(30, &syncs(200))
        .then(30, &syncs(10))
        .end();
    let mut hog = Script::new("2", "n2", 60).then(30, &stream(500)).end();
    (hog.header.uid, hog.header.user) = (Some(1002), "hog".into());
    [victim, hog, Script::new("3", "n1", 60).then(30, &cached_opens()).end()]
}
