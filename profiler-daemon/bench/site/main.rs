//! The part `site` of `cargo xtask bench`: the real server, with synthetic nodes. docs/performance.md has the method.

mod blame;
mod burst;
mod copies;
mod jobs;
mod nodes;
mod records;
#[expect(dead_code, reason = "xtask's other parts use the rest")]
#[path = "../../../xtask/src/bench/report.rs"]
mod report;
mod server;

use std::{fs, path::PathBuf, time::Instant};

use anyhow::{Result, ensure};
use clap::{Parser, ValueEnum};
use nix::sys::resource::{Resource, getrlimit, setrlimit};

use crate::report::Spread;

const NODES: usize = 5000;

#[derive(Parser)]
struct Bench {
    iolens: PathBuf,
    /// For the servers' files
    folder: PathBuf,
    #[arg(long)]
    only: Vec<Trial>,
    /// Have so many times fewer nodes and jobs, to try the benchmark itself
    #[arg(long, default_value_t = 1)]
    shrink: usize,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Trial {
    Burst,
    Jobs,
    Blame,
}

fn main() -> Result<()> {
    let Bench { iolens, folder, only, shrink } = Bench::parse();
    // Each node has a connection.
    let (_, most) = getrlimit(Resource::RLIMIT_NOFILE)?;
    setrlimit(Resource::RLIMIT_NOFILE, most, most)?;
    let mut is_sound = true;
    for trial in Trial::value_variants().iter().filter(|it| only.is_empty() || only.contains(it)) {
        fs::create_dir_all(&folder)?;
        let folder = tempfile::tempdir_in(&folder)?;
        let site = server::Site { iolens: iolens.clone(), folder: folder.path().join("small") };
        let outcome = match trial {
            Trial::Burst => burst::run(&site, NODES / shrink),
            Trial::Jobs => jobs::run(&site, jobs::FEW / shrink),
            Trial::Blame => blame::run(&site, NODES / shrink),
        };
        is_sound &= outcome.inspect_err(|error| eprintln!("site: {error:#}")).is_ok();
    }
    ensure!(is_sound, "a trial failed");
    Ok(())
}

/// With its seconds.
fn timed<T>(work: impl FnOnce() -> Result<T>) -> Result<(T, f64)> {
    let start = Instant::now();
    Ok((work()?, start.elapsed().as_secs_f64()))
}

/// The same, for what is slow enough to be told of.
fn stage<T>(name: &str, work: impl FnOnce() -> Result<T>) -> Result<(T, f64)> {
    timed(work).inspect(|(_, seconds)| eprintln!("site: {name} took {seconds:.1} s"))
}

/// The median seconds for each of two. They take turns, so that other work on the machine slows both alike.
fn in_turn<T>(rounds: usize, both: &[T; 2], work: impl Fn(&T) -> Result<()>) -> Result<[f64; 2]> {
    let mut times = [Vec::new(), Vec::new()];
    for _ in 0..rounds {
        for (one, times) in both.iter().zip(&mut times) {
            times.push(timed(|| work(one))?.1);
        }
    }
    Ok(times.map(|it| Spread::of(it).median))
}
