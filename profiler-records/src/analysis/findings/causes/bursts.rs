//! Checkpoints that hold a job up.

use crate::{
    analysis::{
        findings::{
            claim::Claim,
            clues::{Clues, Rhythm},
            finding::{Finding, Kind},
            place::Place,
            scene::{Bar, Scene},
        },
        wall::Window,
    },
    counts::Activity::{Close, Sync, Write},
    text::format::{bytes, duration},
};

const ADVICE: &str = "If these are checkpoints, write them less often or in the background, or to a local disk or \
    burst buffer first.";

pub fn find(scene: &mut Scene, clues: &Clues) {
    let Some(Rhythm { bursts, bytes_each, period_seconds, share, phase, window }) =
        clues.writes.rhythm()
    else {
        return;
    };
    let is_during = |it: &Window| it.start <= window.end && window.start <= it.end;
    let is_in = |it: &Place| it.work.written.bytes > 0 && it.window.as_ref().is_none_or(is_during);
    let written = |pick: &dyn Fn(&Place) -> bool| {
        scene.places.iter().filter(|it| pick(it)).map(|it| it.seconds(Write)).sum::<f64>()
    };
    let share = share * written(&|_| true) / written(&is_in).max(f64::MIN_POSITIVE);
    let mut case = scene
        .one_case(|it| is_in(it).then(|| Claim::default().time(it, &[Write, Sync, Close], share)));
    case.phase = scene.phase(phase.as_deref().map(|it| (it, 1.0))).or(case.phase);
    case.window = Some(window);
    let evidence = format!(
        "{} wrote {bursts} bursts of {} each to {}, one every {}.",
        case.subject(),
        bytes(bytes_each as f64),
        case.object(),
        duration(period_seconds),
    );
    let finding = Finding::new(Kind::PeriodicBursts, evidence, ADVICE);
    scene.tell(case, Bar::High, Finding { period_seconds: Some(period_seconds), ..finding });
}
