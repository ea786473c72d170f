//! The first line, and the brief report.

use super::*;
use crate::{
    analysis::{BRIEF_LINES, brief},
    record::{
        Gap,
        usage::{FETCHED_BYTES, MAJOR_FAULTS},
    },
};

fn reading(ms: u64, cpu_seconds: f64) -> Job {
    Job::new().uses("/scratch/in", &[(Read, 100, MIB, ms * MS)]).cold().lasts(10.0, cpu_seconds)
}

#[test]
fn the_verdict_leads_with_where_most_time_went() {
    let text = |job: Job| job.report().verdict.text;
    assert!(
        text(reading(80, 2.02))
            .starts_with("10.0 s elapsed, 80% in I/O, 20% on the CPU. I/O matters")
    );
    assert_eq!(
        text(reading(5, 9.52)),
        "10.0 s elapsed, 95% on the CPU, 5% in I/O. I/O is not worth working on."
    );
    let sleeping = "10.0 s elapsed, 85% waiting for something else, 10% on the CPU, 5% in I/O.";
    assert!(text(reading(5, 1.02)).starts_with(sleeping));
    assert!(
        text(reading(800, 20.0)).starts_with("10.0 s elapsed, 80% in I/O, 20% on the CPU."),
        "ten threads"
    );
    assert!(text(Job::new()).starts_with("0"));
}

#[test]
fn a_running_job_is_taken_to_compute_on_after_its_last_reading() {
    let mut job = reading(0, 10.0);
    job.0.header.end_us += 5 * SECOND;
    job.0.header.running = true;
    assert!(job.report().verdict.waiting_seconds < Some(0.1));
}

#[test]
fn tracepoint_mode_says_what_it_cannot_see_only_where_that_could_matter() {
    let verdict = |mut job: Job, mode: &str, faults: u64| {
        job.0.header.node.attach = mode.into();
        let fetched = Usage::default().with(FETCHED_BYTES, Some(100 * MIB + faults * 128 * KIB));
        job.0.points[0].add_usage(fetched.with(MAJOR_FAULTS, Some(faults)));
        job.report().verdict
    };
    let mapped = verdict(reading(5, 1.0), "tracepoint", 8192);
    assert!(
        mapped.text.contains("mapped files") && mapped.text.contains("1.00 GiB more"),
        "{}",
        mapped.text
    );
    assert_eq!(mapped.io_matters, None);
    assert!(
        verdict(reading(5, 1.0), "tracepoint", 0).text.ends_with("which the waiting could be.")
    );
    assert_eq!(verdict(reading(5, 9.5), "tracepoint", 0).io_matters, Some(false));
    assert_eq!(verdict(reading(90, 0.5), "tracepoint", 0).unseen, None);
    assert_eq!(verdict(reading(5, 1.0), "fentry", 8192).unseen, None);
}

#[test]
fn the_brief_has_ten_inert_lines_at_most_and_keeps_an_error_before_costlier_findings() {
    let long = "x\n\x1b[2J".repeat(150);
    let mut job = Job::new()
        .mark(&long)
        .uses("/scratch/full", &[(Fsync, 1, 0, US)])
        .failing(Fsync, 28, 1)
        .lasts(0.1, 0.0);
    for at in 0..12 {
        let (program, path) = (format!("{at}{long}"), format!("/scratch/{at}{long}"));
        job = job.by((&program, None), &path, &[(Write, 1000, 80, 750 * US)]).lasts(1.0, 0.0);
    }
    job.0
        .gaps
        .push(Gap { start_us: job.0.header.start_us - SECOND, end_us: job.0.header.start_us });
    let report = job.report();

    let lines = brief(&report, BRIEF_LINES);

    assert_eq!((report.findings.len(), lines.len()), (13, 10));
    assert!(lines.iter().all(|it| !it.contains(char::is_control) && it.len() < 1500), "{lines:#?}");
    assert!(lines[0] == report.verdict.text && lines[1].starts_with("incomplete: "));
    assert!(lines[8].starts_with("13. Failed writes (ENOSPC)"), "{lines:#?}");
    assert_eq!(lines[9], "The whole report has 6 more.");
}
