//! Runs each form of each program under `iolens run`, through a daemon that watches only their cgroup.

use std::fs;
use std::os::unix::fs::{MetadataExt, chown};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};

use super::program::{self, Program, STAGE};
use super::storage::Storage;
use crate::daemon::Daemon;
use crate::fixtures::{Cgroup, Mount};
use crate::host::{self, Run};

pub struct Tools {
    pub iolens: PathBuf,
    pub slowfs: PathBuf,
    /// The top of a virtual environment.
    pub python: PathBuf,
}

/// Only one command can have it at a time.
struct Stage;

impl Stage {
    fn take() -> Result<Self> {
        fs::create_dir(STAGE).with_context(|| {
            format!("cannot create {STAGE}: if no corpus is running, remove it")
        })?;
        Ok(Self)
    }

    fn path(&self, name: &str) -> PathBuf {
        Path::new(STAGE).join(name)
    }

    /// Shows a folder here, so that no profile has the path of a checkout or a home.
    fn show(&self, folder: &Path, name: &str) -> Result<Mount> {
        let folder = folder.to_str().with_context(|| format!("{folder:?} is not UTF-8"))?;
        Mount::new(&["--bind", "--read-only", folder], self.path(name))
    }

    /// Completes a command that runs its arguments. Nothing of the user's environment reaches a program.
    fn play(&self, mut command: Command, program: &Program, form: &str) -> Result<String> {
        command.env_clear().env("PATH", "/usr/bin:/bin").env("LOCAL", self.path("local"));
        command.env("PYTHON", self.path("python/bin/python"));
        command.arg("bash").arg(self.path("corpus/run.sh")).args([program.script(), form]).read()
    }
}

impl Drop for Stage {
    fn drop(&mut self) {
        if let Err(error) = fs::remove_dir(STAGE) {
            eprintln!("xtask: cannot remove {STAGE}: {error}");
        }
    }
}

pub fn all(tools: &Tools, folder: &Path, programs: &[Program]) -> Result<()> {
    let stage = Stage::take()?;
    let _scripts = stage.show(&host::checkout().join("corpus"), "corpus")?;
    let _python = stage.show(&tools.python, "python")?;
    let cgroup = Cgroup::new("corpus")?;
    let daemon = Daemon::on_tracepoints(&tools.iolens, &cgroup, Duration::from_secs(120))?;
    let owner = fs::metadata(folder)?;

    for program in programs {
        for form in program.forms() {
            let _local = Mount::tmpfs(stage.path("local"))?;
            let prepared = Mount::tmpfs(stage.path("prepared"))?;
            let mut prepare = host::command("env");
            prepare.current_dir(&prepared.point);
            stage.play(prepare, program, "prepare")?;
            let _storage =
                Storage::mount(program.storage, &prepared.point, program::work(), &tools.slowfs)?;

            let [profile, time] = program.files(folder, form);
            let mut run = cgroup.command("env");
            run.arg(&tools.iolens).args(["run", "--socket"]).arg(daemon.socket());
            run.arg("-o").arg(&profile).arg("--").current_dir(program::work());
            let seconds = stage.play(run, program, form)?;
            eprintln!("corpus: {} ({form}) took {} s", program.name, seconds.trim());
            fs::write(&time, seconds)?;
            for file in [profile, time] {
                chown(file, Some(owner.uid()), Some(owner.gid()))?;
            }
        }
    }
    Ok(())
}
