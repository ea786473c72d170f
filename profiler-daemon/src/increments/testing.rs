//! Increments made by hand, for the tests of their readers.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::{Duration, UNIX_EPOCH},
};

use profiler_records::{
    counts::{Activity, Op, Spent, Work},
    names::{Mount, Workload},
    record::testing::{SECOND, START},
};

use super::{
    detail::Detail,
    sample::{Increment, Sample},
    scope::{Scope, Volume},
};
use crate::{
    calls::{Calls, Counter},
    identity::{Anchor, Filesystem},
    sighting::Target,
    uptime::Uptime,
};

fn serial() -> u64 {
    static LAST: AtomicU64 = AtomicU64::new(100);
    LAST.fetch_add(1, Ordering::Relaxed)
}

pub fn scope(workload: Workload, job_cgroup: &str) -> Arc<Scope> {
    let (anchor, uid) = (Some(Anchor::of_cgroup(&workload.cgroup)), workload.uid.unwrap_or(0));
    let (workload, job_cgroup) = (workload.into(), job_cgroup.into());
    Arc::new(Scope { workload, anchor, job_cgroup, uid, ..Scope::stand_in(serial(), "") })
}

/// A new origin in a user's job, whose cgroup is `/job_ID`.
pub fn job(id: u32, uid: u32) -> Arc<Scope> {
    let cgroup = format!("/job_{id}");
    scope(Workload { job_id: id.to_string(), uid: Some(uid), ..Workload::plain(&cgroup) }, &cgroup)
}

pub fn volume(path: &str) -> Arc<Volume> {
    let filesystem = Filesystem::Shared(format!("lustre:{}", &path[1..]));
    Arc::new(Volume { serial: serial(), mount: Mount::new(path, "lustre").into(), filesystem })
}

/// One call.
pub fn increment(scope: &Arc<Scope>, volume: &Arc<Volume>, op: Op, bytes: u64) -> Increment {
    let (scope, volume, calls) = (scope.clone(), volume.clone(), Calls::writes(1, bytes));
    Increment { scope, volume, op, calls, pending_ns: 0, runs: Box::default() }
}

pub fn file(path: &str) -> Target {
    Target::File(path.into())
}

/// One call of the scope's user.
pub fn call(
    scope: &Arc<Scope>,
    volume: &Arc<Volume>,
    target: Target,
    op: Op,
    bytes: u64,
    ns: u64,
) -> Detail {
    let mut work = Work::default();
    work[Activity::of(op)] = Spent { calls: 1, ns };
    match op {
        Op::Read => work.read.bytes = bytes,
        Op::Write => work.written.bytes = bytes,
        _ => {}
    }
    Detail {
        scope: scope.clone(),
        volume: volume.clone(),
        runs: Box::default(),
        actor: Arc::default(),
        uid: scope.uid,
        target,
        work,
        size_bytes: 0,
        first: Uptime(0),
        last: Uptime(0),
    }
}

/// The increments that these calls are among.
pub fn counted(details: &[Detail]) -> Vec<Increment> {
    let place = |it: &Detail| (it.scope.serial, it.volume.serial, it.runs.clone());
    let mut increments = Vec::new();
    for all in details.chunk_by(|a, b| place(a) == place(b)) {
        let (Detail { scope, volume, runs, .. }, mut work) = (&all[0], Work::default());
        all.iter().for_each(|it| work += &it.work);
        for activity in Activity::ALL.into_iter().filter(|&it| work[it].calls > 0) {
            let op = Op::ALL.into_iter().find(|&op| Activity::of(op) == activity).unwrap();
            let mut calls = Calls::default();
            calls.push(Counter::Latency(0), work[activity].calls);
            calls.push(Counter::Ns, work[activity].ns);
            match op {
                Op::Read => calls.push(Counter::Interface(0), work.read.bytes),
                Op::Write => calls.push(Counter::Interface(0), work.written.bytes),
                _ => {}
            }
            increments.push(Increment {
                calls,
                runs: runs.clone(),
                ..increment(scope, volume, op, 0)
            });
        }
    }
    increments
}

/// The tick that ends one second after this many, on a node that booted at [`START`].
pub fn sample(second: i64, increments: impl IntoIterator<Item = Increment>) -> Sample {
    let [start, end] = [second, second + 1].map(|it| Uptime(it * SECOND));
    Sample {
        time: UNIX_EPOCH + Duration::from_micros((START + end.0) as u64),
        increments: increments.into_iter().collect(),
        ..Sample::new(start, end, Duration::from_secs(1), "fentry")
    }
}
