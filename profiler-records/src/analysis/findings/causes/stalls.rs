//! Calls that the filesystem held up for seconds, or still holds.

use std::collections::BTreeMap;

use crate::{
    analysis::{
        findings::{
            case::Case,
            claim::Claim,
            clues::{Clues, Slow},
            finding::{Finding, Kind},
            place::Place,
            scene::{Bar, Scene},
        },
        wall::on_cpu_seconds,
    },
    counts::{
        Activity::{self, Lock},
        Op,
    },
    text::format::{count, duration},
};

/// A call that took so long is a hang, and is shown even in a job of days.
const HANG_SECONDS: f64 = 4.0;
/// With so many syncs, a few slow ones are part of what syncing costs.
const MANY_SYNCS: u64 = 20;
const ADVICE: &str = "The filesystem was slow or hung: give its operators the mount and the time. \
    Until it is mended, use another, such as a local disk.";

pub fn find(scene: &mut Scene, clues: &Clues) {
    let slow = &clues.slow_calls;
    for (mount, each) in by_mount(slow.unfinished.iter().filter(|it| it.0.1 != Lock)) {
        let Some(all) = sum(&each) else { continue };
        let mut case = Case { seconds: all.longest, ..Case::default() };
        scene.put(&mut case, mount, &all.spot);
        let (op, age) = (all.op.name(), duration(all.longest));
        let evidence = format!("A call of {op} on {} had not returned after {age}.", case.name());
        scene.tell(
            case,
            Bar::None,
            Finding::new(Kind::Stalls, evidence, ADVICE).titled("A call hangs"),
        );
    }

    let is_of_syncing = |mount, it: &Slow| {
        it.op == Op::Fsync
            && it.longest < HANG_SECONDS
            && scene.counters(Some(mount), Op::Fsync).ops() >= MANY_SYNCS
    };
    for (mount, each) in by_mount(slow.finished.iter().filter(|it| !is_of_syncing(&it.0.0, it.1))) {
        let Some(all) = sum(&each) else { continue };
        let is_told =
            |it: &Finding| it.kind == Kind::SlowFilesystem && it.mount.as_deref() == Some(mount);
        let delays = clues.setbacks.0.get(mount).filter(|_| scene.found.iter().any(is_told));
        if delays
            .is_some_and(|it| it.windows.iter().map(|it| it.1).sum::<f64>() >= all.seconds / 2.0)
        {
            continue;
        }
        let claims = each.iter().flat_map(|&(activity, it)| claims(scene, mount, activity, it));
        let mut case = scene.case(claims.collect());
        let cost = |&(activity, it): &(_, &Slow)| {
            it.seconds * scene.facts.wall.pace(Some(activity), &it.spot.window)
        };
        case.seconds = each.iter().map(cost).sum();
        scene.put(&mut case, mount, &all.spot);
        let evidence = format!(
            "{} had {} of over a second, the longest of {} or more. The worst were of {} on {}.",
            case.subject(),
            if all.calls == 1 {
                "a call".into()
            } else {
                format!("{} calls", count(all.calls as f64))
            },
            duration(all.longest),
            all.op.name(),
            case.object(),
        );
        let bar = if all.longest >= HANG_SECONDS { Bar::None } else { Bar::Usual };
        scene.tell(case, bar, Finding::new(Kind::Stalls, evidence, ADVICE));
    }
}

fn by_mount<'a>(
    all: impl Iterator<Item = (&'a (String, Activity), &'a Slow)>,
) -> BTreeMap<&'a str, Vec<(Activity, &'a Slow)>> {
    let mut mounts = BTreeMap::<_, Vec<_>>::new();
    all.for_each(|((mount, activity), slow)| {
        mounts.entry(&**mount).or_default().push((*activity, slow))
    });
    mounts
}

fn sum(each: &[(Activity, &Slow)]) -> Option<Slow> {
    let mut all = each.first()?.1.clone();
    each[1..].iter().for_each(|it| all.absorb(it.1));
    Some(all)
}

/// Places keep no histogram, so the time is taken from those whose calls were slowest for their bytes.
fn claims(scene: &Scene, mount: &str, activity: Activity, slow: &Slow) -> Vec<(usize, Claim)> {
    let could_be = |it: &Place| it.mount.as_deref() == Some(mount) && it.seconds(activity) >= 1.0;
    let slowness = |it: &Place| {
        it.seconds(activity) / on_cpu_seconds(it.work[activity].calls.max(1), it.work.bytes(), 0)
    };
    let mut places = Vec::from_iter(scene.places.iter().enumerate().filter(|it| could_be(it.1)));
    places.sort_by(|a, b| slowness(b.1).total_cmp(&slowness(a.1)));
    let take = |left: &mut f64, (at, place): (usize, &Place)| {
        let seconds = Some(left.min(place.seconds(activity))).filter(|&it| it > 0.0)?;
        *left -= seconds;
        Some((at, Claim::partial().seconds(place, activity, seconds)))
    };
    places.into_iter().scan(slow.seconds, take).collect()
}
