//! The daemon's CPU time and memory at 100 and 1,000 busy series of jobs, and node_exporter's beside them.

use std::fs::{self, File};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::{Result, ensure};
use tempfile::TempDir;

use super::report::{self, Limits, Spread, number};
use super::worker::Worker;
use super::{PATIENCE, cases};
use crate::daemon::{self, Daemon, cpu_ms, samples};
use crate::fixtures::{Cgroup, Mount, Slurm};
use crate::host::{self, Run, Running};

const MOUNTS: usize = 4;
const STEPS_PER_JOB: usize = 5;
/// Until a job is this old, its resources are read more often.
const WARM_UP_SECONDS: usize = 120;
const SCRAPE_SECONDS: usize = 15;
const SCRAPES: usize = 4;
const SECONDS: usize = SCRAPES * SCRAPE_SECONDS;

/// A daemon with workloads of its own.
struct Node {
    daemon: Daemon,
    workers: Vec<Worker>,
    _jobs: Vec<Cgroup>,
    _slurm: Slurm,
}

impl Node {
    fn start(iolens: &Path, series: usize, files: &[PathBuf]) -> Result<Self> {
        let slurm = Slurm::new(&format!("bench-{series}"))?;
        let daemon = Daemon::on_tracepoints(iolens, &slurm.top, PATIENCE)?;
        let jobs = (0..series / MOUNTS / STEPS_PER_JOB).map(|job| slurm.job(job as u64 + 1));
        let jobs = jobs.collect::<Result<Vec<_>>>()?;
        let worker = |number: usize| {
            let step = format!("step_{}", number % STEPS_PER_JOB);
            Worker::start(jobs[number / STEPS_PER_JOB].child(&step)?, files)
        };
        let mut workers = (0..series / MOUNTS).map(worker).collect::<Result<Vec<_>>>()?;
        workers.iter_mut().try_for_each(Worker::prod)?;
        host::wait_for("every series", PATIENCE, || {
            let metrics = daemon::get(daemon.http, "/metrics?detail=counters")?;
            let reads =
                samples(&metrics, "iolens_ops_total").filter(|it| it.0.contains(r#"op="read""#));
            Ok((reads.count() == series).then_some(()))
        })?;
        Ok(Self { daemon, workers, _jobs: jobs, _slurm: slurm })
    }

    fn prod(&mut self) -> Result<()> {
        self.workers.iter_mut().try_for_each(Worker::prod)
    }

    /// Fails unless the history has every write of these seconds, and of the first.
    fn confirm_history(&self, iolens: &Path, seconds: usize) -> Result<()> {
        self.daemon.next_metrics(PATIENCE)?;
        let jobs = self.daemon.jobs(iolens)?;
        let seen: u64 = jobs.iter().filter_map(|job| job["writes"].as_u64()).sum();
        let made = self.workers.len() * MOUNTS * (seconds + 1);
        ensure!(seen == made as u64, "the history has {seen} of {made} writes");
        Ok(())
    }
}

/// What one process has used. Times are milliseconds of CPU.
struct Meter<'a> {
    process: &'a Running,
    http: SocketAddr,
    at_start: f64,
    scrapes: Vec<f64>,
    most_mib: f64,
}

impl<'a> Meter<'a> {
    fn start(process: &'a Running, http: SocketAddr) -> Result<Self> {
        // A first scrape does work that later ones do not.
        daemon::scrape(http)?;
        Ok(Self { process, http, at_start: cpu_ms(process)?, scrapes: Vec::new(), most_mib: 0.0 })
    }

    fn read(&mut self, scrape: bool) -> Result<()> {
        if scrape {
            let before = cpu_ms(self.process)?;
            daemon::scrape(self.http)?;
            self.scrapes.push(cpu_ms(self.process)? - before);
        }
        self.most_mib = self.most_mib.max(daemon::resident_kib(self.process)? as f64 / 1024.0);
        Ok(())
    }

    /// In the order of the table's columns.
    fn figures(self) -> Result<[f64; 4]> {
        let all = cpu_ms(self.process)? - self.at_start;
        let between = all - self.scrapes.iter().sum::<f64>();
        Ok([
            all / SECONDS as f64,
            between / SECONDS as f64,
            Spread::of(self.scrapes).median,
            self.most_mib,
        ])
    }
}

pub fn run(iolens: &Path) -> Result<()> {
    let folder = TempDir::with_prefix("iolens-bench-")?;
    let mounts = (0..MOUNTS).map(|number| Mount::tmpfs(folder.path().join(number.to_string())));
    let mounts = mounts.collect::<Result<Vec<_>>>()?;
    let files: Vec<_> = mounts.iter().map(|mount| mount.point.join("data")).collect();
    files.iter().try_for_each(|file| cases::fill(file))?;
    let (mut small, mut large) =
        (Node::start(iolens, 100, &files)?, Node::start(iolens, 1000, &files)?);
    let (exporter, address) = node_exporter(folder.path())?;

    for _ in 0..WARM_UP_SECONDS {
        wait_for_a_sample()?;
        small.prod().and(large.prod())?;
    }
    let mut meters = [
        Meter::start(&small.daemon.process, small.daemon.http)?,
        Meter::start(&large.daemon.process, large.daemon.http)?,
        Meter::start(&exporter, address)?,
    ];
    for second in 1..=SECONDS {
        wait_for_a_sample()?;
        meters.iter_mut().try_for_each(|meter| meter.read(second % SCRAPE_SECONDS == 0))?;
        small.workers.iter_mut().chain(&mut large.workers).try_for_each(Worker::prod)?;
    }
    let [few, many, peer] = meters.map(Meter::figures);
    print(few?, many?, peer?);
    [small, large].iter().try_for_each(|it| it.confirm_history(iolens, WARM_UP_SECONDS + SECONDS))
}

/// Until just after the next one, so that none falls into a scrape.
fn wait_for_a_sample() -> Result<()> {
    let past = SystemTime::now().duration_since(UNIX_EPOCH)?.subsec_millis();
    thread::sleep(Duration::from_millis(u64::from(1200 - past)));
    Ok(())
}

fn print(small: [f64; 4], large: [f64; 4], peer: [f64; 4]) {
    let columns =
        ["CPU, ms per second", "Of that, between scrapes", "CPU per scrape, ms", "Resident, MiB"];
    report::table(&format!("The daemon, over {SECONDS} seconds"), "Process", columns);
    report::row("iolens, 100 series", small.map(number));
    report::row("iolens, 1,000 series", large.map(number));
    report::row("node_exporter", peer.map(number));
    for (measure, column, unit) in [("CPU", 0, "ms per second"), ("memory", 3, "MiB")] {
        let measure = format!("Daemon {measure} at 100 series, against node_exporter");
        report::ratio(
            &measure,
            [small[column], peer[column]],
            unit,
            Limits { must: 1.0, aim: 0.5 },
        );
    }
    for (measure, column, unit) in
        [("Sample time", 1, "ms"), ("Scrape time", 2, "ms"), ("Memory", 3, "MiB")]
    {
        let measure = format!("{measure} at 1,000 series, against 100");
        report::ratio(
            &measure,
            [large[column], small[column]],
            unit,
            Limits { must: 12.0, aim: 10.0 },
        );
    }
}

fn node_exporter(folder: &Path) -> Result<(Running, SocketAddr)> {
    let log = folder.join("log");
    // Without the collector that would call on this machine's systemd, and leave some of the work to it.
    let mut process = host::command("prometheus-node-exporter")
        .args(["--web.listen-address=127.0.0.1:0", "--no-collector.systemd"])
        .stderr(File::create(&log)?)
        .start()?;
    let address = host::wait_for("node_exporter", PATIENCE, || {
        let log = fs::read_to_string(&log)?;
        ensure!(process.0.try_wait()?.is_none(), "node_exporter ended:\n{log}");
        Ok(log.split_whitespace().find_map(|word| word.strip_prefix("address=")?.parse().ok()))
    })?;
    Ok((process, address))
}
