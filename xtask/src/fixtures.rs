//! Cgroups and mounts of a command's own, which go when they are dropped.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, process};

use anyhow::{Context, Result};

use crate::host::{self, Run};

pub struct Cgroup {
    /// As in `/proc/PID/cgroup`.
    pub name: String,
    pub folder: PathBuf,
}

impl Cgroup {
    /// Makes `/iolens-PURPOSE-PID`.
    pub fn new(purpose: &str) -> Result<Self> {
        let mounts = fs::read("/proc/self/mounts")?;
        let mounts = String::from_utf8_lossy(&mounts);
        let mounts: Vec<Vec<_>> = mounts.lines().map(|line| line.split(' ').collect()).collect();
        let v2 = mounts.iter().find(|mount| mount[2] == "cgroup2");
        let v1 = || mounts.iter().find(|mount| mount[2] == "cgroup" && mount[3].contains("memory"));
        let top = v2.or_else(v1).context("no cgroup hierarchy is mounted")?[1];
        let name = format!("/iolens-{purpose}-{}", process::id());
        Self::create(format!("{top}{name}").into(), name)
    }

    /// It must be dropped before its parent.
    pub fn child(&self, name: &str) -> Result<Self> {
        Self::create(self.folder.join(name), format!("{}/{name}", self.name))
    }

    fn create(folder: PathBuf, name: String) -> Result<Self> {
        fs::create_dir(&folder).with_context(|| format!("cannot create {}", folder.display()))?;
        Ok(Self { name, folder })
    }

    /// Runs `work` with this process in the cgroup, which must be in the v2 hierarchy.
    pub fn visit<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let own = fs::read_to_string("/proc/self/cgroup")?;
        let home = own.lines().find_map(|line| line.strip_prefix("0::/"));
        let top = self.folder.ancestors().nth(self.name.matches('/').count());
        let (top, home) = top.zip(home).context("this needs cgroup v2")?;
        join(&self.folder)?;
        let outcome = work();
        join(&top.join(home))?;
        outcome
    }

    pub fn command(&self, program: &str) -> Command {
        let mut shell = host::command("sh");
        shell
            .args(["-c", r#"echo $$ >"$0/cgroup.procs" && exec "$@""#])
            .arg(&self.folder)
            .arg(program);
        shell
    }
}

/// Moves this process into the cgroup at `folder`.
pub fn join(folder: &Path) -> Result<()> {
    fs::write(folder.join("cgroup.procs"), "0")
        .with_context(|| format!("cannot join {}", folder.display()))
}

/// Cgroups as Slurm makes them for root's jobs, below one of the command's own.
pub struct Slurm {
    user: Cgroup,
    _slurm: Cgroup,
    pub top: Cgroup,
}

impl Slurm {
    pub fn new(purpose: &str) -> Result<Self> {
        let top = Cgroup::new(purpose)?;
        let slurm = top.child("slurm")?;
        Ok(Self { user: slurm.child("uid_0")?, _slurm: slurm, top })
    }

    pub fn job(&self, id: u64) -> Result<Cgroup> {
        self.user.child(&format!("job_{id}"))
    }
}

impl Drop for Cgroup {
    fn drop(&mut self) {
        if let Err(error) = fs::remove_dir(&self.folder) {
            eprintln!("xtask: cannot remove {}: {error}", self.folder.display());
        }
    }
}

pub struct Mount {
    pub point: PathBuf,
}

impl Mount {
    pub fn tmpfs(point: PathBuf) -> Result<Self> {
        Self::new(&["-t", "tmpfs", "tmpfs"], point)
    }

    /// Makes the folder `point`, and runs `mount` with `arguments` and that.
    pub fn new(arguments: &[&str], point: PathBuf) -> Result<Self> {
        fs::create_dir(&point).with_context(|| format!("cannot create {}", point.display()))?;
        let mount = Self { point };
        host::command("mount").args(arguments).arg(&mount.point).read()?;
        Ok(mount)
    }
}

impl Drop for Mount {
    fn drop(&mut self) {
        // If this fails, so does the next step, which reports it.
        let _ = host::command("umount").arg("--lazy").arg(&self.point).output();
        if let Err(error) = fs::remove_dir(&self.point) {
            eprintln!("xtask: cannot remove {}: {error}", self.point.display());
        }
    }
}
