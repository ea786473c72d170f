//! The recorder with samples made by hand, on a node whose cgroups are plain folders.

mod recent;
mod rows;

use std::{fs, path::PathBuf, sync::Arc, time::Duration};

use profiler_records::{
    counts::Op,
    names::{OVERFLOW, Workload},
    record::{Filter, Kind, Lack, Record, Summary, testing::SECOND},
};
use tempfile::TempDir;

use super::{
    caller::{Process, Whereabouts},
    live::MOST_POINTS,
    marks::Wish,
    recorder::Recorder,
    settings::{Settings, Storage},
};
use crate::{
    gauges::Cgroups,
    identity::Elders,
    increments::{
        Increment, Sample, Scope, Volume,
        testing::{increment, job, sample, scope, volume},
    },
    uptime::Uptime,
};

const DAY: Duration = Duration::from_secs(86_400);

struct Node {
    recorder: Recorder,
    /// Since the boot. It is ahead of the real clock, so that whatever is found gone has been for long.
    second: i64,
    /// How far the wall clock is ahead.
    ahead: Duration,
    budget_bytes: usize,
    root: TempDir,
}

impl Node {
    fn new() -> Self {
        Self::within(64 << 20)
    }

    fn within(budget_bytes: usize) -> Self {
        let root = tempfile::tempdir().unwrap();
        for (path, text) in [
            ("proc/self/mountinfo", "1 1 0:1 / /cg rw - cgroup2 none rw\n"),
            ("proc/self/cgroup", "0::/\n"),
            ("cg/cgroup.procs", ""),
        ] {
            fs::create_dir_all(root.path().join(path).parent().unwrap()).unwrap();
            fs::write(root.path().join(path), text).unwrap();
        }
        let (recorder, second) =
            (Recorder::new(Settings::default()), Uptime::now().0 / SECOND + 3600);
        let mut node = Self { recorder, second, ahead: Duration::ZERO, budget_bytes, root };
        node.restart(0);
        node
    }

    /// As after SIGKILL.
    fn restart(&mut self, seconds_down: i64) {
        let storage = Storage {
            spare_folder: None,
            is_sent: false,
            folder: self.root.path().join("state"),
            max_age: 90 * DAY,
            max_bytes: 64 << 20,
        };
        let settings = Settings { storage: Some(storage), node: "n".into(), ..Settings::default() };
        self.recorder =
            Recorder::within(settings, Cgroups::under(self.root.path()), self.budget_bytes);
        self.second += seconds_down;
        let first = sample(self.second - 1, []);
        let (start, time) = (first.end, first.time + self.ahead);
        self.recorder
            .observe(Sample { start, time, elders: Some(Elders::default()), ..first }, false);
    }

    fn sql(&self, statements: &str) {
        let history = rusqlite::Connection::open(self.root.path().join("state/history.db"));
        history.unwrap().execute_batch(statements).unwrap();
    }

    fn cgroup(&self, scope: &Scope) -> PathBuf {
        self.root.path().join("cg").join(&scope.workload.cgroup[1..])
    }

    fn begin(&self, scope: Arc<Scope>) -> Arc<Scope> {
        fs::create_dir_all(self.cgroup(&scope)).unwrap();
        scope
    }

    fn end(&mut self, scope: &Scope) {
        fs::remove_dir_all(self.cgroup(scope)).unwrap();
        self.pass(1, []);
    }

    /// One sample of this many seconds.
    fn pass(&mut self, seconds: i64, increments: impl IntoIterator<Item = Increment>) {
        let start = Uptime(self.second * SECOND);
        self.second += seconds;
        let last = sample(self.second - 1, increments);
        self.recorder.observe(Sample { start, time: last.time + self.ahead, ..last }, false);
    }

    fn write(&mut self, scope: &Arc<Scope>, bytes: u64) {
        self.pass(1, [increment(scope, &volume("/a"), Op::Write, bytes)]);
    }

    fn wish(&self, scope: &Scope, name: &str) -> Wish {
        let process = Process { pid: 0, uid: scope.uid };
        let place =
            Whereabouts { process, cgroups: vec![scope.workload.cgroup.clone()], namespace: None };
        Wish { place, name: name.into(), time: Uptime(self.second * SECOND) }
    }

    fn mark(&mut self, scope: &Scope, name: &str) -> bool {
        self.recorder.mark(self.wish(scope, name)).is_ok()
    }

    fn jobs(&mut self) -> Vec<Summary> {
        self.recorder.list(&Filter::default()).jobs
    }

    /// Each job's name, bytes written, and whether it is complete.
    fn listed(&mut self) -> Vec<String> {
        let line =
            |it: Summary| format!("{} {} {}", it.header.name, it.totals.write_bytes, it.complete);
        self.jobs().into_iter().map(line).collect()
    }

    fn record(&mut self, name: &str) -> Record {
        let id = self.recorder.list(&Filter::named(name)).jobs.pop().unwrap().header.id;
        self.recorder.load(&id, None).unwrap()
    }
}

/// The bytes of each phase, which must be the same by the totals and by the points.
fn bytes(record: &Record) -> Vec<(&str, u64)> {
    record.check().unwrap();
    let mut sums = vec![[0; 2]; record.phases.len()];
    record.totals.iter().for_each(|(key, it)| sums[key.phase as usize][0] += it.bytes());
    let flows = record.points.iter().flat_map(|it| &it.flows);
    flows.for_each(|flow| sums[flow.key.phase as usize][1] += flow.bytes);
    assert!(sums.iter().all(|[totals, flows]| totals == flows));
    record.phases.iter().map(String::as_str).zip(sums.iter().map(|it| it[0])).collect()
}

fn seconds(record: &Record) -> i64 {
    (record.header.end_us - record.header.start_us) / SECOND
}

#[test]
fn a_job_of_35_days_stays_small_and_loses_no_byte_of_any_phase() {
    let mut node = Node::new();
    let (job, volume, mut expected) = (node.begin(job(1, 7)), volume("/a"), [0; 2]);
    for turn in 0..35 * 24 * 4 {
        let phase = turn as usize / 1001 % 2;
        node.mark(&job, ["even", "odd"][phase]);
        node.pass(900, [increment(&job, &volume, Op::Write, turn)]);
        expected[phase] += turn;
    }

    let record = node.record("1");
    assert_eq!((seconds(&record), record.is_complete()), (35 * 86_400, true));
    assert!((MOST_POINTS / 2..=MOST_POINTS).contains(&record.points.len()));
    assert_eq!(bytes(&record), [("", 0), ("even", expected[0]), ("odd", expected[1])]);
}

#[test]
fn the_steps_of_a_job_past_the_limit_count_under_overflow_and_it_says_so() {
    let (mut node, volume) = (Node::new(), volume("/a"));
    let whole = node.begin(job(1, 7));
    let step = |step| {
        let workload =
            Workload { cgroup: format!("/job_1/{step}"), ..Workload::clone(&whole.workload) };
        increment(&scope(workload, "/job_1"), &volume, Op::Write, 10)
    };
    node.pass(1, (0..1500).map(step));

    let record = node.record("1");
    assert_eq!((record.workloads.len(), &*record.workloads[1024].cgroup), (1025, OVERFLOW));
    assert_eq!((bytes(&record), record.losses[0].what), (vec![("", 15_000)], Lack::Workloads));
}

#[test]
fn jobs_that_begin_within_one_sample_are_listed_by_number() {
    let (mut node, volume) = (Node::new(), volume("/a"));
    let jobs = [100, 9, 12, 8, 10, 99, 11].map(|id| node.begin(job(id, 7)));
    node.pass(1, jobs.iter().map(|job| increment(job, &volume, Op::Write, 1)));
    jobs[..3].iter().for_each(|job| node.end(job));

    let names = Vec::from_iter(node.jobs().into_iter().map(|it| it.header.name));
    assert_eq!(names, ["8", "9", "10", "11", "12", "99", "100"]);
}

#[test]
fn a_crash_costs_only_what_the_outage_touched_and_each_such_job_says_so() {
    let mut node = Node::new();
    let [before, during, across] = [1, 2, 3].map(|id| node.begin(job(id, 7)));
    [&during, &across].into_iter().for_each(|job| node.write(job, 10));
    node.pass(10, []);
    node.write(&before, 5);
    node.end(&before);
    fs::remove_dir(node.cgroup(&during)).unwrap();

    node.restart(2);
    node.write(&across, 1);

    assert_eq!(node.listed(), ["2 10 false", "3 11 false", "1 5 true"]);
    assert_eq!(
        Vec::from_iter(node.jobs().iter().map(|it| it.header.running)),
        [false, true, false]
    );
    let outages = node.recorder.list(&Filter::default()).outages;
    assert_eq!(
        Vec::from_iter(outages.iter().map(|it| (it.end_us - it.start_us) / SECOND)),
        [2 + 2]
    );
    let later = Filter { since_us: Some(outages[0].end_us + 1), ..Filter::default() };
    assert_eq!(node.recorder.list(&later).outages, []);
}

#[test]
fn a_job_that_is_between_steps_during_an_outage_says_so_however_long_it_pauses() {
    for (pause, expected) in [(1, &["1 11 false"][..]), (1000, &["1 10 true", "1 1 false"])] {
        let mut node = Node::new();
        let first = node.begin(job(1, 7));
        node.write(&first, 10);
        node.end(&first);
        node.restart(2);
        node.pass(pause, []);
        node.write(&node.begin(job(1, 7)), 1);
        assert_eq!(node.listed(), expected);
    }
}

#[test]
fn a_job_that_came_back_is_not_left_looking_finished_by_a_crash() {
    let mut node = Node::new();
    let first = node.begin(job(1, 7));
    node.write(&first, 10);
    node.end(&first);
    node.write(&node.begin(job(1, 7)), 1);
    node.restart(2);
    assert_eq!(node.listed(), ["1 11 false"]);
}

#[test]
fn a_wrong_clock_expires_nothing_and_stretches_nothing_while_real_time_does_expire() {
    let mut node = Node::new();
    let [short, long] = [1, 2].map(|id| node.begin(job(id, 7)));
    node.write(&short, 5);
    node.end(&short);
    node.write(&long, 5);

    node.ahead = 100 * DAY;
    node.pass(11, []);
    node.restart(2);
    node.write(&long, 5);
    node.end(&long);
    assert_eq!(node.listed(), ["1 5 true", "2 10 false"]);
    assert_eq!(seconds(&node.record("2")), 1 + 11 + 2 + 1);

    node.ahead = Duration::ZERO;
    node.pass(90 * 86_400 - 10, []);
    assert_eq!(node.listed(), ["2 10 false"]);
}

#[test]
fn a_reboot_ends_what_ran_and_ages_nothing() {
    let mut node = Node::new();
    let job = node.begin(job(1, 7));
    node.write(&job, 5);
    node.pass(10, []);
    node.sql("UPDATE progress SET boot = 'an earlier one'");
    node.ahead = 100 * DAY;

    node.restart(0);
    node.write(&job, 1);

    assert_eq!(node.listed(), ["1 5 false", "1 1 false"]);
    let first = node.jobs().remove(0).header;
    assert_eq!((first.running, (first.end_us - first.start_us) / SECOND), (false, 11));
    assert!(node.recorder.list(&Filter::default()).outages[0].cause.contains("node was down"));
}

#[test]
fn a_bad_record_costs_a_restart_that_record_alone() {
    let mut node = Node::new();
    let jobs = [1, 2, 3].map(|id| node.begin(job(id, 7)));
    jobs.iter().for_each(|job| node.write(job, 5));
    node.pass(10, []);
    node.sql("UPDATE points SET flows = '[[' WHERE record = 1; UPDATE records SET tags = '' WHERE record = 2");

    node.restart(1);
    node.write(&jobs[2], 1);

    assert_eq!(node.listed(), ["1 5 false", "3 6 false"]);
    let listing = node.recorder.list(&Filter::default());
    assert_eq!((&*listing.damaged[0].job, listing.jobs[0].header.running), ("2", false));
    let refusal = node.recorder.load(&listing.jobs[0].header.id, None).unwrap_err().to_string();
    assert!(refusal.starts_with("the record of 1 on n"), "{refusal}");
}

#[test]
fn a_damaged_file_keeps_what_can_be_read_and_running_jobs_their_totals() {
    let mut node = Node::new();
    let [finished, running] = [1, 2].map(|id| node.begin(job(id, 7)));
    node.write(&finished, 5);
    node.end(&finished);
    (0..15).for_each(|_| node.write(&running, 100));
    node.sql("DELETE FROM points WHERE record = 2; DROP TABLE progress");

    (0..25).for_each(|_| node.write(&running, 1));

    assert_eq!(node.listed(), ["1 5 true", "2 1525 false"]);
    let record = node.record("2");
    assert_eq!((bytes(&record), record.losses[0].what), (vec![("", 1525)], Lack::Timeline));
    assert!(node.recorder.list(&Filter::default()).outages[0].cause.contains("damaged"));
}

#[test]
fn memory_is_taken_from_the_user_who_holds_most_and_no_total_is() {
    let (mut node, volumes) = (Node::within(1 << 20), ["/a", "/b", "/c", "/d"].map(volume));
    let (modest, greedy) = (node.begin(job(0, 7)), [1, 2, 3].map(|id| node.begin(job(id, 8))));
    let writes = |job: &Arc<Scope>| {
        volumes.each_ref().map(|volume: &Arc<Volume>| increment(job, volume, Op::Write, 1))
    };
    for step in 0..250 {
        node.mark(&modest, &(step / 25).to_string());
        greedy.iter().for_each(|job| assert!(node.mark(job, &step.to_string())));
        node.pass(1, [&modest].into_iter().chain(&greedy).flat_map(writes));
        assert!(node.recorder.weight() <= 1 << 20);
    }
    assert_eq!(node.listed(), ["0 1000 true", "1 1000 false", "2 1000 false", "3 1000 false"]);
    let record = node.record("1");
    assert!(
        bytes(&record).iter().all(|&(name, bytes)| [0, 4].contains(&bytes) || name == OVERFLOW)
    );
}

#[test]
fn a_flood_of_cgroups_is_saved_early_and_if_the_disk_fails_too_is_declared_lost() {
    let (mut node, volume) = (Node::within(1 << 20), volume("/a"));
    let flood = |node: &mut Node, first: u32| {
        let jobs = Vec::from_iter((first..first + 500).map(|id| node.begin(job(id, 8))));
        node.pass(1, jobs.iter().map(|job| increment(job, &volume, Op::Write, 1)));
        assert!(node.recorder.weight() <= 1 << 20);
    };
    let modest = node.begin(job(0, 7));
    node.write(&modest, 1);
    flood(&mut node, 1);
    assert_eq!(node.jobs().iter().filter(|it| it.totals.writes == 1 && it.complete).count(), 501);

    let other_writer =
        rusqlite::Connection::open(node.root.path().join("state/history.db")).unwrap();
    other_writer.execute_batch("BEGIN IMMEDIATE").unwrap();
    flood(&mut node, 501);
    drop(other_writer);
    node.pass(10, []);
    let listing = node.recorder.list(&Filter::default());
    assert!(listing.jobs[0].header.running && listing.jobs.len() < 1001);
    assert!(listing.outages[0].cause.contains("no room"));
}

#[test]
fn the_calls_after_a_mark_that_is_refused_or_unheard_are_not_in_the_phase_before() {
    let mut node = Node::new();
    let job = node.begin(job(1, 7));
    node.mark(&job, "heard");
    node.write(&job, 1);
    node.recorder.miss(&node.wish(&job, "heard"));
    assert!(node.record("1").is_complete(), "another rank has set it");

    node.recorder.miss(&node.wish(&job, "unheard"));
    node.write(&job, 20);
    node.mark(&job, "again");
    node.write(&job, 300);

    let record = node.record("1");
    assert_eq!(bytes(&record), [("", 0), ("heard", 1), (OVERFLOW, 20), ("again", 300)]);
    assert_eq!(
        (record.losses[0].what, record.losses[0].since_us - record.header.start_us),
        (Lack::Phases, SECOND)
    );
    assert_eq!((0..9000).filter(|name| node.mark(&job, &name.to_string())).count(), 8192 - 3);
}

#[test]
fn calls_that_could_not_be_named_show_in_every_record_of_that_time() {
    let mut node = Node::new();
    let [earlier, present] = [1, 2].map(|id| node.begin(job(id, 7)));
    [&earlier, &present].into_iter().for_each(|job| node.write(job, 5));
    node.end(&earlier);

    node.write(&Scope::stand_in(1, OVERFLOW).into(), 9);

    assert_eq!(node.listed(), ["1 5 true", "2 5 false"]);
    assert_eq!(bytes(&node.record(OVERFLOW)), [("", 9)]);
    assert_eq!(node.recorder.list(&Filter::default()).outages.len(), 1);
}

#[test]
fn services_and_sessions_have_records_of_eight_hours_that_name_their_filesystems() {
    let (mut node, volume) = (Node::new(), volume("/scratch"));
    let unit = |unit: &str, uid| Workload {
        unit: unit.into(),
        uid,
        ..Workload::plain(format!("/{unit}"))
    };
    let all =
        [unit("cron.service", None), unit("session-4.scope", Some(7)), Workload::plain("/own")];
    let all = all.map(|workload| node.begin(scope(workload, "")));
    (0..9).for_each(|_| node.pass(3600, all.iter().map(|it| increment(it, &volume, Op::Write, 1))));

    assert_eq!(node.jobs(), []);
    let found = node.recorder.list(&Filter::every_kind()).jobs;
    let mut found = Vec::from_iter(found.iter().map(|it| (it.header.kind, it.totals.writes)));
    found.sort();
    assert_eq!(found, Kind::BACKGROUND.map(|kind| [(kind, 1), (kind, 8)]).concat());
    assert_eq!(node.record("cron.service").mounts[0].filesystem, "lustre:scratch");
}
