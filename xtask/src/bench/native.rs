//! The time that tracepoint mode adds to a cached read on this machine.

use std::fs::File;
use std::path::Path;
use std::{io, thread};

use anyhow::{Result, ensure};
use tempfile::TempDir;

use super::bare::{self, Pair};
use super::report::{self, Limits, Spread};
use super::{CALLS_PER_BATCH, PATIENCE, cases, probes, time};
use crate::daemon::{Daemon, total};
use crate::fixtures::Cgroup;

/// The probes take turns, so that a change in the machine's speed falls on all alike.
const ROUNDS: usize = 21;
const BATCHES: u64 = 2001;
const CALLS: u64 = BATCHES * CALLS_PER_BATCH;

pub fn run(iolens: &Path) -> Result<()> {
    // One inherited descriptor of a high number would make the table large. A thread can get a new one.
    let with_few = || {
        // SAFETY: it closes descriptors only in this thread's own copy of the table, where nothing owns them.
        ensure!(unsafe { libc::close_range(64, u32::MAX, libc::CLOSE_RANGE_UNSHARE as i32) } == 0);
        measure(iolens, "")
    };
    thread::scope(|scope| scope.spawn(with_few).join()).expect("the measurement panicked")?;
    // A process's table of descriptors never shrinks, so this comes last.
    let _many = (0..64).map(|_| File::open("/dev/null")).collect::<io::Result<Vec<_>>>()?;
    measure(iolens, " with over 64 descriptors")
}

fn measure(iolens: &Path, case: &str) -> Result<()> {
    let (cgroup, folder) =
        (Cgroup::new("bench")?, TempDir::with_prefix_in("iolens-bench-", "/var/tmp")?);
    let file = folder.path().join("cached");
    cases::fill(&file)?;
    let mut read = cases::read(&[file])?;
    let mut measure = || cgroup.visit(|| time(&mut read, BATCHES));

    let mut rounds = Vec::new();
    for _ in 0..ROUNDS {
        let alone = measure()?;
        let mut bare = |code| {
            let pair = Pair::around_system_calls(code)?;
            let added = measure()? - alone;
            probes::confirm_runs(&[pair], CALLS, || measure().map(drop)).map(|()| added)
        };
        let (empty, floor) = (bare(bare::EMPTY)?, bare(bare::READ_CLOCK)?);

        let daemon = Daemon::on_tracepoints(iolens, &cgroup, PATIENCE)?;
        let own = measure()? - alone;
        let seen = total(&daemon.next_metrics(PATIENCE)?, "iolens_ops_total", &[r#"op="read""#]);
        ensure!(seen == CALLS as f64, "iolens counted {seen} of {CALLS} reads");
        rounds.push([alone, empty, floor, own]);
    }

    let spreads = [0, 1, 2, 3].map(|probe| Spread::of(rounds.iter().map(|round| round[probe])));
    let title = format!(
        "Nanoseconds added to a cached read in tracepoint mode{case}, over {ROUNDS} rounds"
    );
    report::table(&title, "Probe", Spread::COLUMNS);
    let names = ["the call itself", "empty programs", "those, reading the clock", "**iolens**"];
    names.iter().zip(&spreads).for_each(|(name, spread)| report::row(name, spread.cells()));
    report::ratio(
        &format!("Added natively in tracepoint mode{case}, against reading the clock"),
        [spreads[3].median, spreads[2].median],
        "ns",
        Limits { must: 1.7, aim: 1.4 },
    );
    Ok(())
}
