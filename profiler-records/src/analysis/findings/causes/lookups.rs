//! Looking for files that are not there: long search paths, and polling.

use crate::{
    analysis::findings::{
        claim::Claim,
        clues::Clues,
        finding::{Finding, Kind},
        place::Place,
        scene::{Bar, Scene},
    },
    counts::{
        Activity::{self, Metadata, Open, Stat},
        Work,
    },
    text::format::{count, percent},
};

const LOOKUPS: [Activity; 3] = [Open, Stat, Metadata];
const LEAST_FAILED: f64 = 0.3;
const LEAST_CALLS: u64 = 1000;
const ADVICE: &str = "Shorten the search paths (PYTHONPATH, LD_LIBRARY_PATH, PATH) and put the likeliest folder first, \
    or run from a container image. List a folder once, and do not poll for files.";

fn failed_share(work: &Work) -> f64 {
    let all = LOOKUPS.iter().map(|&it| work[it].calls).sum::<u64>();
    (work.failed_lookups as f64 / all.max(1) as f64).min(1.0)
}

pub fn find(scene: &mut Scene, _: &Clues) {
    let claim = |place: &Place| {
        let share = failed_share(&place.work);
        (share >= LEAST_FAILED).then(|| Claim::default().calls(place, &LOOKUPS, share))
    };
    for case in scene.cases(|_| (), claim) {
        let failed = case.work.failed_lookups;
        if failed >= LEAST_CALLS {
            let evidence = format!(
                "{} looked {} times for files that are not there, most in {}: {} of its lookups there.",
                case.subject(),
                count(failed as f64),
                case.name(),
                percent(failed_share(&case.work)),
            );
            scene.tell(case, Bar::High, Finding::new(Kind::FailedLookups, evidence, ADVICE));
        }
    }
}
