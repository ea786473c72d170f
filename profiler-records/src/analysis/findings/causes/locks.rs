//! Waiting for a lock that another process holds. The filesystem is not to blame for that.

use crate::{
    analysis::findings::{
        case::Case,
        claim::Claim,
        clues::Clues,
        finding::{Finding, Kind},
        place::Place,
        scene::{Bar, Scene},
    },
    counts::{
        Activity::{Lock, Sync},
        Errno, Op,
    },
    text::format::{count, duration},
};

/// What a lock takes that nobody holds.
const FREE_SECONDS: f64 = 20e-6;
/// The same where a server keeps the locks.
const ROUND_TRIP_SECONDS: f64 = 2e-3;
/// SQLite locks several times for each commit. Below this mean, or two syncs', that is part of what commits cost.
const DATABASE_SECONDS: f64 = 2e-3;
/// A program that is refused a lock sleeps and tries again, seldom after longer than this.
const RETRY_SECONDS: f64 = 0.1;
const LEAST_REFUSALS: u64 = 10;
/// EAGAIN and EACCES.
const REFUSALS: [Errno; 2] = [Errno(11), Errno(13)];
const ADVICE: &str = "Another process held the lock, perhaps on another node. Hold it only to write, \
    take it less often, or give each process a file of its own.";
const FOR_SQLITE: &str = "SQLite has one writer at a time. Let one process write, keep transactions short, \
    or give each process a database and merge them.";

pub fn find(scene: &mut Scene, clues: &Clues) {
    for ((mount, _), call) in clues.slow_calls.unfinished.iter().filter(|it| it.0.1 == Lock) {
        let mut case = Case { seconds: call.longest, ..Case::default() };
        scene.put(&mut case, mount, &call.spot);
        let age = duration(call.longest);
        let evidence =
            format!("A call was still waiting for a lock on {} after {age}.", case.name());
        scene.tell(case, Bar::None, Finding::new(Kind::LockWaits, evidence, ADVICE));
    }
    let claim = |place: &Place| {
        let free = if place.is_database {
            DATABASE_SECONDS.max(2.0 * place.seconds(Sync) / place.calls(Sync).max(1.0))
        } else if scene.is_local(place) {
            FREE_SECONDS
        } else {
            ROUND_TRIP_SECONDS
        };
        let waited = place.seconds(Lock) - place.calls(Lock) * free;
        let is_refused = place.calls(Lock) > 0.0 && place.work.errors >= LEAST_REFUSALS;
        (waited > 0.0 || is_refused).then(|| Claim::partial().seconds(place, Lock, waited))
    };
    for mut case in scene.cases(|_| (), claim) {
        let (subject, object) = (case.subject(), case.object());
        let refusals = refusals(scene, &case);
        let waiting = case.window.as_ref().map_or(0.0, |it| scene.facts.wall.waiting(it));
        let slept = waiting.min(refusals as f64 * RETRY_SECONDS);
        let evidence = if slept > case.seconds {
            format!(
                "{subject} was refused a lock on {object} {} times, and slept in between.",
                count(refusals as f64)
            )
        } else {
            let waited = duration(case.work[Lock].ns as f64 / 1e9);
            format!(
                "{subject} waited {waited} in all for locks on {object}, in {} calls.",
                case.calls(Lock)
            )
        };
        case.seconds += slept;
        let advice = if case.top.is_database { FOR_SQLITE } else { ADVICE };
        scene.tell(case, Bar::High, Finding::new(Kind::LockWaits, evidence, advice));
    }
}

/// Without a reading of CPU time, sleeping cannot be told from computing.
fn refusals(scene: &Scene, case: &Case) -> u64 {
    let of_op = |op| {
        let errors = scene.counters(case.mount.as_deref(), op).errors_by_number;
        errors.iter().filter(|it| REFUSALS.contains(&it.0)).map(|it| it.1).sum::<u64>()
    };
    let all = (of_op(Op::Lock) + of_op(Op::Fcntl)).min(case.work.errors);
    if all >= LEAST_REFUSALS && scene.facts.total.cpu_ns.is_some() { all } else { 0 }
}
