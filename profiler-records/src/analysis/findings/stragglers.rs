//! Nodes that spend far longer in I/O than the others, which then wait for them.

use std::cmp::Reverse;

use super::finding::{Finding, Kind};
use crate::{
    analysis::spread::{NodeShare, median},
    record::Totals,
    text::format::{bytes, duration},
};

const NAMED: usize = 5;
const LEAST_EXCESS_SECONDS: f64 = 0.1;

/// The profile lasted `seconds`.
pub fn find(nodes: &[NodeShare], seconds: f64) -> Option<Finding> {
    let usual = median(nodes, |it| it.io_ns);
    let excess = |node: &NodeShare| node.totals.io_ns.saturating_sub(usual) as f64 / 1e9;
    let lags = |it: &&NodeShare| {
        it.totals.io_ns / 2 >= usual && excess(it) >= LEAST_EXCESS_SECONDS.max(0.05 * seconds)
    };
    let mut slow: Vec<_> = nodes.iter().filter(lags).collect();
    slow.sort_by_key(|node| Reverse(node.totals.io_ns));
    let worst = *slow.first()?;
    let mut names = Vec::from_iter(slow.iter().take(NAMED).map(|node| &*node.node)).join(", ");
    names.extend(slow.len().checked_sub(NAMED + 1).map(|more| format!(" and {} more", more + 1)));
    let moved = |it: &Totals| it.read_bytes + it.write_bytes;
    let evidence = format!(
        "Of {} nodes, {names} lagged. {} spent {} in I/O to move {}, and the median node {} to move {}.",
        nodes.len(),
        worst.node,
        duration(worst.totals.io_ns as f64 / 1e9),
        bytes(moved(&worst.totals) as f64),
        duration(usual as f64 / 1e9),
        bytes(median(nodes, moved) as f64),
    );
    Some(Finding::new(Kind::Stragglers, excess(worst), evidence))
}
