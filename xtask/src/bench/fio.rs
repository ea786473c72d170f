//! How much tracepoint mode slows fio's direct reads from this machine's disk.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use tempfile::TempDir;

use super::PATIENCE;
use super::report::{self, Spread};
use crate::daemon::{Daemon, total};
use crate::fixtures::Cgroup;
use crate::host::Run;

const ROUNDS: usize = 7;
const JOBS: [(&str, [&str; 2]); 2] = [
    ("sequential 1 MiB", ["--rw=read", "--bs=1M"]),
    ("random 4 KiB", ["--rw=randread", "--bs=4k"]),
];

pub fn run(iolens: &Path) -> Result<()> {
    let (cgroup, folder) =
        (Cgroup::new("bench")?, TempDir::with_prefix_in("iolens-bench-", "/var/tmp")?);
    // Gives the reads per second, and the bytes read.
    let fio = |(_, job): (&str, [&str; 2])| -> Result<(f64, f64)> {
        let mut fio = cgroup.command("fio");
        fio.args(["--name=data", "--size=256M", "--direct=1", "--ioengine=psync"]);
        fio.args(["--time_based", "--runtime=1", "--output-format=json"]).args(job);
        let result: Value = serde_json::from_str(&fio.current_dir(&folder).read()?)?;
        let reads = &result["jobs"][0]["read"];
        reads["iops"].as_f64().zip(reads["io_bytes"].as_f64()).context("fio gave no figures")
    };
    let both = || Ok::<_, anyhow::Error>([fio(JOBS[0])?, fio(JOBS[1])?]);
    // This lays the file out.
    fio(JOBS[0])?;
    let mut alone = vec![both()?];

    let mut watched = Vec::new();
    for _ in 0..ROUNDS {
        let daemon = Daemon::on_tracepoints(iolens, &cgroup, PATIENCE)?;
        let runs = both()?;
        let metrics = daemon.next_metrics(PATIENCE)?;
        let seen = total(&metrics, "iolens_served_bytes_total", &[r#"source="direct""#]);
        let made = runs[0].1 + runs[1].1;
        ensure!(seen == made, "iolens counted {seen} of {made} bytes");
        drop(daemon);
        watched.push(runs);
        alone.push(both()?);
    }

    let title = format!("fio's direct reads in tracepoint mode, over {ROUNDS} rounds");
    report::table(&title, "Figure", Spread::COLUMNS);
    for (job, (name, _)) in JOBS.iter().enumerate() {
        let rates = Spread::of(alone.iter().map(|runs| runs[job].0));
        report::row(&format!("{name}: reads per second, unwatched"), rates.cells());
        // Each watched run is set against the unwatched ones before and after it.
        let slowdowns = (watched.iter().zip(alone.windows(2))).map(|(runs, around)| {
            100.0 - 200.0 * runs[job].0 / (around[0][job].0 + around[1][job].0)
        });
        report::row(&format!("{name}: slowdown, %"), Spread::of(slowdowns).cells());
    }
    Ok(())
}
