//! Where a profile's time went, and so whether its I/O is worth working on.

use serde::Serialize;

use super::{
    figures::Figures,
    findings::{Finding, Kind},
    wall::Wall,
};
use crate::{
    counts::{Op, Source},
    record::Node,
    text::format::{bytes, count, duration, percent},
};

/// With this share of the time in I/O, or at stake in findings, it is worth working on.
const WORTH: f64 = 0.2;
/// Below this, nothing is.
const LEAST_SECONDS: f64 = 0.1;
/// A program's own start takes some of both.
const UNSEEN_BYTES: u64 = 32 << 20;
const UNSEEN_FAULTS: u64 = 200;
/// The seconds that slow storage takes for a fault, and for a byte.
const SLOW_STORAGE: [f64; 2] = [5e-3, 20e-9];

/// Its seconds are on the clock. Those of I/O, CPU and waiting add up to the whole.
#[derive(Debug, Default, Serialize)]
pub struct Verdict {
    /// The first line of a report.
    pub text: String,
    pub io_seconds: f64,
    /// Outside the calls. These two are none if CPU time was never read.
    pub cpu_seconds: Option<f64>,
    pub waiting_seconds: Option<f64>,
    /// While it held GPUs that tell their utilisation. It overlaps the others.
    pub gpu_idle_seconds: Option<f64>,
    /// The sum of the findings' seconds.
    pub at_stake_seconds: f64,
    /// None if what this mode cannot see could change the answer.
    pub io_matters: Option<bool>,
    /// What that is, as a sentence.
    pub unseen: Option<String>,
}

impl Verdict {
    pub fn new(
        wall: &Wall,
        total: &Figures,
        nodes: &[Node],
        findings: &[Finding],
        is_complete: bool,
    ) -> Self {
        let whole = wall.seconds();
        let io_seconds = wall.io(&wall.whole()).min(whole);
        let cpu_seconds = total.cpu_ns.map(|_| wall.cpu(&wall.whole()).min(whole - io_seconds));
        let mut verdict = Self {
            io_seconds,
            cpu_seconds,
            waiting_seconds: cpu_seconds.map(|cpu| (whole - io_seconds - cpu).max(0.0)),
            gpu_idle_seconds: total.gpus.utilisation().map(|_| wall.gpu_idle().min(whole)),
            at_stake_seconds: findings.iter().fold(0.0, |sum, it| sum + it.seconds),
            ..Self::default()
        };
        let share =
            |seconds: f64| if whole > 0.0 { (seconds / whole).clamp(0.0, 1.0) } else { 0.0 };
        let is_much = |seconds: f64| share(seconds) >= WORTH && seconds >= LEAST_SECONDS;
        let matters = is_much(io_seconds.max(verdict.at_stake_seconds));
        let unexplained = verdict.waiting_seconds.unwrap_or(whole - io_seconds);
        if nodes.iter().any(|node| node.attach == "tracepoint") {
            verdict.unseen =
                unseen(total, is_much(unexplained) && !matters, is_much(io_seconds + unexplained));
        }
        verdict.io_matters = (matters || verdict.unseen.is_none()).then_some(matters);

        let mut parts = vec![(io_seconds, "in I/O")];
        parts.extend(cpu_seconds.map(|it| (it, "on the CPU")));
        let is_on_gpu = total.gpus.utilisation().is_some_and(|it| it >= 0.5);
        parts.push(match cpu_seconds {
            Some(_) if is_on_gpu => (unexplained, "waiting for the GPU or something else"),
            Some(_) => (unexplained, "waiting for something else"),
            None => (unexplained, "computing or waiting for something else"),
        });
        parts.sort_by(|a, b| b.0.total_cmp(&a.0));
        parts.retain(|it| it.1 == "in I/O" || share(it.0) >= 0.01);
        let parts =
            Vec::from_iter(parts.iter().map(|it| format!("{} {}", percent(share(it.0)), it.1)));
        let mut text = format!("{} elapsed, {}", duration(whole), parts.join(", "));
        if let Some(idle) = verdict.gpu_idle_seconds.filter(|&it| share(it) >= WORTH) {
            text += &format!("; the GPU was idle for {}", percent(share(idle)));
            let starved = wall.starved(&wall.whole());
            text.extend((starved >= 0.5 * idle).then_some(", mostly while the job read"));
        }
        text += ". ";
        text += &verdict.conclusion(findings, percent(share(verdict.at_stake_seconds)));
        text.extend(verdict.unseen.iter().flat_map(|it| [" ", it]));
        text.extend((!is_complete).then_some(" The record is incomplete."));
        Self { text, ..verdict }
    }

    /// Of an array, whose tasks have these verdicts and took so many seconds in all.
    pub fn of_tasks(all: &[Self], whole: f64, findings: &[Finding]) -> Self {
        let sum = |of: fn(&Self) -> Option<f64>| all.iter().filter_map(of).reduce(|a, b| a + b);
        let mut verdict = Self {
            io_seconds: sum(|it| Some(it.io_seconds)).unwrap_or(0.0),
            cpu_seconds: sum(|it| it.cpu_seconds),
            waiting_seconds: sum(|it| it.waiting_seconds),
            gpu_idle_seconds: sum(|it| it.gpu_idle_seconds),
            at_stake_seconds: findings.iter().fold(0.0, |sum, it| sum + it.seconds),
            unseen: all.iter().find_map(|it| it.unseen.clone()),
            ..Self::default()
        };
        let most = verdict.io_seconds.max(verdict.at_stake_seconds);
        let matters = most >= LEAST_SECONDS.max(WORTH * whole);
        verdict.io_matters = (matters || verdict.unseen.is_none()).then_some(matters);
        let share = |seconds: f64| percent((seconds / whole.max(1e-6)).min(1.0));
        let mut text = format!("{} tasks took {} in all", all.len(), duration(whole));
        for (seconds, part) in [
            (Some(verdict.io_seconds), "in I/O"),
            (verdict.cpu_seconds, "on the CPU"),
            (verdict.waiting_seconds, "waiting for something else"),
        ] {
            text.extend(seconds.map(|it| format!(", {} {part}", share(it))));
        }
        text += &format!(". {}", verdict.conclusion(findings, share(verdict.at_stake_seconds)));
        text.extend(verdict.unseen.iter().flat_map(|it| [" ", it]));
        Self { text, ..verdict }
    }

    fn conclusion(&self, findings: &[Finding], at_stake: String) -> String {
        let has = |kind| findings.iter().any(|it| it.kind == kind);
        match self.io_matters {
            _ if has(Kind::FailedWrites) => "Writes failed, so check the output first.".into(),
            _ if has(Kind::FailedCalls) => "Calls failed, so check the results first.".into(),
            _ if findings.first().is_some_and(|it| it.kind == Kind::SlowFilesystem) => {
                let lost = percent(findings[0].share);
                format!(
                    "A slow filesystem cost {lost} of the time, which was not this job's doing."
                )
            }
            Some(true) if findings.is_empty() => {
                "I/O matters, but shows no fault: only less data or faster storage would help."
                    .into()
            }
            Some(true) => {
                format!("I/O is worth working on: about {at_stake} of the time is at stake.")
            }
            _ if !findings.is_empty() => format!("Work on I/O would gain about {at_stake}."),
            Some(false) => "I/O is not worth working on.".into(),
            None => "The I/O that was seen is not worth working on.".into(),
        }
    }
}

/// What tracepoint mode may have missed. The kernel counts the bytes and faults of mapped files in any mode.
fn unseen(total: &Figures, hides_in_waiting: bool, could_matter: bool) -> Option<String> {
    const BLIND: &str = "Tracepoint mode cannot see mapped files (mmap), AIO or io_uring";
    let all = total.counters();
    let by_source = all.get(Op::Read).and_then(|it| it.transfers.as_ref()).map(|it| it.by_source);
    let seen = by_source.map_or(0, |it| it.iter().sum::<u64>() - it[Source::Cache as usize]);
    // Reading ahead fetches more than was asked for.
    let more = total.fetched_bytes.unwrap_or(0).saturating_sub(seen);
    let faults = total.major_faults.unwrap_or(0);
    let at_worst = (faults as f64 * SLOW_STORAGE[0]).max(more as f64 * SLOW_STORAGE[1]);
    let could_matter = could_matter && at_worst >= WORTH / 2.0 * total.node_seconds;
    if could_matter && (more >= UNSEEN_BYTES.max(seen) || faults >= UNSEEN_FAULTS) {
        let more = (more >= UNSEEN_BYTES)
            .then(|| format!("{} more came from storage", bytes(more as f64)));
        let faults =
            (faults > 0).then(|| format!("there were {} major faults", count(faults as f64)));
        let signs = Vec::from_iter(more.into_iter().chain(faults)).join(" and ");
        Some(format!("{BLIND}, but {signs}: more of the time is probably I/O."))
    } else {
        hides_in_waiting.then(|| format!("{BLIND}, which the waiting could be."))
    }
}
