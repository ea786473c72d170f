//! The last minutes, as the live page gets them.

use std::time::Duration;

use profiler_records::{
    counts::Op,
    record::testing::{SECOND, START},
};

use super::Node;
use crate::{
    history::recent::{Gathering, Recent},
    increments::{
        Increment,
        testing::{increment, job, volume},
    },
};

/// Up to the sample that was taken so many seconds before the last.
fn recent(node: &mut Node, seconds_ago: i64, step_seconds: u64) -> Recent {
    let time_us = START + (node.second - seconds_ago) * SECOND + node.ahead.as_micros() as i64;
    let [interval, step] = [1, step_seconds].map(Duration::from_secs);
    let mut gathering = Gathering::new(time_us, interval, step);
    while !gathering.is_done() {
        gathering.add_slice(&mut node.recorder).unwrap();
    }
    gathering.finish()
}

/// A job's bytes, by step.
fn written(recent: &Recent, job_id: &str) -> Vec<(i64, u64)> {
    let row = recent.rows.iter().find(|it| it.workload.job_id == job_id).unwrap();
    row.cells["write"].iter().map(|(&step, [_, bytes, _])| (step, *bytes)).collect()
}

#[test]
fn saved_and_unsaved_calls_count_once_each_in_their_step() {
    let mut node = Node::new();
    let [short, long] = [1, 2].map(|id| node.begin(job(id, 7)));
    (1..=320).for_each(|bytes| node.write(&long, bytes));
    node.write(&short, 5);
    node.end(&short);
    node.ahead = Duration::from_secs(7200);
    node.write(&long, 1000);
    node.write(&long, 2000);

    let recent = recent(&mut node, 1, 1);
    assert_eq!(written(&recent, "1"), [(2, 5)]);
    let older = (3..300).map(|step| (step, 323 - step as u64));
    assert_eq!(written(&recent, "2"), Vec::from_iter([(0, 1000)].into_iter().chain(older)));
    assert!(recent.rows.iter().all(|it| it.has_ended == (it.workload.job_id == "1")));
}

#[test]
fn a_long_point_is_spread_evenly_and_loses_nothing() {
    let mut node = Node::new();
    let own = node.begin(job(1, 7));
    node.pass(50, [increment(&own, &volume("/a"), Op::Write, 1001)]);
    let steps = written(&recent(&mut node, 0, 5), "1");
    assert_eq!((steps.len(), steps.iter().map(|it| it.1).sum::<u64>()), (10, 1001));
}

#[test]
fn a_restart_is_a_gap_and_tells_what_was_stuck_as_it_began() {
    let mut node = Node::new();
    let [freed, hung, locked] = [1, 2, 3].map(|id| node.begin(job(id, 7)));
    let pending = |scope, op| Increment { pending_ns: 9, ..increment(scope, &volume("/a"), op, 1) };
    node.pass(1, [pending(&freed, Op::Write)]);
    node.pass(5, []);
    node.pass(1, [pending(&hung, Op::Write), pending(&locked, Op::Lock)]);
    node.recorder.stop().unwrap();
    node.restart(20);
    node.pass(3, []);

    let Recent { gaps, rows, .. } = recent(&mut node, 0, 1);
    let gaps = Vec::from_iter(gaps.iter().map(|it| (it.start_us, it.end_us, it.is_restart)));
    assert_eq!(gaps, [(23 * SECOND, 3 * SECOND, true)]);
    let stuck = rows.iter().filter(|it| !it.left_stuck.is_empty());
    assert_eq!(Vec::from_iter(stuck.map(|it| &*it.workload.job_id)), ["2"]);
}

#[test]
fn at_a_limit_it_goes_less_far_back_and_is_whole_that_far() {
    let mut node = Node::new();
    let (jobs, mounts) = (Vec::from_iter((1..=2).map(|id| node.begin(job(id, 7)))), 0..200);
    let mounts = Vec::from_iter(mounts.map(|it| volume(&format!("/{it}"))));
    let all =
        jobs.iter().flat_map(|job| mounts.iter().map(|it| increment(job, it, Op::Write, 300)));
    node.pass(300, all);

    let recent = recent(&mut node, 0, 1);
    assert!((30..300).contains(&recent.steps) && recent.rows.len() == 400, "{}", recent.steps);
    assert!(recent.rows.iter().all(|it| it.cells["write"].len() as i64 == recent.steps));
}
