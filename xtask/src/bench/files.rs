//! What a job that creates many small files costs, and whether the daemon's memory depends on how many.

use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;
use tempfile::TempDir;

use super::PATIENCE;
use super::report::{self, Limits, number};
use crate::daemon::{self, Daemon};
use crate::fixtures::{Cgroup, Mount, Slurm};
use crate::host;

const FEW: u64 = 100_000;
const MANY: u64 = 1_000_000;
const FILE_BYTES: usize = 100;
const JOB: u64 = 1;
/// The daemon frees idle counters after 10 seconds, and hands memory back every 30.
const REST: Duration = Duration::from_secs(45);

/// Times are for each file.
struct Cost {
    unwatched_ns: f64,
    watched_ns: f64,
    daemon_ns: f64,
    highest_mib: f64,
    after_mib: f64,
}

pub fn run(iolens: &Path) -> Result<()> {
    let (few, many) = (measure(iolens, FEW)?, measure(iolens, MANY)?);
    let columns = [
        "Unwatched, ns per file",
        "Watched",
        "Daemon CPU, ns per file",
        "Daemon MiB, highest",
        "After",
    ];
    report::table("Creating small files in tracepoint mode", "Files", columns);
    for (files, it) in [(FEW, &few), (MANY, &many)] {
        let figures = [it.unwatched_ns, it.watched_ns, it.daemon_ns, it.highest_mib, it.after_mib];
        report::row(&number(files as f64), figures.map(number));
    }

    let [small, large] = [FEW, MANY].map(|files| number(files as f64));
    for (files, it) in [(&small, &few), (&large, &many)] {
        report::ratio(
            &format!("Time to create each of {files} small files, against unwatched"),
            [it.watched_ns, it.unwatched_ns],
            "ns",
            Limits { must: 2.0, aim: 1.5 },
        );
    }
    report::ratio(
        &format!("Daemon CPU for each of {large} files, against {small}"),
        [many.daemon_ns, few.daemon_ns],
        "ns",
        Limits { must: 1.2, aim: 1.0 },
    );
    for (when, figures) in [
        ("at its highest with", [many.highest_mib, few.highest_mib]),
        ("after", [many.after_mib, few.after_mib]),
    ] {
        let measure = format!("Daemon memory {when} {large} files, against {small}");
        report::ratio(&measure, figures, "MiB", Limits { must: 1.1, aim: 1.05 });
    }
    Ok(())
}

fn measure(iolens: &Path, files: u64) -> Result<Cost> {
    let (slurm, folder) = (Slurm::new("bench")?, TempDir::with_prefix("iolens-bench-")?);
    let (job, point) = (slurm.job(JOB)?, folder.path().canonicalize()?.join("mount"));
    let before_ns = create(&job, &point, files)?;

    let daemon = Daemon::on_tracepoints(iolens, &slurm.top, PATIENCE)?;
    // Starting takes more memory than running does.
    daemon::forget_highest(&daemon.process)?;
    let at_start_ms = daemon::cpu_ms(&daemon.process)?;
    let watched_ns = create(&job, &point, files)?;
    daemon.next_metrics(PATIENCE)?;
    let daemon_ms = daemon::cpu_ms(&daemon.process)? - at_start_ms;
    let resting = Instant::now();
    host::wait_for("the daemon to rest", PATIENCE, || {
        Ok((resting.elapsed() >= REST).then_some(()))
    })?;
    let [highest_mib, after_mib] = [daemon::highest_kib(&daemon.process)?, daemon.resident_kib()?]
        .map(|kib| kib as f64 / 1024.0);
    confirm(&daemon.report(iolens, &JOB.to_string())?, &point, files)?;
    drop(daemon);

    Ok(Cost {
        // The first use of so much memory is slow in a virtual machine.
        unwatched_ns: before_ns.min(create(&job, &point, files)?),
        watched_ns,
        daemon_ns: daemon_ms * 1e6 / files as f64,
        highest_mib,
        after_mib,
    })
}

/// Has the job fill a new tmpfs at `point`, and gives the nanoseconds for each file.
fn create(job: &Cgroup, point: &Path, files: u64) -> Result<f64> {
    let mount = Mount::new(&["-t", "tmpfs", "-o", "size=0,nr_inodes=0", "tmpfs"], point.into())?;
    job.visit(|| {
        let start = Instant::now();
        for file in 0..files {
            fs::write(mount.point.join(file.to_string()), [1; FILE_BYTES])?;
        }
        Ok(start.elapsed().as_nanos() as f64 / files as f64)
    })
}

/// Fails unless the report has one folder, with every file and every call.
fn confirm(report: &Value, folder: &Path, files: u64) -> Result<()> {
    let rows = report["folders"].as_array().context("the report has no folders")?;
    let named = Vec::from_iter(rows.iter().filter(|row| row["path"] != ""));
    let [row] = named[..] else { bail!("the report does not have one folder: {named:?}") };
    ensure!(row["path"].as_str() == folder.to_str(), "the report has another folder: {row}");
    for (field, made) in [
        ("/files", files),
        ("/opens", files),
        ("/writes", files),
        ("/write_bytes", files * FILE_BYTES as u64),
        ("/calls_by_activity/close", files),
    ] {
        let seen = row.pointer(field).and_then(Value::as_u64);
        ensure!(seen == Some(made), "the folder's {field} is not {made}: {row}");
    }
    Ok(())
}
