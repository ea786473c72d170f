//! A daemon, and a user without privileges who can reach it.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

use crate::harness::{Cgroup, Daemon, Report, as_user, iolens, public_iolens, scratch};

pub struct Stage {
    pub daemon: Daemon,
    pub iolens: PathBuf,
    _folder: TempDir,
    _watched: Cgroup,
}

impl Stage {
    pub fn new() -> Self {
        let (watched, folder) = (Cgroup::new(), scratch());
        let (daemon, iolens) = (Daemon::watching(&watched), public_iolens(folder.path()));
        Self { daemon, iolens, _folder: folder, _watched: watched }
    }

    /// What goes before a command to profile it.
    pub fn run(&self) -> String {
        format!("{} run --socket {}", self.iolens.display(), self.daemon.socket().display())
    }

    pub fn run_without_daemon(&self) -> String {
        format!("{} run --socket /dev/null/none", self.iolens.display())
    }
}

/// A cgroup, and a folder that is also the one for temporary files.
pub struct Place {
    pub cgroup: Cgroup,
    pub folder: TempDir,
}

impl Place {
    pub fn new() -> Self {
        let folder = scratch();
        fs::set_permissions(&folder, Permissions::from_mode(0o777)).unwrap();
        Self { cgroup: Cgroup::new(), folder }
    }

    /// The user's shell, which leads a process group and has `run` as `$run`.
    pub fn shell(&self, run: &str, script: &str) -> Command {
        let line = format!(r#"exec {} sh -c "$script""#, as_user(42015));
        let mut shell = self.cgroup.shell(self.folder.path(), &line);
        shell.env("run", run).env("script", script).env("TMPDIR", self.folder.path());
        shell.env("PATH", "/usr/bin:/bin").env("LC_ALL", "C").env_remove("LD_LIBRARY_PATH");
        shell.process_group(0);
        shell
    }

    pub fn files(&self) -> Vec<String> {
        let entries = fs::read_dir(&self.folder).unwrap();
        entries.map(|it| it.unwrap().file_name().into_string().unwrap()).collect()
    }

    pub fn report(&self, name: &str) -> Report {
        Report::from(iolens(&["report"]).arg(self.folder.path().join(name)))
    }
}
