//! A file that is opened anew for each small read or write.

use crate::{
    analysis::findings::{
        claim::Claim,
        clues::Clues,
        finding::{Finding, Kind},
        place::Place,
        scene::{Bar, Scene},
    },
    counts::Activity::{Close, Descriptor, Lock, Metadata, Open, Read, Seek, Stat, Write},
    text::format::{bytes, count},
};

const LEAST_OPENS: f64 = 100.0;
const MOST_BYTES_EACH: f64 = (64 << 10) as f64;
/// What a shell or an interpreter computes to open and close a file.
const SECONDS_PER_OPEN: f64 = 15e-6;
const ADVICE: &str = "Open the file once, outside the loop, and keep it open. In a shell, redirect the whole loop: done >> file.";
const FOR_SQLITE: &str = "Keep one SQLite connection open, and put many rows into one transaction.";

pub fn find(scene: &mut Scene, _: &Clues) {
    let claim = |place: &Place| {
        let (opens, work) = (place.opens(), &place.work);
        let processes = scene.program_of(place).and_then(|it| it.own.processes).unwrap_or(1) as f64;
        // Each process must open its input once. If there are too many of them, that is rereading.
        let needed = if work.written.bytes > 0 { place.ranks.max(1) as f64 } else { processes };
        let is_reopened = place.files > 0
            && opens >= LEAST_OPENS * place.files as f64
            && opens >= 10.0 * needed
            && (work.bytes() as f64) < MOST_BYTES_EACH * opens;
        (is_reopened && !place.is_incidental()).then(|| {
            let around = [Open, Close, Stat, Seek, Metadata, Descriptor, Lock];
            // An open file can have a buffer, though a shell's has none.
            let claim =
                Claim::default().calls(place, &around, 1.0).calls(place, &[Read, Write], 0.5);
            claim.computing(opens * SECONDS_PER_OPEN)
        })
    };
    for case in scene.cases(|it| it.program.clone(), claim) {
        let opens = case.work[Open].calls as f64;
        let evidence = format!(
            "{} opened {} {} times, to move {} each time.",
            case.subject(),
            case.object(),
            count(opens),
            bytes(case.work.bytes() as f64 / opens),
        );
        let advice = if case.top.is_database { FOR_SQLITE } else { ADVICE };
        let bar = if opens >= 10.0 * LEAST_OPENS { Bar::Low } else { Bar::High };
        scene.tell(case, bar, Finding::new(Kind::Reopening, evidence, advice));
    }
}
