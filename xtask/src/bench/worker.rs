//! A workload that writes and reads a file on each of some mounts whenever it is told to.

use std::env;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::process::{ExitCode, Stdio};

use anyhow::{Context, Result};
use lexopt::Parser;

use crate::Task;
use crate::fixtures::{self, Cgroup};
use crate::host::{self, Run, Running};

pub const COMMAND: &str = "bench-worker";

pub struct Worker {
    process: Running,
    _cgroup: Cgroup,
}

impl Worker {
    pub fn start(cgroup: Cgroup, files: &[PathBuf]) -> Result<Self> {
        let mut command = host::command(env::current_exe()?);
        command.arg(COMMAND).arg(&cgroup.folder).args(files).stdin(Stdio::piped());
        Ok(Self { process: command.start()?, _cgroup: cgroup })
    }

    pub fn prod(&mut self) -> Result<()> {
        Ok(self.process.0.stdin.as_mut().context("the worker has no input")?.write_all(&[0])?)
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        // Waiting closes its input, at which it ends.
        let _ = self.process.0.wait();
    }
}

pub fn parse(mut args: Parser) -> Result<Task> {
    let cgroup = PathBuf::from(args.value()?);
    let paths: Vec<_> = args.raw_args()?.collect();
    Ok(Box::new(move || {
        let open = |path| File::options().read(true).write(true).open(path);
        let files = paths.iter().map(open).collect::<io::Result<Vec<_>>>()?;
        fixtures::join(&cgroup)?;
        let mut page = [1; 4096];
        while io::stdin().read(&mut [0])? == 1 {
            for file in &files {
                file.write_all_at(&page, 0)?;
                file.read_exact_at(&mut page, 0)?;
            }
        }
        Ok(ExitCode::SUCCESS)
    }))
}
