//! Nodes that spend far longer in I/O than the others, which then wait for them.

use std::cmp::Reverse;

use crate::{
    analysis::{
        findings::{
            case::{MOST, shown},
            claim::Claim,
            clues::Clues,
            finding::{Finding, Kind},
            scene::{Bar, Scene},
        },
        rows::{Merged, Rank},
        spread::median,
    },
    counts::Activity,
    record::Totals,
    text::format::{bytes, duration},
};

const NAMED: usize = 5;
const IF_SLOW: &str = "They did no more than the others, so they or their path to storage are slow: exclude them, and \
    tell the operators.";
const IF_OVERWORKED: &str = "Share the I/O out evenly: let each rank read and write its own part, with MPI-IO, \
    parallel HDF5 or a file of its own.";

/// Those that did no more than the others. Their slowness is the cause of whatever else they show.
pub fn find_slow(scene: &mut Scene, _: &Clues) {
    find(scene, false);
}

/// Those that did more, unless another finding has said what.
pub fn find_overworked(scene: &mut Scene, _: &Clues) {
    find(scene, true);
}

fn moved(it: &Totals) -> u64 {
    it.read_bytes + it.write_bytes
}

fn calls(it: &Totals) -> u64 {
    it.reads + it.writes + it.metadata_calls
}

fn find(scene: &mut Scene, did_more: bool) {
    let nodes = scene.facts.nodes;
    let usual_ns = median(nodes, |it| it.io_ns);
    let mut lagging =
        Vec::from_iter(nodes.iter().filter(|it| it.totals.io_ns / 2 >= usual_ns.max(1)));
    lagging.sort_by_key(|node| Reverse(node.totals.io_ns));
    let Some(&worst) = lagging.first() else { return };
    let has_more =
        |measure: fn(&Totals) -> u64| 2 * measure(&worst.totals) > 3 * median(nodes, measure);
    if did_more != (has_more(moved) || has_more(calls)) {
        return;
    }
    let (most, usual) = (worst.totals.io_ns as f64 / 1e9, usual_ns as f64 / 1e9);
    let excess = most - usual - if did_more { scene.claimed_of_single_nodes } else { 0.0 };
    // Work that is shared out is still done.
    let saved = excess * if did_more { 1.0 - 1.0 / nodes.len() as f64 } else { 1.0 };
    let left = scene.places.iter().map(|it| it.work.ns() as f64 / 1e9).sum::<f64>();
    let all_excess =
        lagging.iter().map(|it| (it.totals.io_ns - usual_ns) as f64 / 1e9).sum::<f64>();
    let mut case =
        scene.one_case(|it| Some(Claim::partial().time(it, &Activity::ALL, all_excess / left)));
    let wall = scene.facts.wall;
    let unclaimed =
        wall.io(&wall.whole()) * (left / (all_excess + usual * nodes.len() as f64)).min(1.0);
    case.seconds =
        (wall.io(&wall.whole()) * saved / most).min(if did_more { f64::MAX } else { unclaimed });

    let mut names = Vec::from_iter(lagging.iter().take(NAMED).map(|it| shown(&it.node))).join(", ");
    names
        .extend(lagging.len().checked_sub(NAMED + 1).map(|more| format!(" and {} more", more + 1)));
    let mut evidence = format!(
        "Of {} nodes, {names} lagged. {} spent {} in I/O to move {}, and the median node {} to move {}.",
        nodes.len(),
        shown(&worst.node),
        duration(most),
        bytes(moved(&worst.totals) as f64),
        duration(usual),
        bytes(median(nodes, moved) as f64),
    );
    let is_alone =
        |it: &&Merged<Rank>| it.own.node == worst.node && it.work.ns() as f64 / 1e9 >= MOST * most;
    let rank = scene.facts.tables.ranks.iter().find(is_alone).and_then(|it| it.own.rank);
    (case.node, case.rank) = (Some(worst.node.clone()), rank);
    let mut title = Kind::Stragglers.title();
    if let Some(rank) = rank.filter(|_| did_more && lagging.len() == 1) {
        title = Kind::UnbalancedRanks.title();
        evidence += &format!(" That was rank {rank}, on {}.", case.object());
    }
    let advice = if did_more { IF_OVERWORKED } else { IF_SLOW };
    scene.tell(case, Bar::Usual, Finding::new(Kind::Stragglers, evidence, advice).titled(title));
}
