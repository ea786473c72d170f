//! `cargo xtask bench`: what iolens costs beside its peers, as the Markdown of docs/performance.md.
//!
//! Each part runs in a process of its own, as root on this machine or in a guest, and prints its
//! rows of the table of targets and then its other figures.

mod bare;
mod cases;
mod census;
mod files;
mod fio;
mod footprint;
mod instructions;
mod lookup;
mod memory;
mod merge;
mod native;
mod probes;
pub mod processes;
mod report;
mod site;
pub mod worker;

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, Instant};
use std::{env, thread};

use anyhow::{Context, Result, bail, ensure};
use lexopt::{Arg, Parser, ValueExt};
use tempfile::NamedTempFile;

use crate::guest::{Guest, shell_words};
use crate::host::{self, Run};
use crate::setup::{self, Kernel};
use crate::{Task, cargo};

pub const STEP: &str = "bench-step";

const PATIENCE: Duration = Duration::from_secs(300);

struct Step {
    /// What `--only` calls it.
    part: &'static str,
    /// `None` for this machine.
    guest: Option<Guest>,
    /// Takes the path of `iolens`.
    run: fn(&Path) -> Result<()>,
}

const GUEST: Guest = Guest::new(Kernel::V6_12);

const STEPS: &[Step] = &[
    Step {
        part: "instructions",
        guest: Some(Guest { icount: true, ..GUEST }),
        run: instructions::run,
    },
    Step {
        part: "preempting",
        guest: Some(Guest { icount: true, preempt: true, ..GUEST }),
        run: instructions::preempting,
    },
    Step { part: "native", guest: None, run: native::run },
    Step { part: "fio", guest: None, run: fio::run },
    Step { part: "daemon", guest: None, run: footprint::run },
    Step { part: "files", guest: None, run: files::run },
    Step { part: "lookup", guest: None, run: lookup::run },
    Step { part: "merge", guest: None, run: merge::run },
    Step { part: site::PART, guest: None, run: site::run },
    Step { part: "memory", guest: Some(GUEST), run: memory::run },
    Step {
        part: "memory",
        guest: Some(Guest { possible_cpus: Some(memory::MANY_CPUS), ..GUEST }),
        run: memory::check,
    },
];

pub fn parse(mut args: Parser) -> Result<Task> {
    let mut only = Vec::new();
    while let Some(arg) = args.next()? {
        let Arg::Long("only") = arg else { bail!(arg.unexpected()) };
        let part = args.value()?.string()?;
        ensure!(STEPS.iter().any(|step| step.part == part), "there is no part {part:?}");
        only.push(part);
    }
    Ok(Box::new(move || run(&only).map(|()| ExitCode::SUCCESS)))
}

pub fn parse_step(mut args: Parser) -> Result<Task> {
    let step = STEPS.get(args.value()?.parse::<usize>()?).context("no such step")?;
    let iolens = PathBuf::from(args.value()?);
    Ok(Box::new(move || (step.run)(&iolens).map(|()| ExitCode::SUCCESS)))
}

fn run(only: &[String]) -> Result<()> {
    setup::for_bench()?;
    let (xtask, iolens) = (env::current_exe()?, cargo::build_iolens()?);
    let (mut printed, mut failed) = (String::new(), Vec::new());
    for (number, step) in STEPS.iter().enumerate() {
        if !only.is_empty() && !only.iter().any(|part| part == step.part) {
            continue;
        }
        if step.part == site::PART {
            site::build()?;
        }
        eprintln!("bench: {}{}", step.part, step.guest.map_or("", |_| ", in a guest"));
        let words = [
            xtask.to_string_lossy(),
            STEP.into(),
            number.to_string().into(),
            iolens.to_string_lossy(),
        ];
        let (script, output) = (shell_words(&words), NamedTempFile::new()?);
        let file = File::create(&output)?;
        let succeeded = match step.guest {
            Some(guest) => guest.run(&script, file.into())? == 0,
            None => {
                let mut shell = host::as_root("sh");
                shell.args(["-c", &script]).stdout(file).start()?.0.wait()?.success()
            }
        };
        printed += &fs::read_to_string(&output)?;
        failed.extend((!succeeded).then_some(step.part));
    }
    report::print(&printed, &machine()?);
    ensure!(failed.is_empty(), "these parts failed: {}", failed.join(", "));
    Ok(())
}

fn machine() -> Result<String> {
    let cpus = fs::read_to_string("/proc/cpuinfo")?;
    let model = cpus.lines().find_map(|line| line.strip_prefix("model name")?.split_once(": "));
    Ok(format!(
        "{} CPUs ({}) with Linux {}",
        thread::available_parallelism()?,
        model.map_or("model unknown", |(_, model)| model),
        release()?
    ))
}

fn release() -> Result<String> {
    Ok(fs::read_to_string("/proc/sys/kernel/osrelease")?.trim().into())
}

/// In a guest that counts instructions a batch is much shorter than a timer tick, so the median
/// batch holds no interrupt and no other task.
const CALLS_PER_BATCH: u64 = 50;

/// Nanoseconds per call, in the median batch.
fn time(call: &mut cases::Call, batches: u64) -> Result<f64> {
    let mut times = Vec::new();
    for _ in 0..batches {
        let start = Instant::now();
        for _ in 0..CALLS_PER_BATCH {
            call()?;
        }
        times.push(start.elapsed().as_nanos() as f64 / CALLS_PER_BATCH as f64);
    }
    Ok(report::Spread::of(times).median)
}
