//! What is attached while calls are measured: the rows of the table.

use std::fs::{self, File};
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};
use tempfile::NamedTempFile;

use super::bare::{self, Program};
use super::cases::{Call, Case};
use crate::daemon::Daemon;
use crate::host::{self, Run, Running};

/// This guest's clock leaps whenever it is idle, so only the host can time it out.
const NO_LIMIT: Duration = Duration::MAX;

pub struct Probe {
    pub name: &'static str,
    /// Takes the path of `iolens`.
    pub attach: fn(&Path) -> Result<Box<dyn Attached>>,
}

pub trait Attached {
    /// Fails unless the probe saw the `made` calls since it was attached. Then it detaches.
    fn confirm(self: Box<Self>, case: &Case, call: &mut Call, made: u64) -> Result<()>;
}

pub const PROBES: &[Probe] = &[
    Probe {
        name: "empty fentry and fexit",
        attach: |_| Ok(Box::new(bare::attach_pair("vfs_read", bare::EMPTY)?)),
    },
    Probe {
        name: "floor: those, reading the clock",
        attach: |_| Ok(Box::new(bare::attach_pair("vfs_read", bare::READ_CLOCK)?)),
    },
    Probe {
        name: "iolens",
        attach: |iolens| Ok(Box::new(Daemon::start(iolens, &["--attach", "fentry"], NO_LIMIT)?)),
    },
    Probe { name: "ext4dist", attach: |_| Ok(Box::new(Ext4dist::start()?)) },
];

impl Attached for [Program; 2] {
    /// They count nothing, and the kernel's count of their runs has a cost, so it watches further calls.
    fn confirm(self: Box<Self>, _: &Case, call: &mut Call, made: u64) -> Result<()> {
        const STATISTICS: &str = "/proc/sys/kernel/bpf_stats_enabled";
        fs::write(STATISTICS, "1")?;
        let called = (0..made).try_for_each(|_| call());
        fs::write(STATISTICS, "0")?;
        called?;
        for program in *self {
            let runs = program.runs()?;
            ensure!(runs >= made, "it ran {runs} times in {made} calls");
        }
        Ok(())
    }
}

impl Attached for Daemon {
    fn confirm(self: Box<Self>, case: &Case, _: &mut Call, made: u64) -> Result<()> {
        let (mount, op) = (format!("mount={:?}", case.mount), format!("op={:?}", case.op));
        let mut seen = 0.0;
        // Scrapes a sample apart, however the clock leaps.
        for _ in 0..30 {
            seen = self.total("iolens_ops_total", &[&mount, &op])?;
            if seen == made as f64 {
                return Ok(());
            }
            std::thread::sleep(Duration::from_secs(1));
        }
        anyhow::bail!("it counted {seen} of {made} calls")
    }
}

struct Ext4dist {
    process: Running,
    output: NamedTempFile,
}

impl Ext4dist {
    fn start() -> Result<Self> {
        let output = NamedTempFile::new()?;
        let mut process = host::command("stdbuf")
            .args(["-oL", "ext4dist"])
            .stdout(File::create(&output)?)
            .start()?;
        host::wait_for("ext4dist to attach", NO_LIMIT, || {
            ensure!(process.0.try_wait()?.is_none(), "it ended early");
            Ok(fs::read_to_string(&output)?.contains("Tracing").then_some(()))
        })?;
        Ok(Self { process, output })
    }
}

impl Attached for Ext4dist {
    fn confirm(mut self: Box<Self>, case: &Case, _: &mut Call, made: u64) -> Result<()> {
        self.process.signal("INT");
        self.process.finish("ext4dist's histogram", NO_LIMIT)?;
        let output = fs::read_to_string(&self.output)?;
        let histogram =
            output.split("operation = ").find(|part| part.starts_with(&format!("'{}'", case.op)));
        // A bucket reads `4 -> 7 : 123 |****|`.
        let count =
            |line: &str| line.split_once(':')?.1.split_whitespace().next()?.parse::<u64>().ok();
        let seen: u64 = histogram.unwrap_or_default().lines().filter_map(count).sum();
        ensure!(seen == made, "it counted {seen} of {made} calls:\n{output}");
        Ok(())
    }
}
