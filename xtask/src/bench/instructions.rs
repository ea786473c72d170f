//! The instructions that each probe adds to each kind of call.
//!
//! This runs in a guest whose clock advances one nanosecond per instruction, so timing a loop counts them.

use std::collections::{HashMap, HashSet};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Result, ensure};

use super::bare::{self, Pair};
use super::cases::{self, AIO, CASES, Case, FILTERED, MOUNTS, OPEN, PIPE, READ, WRITE};
use super::probes::{self, NO_LIMIT, Peer};
use super::processes::{self, Program};
use super::report::{self, Limits, number};
use super::{CALLS_PER_BATCH, census, release, time};
use crate::daemon::{Daemon, label, samples};
use crate::fixtures::{Cgroup, Mount, Slurm};

const BATCHES: u64 = 41;
const CALLS: u64 = BATCHES * CALLS_PER_BATCH;
const SERIES: usize = 1000;

/// Each "must" is what Darshan's preloaded library adds in this guest.
const AGAINST_DARSHAN: [(&str, &str, f64, f64); 3] = [
    (READ, "cached 4 KiB read", 1250.0, 1000.0),
    (WRITE, "write", 1250.0, 1000.0),
    (OPEN, "open and close", 2530.0, 2000.0),
];

/// Instructions per call, by the case's key.
type Row = HashMap<&'static str, f64>;

/// A cgroup for each case.
type Cgroups = HashMap<&'static str, Cgroup>;

/// Of the table's columns.
fn keys() -> impl Iterator<Item = &'static str> {
    CASES.iter().map(|case| case.key).chain([processes::KEY])
}

/// What the cases run on.
struct Stage {
    /// The steps of a job, whose files are recorded.
    steps: Cgroups,
    /// In no job.
    plain: Cgroups,
    _job: Cgroup,
    slurm: Slurm,
    mounts: Vec<Mount>,
    program: Program,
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
        let (slurm, mounts) = (Slurm::new("bench")?, (0..8).map(mount).collect::<Result<_>>()?);
        let below = |parent: &Cgroup, prefix: &str| -> Result<Cgroups> {
            let one = |key| {
                let name = format!("{prefix}{key}");
                Ok((key, if key == FILTERED { Cgroup::new(&name) } else { parent.child(&name) }?))
            };
            keys().map(one).collect()
        };
        let job = slurm.job(1)?;
        let (steps, plain) = (below(&job, "step_")?, below(&slurm.top, "")?);
        let stage = Self { steps, plain, _job: job, slurm, mounts, program: Program::new()? };
        for &Case { key, .. } in CASES {
            stage.files(key).iter().try_for_each(|file| cases::fill(file))?;
        }
        Ok(stage)
    }

    fn files(&self, name: &str) -> Vec<PathBuf> {
        self.mounts.iter().map(|mount| mount.point.join(name)).collect()
    }

    fn measure(&self, cgroups: &Cgroups, case: &Case) -> Result<f64> {
        let mut call = (case.prepare)(&self.files(case.key))?;
        cgroups[case.key].visit(|| time(&mut call, BATCHES))
    }

    fn measure_all(&self, cgroups: &Cgroups) -> Result<Row> {
        let calls = CASES.iter().map(|case| Ok((case.key, self.measure(cgroups, case)?.round())));
        let process = self.program.measure(&cgroups[processes::KEY])?;
        calls.chain([Ok((processes::KEY, process))]).collect()
    }

    /// Prints and gives what the probes that are attached now add.
    fn added(&self, name: &str, alone: &Row) -> Result<Row> {
        self.added_in(&self.steps, name, alone)
    }

    fn added_in(&self, cgroups: &Cgroups, name: &str, alone: &Row) -> Result<Row> {
        let mut row = self.measure_all(cgroups)?;
        row.iter_mut().for_each(|(key, figure)| *figure -= alone[key]);
        report::row(name, keys().map(|key| number(row[key])));
        Ok(row)
    }

    /// Begins a table, and gives what the calls take without probes.
    fn table(&self, remark: &str) -> Result<Row> {
        let alone = self.measure_all(&self.steps)?;
        let title = format!("Instructions added to a call, Linux {}{remark}", release()?);
        report::table(
            &title,
            "Probe",
            CASES.iter().map(|case| case.title).chain([processes::TITLE]),
        );
        report::row("the call itself", keys().map(|key| number(alone[key])));
        Ok(alone)
    }

    fn daemon(&self, iolens: &Path, mode: &str) -> Result<Daemon> {
        Daemon::start(iolens, &["--attach", mode, "--cgroup", &self.slurm.top.name], NO_LIMIT)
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
        self.added_in(&self.plain, "the same in no job", alone)?;
        confirm(iolens, &daemon, self).map(|()| row)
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
        probes::confirm_runs(&pairs, CALLS, || stage.measure_all(&stage.steps).map(drop))
            .map(|()| row)
    };
    let empty = bare("empty fentry and fexit", bare::EMPTY)?;
    bare("those, reading the clock", bare::READ_CLOCK)?;

    let daemon = stage.daemon(iolens, "fentry")?;
    let census = census::take(&daemon, &stage.slurm.top, &stage.mounts[..4])?;
    let own = stage.added("**iolens**", &alone)?;
    let plain = stage.added_in(&stage.plain, "the same in no job", &alone)?;
    confirm(iolens, &daemon, &stage)?;
    let crowded = among_many_series(&daemon, &stage)?.round() - alone[READ];
    drop(daemon);
    stage.iolens(iolens, "tracepoint", &alone)?;
    let ext4dist = stage.ext4dist(&alone)?;

    let target = |measure, figures, must, aim| {
        report::ratio(measure, figures, "instructions", Limits { must, aim });
    };
    for (key, call, must, aim) in AGAINST_DARSHAN {
        let measure = format!("Added to a job's {call}, with its files recorded");
        report::amount(&measure, own[key], "instructions", Limits { must, aim });
    }
    target(
        "Added to a cached 4 KiB read in no job, against `ext4dist`",
        [plain[READ], ext4dist[READ]],
        0.5,
        0.35,
    );
    target(
        "Added to a job's read over 8 mounts, against one series",
        [own[MOUNTS], own[READ]],
        1.3,
        1.1,
    );
    target("The same with 1,000 series alive, against one", [crowded, own[READ]], 1.3, 1.1);
    target("Added to a pipe read, against empty programs", [own[PIPE], empty[PIPE]], 1.4, 1.2);
    target("The same for a filtered-out cgroup", [own[FILTERED], empty[FILTERED]], 1.4, 1.2);
    census.report();

    let peer = Peer::filetop()?;
    stage.added("`filetop`", &alone)?;
    peer.confirm(CALLS, |output| probes::reads_by_filetop(output, READ))?;

    let (peer, cgroup) = (Peer::bpftrace()?, stage.steps[READ].folder.metadata()?.ino());
    stage.added("bpftrace, the same histograms", &alone)?;
    peer.confirm(CALLS, |output| probes::reads_by_bpftrace(output, cgroup))
}

/// Fails unless iolens has all its hooks, counted each case's calls and no others, and has the job's files and processes.
fn confirm(iolens: &Path, daemon: &Daemon, stage: &Stage) -> Result<()> {
    let metrics = daemon.next_metrics(NO_LIMIT)?;
    let detached: Vec<_> =
        samples(&metrics, "iolens_hook_attached").filter(|it| it.1 == 0.0).collect();
    ensure!(detached.is_empty(), "some hooks are not attached: {detached:?}");
    // Tracepoint mode has no hooks for AIO.
    let sees_aio = samples(&metrics, "iolens_hook_attached").any(|it| label(it.0, "group") == AIO);
    for (case, cgroups) in CASES.iter().flat_map(|it| [(it, &stage.steps), (it, &stage.plain)]) {
        let seen: f64 = samples(&metrics, "iolens_ops_total")
            .filter(|(labels, _)| label(labels, "cgroup") == cgroups[case.key].name)
            .filter(|(labels, _)| label(labels, "op") == case.op.unwrap_or("read"))
            .map(|(_, calls)| calls)
            .sum();
        let is_watched = case.key != FILTERED && (case.key != AIO || sees_aio);
        let made = if case.op.is_some() && is_watched { CALLS } else { 0 };
        ensure!(seen == made as f64, "iolens counted {seen} calls of {}, not {made}", case.key);
    }
    let report = daemon.report(iolens, "1")?;
    for (key, field) in [(READ, "reads"), (WRITE, "writes"), (OPEN, "opens")] {
        let path = stage.files(key)[0].display().to_string();
        let mut files = report["files"].as_array().into_iter().flatten();
        let seen = files.find(|file| file["path"] == path).and_then(|file| file[field].as_u64());
        ensure!(seen == Some(CALLS), "the record has {seen:?} {field} of {path}, not {CALLS}");
    }
    let mut programs = report["programs"].as_array().into_iter().flatten();
    let seen =
        programs.find(|it| it["name"] == processes::KEY).and_then(|it| it["processes"].as_u64());
    let made = processes::COUNT;
    ensure!(seen == Some(made), "the record has {seen:?} processes of the program, not {made}");
    Ok(())
}

/// The instructions of a read, just after each of many series has had a call.
fn among_many_series(daemon: &Daemon, stage: &Stage) -> Result<f64> {
    let mut read = cases::read(&stage.files(READ))?;
    let crowd = (0..SERIES / stage.mounts.len())
        .map(|number| stage.slurm.top.child(&format!("crowd-{number}")))
        .collect::<Result<Vec<_>>>()?;
    for cgroup in &crowd {
        cgroup.visit(|| Ok(stage.mounts.iter().try_for_each(|_| read())?))?;
    }
    let instructions = stage.measure(&stage.steps, &CASES[0])?;
    let metrics = daemon.next_metrics(NO_LIMIT)?;
    let series: HashSet<_> = samples(&metrics, "iolens_ops_total")
        .map(|(labels, _)| (label(labels, "cgroup"), label(labels, "mount")))
        .collect();
    ensure!(series.len() >= SERIES, "only {} series were alive", series.len());
    Ok(instructions)
}
