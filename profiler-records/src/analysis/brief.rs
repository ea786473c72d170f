//! The verdict and the findings in a few lines, for the end of a job's output.

use super::{findings::Finding, layout::phase_label, report::Report};
use crate::text::{table::elide, terminal::inert};

/// The most lines of `iolens report --brief`.
pub const BRIEF_LINES: usize = 10;
const NAME_COLUMNS: usize = 80;
const LACK_COLUMNS: usize = 300;

/// At most `most` lines, which are safe to show in a terminal.
pub fn brief(report: &Report, most: usize) -> Vec<String> {
    let mut lines = vec![report.verdict.text.clone()];
    if !report.lacks.is_empty() {
        lines.push(format!("incomplete: {}", elide(&report.lacks.join(" "), LACK_COLUMNS)));
    }
    let (all, room) = (&report.findings, most.saturating_sub(lines.len()));
    let count = if all.len() <= room { all.len() } else { room.saturating_sub(1) };
    // Errors and hangs come before cheaper findings, and any finding before advice.
    let mut places = Vec::from_iter(0..all.len());
    places.sort_by_key(|&at| !all[at].urgent);
    places.truncate(count);
    let advised = &places[..room.saturating_sub(all.len()).min(count)];
    for (at, finding) in all.iter().enumerate().filter(|it| places.contains(&it.0)) {
        lines.push(format!("{}. {}. {}", at + 1, headline(finding), finding.evidence));
        lines.extend(advised.contains(&at).then(|| format!("   {}", finding.advice)));
    }
    match all.len() - count {
        0 if all.is_empty() => lines.push("No findings.".into()),
        0 => {}
        more => lines.push(format!("The whole report has {more} more.")),
    }
    lines.iter().take(most).map(inert).collect()
}

fn headline(finding: &Finding) -> String {
    let named = |word, name: &str| format!(" {word} {}", elide(&inert(name), NAME_COLUMNS));
    let phase = finding.phase.as_deref().map(|it| named("in phase", phase_label(it)));
    let node = finding.node.as_deref().map(|it| named("on", it));
    format!(
        "{}{}{}: {}",
        finding.title,
        phase.unwrap_or_default(),
        node.unwrap_or_default(),
        finding.cost()
    )
}
