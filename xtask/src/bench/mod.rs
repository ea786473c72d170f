//! `cargo xtask bench`: the instructions that each probe adds to each kind of call.
//!
//! It runs in a guest whose clock advances one nanosecond per instruction, so timing a loop counts them.

mod bare;
mod cases;
mod probes;

use std::path::Path;
use std::process::Stdio;
use std::time::Instant;
use std::{env, fs};

use anyhow::{Context, Result, ensure};

use self::cases::{CASES, Call};
use self::probes::PROBES;
use crate::cargo;
use crate::guest::{Guest, shell_words};
use crate::setup::{self, Kernel};

pub const IN_GUEST: &str = "bench-in-guest";

/// A batch is much shorter than a timer tick, so the median batch holds no interrupt and no other task.
const CALLS_PER_BATCH: u64 = 100;
const BATCHES: u64 = 101;

pub fn run() -> Result<()> {
    setup::everything()?;
    let (xtask, iolens) = (env::current_exe()?, cargo::build_iolens()?);
    let script = shell_words(&[xtask.to_string_lossy(), IN_GUEST.into(), iolens.to_string_lossy()]);
    let status =
        Guest { icount: true, ..Guest::new(Kernel::V6_12) }.run(&script, Stdio::inherit())?;
    ensure!(status == 0, "the benchmark failed");
    Ok(())
}

pub fn in_guest(iolens: &Path) -> Result<()> {
    ensure!(
        env::var_os("IOLENS_GUEST").is_some(),
        "this watches the whole node: run `cargo xtask bench`"
    );
    let mut calls = CASES.iter().map(|case| (case.prepare)()).collect::<Result<Vec<_>>>()?;
    let alone = calls.iter_mut().map(instructions).collect::<Result<Vec<_>>>()?;

    row("Instructions", CASES.iter().map(|case| case.name.into()));
    row("---", CASES.iter().map(|_| "---:".into()));
    row("nothing attached", alone.iter().map(i64::to_string));
    for probe in PROBES {
        let mut added = Vec::new();
        for ((case, call), alone) in CASES.iter().zip(&mut calls).zip(&alone) {
            let context = || format!("{} on {}", probe.name, case.name);
            let attached = (probe.attach)(iolens).with_context(context)?;
            added.push(format!("{:+}", instructions(call)? - alone));
            attached.confirm(case, call, BATCHES * CALLS_PER_BATCH).with_context(context)?;
        }
        row(probe.name, added.into_iter());
    }

    let release = fs::read_to_string("/proc/sys/kernel/osrelease")?;
    println!(
        "\nLinux {} under QEMU with -icount shift=0 and one CPU. Each figure is per call, from the median\n\
         of {BATCHES} batches of {CALLS_PER_BATCH} calls. The first row includes the loop; the others are added to it.\n\
         Every probe was checked to have seen the calls. Cache misses and contention do not show.",
        release.trim()
    );
    Ok(())
}

fn instructions(call: &mut Call) -> Result<i64> {
    let mut batches = Vec::new();
    for _ in 0..BATCHES {
        let start = Instant::now();
        for _ in 0..CALLS_PER_BATCH {
            call()?;
        }
        batches.push(start.elapsed());
    }
    batches.sort();
    Ok((batches[batches.len() / 2].as_nanos() as f64 / CALLS_PER_BATCH as f64).round() as i64)
}

/// Prints a row of a Markdown table.
fn row(heading: &str, cells: impl Iterator<Item = String>) {
    println!("| {heading:<36} |{}", cells.map(|cell| format!(" {cell:>24} |")).collect::<String>());
}
