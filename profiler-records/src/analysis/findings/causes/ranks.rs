//! One rank that reads or writes for all, while the others wait.

use std::collections::BTreeMap;

use crate::{
    analysis::{
        findings::{
            case::shown,
            claim::Claim,
            clues::Clues,
            finding::{Finding, Kind},
            place::Place,
            scene::{Bar, Scene},
        },
        rows::{Merged, Rank},
    },
    counts::{
        Activity::{self, Read, Sync, Write},
        Work,
    },
    text::format::{bytes, duration},
};

/// The busiest moves so many times the mean of the others.
const LEAST_FACTOR: f64 = 3.0;
const ADVICE: &str = "Let each rank read or write its own part, with MPI-IO, parallel HDF5 or a file of its own, \
    and do not gather the data on one.";

pub fn find(scene: &mut Scene, _: &Clues) {
    if scene.found.iter().any(|it| it.kind == Kind::Stragglers && it.rank.is_some()) {
        return;
    }
    let mut steps = BTreeMap::<_, Vec<_>>::new();
    for row in scene.facts.tables.ranks.iter().filter(|it| !it.is_rest) {
        steps.entry(&row.own.step).or_default().push(row);
    }
    for ranks in steps.values().filter(|it| it.len() > 1) {
        // All may read their input alike, and still one write the output.
        judge(scene, ranks, &[Write, Sync], ("wrote", |it| it.written.bytes));
        judge(scene, ranks, &[Read], ("read", |it| it.read.bytes));
    }
}

fn judge(
    scene: &mut Scene,
    ranks: &[&Merged<Rank>],
    activities: &[Activity],
    (verb, moved): (&str, fn(&Work) -> u64),
) {
    let Some(top) = ranks.iter().max_by_key(|it| moved(&it.work)) else { return };
    let seconds = |work: &Work| activities.iter().map(|&it| work[it].ns as f64 / 1e9).sum::<f64>();
    let others = |measure: &dyn Fn(&Work) -> f64| {
        (ranks.iter().map(|it| measure(&it.work)).sum::<f64>() - measure(&top.work))
            / (ranks.len() - 1) as f64
    };
    let (most, usual) = (moved(&top.work) as f64, others(&|it| moved(it) as f64));
    // Where several do it, they are the aggregators of collective I/O, which is the remedy.
    let peers = ranks.iter().filter(|it| 2.0 * moved(&it.work) as f64 > most).count();
    if most < LEAST_FACTOR * usual || peers != 1 {
        return;
    }
    let claimed = top.own.rank.and_then(|it| scene.claimed_of_rank.get(&it)).unwrap_or(&0.0);
    let saved =
        (seconds(&top.work) - claimed - others(&seconds)) * (1.0 - 1.0 / ranks.len() as f64);
    let is_its = |it: &Place| {
        moved(&it.work) > 0
            && !it.is_software
            && (!it.is_file() || it.ranks > 1 || it.only_rank == top.own.rank)
    };
    let there =
        scene.places.iter().filter(|it| is_its(it)).map(|it| seconds(&it.work)).sum::<f64>();
    if saved <= 0.0 || there <= 0.0 {
        return;
    }
    let mut case = scene
        .one_case(|it| is_its(it).then(|| Claim::default().time(it, activities, saved / there)));
    case.rank = top.own.rank;
    case.node = (!scene.facts.nodes.is_empty()).then(|| top.own.node.clone());
    let evidence = format!(
        "Of {} ranks, rank {}{} {verb} {} in {}, on {}. The others {verb} {} each.",
        ranks.len(),
        top.own.rank.unwrap_or_default(),
        case.program.as_ref().map(|it| format!(" of {}", shown(it))).unwrap_or_default(),
        bytes(most),
        duration(seconds(&top.work)),
        case.object(),
        bytes(usual),
    );
    // Gathering takes time too, which is not seen, so the bar is low if the others write next to nothing.
    let bar =
        if most >= 20.0 * usual && activities.contains(&Write) { Bar::Low } else { Bar::Usual };
    scene.tell(case, bar, Finding::new(Kind::UnbalancedRanks, evidence, ADVICE));
}
