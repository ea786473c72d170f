//! A record's points and totals, as it is saved again and again.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use profiler_records::{
    counts::{Counters, Op},
    names::{Mount, OVERFLOW, Workload},
    record::{
        Record,
        testing::{START, calls},
    },
    store::Store,
};

use super::live::{Clock, Live, MOST_CELLS, MOST_POINTS};
use crate::snapshot::{Series, SeriesId};

/// A job whose one series the test adds to.
struct Job {
    live: Live,
    series: Arc<Series>,
    now: Instant,
}

fn series(id: u64, cgroup: &str) -> Series {
    Series {
        id: SeriesId(id),
        workload: Arc::new(Workload::plain(cgroup)),
        mount: Arc::new(Mount::new("/scratch", "ext4")),
        counters: Counters::default(),
        pending: Vec::new(),
    }
}

impl Job {
    fn new() -> Self {
        let now = Instant::now();
        let live = Live::new(Record::of_job("1", "a").header, Clock(now, START));
        Self { live, series: Arc::new(series(1, "/job")), now }
    }

    fn write(&mut self, bytes: u64, seconds: u64) {
        let mut next = Series::clone(&self.series);
        *next.counters.entry(Op::Write) += &calls(Op::Write, 1, bytes, 1000);
        let before = std::mem::replace(&mut self.series, Arc::new(next));
        self.live.add(Some(&before), &self.series);
        self.now += Duration::from_secs(seconds);
        self.live.advance(self.now);
    }

    /// As the recorder does.
    fn save(&mut self, store: &Store) {
        let live = &mut self.live;
        live.settle();
        if live.is_too_long(MOST_CELLS, true) {
            live.take_back(store.points(&live.header().id).unwrap());
            live.shorten(MOST_CELLS);
        }
        store.update([(&live.record, &live.sums, live.unsaved.as_ref().unwrap())]).unwrap();
        live.was_saved();
    }
}

/// The bytes of each phase, by the totals and by the points.
fn bytes(record: &Record) -> Vec<(u64, u64)> {
    record.check().unwrap();
    let of = |phase| {
        let totals = record.totals.iter().filter(|(key, _)| key.phase == phase);
        let flows =
            record.points.iter().flat_map(|it| &it.flows).filter(|it| it.key.phase == phase);
        (totals.map(|(_, it)| it.bytes()).sum(), flows.map(|flow| flow.bytes).sum())
    };
    (0..record.phases.len() as u32).map(of).collect()
}

#[test]
fn a_job_of_35_days_stays_small_and_loses_no_byte_of_any_phase() {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::keep(&folder.path().join("history"), 64 << 20).unwrap();
    let (mut job, mut expected) = (Job::new(), [0; 3]);
    for sample in 0..35 * 24 * 12 {
        let phase = (sample / 1001 % 2 + 1) as usize;
        if sample % 1001 == 0 {
            job.live.mark(["even", "odd"][phase - 1]);
        }
        job.write(sample, 300);
        expected[phase] += sample;
        if sample % 10 == 9 {
            job.save(&store);
            assert!(job.live.record.points.len() <= 1, "saved points leave the memory");
        }
    }

    let record = store.load(&job.live.header().id).unwrap().unwrap();
    assert_eq!(record.header.end_us - START, 35 * 86_400_000_000);
    assert!(
        (MOST_POINTS / 2..=MOST_POINTS).contains(&record.points.len()),
        "{}",
        record.points.len()
    );
    assert_eq!(bytes(&record), expected.map(|bytes| (bytes, bytes)));
}

#[test]
fn points_that_were_lost_with_the_file_become_one() {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::keep(&folder.path().join("history"), 64 << 20).unwrap();
    let mut job = Job::new();
    (0..5).for_each(|_| job.write(100, 1));
    job.save(&store);
    job.write(7, 1);

    job.live.take_back(Vec::new());

    let points = job
        .live
        .record
        .points
        .iter()
        .map(|it| ((it.end_us - START) / 1_000_000, it.flows[0].bytes));
    assert_eq!(Vec::from_iter(points), [(5, 500), (6, 7)]);
    assert_eq!(bytes(&job.live.record), [(507, 507)]);
}

#[test]
fn the_steps_of_a_job_past_the_limit_count_under_overflow() {
    let mut job = Job::new();
    for step in 0..1500 {
        let mut step = series(step, &format!("/job/step_{step}"));
        *step.counters.entry(Op::Write) += &calls(Op::Write, 1, 10, 1000);
        job.live.add(None, &Arc::new(step));
    }
    job.live.advance(job.now + Duration::from_secs(1));

    let record = job.live.whole(Vec::new());
    assert_eq!((record.workloads.len(), &*record.workloads[1024].cgroup), (1025, OVERFLOW));
    assert_eq!(bytes(&record), [(15_000, 15_000)]);
}
