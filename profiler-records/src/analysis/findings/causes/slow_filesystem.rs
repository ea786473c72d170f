//! Slow spells of a filesystem, which others or its servers caused.

use crate::{
    analysis::findings::{
        claim::Claim,
        clues::Clues,
        finding::{Finding, Kind},
        place::Place,
        scene::{Bar, Scene},
    },
    counts::Activity,
    record::load::Need,
    text::{format::duration, time::local_span},
};

const ADVICE: &str = "This calls for no change in the job. Its times are not typical, so do not size other \
    jobs by them. The filesystem's operators can find the cause with `iolens blame`.";

fn activities(need: Need) -> &'static [Activity] {
    match need {
        Need::Read => &[Activity::Read, Activity::Fault],
        Need::Write => &[Activity::Write],
        Need::Fsync => &[Activity::Sync],
        Need::Lookup | Need::Change => &[Activity::Open, Activity::Stat, Activity::Metadata],
        Need::Close => &[Activity::Close],
    }
}

pub fn find(scene: &mut Scene, clues: &Clues) {
    for (mount, delays) in &clues.setbacks.0 {
        let is_there = |place: &Place| place.mount.as_ref() == Some(mount);
        // Places keep no times, so each has lost the same share.
        let mut shares = [0.0; Activity::COUNT];
        for (&need, delay) in &delays.by_need {
            let places = scene.places.iter().filter(|it| is_there(it));
            let all: f64 =
                places.flat_map(|it| activities(need).iter().map(|&of| it.seconds(of))).sum();
            activities(need)
                .iter()
                .for_each(|&of| shares[of as usize] += delay.lost_seconds / all.max(1e-9));
        }
        let mut case = scene.one_case(|place| {
            let slowed = Activity::ALL.into_iter().filter(|&it| shares[it as usize] > 0.0);
            is_there(place).then(|| {
                slowed.fold(Claim::partial(), |claim, it| {
                    claim.time(place, &[it], shares[it as usize])
                })
            })
        });
        let spells = delays.spells();
        let by_loss =
            delays.by_need.iter().max_by(|a, b| a.1.lost_seconds.total_cmp(&b.1.lost_seconds));
        let (Some((worst, _)), Some((&need, delay))) =
            (spells.iter().max_by(|a, b| a.1.total_cmp(&b.1)), by_loss)
        else {
            continue;
        };
        let pace = |window| scene.facts.wall.pace(Some(activities(need)[0]), window);
        case.seconds = spells.iter().map(|(window, lost)| lost * pace(window)).sum();
        (case.mount, case.window, case.path, case.folder) =
            (Some(mount.clone()), Some(worst.clone()), None, None);

        let others = match spells.len() - 1 {
            0 => String::new(),
            1 => ", and once more".into(),
            more => format!(", and {more} more times"),
        };
        let each = |seconds: f64| duration(seconds / delay.calls.max(1.0));
        let what = match delay.usual_seconds {
            0.0 => "hung".into(),
            usual => {
                format!("took {} instead of {}", each(usual + delay.lost_seconds), each(usual))
            }
        };
        let evidence = format!(
            "{} was slow from {}{others}: {} {what}, which cost {}. This was not this job's doing.",
            case.name(),
            local_span(worst.start, worst.end),
            need.plural(),
            duration(case.seconds),
        );
        scene.tell(case, Bar::Low, Finding::new(Kind::SlowFilesystem, evidence, ADVICE));
    }
}
