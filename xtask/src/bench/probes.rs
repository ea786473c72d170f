//! The peers whose instructions are counted, and the proof that each saw the calls.

use std::fs::{self, File};
use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::Value;
use tempfile::NamedTempFile;

use super::bare::Pair;
use crate::host::{self, Run, Running};

/// The clock of a guest that counts instructions leaps whenever it is idle, so only the host can time it out.
pub const NO_LIMIT: Duration = Duration::MAX;

/// Bare programs count nothing, and the kernel's count of their runs has a cost, so it watches `again`.
pub fn confirm_runs(pairs: &[Pair], least: u64, again: impl FnOnce() -> Result<()>) -> Result<()> {
    let statistics = super::bare::keep_statistics()?;
    again()?;
    drop(statistics);
    for pair in pairs {
        let runs = pair.runs()?;
        ensure!(runs >= least, "a bare program ran {runs} times in {least} calls");
    }
    Ok(())
}

/// A tool that is attached, and prints what it counted when it is interrupted.
pub struct Peer {
    name: &'static str,
    process: Running,
    output: NamedTempFile,
}

impl Peer {
    pub fn ext4dist() -> Result<Self> {
        Self::start("ext4dist", &[], Self::says_so)
    }

    /// It prints nothing until its interval, here a day, has passed.
    pub fn filetop() -> Result<Self> {
        Self::start("filetop", &["--noclear", "--rows", "100", "86400"], Self::sleeps)
    }

    pub fn bpftrace() -> Result<Self> {
        Self::start("bpftrace", &["-f", "json", "-e", include_str!("histograms.bt")], Self::says_so)
    }

    fn says_so(&self) -> Result<bool> {
        Ok(fs::read_to_string(&self.output)?.contains("Tracing"))
    }

    fn sleeps(&self) -> Result<bool> {
        Ok(fs::read_to_string(format!("/proc/{}/wchan", self.process.0.id()))?
            .contains("nanosleep"))
    }

    fn start(
        name: &'static str,
        arguments: &[&str],
        attached: fn(&Self) -> Result<bool>,
    ) -> Result<Self> {
        let output = NamedTempFile::new()?;
        let mut command = host::command("stdbuf");
        let process =
            command.args(["-oL", name]).args(arguments).stdout(File::create(&output)?).start()?;
        let mut peer = Self { name, process, output };
        host::wait_for(name, NO_LIMIT, || {
            ensure!(peer.process.0.try_wait()?.is_none(), "{name} ended early");
            Ok(attached(&peer)?.then_some(()))
        })?;
        Ok(peer)
    }

    /// Detaches it, and fails unless `count` finds the calls that were `made` in its output.
    pub fn confirm(mut self, made: u64, count: impl Fn(&str) -> Option<u64>) -> Result<()> {
        self.process.signal("INT");
        self.process.finish(self.name, NO_LIMIT)?;
        let output = fs::read_to_string(&self.output)?;
        let seen = count(&output).unwrap_or(0);
        ensure!(seen == made, "{} counted {seen} of {made} calls:\n{output}", self.name);
        Ok(())
    }
}

pub fn reads_by_ext4dist(output: &str) -> Option<u64> {
    let histogram = output.split("operation = ").find(|part| part.starts_with("'read'"))?;
    // A bucket reads `4 -> 7 : 123 |****|`.
    let count = |line: &str| line.split_once(':')?.1.split_whitespace().next()?.parse::<u64>().ok();
    Some(histogram.lines().filter_map(count).sum())
}

/// A row reads `TID COMM READS WRITES R_Kb W_Kb T FILE`.
pub fn reads_by_filetop(output: &str, file: &str) -> Option<u64> {
    let row = output.lines().find(|row| row.split_whitespace().last() == Some(file))?;
    row.split_whitespace().nth(2)?.parse().ok()
}

/// Those of 4 KiB in one cgroup.
pub fn reads_by_bpftrace(output: &str, cgroup: u64) -> Option<u64> {
    let documents = serde_json::Deserializer::from_str(output).into_iter::<Value>();
    let sizes = documents
        .map_while(Result::ok)
        .find_map(|it| it["data"]["@read_size"].as_object().cloned())?;
    let histograms = sizes.iter().filter(|(key, _)| key.starts_with(&format!("{cgroup},")));
    let buckets = histograms.filter_map(|(_, buckets)| buckets.as_array()).flatten();
    buckets.filter(|bucket| bucket["min"] == 4096).map(|bucket| bucket["count"].as_u64()).sum()
}
