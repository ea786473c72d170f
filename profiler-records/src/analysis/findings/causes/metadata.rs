//! Time in calls on names and attributes, which no other finding explains.

use crate::{
    analysis::findings::{
        claim::Claim,
        clues::Clues,
        finding::{Finding, Kind},
        place::Place,
        scene::{Bar, Scene},
    },
    counts::{
        Activity::{self, Close, Metadata, Open, Stat},
        Class,
    },
    text::format::{count, duration},
};

const CALLS: [Activity; 3] = [Open, Stat, Metadata];
const LEAST_CALLS: u64 = 2000;
/// Fewer are enough if they take a second. Removing one large file is slow too, but has no remedy.
const LEAST_SLOW_CALLS: u64 = 100;
const ADVICE: &str = "Do not stat or list in a loop: walk the tree once and keep the list. Use fewer, larger files, \
    or work on a local disk.";

pub fn find(scene: &mut Scene, _: &Clues) {
    let claim = |place: &Place| {
        let calls = CALLS.iter().map(|&it| place.calls(it)).sum::<f64>();
        // Loading cached software takes what it takes, and a large file's few calls free its blocks.
        let is_needed = place.is_software && place.work.transfers() > 0
            || place.is_file() && place.size_bytes >= 16 << 20 && calls < 100.0;
        (calls > 0.0 && !is_needed)
            .then(|| Claim::default().calls(place, &CALLS, 1.0).calls(place, &[Close], 1.0))
    };
    for case in scene.cases(|_| (), claim) {
        let all = case.work.of_class(Class::Metadata);
        if all.calls < if all.ns >= 1_000_000_000 { LEAST_SLOW_CALLS } else { LEAST_CALLS } {
            continue;
        }
        let on_mount =
            Class::Metadata.ops().map(|op| (op, scene.counters(case.mount.as_deref(), op)));
        let Some((op, worst)) = on_mount.max_by_key(|it| it.1.ns) else { continue };
        let evidence = format!(
            "{} made {} metadata calls on {}. The costliest on that mount was {}, at {} each.",
            case.subject(),
            count(all.calls as f64),
            case.object(),
            op.name(),
            duration(worst.ns as f64 / 1e9 / worst.ops().max(1) as f64),
        );
        scene.tell(case, Bar::High, Finding::new(Kind::MetadataTime, evidence, ADVICE));
    }
}
