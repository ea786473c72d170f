//! `cargo xtask soak`: steady churn of jobs, mounts, mount namespaces and threads under one daemon,
//! whose totals must stay exact and whose memory and descriptors must stay flat.

pub mod worker;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, Instant};
use std::{env, fs};

use anyhow::{Result, bail, ensure};
use lexopt::{Arg, Parser, ValueExt};
use tempfile::TempDir;

use crate::daemon::{Daemon, label, samples, total};
use crate::fixtures::{Mount, Slurm};
use crate::host::{self, Run};
use crate::{Task, cargo, setup};

pub const AS_ROOT: &str = "soak-as-root";

const PATIENCE: Duration = Duration::from_secs(120);
/// A round begins each second.
const ROUNDS_PER_SCRAPE: u64 = 15;
/// Finished series stay for five minutes, so the daemon grows until then.
const WARM_UP_MINUTES: usize = 7;
/// This many minutes after the warm-up are compared with as many at the end.
const WINDOW_MINUTES: usize = 3;
const ALLOWED_GROWTH: f64 = 1.05;

pub fn parse(mut args: Parser) -> Result<Task> {
    let mut minutes = 30;
    while let Some(arg) = args.next()? {
        match arg {
            Arg::Long("minutes") => minutes = args.value()?.parse::<u16>()?,
            other => bail!(other.unexpected()),
        }
    }
    ensure!(minutes > 0, "--minutes must be at least 1");
    Ok(Box::new(move || {
        setup::for_build()?;
        let iolens = cargo::build_iolens()?;
        host::as_root(env::current_exe()?)
            .arg(AS_ROOT)
            .arg(iolens)
            .arg(minutes.to_string())
            .run()?;
        Ok(ExitCode::SUCCESS)
    }))
}

pub fn parse_as_root(mut args: Parser) -> Result<Task> {
    let (iolens, minutes) = (PathBuf::from(args.value()?), args.value()?.parse()?);
    Ok(Box::new(move || run(&iolens, minutes).map(|()| ExitCode::SUCCESS)))
}

/// The daemon at the end of a minute.
struct Reading {
    resident_kib: u64,
    descriptors: u64,
}

fn run(iolens: &Path, minutes: u64) -> Result<()> {
    let folder = TempDir::with_prefix("iolens-soak-")?;
    let copy = folder.path().join("iolens");
    fs::copy(iolens, &copy)?;
    let parent = Slurm::new("soak")?;
    let lasting = Mount::tmpfs(folder.path().join("lasting"))?;
    let daemon = Daemon::on_tracepoints(&copy, &parent.top, PATIENCE)?;

    let (start, rounds) = (Instant::now(), minutes * 60);
    let mut audit = Audit::default();
    let mut readings = Vec::new();
    println!("minute  resident KiB  descriptors  workloads  exact so far");
    for round in 1..=rounds {
        let cgroup = parent.job(round)?;
        let brief = Mount::tmpfs(folder.path().join(round.to_string()))?;
        worker::command(&cgroup, round % 2 == 0, &[&lasting.point, &brief.point]).run()?;
        audit.awaited.push(cgroup.name.clone());
        drop((cgroup, brief));

        let due = Duration::from_secs(round);
        host::wait_for("the next round", PATIENCE, || Ok((start.elapsed() >= due).then_some(())))?;
        if round % ROUNDS_PER_SCRAPE != 0 {
            continue;
        }
        let (resident_kib, descriptors) = (daemon.resident_kib()?, daemon.descriptors()?);
        let metrics = daemon.metrics()?;
        audit.check(&metrics);
        if round % 60 == 0 {
            let workloads = samples(&metrics, "iolens_workload_info").count();
            let (minute, exact) = (round / 60, round - audit.awaited.len() as u64);
            println!(
                "{minute:>6}  {resident_kib:>12}  {descriptors:>11}  {workloads:>9}  {exact:>12}"
            );
            readings.push(Reading { resident_kib, descriptors });
        }
    }

    let settled = host::wait_for("the last counts", PATIENCE, || {
        let metrics = daemon.metrics()?;
        audit.check(&metrics);
        Ok(audit.awaited.is_empty().then_some(metrics))
    });
    println!(
        "\n{rounds} jobs, {rounds} mounts, {} mount namespaces and {} threads came and went.",
        rounds / 2,
        rounds * worker::THREADS
    );
    let flat = judge_growth(&readings);
    let Ok(metrics) = settled else {
        bail!("these were never counted exactly: {:?}\n{}", audit.awaited, daemon.log()?);
    };
    ensure!(audit.excess.is_empty(), "these were counted too high: {:?}", audit.excess);
    println!("Each workload's reads, writes and bytes were exact.");
    judge_totals(&metrics, &lasting.point, rounds * worker::CALLS)?;
    let jobs = daemon.jobs(&copy)?;
    let exact = jobs.iter().filter(|job| job["writes"] == 2 * worker::CALLS).count();
    println!("The history has {} records, and the writes of {exact} are exact.", jobs.len());
    ensure!([jobs.len(), exact] == [rounds as usize; 2], "the history is wrong");
    flat
}

/// Compares each workload's counts with what it did, while the daemon still shows it.
#[derive(Default)]
struct Audit {
    /// Cgroups whose counts have not been seen exact yet.
    awaited: Vec<String>,
    excess: Vec<String>,
}

impl Audit {
    fn check(&mut self, metrics: &str) {
        // A worker uses two mounts.
        let calls = 2.0 * worker::CALLS as f64;
        let bytes = calls * worker::BYTES as f64;
        let expected = [calls, calls, bytes, bytes];

        let mut seen = HashMap::<&str, [f64; 4]>::new();
        for (first, metric) in [(0, "iolens_ops_total"), (2, "iolens_bytes_total")] {
            for (labels, value) in samples(metrics, metric) {
                if let Some(op) = ["read", "write"].iter().position(|&op| op == label(labels, "op"))
                {
                    seen.entry(label(labels, "cgroup")).or_default()[first + op] += value;
                }
            }
        }
        self.awaited.retain(|cgroup| seen.get(cgroup.as_str()) != Some(&expected));
        for (cgroup, counts) in seen {
            let too_high = counts.iter().zip(expected).any(|(&count, most)| count > most);
            if too_high && !self.excess.iter().any(|known| known == cgroup) {
                self.excess.push(cgroup.into());
            }
        }
    }
}

/// A mount's totals must outlast the workloads that made them.
fn judge_totals(metrics: &str, mount: &Path, calls: u64) -> Result<()> {
    let mount = format!("mount={mount:?}");
    for op in ["read", "write"] {
        let labels = [mount.as_str(), &format!("op={op:?}")];
        let seen = ["iolens_mount_ops_total", "iolens_mount_bytes_total"]
            .map(|metric| total(metrics, metric, &labels) as u64);
        let made = [calls, calls * worker::BYTES as u64];
        println!("On the lasting mount, {op} calls and bytes: {made:?} made, {seen:?} counted.");
        ensure!(seen == made, "the lasting mount's totals are wrong");
    }
    let lost = total(metrics, "iolens_lost_total", &[]);
    ensure!(lost == 0.0, "{lost} calls were lost");
    Ok(())
}

fn judge_growth(readings: &[Reading]) -> Result<()> {
    let least = WARM_UP_MINUTES + 2 * WINDOW_MINUTES;
    if readings.len() < least {
        println!("Memory and descriptors were not judged: that takes {least} minutes.");
        return Ok(());
    }
    let medians = |of: fn(&Reading) -> u64| {
        [WARM_UP_MINUTES, readings.len() - WINDOW_MINUTES].map(|first| {
            let mut window: Vec<_> = readings[first..][..WINDOW_MINUTES].iter().map(of).collect();
            window.sort_unstable();
            window[WINDOW_MINUTES / 2]
        })
    };
    let (memory, descriptors) = (medians(|r| r.resident_kib), medians(|r| r.descriptors));
    println!(
        "After the warm-up and at the end: {memory:?} KiB resident, {descriptors:?} descriptors."
    );
    ensure!(memory[1] as f64 <= memory[0] as f64 * ALLOWED_GROWTH, "memory grew");
    ensure!(descriptors[1] <= descriptors[0], "descriptors grew");
    Ok(())
}
