//! The time that it takes to find one job in a history of 1,000 and in one of 100,000.

use std::fmt::Write;
use std::fs;
use std::path::Path;
use std::time::Instant;

use anyhow::{Result, ensure};
use tempfile::TempDir;

use super::PATIENCE;
use super::report::{self, Limits, Spread, number};
use crate::daemon::Daemon;
use crate::fixtures::Cgroup;
use crate::host::{self, Run};

const JOBS: [u64; 2] = [1000, 100_000];
const ROUNDS: usize = 41;
/// Each with what its output must hold.
const QUESTIONS: [(&str, &str); 3] = [
    ("report 777 --json", r#""write_bytes":5,"#),
    ("jobs -j 777 -o jobid,writebytes", "777"),
    ("report 77x", "77x"),
];

pub fn run(iolens: &Path) -> Result<()> {
    let cgroups = [Cgroup::new("bench-few")?, Cgroup::new("bench-many")?];
    let daemons = [start(iolens, JOBS[0], &cgroups[0])?, start(iolens, JOBS[1], &cgroups[1])?];
    report::table("Milliseconds to find one job", "Command", ["Among 1,000", "Among 100,000"]);
    let mut sums = [0.0; 2];
    for question in QUESTIONS {
        let mut times = [Vec::new(), Vec::new()];
        for _ in 0..ROUNDS {
            for (daemon, times) in daemons.iter().zip(&mut times) {
                times.push(ask(iolens, daemon, question)?);
            }
        }
        let medians = times.map(|times| Spread::of(times).median);
        report::row(&format!("`iolens {}`", question.0), medians.map(number));
        sums = [0, 1].map(|at| sums[at] + medians[at]);
    }
    for (daemon, made) in daemons.iter().zip(JOBS) {
        let seen = daemon.jobs(iolens)?.len();
        ensure!(seen as u64 == made, "the history has {seen} of {made} jobs");
    }
    report::ratio(
        "Time to find one job among 100,000, against 1,000",
        [sums[1], sums[0]].map(|sum| sum / QUESTIONS.len() as f64),
        "ms",
        Limits { must: 2.0, aim: 1.2 },
    );
    Ok(())
}

fn ask(iolens: &Path, daemon: &Daemon, (words, wanted): (&str, &str)) -> Result<f64> {
    let mut command = host::command(iolens);
    command.args(words.split(' ')).env("IOLENS_SOCKET", daemon.socket());
    let start = Instant::now();
    let output = command.output()?;
    let ms = start.elapsed().as_secs_f64() * 1e3;
    let text = String::from_utf8([output.stdout, output.stderr].concat())?;
    ensure!(text.contains(wanted), "`iolens {words}` said:\n{text}");
    Ok(ms)
}

/// A daemon whose history has so many copies of the finished job in the tests' history.
fn start(iolens: &Path, jobs: u64, cgroup: &Cgroup) -> Result<Daemon> {
    let folder = TempDir::with_prefix("iolens-bench-")?;
    let history = folder.path().join("state/history.db");
    fs::create_dir(folder.path().join("state"))?;
    fs::copy(host::checkout().join("profiler-records/tests/version-1.db"), &history)?;
    let mut script = "PRAGMA foreign_keys = ON; BEGIN; DELETE FROM records WHERE name <> '1';
        CREATE TEMP TABLE shift AS SELECT unixepoch() * 1000000 - end_us AS us FROM records;
        UPDATE records SET start_us = start_us + us, end_us = end_us + us FROM shift;
        UPDATE points SET start_us = start_us + us, end_us = end_us + us FROM shift;
        DELETE FROM marks; DELETE FROM totals WHERE op <> 'write';
        DELETE FROM points WHERE instr(flows, '\"write\"') = 0;"
        .to_owned();
    for table in ["records", "workloads", "mounts", "phases", "totals", "points"] {
        let names = if table == "records" { ", id = number, name = number" } else { "" };
        writeln!(
            script,
            "CREATE TEMP TABLE copies AS SELECT it.*, value AS number FROM {table} AS it, generate_series(2, {jobs});
            UPDATE copies SET record = 10 + number {names}; ALTER TABLE copies DROP COLUMN number;
            INSERT INTO {table} SELECT * FROM copies; DROP TABLE copies;"
        )?;
    }
    host::command("sqlite3").arg("-bail").arg(&history).arg(script + "COMMIT;").run()?;
    fs::write(folder.path().join("config"), "history.max_size = '1GiB'")?;
    let flags = ["--attach", "tracepoint", "--cgroup", &cgroup.name];
    let daemon = Daemon::start_in(folder, iolens, &flags, PATIENCE)?;
    daemon.jobs(iolens)?;
    Ok(daemon)
}
