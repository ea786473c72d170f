//! The first few rows of each table, so that the slow one among a thousand is seen at once.

use std::{cmp::Reverse, collections::HashMap};

use super::{
    PHASES,
    nodes::NODES,
    outline::{Outline, Part},
    phase_label,
    rows::{FILES, FOLDERS, PROGRAMS, RANKS, rank_key, rank_labels},
    time,
};
use crate::analysis::{
    document::{Body, Link, Ranking, Section},
    report::Report,
    rows::Merged,
};

const LEADERS: usize = 3;
/// Among more, the median tells whether the first is unusual.
const FEW: usize = 3;

/// A row's label, its key and its time.
type Entrant = (String, String, u64);

pub fn section(report: &Report, outline: &Outline) -> Section {
    let tables = &report.tables;
    let phases = |figure| innermost(outline, figure);
    let nodes = report.spread.iter().map(|it| (it.node.clone(), it.node.clone(), it.totals.io_ns));
    let ranks = (tables.ranks.iter().zip(rank_labels(report)).filter(|it| !it.0.is_rest))
        .map(|(row, label)| (label, rank_key(&row.own), row.work.ns()));
    let rankings = [
        ranking("Nodes in I/O", NODES, nodes.collect(), true),
        ranking("Phases in I/O", PHASES, phases(|it| it.io_ns), true),
        ranking("Longest phases", PHASES, phases(|it| (it.figures.seconds * 1e9) as u64), true),
        ranking("Ranks in I/O", RANKS, ranks.collect(), true),
        ranking("Files", FILES, named(&tables.files, |it| &it.path), false),
        ranking("Folders", FOLDERS, named(&tables.folders, |it| &it.path), false),
        ranking("Programs in I/O", PROGRAMS, named(&tables.programs, |it| &it.name), false),
    ];
    let body = Body::Rankings(rankings.into_iter().flatten().collect());
    Section { title: "Most time", note: String::new(), body }
}

/// A phase would always come before its part that is to blame, so it is left out if its parts are most of it.
fn innermost(outline: &Outline, figure: fn(&Part) -> u64) -> Vec<Entrant> {
    let mut in_parts = HashMap::<_, u64>::new();
    for part in &outline.parts {
        if let Some((whole, _)) = part.name.rsplit_once('/') {
            let sum = in_parts.entry(whole).or_default();
            *sum = sum.saturating_add(figure(part));
        }
    }
    let stands = |it: &&Part| in_parts.get(it.name).is_none_or(|&sum| sum < figure(it) / 2);
    let all = outline.parts.iter().filter(stands);
    all.map(|it| (phase_label(it.name).into(), it.name.into(), figure(it))).collect()
}

fn named<T>(rows: &[Merged<T>], name: fn(&T) -> &String) -> Vec<Entrant> {
    let listed = rows.iter().filter(|row| !row.is_rest);
    listed.map(|row| (name(&row.own).clone(), name(&row.own).clone(), row.work.ns())).collect()
}

/// Those that `are_peers` should take about the same time, and one alone is no news.
fn ranking(
    title: &'static str,
    section: &'static str,
    mut all: Vec<Entrant>,
    are_peers: bool,
) -> Option<Ranking> {
    all.sort_by_key(|it| Reverse(it.2));
    let most_ns =
        all.first().map(|it| it.2).filter(|&ns| ns > 0 && (!are_peers || all.len() > 1))?;
    let beside = match are_peers && all.len() > FEW {
        true => format!("median of {}: {}", all.len(), time(all[all.len() / 2].2)),
        false => String::new(),
    };
    let leader = |(label, key, ns): Entrant| {
        (Link { label, section, key }, time(ns), ns as f64 / most_ns as f64)
    };
    let leaders = all.into_iter().filter(|it| it.2 > 0).take(LEADERS).map(leader).collect();
    Some(Ranking { title, beside, leaders })
}
