//! A report's findings, each with links to its rows and its time.

use super::{
    PHASES, calls,
    nodes::NODES,
    outline::Outline,
    phase_label,
    rows::{FILES, FOLDERS, PROGRAMS, RANKS, rank_key},
};
use crate::{
    analysis::{
        document::{Body, Link, Notice, Section},
        findings::{Finding, Kind},
        report::Report,
    },
    record::path::upwards,
};

/// The JSON has all of them.
const SHOWN: usize = 12;

pub fn section(report: &Report, outline: &Outline) -> Section {
    let all = &report.findings;
    let by_tracepoints = report.nodes.iter().any(|node| node.attach == "tracepoint");
    let notice = |it: &Finding| {
        let own = it.start_us.zip(it.end_us).map(|(from_us, to_us)| [from_us, to_us]);
        let stretch = (own.map(|both| both.map(|time_us| time_us - report.start_us)))
            .or_else(|| outline.stretch(it.phase.as_deref()?))
            .unwrap_or([0, report.end_us - report.start_us]);
        let phase = it.phase.as_deref().filter(|_| !outline.parts.is_empty());
        Notice {
            title: match phase {
                Some(phase) => format!("{} in {}", it.title, phase_label(phase)),
                None => it.title.clone(),
            },
            stake: it.cost(),
            paragraphs: vec![it.evidence.clone(), it.advice.into()],
            is_urgent: it.urgent,
            links: links(report, it),
            stretch: Some(stretch),
        }
    };
    let shown = all.iter().enumerate().filter(|it| it.0 < SHOWN || it.1.urgent).map(|it| it.1);
    let left_out = all.len() - shown.clone().count();
    let note = match all.len() {
        0 if by_tracepoints => {
            "None in what was counted. Tracepoint mode misses AIO, io_uring and mapped files."
                .into()
        }
        0 if report.complete => "None: the I/O looks healthy.".into(),
        0 => "None in what was counted.".into(),
        _ if left_out == 0 => String::new(),
        _ => format!("--json has {left_out} more, which cost less."),
    };
    let body = Body::Notices(shown.map(notice).collect());
    Section { title: "Findings", note, body }
}

fn links(Report { tables, .. }: &Report, it: &Finding) -> Vec<Link> {
    let link = |section, what: &str, key: &str| Link {
        label: format!("{what}{key}"),
        section,
        key: key.into(),
    };
    // A folder that has no row is in that of one above it.
    let is_listed = |path: &&str| tables.folders.iter().any(|row| row.own.path == *path);
    let folder = it.folder.as_deref().and_then(|path| upwards(path).find(is_listed));
    let mut ranks = tables.ranks.iter().map(|row| &row.own).filter(|own| own.rank == it.rank);
    let rank = ranks.find(|own| it.node.as_ref().is_none_or(|node| *node == own.node));
    let calls = match it.kind {
        Kind::FailedCalls | Kind::FailedLookups | Kind::FailedWrites => calls::FAILURES,
        Kind::FrequentFsync
        | Kind::Imports
        | Kind::LockWaits
        | Kind::ManySmallFiles
        | Kind::MetadataTime
        | Kind::Reopening => calls::OTHERS,
        _ => calls::TRANSFERS,
    };
    let all = [
        it.path.as_deref().map(|path| link(FILES, "", path)),
        folder.map(|path| link(FOLDERS, "", path)),
        it.program.as_deref().map(|name| link(PROGRAMS, "program ", name)),
        it.rank.zip(rank).map(|(number, own)| Link {
            key: rank_key(own),
            ..link(RANKS, "rank ", &number.to_string())
        }),
        it.node.as_deref().map(|name| link(NODES, "node ", name)),
        (it.phase.as_deref())
            .map(|name| Link { key: name.into(), ..link(PHASES, "phase ", phase_label(name)) }),
        it.mount.as_deref().map(|path| link(calls, "calls on ", path)),
    ];
    all.into_iter().flatten().collect()
}
