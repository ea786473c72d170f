//! What is wrong with a profile's I/O, each with its evidence and what to do. docs/profiles.md has the thresholds.

mod bursts;
mod calls;
mod finding;
mod rereads;
mod scene;
mod stalls;
mod stragglers;
#[cfg(test)]
mod tests;

pub use self::finding::{Finding, Kind};
use self::scene::Scene;
use super::{figures::Figures, spread::NodeShare};
use crate::{counts::Op, record::Record};

/// What only single records show.
#[derive(Default)]
pub struct Clues {
    writes: bursts::Writes,
    files: rereads::Files,
    unfinished: stalls::Unfinished,
}

impl Clues {
    pub fn add(&mut self, record: &Record) {
        self.writes.add(record);
        self.files.add(record);
        self.unfinished.add(record);
    }
}

pub fn find<'a>(
    phases: impl Iterator<Item = (&'a str, &'a Figures)>,
    total: &Figures,
    spread: &[NodeShare],
    clues: &Clues,
) -> Vec<Finding> {
    let phases: Vec<_> = phases.collect();
    let mut all = Vec::new();
    for &(name, figures) in &phases {
        let scene = Scene { figures, all: figures.counters() };
        let fsync = calls::frequent_fsync(&scene);
        // Writes are small because each is synced, and a larger buffer would not help.
        let is_explained =
            fsync.is_some() && 2 * scene.of(&[Op::Fsync]).ops() >= scene.of(&[Op::Write]).ops();
        let found = [
            calls::small_requests(&scene, Op::Read),
            calls::small_requests(&scene, Op::Write).filter(|_| !is_explained),
            fsync,
            calls::metadata_time(&scene),
            calls::failed_lookups(&scene),
            clues.writes.bursts(Some(name)),
            stalls::find(&scene, name, &clues.unfinished, Kind::Stalls),
            stalls::find(&scene, name, &clues.unfinished, Kind::LockWaits),
        ];
        let phase = (phases.len() > 1).then(|| name.to_owned());
        all.extend(found.into_iter().flatten().map(|it| Finding { phase: phase.clone(), ..it }));
    }
    // Each checkpoint may be a phase of its own.
    if all.iter().all(|finding| finding.kind != Kind::PeriodicBursts) {
        all.extend(clues.writes.bursts(None));
    }
    all.extend(rereads::find(&Scene { figures: total, all: total.counters() }, &clues.files));
    all.extend(stragglers::find(spread, total.seconds));
    all.sort_by(|a, b| b.seconds.total_cmp(&a.seconds));
    all
}
