//! The instructions that each probe adds to each kind of call.
//!
//! This runs in a guest whose clock advances one nanosecond per instruction, so timing a loop counts them.

use std::collections::{HashMap, HashSet};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Result, ensure};

use super::bare::{self, Pair};
use super::cases::{self, AIO, CASES, Case, FILTERED, MOUNTS, PIPE, READ};
use super::probes::{self, NO_LIMIT, Peer};
use super::report::{self, Limits, number};
use super::{CALLS_PER_BATCH, census, release, time};
use crate::daemon::{Daemon, label, samples};
use crate::fixtures::{Cgroup, Mount};

const BATCHES: u64 = 41;
const CALLS: u64 = BATCHES * CALLS_PER_BATCH;
const SERIES: usize = 1000;

/// Instructions per call, by the case's key.
type Row = HashMap<&'static str, f64>;

/// What the cases run on.
struct Stage {
    cgroups: HashMap<&'static str, Cgroup>,
    watched: Cgroup,
    mounts: Vec<Mount>,
}

impl Stage {
    fn new() -> Result<Self> {
        ensure!(
            env::var_os("IOLENS_GUEST").is_some(),
            "this belongs in a guest: run `cargo xtask bench`"
        );
        let mount = |number| {
            let folder = format!("/mnt/ext4/{number}");
            fs::create_dir(&folder)?;
            Mount::new(&["--bind", &folder], format!("/mnt/{number}").into())
        };
        let (watched, mounts) = (Cgroup::new("bench")?, (0..8).map(mount).collect::<Result<_>>()?);
        let mut stage = Self { cgroups: HashMap::new(), watched, mounts };
        for &Case { key, .. } in CASES {
            let cgroup = if key == FILTERED { Cgroup::new(key) } else { stage.watched.child(key) };
            stage.cgroups.insert(key, cgroup?);
            stage.files(key).iter().try_for_each(|file| cases::fill(file))?;
        }
        Ok(stage)
    }

    fn files(&self, name: &str) -> Vec<PathBuf> {
        self.mounts.iter().map(|mount| mount.point.join(name)).collect()
    }

    fn measure(&self, case: &Case) -> Result<f64> {
        let mut call = (case.prepare)(&self.files(case.key))?;
        self.cgroups[case.key].visit(|| time(&mut call, BATCHES))
    }

    fn measure_all(&self) -> Result<Row> {
        CASES.iter().map(|case| Ok((case.key, self.measure(case)?.round()))).collect()
    }

    /// Prints and gives what the probes that are attached now add.
    fn added(&self, name: &str, alone: &Row) -> Result<Row> {
        let mut row = self.measure_all()?;
        row.iter_mut().for_each(|(key, figure)| *figure -= alone[key]);
        report::row(name, CASES.iter().map(|case| number(row[case.key])));
        Ok(row)
    }

    /// Begins a table, and gives what the calls take without probes.
    fn table(&self, remark: &str) -> Result<Row> {
        let alone = self.measure_all()?;
        let title = format!("Instructions added to a call, Linux {}{remark}", release()?);
        report::table(&title, "Probe", CASES.iter().map(|case| case.title));
        report::row("the call itself", CASES.iter().map(|case| number(alone[case.key])));
        Ok(alone)
    }

    fn daemon(&self, iolens: &Path, mode: &str) -> Result<Daemon> {
        Daemon::start(iolens, &["--attach", mode, "--cgroup", &self.watched.name], NO_LIMIT)
    }

    /// The row of iolens with `--attach mode`, named for the mode that it then took.
    fn iolens(&self, iolens: &Path, mode: &str, alone: &Row) -> Result<Row> {
        let daemon = self.daemon(iolens, mode)?;
        let metrics = daemon.next_metrics(NO_LIMIT)?;
        // Tracepoint mode has no hooks for faults, and the others have their own kind there.
        let fault =
            samples(&metrics, "iolens_hook_attached").find(|it| label(it.0, "group") == "fault");
        let taken = fault.map_or("tracepoint", |(labels, _)| label(labels, "mode"));
        let row = self.added(&format!("iolens, {taken} mode"), alone)?;
        confirm(&daemon, self).map(|()| row)
    }

    fn ext4dist(&self, alone: &Row) -> Result<Row> {
        let peer = Peer::ext4dist()?;
        let row = self.added("`ext4dist`", alone)?;
        let reads = CASES.iter().filter(|case| case.op == Some("read")).count() as u64;
        peer.confirm(reads * CALLS, probes::reads_by_ext4dist).map(|()| row)
    }
}

/// On a kernel that preempts its own code, where iolens takes other hooks.
pub fn preempting(iolens: &Path) -> Result<()> {
    let stage = Stage::new()?;
    let alone = stage.table(" with `preempt=full`")?;
    let own = stage.iolens(iolens, "auto", &alone)?;
    stage.iolens(iolens, "tracepoint", &alone)?;
    let ext4dist = stage.ext4dist(&alone)?;
    report::ratio(
        "Added to a cached 4 KiB read where the kernel preempts, against `ext4dist`",
        [own[READ], ext4dist[READ]],
        "instructions",
        Limits { must: 1.0, aim: 0.5 },
    );
    Ok(())
}

pub fn run(iolens: &Path) -> Result<()> {
    let stage = Stage::new()?;
    let alone = stage.table("")?;

    let bare = |name, code| {
        let pairs = [Pair::around("vfs_read", code)?, Pair::around("vfs_write", code)?];
        let row = stage.added(name, &alone)?;
        probes::confirm_runs(&pairs, CALLS, || stage.measure_all().map(drop)).map(|()| row)
    };
    let empty = bare("empty fentry and fexit", bare::EMPTY)?;
    bare("those, reading the clock", bare::READ_CLOCK)?;

    let daemon = stage.daemon(iolens, "fentry")?;
    let census = census::take(&daemon, &stage.watched, &stage.mounts[..4])?;
    let own = stage.added("**iolens**", &alone)?;
    confirm(&daemon, &stage)?;
    let crowded = among_many_series(&daemon, &stage)?.round() - alone[READ];
    drop(daemon);
    stage.iolens(iolens, "tracepoint", &alone)?;
    let ext4dist = stage.ext4dist(&alone)?;

    let target = |measure, figures, must, aim| {
        report::ratio(measure, figures, "instructions", Limits { must, aim });
    };
    target(
        "Added to a cached 4 KiB read, against `ext4dist`",
        [own[READ], ext4dist[READ]],
        0.5,
        0.35,
    );
    target("The same over 8 mounts, against one series", [own[MOUNTS], own[READ]], 1.3, 1.1);
    target("The same with 1,000 series alive, against one", [crowded, own[READ]], 1.3, 1.1);
    target("Added to a pipe read, against empty programs", [own[PIPE], empty[PIPE]], 1.4, 1.2);
    target("The same for a filtered-out cgroup", [own[FILTERED], empty[FILTERED]], 1.4, 1.2);
    census.report();

    let peer = Peer::filetop()?;
    stage.added("`filetop`", &alone)?;
    peer.confirm(CALLS, |output| probes::reads_by_filetop(output, READ))?;

    let (peer, cgroup) = (Peer::bpftrace()?, stage.cgroups[READ].folder.metadata()?.ino());
    stage.added("bpftrace, the same histograms", &alone)?;
    peer.confirm(CALLS, |output| probes::reads_by_bpftrace(output, cgroup))
}

/// Fails unless iolens has all its hooks, and counted each case's calls and no others.
fn confirm(daemon: &Daemon, stage: &Stage) -> Result<()> {
    let metrics = daemon.next_metrics(NO_LIMIT)?;
    let detached: Vec<_> =
        samples(&metrics, "iolens_hook_attached").filter(|it| it.1 == 0.0).collect();
    ensure!(detached.is_empty(), "some hooks are not attached: {detached:?}");
    // Tracepoint mode has no hooks for AIO.
    let sees_aio = samples(&metrics, "iolens_hook_attached").any(|it| label(it.0, "group") == AIO);
    for case in CASES {
        let seen: f64 = samples(&metrics, "iolens_ops_total")
            .filter(|(labels, _)| label(labels, "cgroup") == stage.cgroups[case.key].name)
            .filter(|(labels, _)| label(labels, "op") == case.op.unwrap_or("read"))
            .map(|(_, calls)| calls)
            .sum();
        let is_watched = case.key != FILTERED && (case.key != AIO || sees_aio);
        let made = if case.op.is_some() && is_watched { CALLS } else { 0 };
        ensure!(seen == made as f64, "iolens counted {seen} calls of {}, not {made}", case.key);
    }
    Ok(())
}

/// The instructions of a read, just after each of many series has had a call.
fn among_many_series(daemon: &Daemon, stage: &Stage) -> Result<f64> {
    let mut read = cases::read(&stage.files(READ))?;
    let crowd = (0..SERIES / stage.mounts.len())
        .map(|number| stage.watched.child(&format!("crowd-{number}")))
        .collect::<Result<Vec<_>>>()?;
    for cgroup in &crowd {
        cgroup.visit(|| Ok(stage.mounts.iter().try_for_each(|_| read())?))?;
    }
    let instructions = stage.measure(&CASES[0])?;
    let metrics = daemon.next_metrics(NO_LIMIT)?;
    let series: HashSet<_> = samples(&metrics, "iolens_ops_total")
        .map(|(labels, _)| (label(labels, "cgroup"), label(labels, "mount")))
        .collect();
    ensure!(series.len() >= SERIES, "only {} series were alive", series.len());
    Ok(instructions)
}
