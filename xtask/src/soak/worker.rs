//! One short-lived workload of the soak, whose reads and writes are known.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::{io, thread};

use anyhow::{Result, anyhow};
use lexopt::Parser;

use crate::fixtures::{self, Cgroup};
use crate::{Task, host};

pub const COMMAND: &str = "soak-worker";

pub const THREADS: u64 = 8;
const CALLS_PER_THREAD: u64 = 50;
/// The reads that it makes in each folder, and the writes.
pub const CALLS: u64 = THREADS * CALLS_PER_THREAD;
/// What each of them moves.
pub const BYTES: usize = 1000;

pub fn command(cgroup: &Cgroup, own_namespace: bool, folders: &[&Path]) -> Command {
    // This path holds even if the program is rebuilt meanwhile.
    let mut command = host::command(format!("/proc/{}/exe", std::process::id()));
    if own_namespace {
        let program = command.get_program().to_owned();
        command = host::command("unshare");
        command.arg("--mount").arg(program);
    }
    command.arg(COMMAND).arg(&cgroup.folder).args(folders);
    command
}

pub fn parse(mut args: Parser) -> Result<Task> {
    let cgroup = PathBuf::from(args.value()?);
    let folders: Vec<_> = args.raw_args()?.map(PathBuf::from).collect();
    Ok(Box::new(move || run(&cgroup, &folders).map(|()| ExitCode::SUCCESS)))
}

fn run(cgroup: &Path, folders: &[PathBuf]) -> Result<()> {
    // Only now, so that loading the program is not counted.
    fixtures::join(cgroup)?;
    thread::scope(|scope| {
        let work = |name: u64| {
            folders.iter().try_for_each(|folder| write_and_read(&folder.join(name.to_string())))
        };
        let threads: Vec<_> = (0..THREADS).map(|name| scope.spawn(move || work(name))).collect();
        threads.into_iter().try_for_each(|thread| {
            Ok(thread.join().map_err(|_| anyhow!("a thread panicked"))??)
        })
    })
}

fn write_and_read(path: &Path) -> io::Result<()> {
    let (file, mut block) =
        (File::options().read(true).write(true).create_new(true).open(path)?, [1; BYTES]);
    for _ in 0..CALLS_PER_THREAD {
        file.write_all_at(&block, 0)?;
        file.read_exact_at(&mut block, 0)?;
    }
    fs::remove_file(path)
}
