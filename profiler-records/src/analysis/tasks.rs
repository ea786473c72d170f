//! Adds up the reports on the parts of an array or a heterogeneous job.

use std::collections::BTreeMap;

use super::{
    family::{Family, Task},
    findings::{Finding, Kind},
    report::Report,
    verdict::Verdict,
};
use crate::text::format::some_of;

/// Takes in the report of each task.
#[derive(Default)]
pub struct Tasks {
    all: Vec<(Option<u32>, Task)>,
    verdicts: Vec<Verdict>,
    /// Of each kind the costliest, its task, and in how many tasks it cost how much.
    findings: BTreeMap<Kind, (Finding, String, usize, f64)>,
}

impl Tasks {
    pub fn add(&mut self, report: Report) {
        let (totals, own) = (report.total.totals(), &report.submission);
        let task = Task {
            job_id: report.job_id.clone(),
            nodes: some_of(report.nodes.iter().map(|it| &it.name)),
            start_us: report.start_us,
            running: report.running,
            complete: report.complete,
            seconds: report.total.seconds,
            io_seconds: report.verdict.io_seconds,
            cpu_seconds: totals.cpu_ns.map(|ns| ns as f64 / 1e9),
            read_bytes: totals.read_bytes,
            write_bytes: totals.write_bytes,
            metadata_calls: totals.metadata_calls,
            peak_memory_bytes: report.total.memory_bytes,
            finding: report.findings.first().map(|it| it.title.clone()),
        };
        self.all.push((own.array_task_id.or(own.het_job_offset), task));
        self.verdicts.push(report.verdict);
        let mut seen = Vec::new();
        for finding in report.findings {
            let (kind, more) = (finding.kind, finding.seconds);
            let is_new = usize::from(!seen.contains(&kind));
            seen.push(kind);
            let sum = match self.findings.remove(&kind) {
                Some((known, id, tasks, seconds)) if known.seconds >= more => {
                    (known, id, tasks + is_new, seconds + more)
                }
                Some((.., tasks, seconds)) => {
                    (finding, report.job_id.clone(), tasks + is_new, seconds + more)
                }
                None => (finding, report.job_id.clone(), 1, more),
            };
            self.findings.insert(kind, sum);
        }
    }

    /// Completes the report on all their records. An array's tasks do not wait for each other, so
    /// its verdict and findings are the sums of theirs.
    pub fn finish(mut self, whole: &mut Report) {
        self.all.sort_by_key(|it| it.0);
        let tasks = Vec::from_iter(self.all.into_iter().map(|it| it.1));
        let mut family = Family { tasks, ..Family::default() };
        if !whole.submission.array_job_id.is_empty() {
            family.find_outliers();
            let (count, all_seconds) =
                (family.tasks.len(), family.tasks.iter().map(|it| it.seconds).sum::<f64>());
            let sum = |(it, id, tasks, seconds): (Finding, String, usize, f64)| Finding {
                evidence: format!("In {tasks} of {count} tasks, most in {id}: {}", it.evidence),
                share: seconds / all_seconds.max(1e-6),
                seconds,
                ..it
            };
            whole.findings = self.findings.into_values().map(sum).collect();
            whole.findings.sort_by(|a, b| b.seconds.total_cmp(&a.seconds));
            whole.verdict = Verdict::of_tasks(&self.verdicts, all_seconds, &whole.findings);
            if !family.outliers.is_empty() {
                let ids = some_of(family.outliers.iter().map(|it| &it.job_id));
                whole.verdict.text += &format!(" Unlike the others: {ids}.");
            }
            whole.verdict.text.extend((!whole.complete).then_some(" The record is incomplete."));
        }
        whole.family = Some(family);
    }
}
