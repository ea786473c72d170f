//! GPUs that have nothing to do while their job reads.

use crate::{
    analysis::{
        findings::{
            claim::Claim,
            clues::Clues,
            finding::{Finding, Kind},
            place::Place,
            scene::{Bar, Scene},
        },
        wall::INPUT,
    },
    counts::Activity::{Fault, Read},
    text::format::{bytes, duration, percent},
};

/// The findings whose remedy feeds the GPUs sooner.
const OF_INPUT: [Kind; 6] = [
    Kind::ManySmallFiles,
    Kind::RandomReads,
    Kind::Rereading,
    Kind::SmallReads,
    Kind::Reopening,
    Kind::MetadataTime,
];
const ADVICE: &str = "Load the next batches while the GPU computes: use more loader workers and prefetching, and stage \
    the data on a local disk or in memory.";

pub fn find(scene: &mut Scene, _: &Clues) {
    let wall = scene.facts.wall;
    let mut starved = wall.starved(&wall.whole());
    if starved <= 0.0 {
        return;
    }
    // Where the cause of the slow reading is known, that finding has the time, and tells of the GPUs.
    for finding in scene.found.iter_mut().filter(|it| OF_INPUT.contains(&it.kind)) {
        let Some((from_us, to_us)) = finding.start_us.zip(finding.end_us) else { continue };
        let meanwhile = wall.starved(&(from_us..to_us));
        if meanwhile >= 0.25 * finding.seconds.min(wall.io(&(from_us..to_us))) {
            finding.title += ", while the GPU idles";
            finding.evidence +=
                &format!(" The GPU was idle for {} of that reading.", duration(meanwhile));
            starved -= meanwhile.min(finding.seconds);
        }
    }
    let is_input = |it: &Place| !it.is_software && it.seconds(Read) + it.seconds(Fault) > 0.0;
    let mut case =
        scene.one_case(|it| is_input(it).then(|| Claim::default().time(it, &INPUT, 1.0)));
    case.seconds = case.seconds.min(starved);
    let evidence = format!(
        "{} read {} from {}, and the GPU was idle meanwhile. Its utilisation was {} in all.",
        case.subject(),
        bytes(case.work.read.bytes as f64),
        case.object(),
        percent(scene.facts.total.gpus.utilisation().unwrap_or(0.0)),
    );
    scene.tell(case, Bar::High, Finding::new(Kind::IdleGpu, evidence, ADVICE));
}
