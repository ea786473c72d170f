//! Cgroups of a test's own: in the v2 hierarchy if there is one, else in the v1 hierarchies.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{self, Command};
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use super::{Run, command};

pub struct Cgroup {
    /// As in `/proc/PID/cgroup`.
    pub path: String,
    /// One for each hierarchy.
    folders: Vec<PathBuf>,
}

impl Cgroup {
    pub fn new() -> Self {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        Self::at(format!(
            "/iolens-test-{}-{}",
            process::id(),
            COUNT.fetch_add(1, Ordering::Relaxed)
        ))
    }

    /// It must be dropped before its parent, as it is when declared after it.
    pub fn child(&self, name: &str) -> Self {
        Self::at(format!("{}/{name}", self.path))
    }

    fn at(path: String) -> Self {
        let folders: Vec<_> =
            hierarchies().iter().map(|top| PathBuf::from(format!("{top}{path}"))).collect();
        for folder in &folders {
            fs::create_dir(folder)
                .unwrap_or_else(|error| panic!("cannot create {}: {error}", folder.display()));
        }
        Self { path, folders }
    }

    /// A shell that joins this cgroup, then runs `script` in `folder`.
    pub fn shell(&self, folder: &Path, script: &str) -> Command {
        let join =
            self.folders.iter().map(|own| format!("echo $$ >'{}/cgroup.procs'\n", own.display()));
        let mut shell = command("sh", &["-ec", &(join.collect::<String>() + script), "sh"]);
        shell.current_dir(folder);
        shell
    }

    /// Moves the calling process into this cgroup.
    pub fn join(&self) {
        for folder in &self.folders {
            fs::write(folder.join("cgroup.procs"), "0").unwrap();
        }
    }

    /// Its directory in the first hierarchy.
    pub fn directory(&self) -> &Path {
        &self.folders[0]
    }

    /// Runs [`Self::shell`], which must succeed.
    #[track_caller]
    pub fn run(&self, folder: &Path, script: &str) -> String {
        self.shell(folder, script).succeeds()
    }
}

fn hierarchies() -> Vec<String> {
    // Some tests make mount points that are not UTF-8.
    let mounts = fs::read("/proc/self/mounts").unwrap();
    let mounts = String::from_utf8_lossy(&mounts);
    let mounts: Vec<Vec<_>> = mounts.lines().map(|line| line.split(' ').collect()).collect();
    if let Some(v2) = mounts.iter().find(|mount| mount[2] == "cgroup2") {
        return vec![v2[1].into()];
    }
    // A new cpuset takes no task until it is given CPUs.
    let v1 = mounts.iter().filter(|mount| mount[2] == "cgroup" && !mount[3].contains("cpuset"));
    v1.map(|mount| mount[1].into()).collect()
}

impl Drop for Cgroup {
    fn drop(&mut self) {
        for folder in &self.folders {
            // A failed test may leave processes, which take a moment to die. v1 has no such file.
            let _ = fs::write(folder.join("cgroup.kill"), "1");
            let removed = (0..100).any(|_| {
                fs::remove_dir(folder)
                    .inspect_err(|_| std::thread::sleep(Duration::from_millis(50)))
                    .is_ok()
            });
            assert!(removed || std::thread::panicking(), "cannot remove {}", folder.display());
        }
    }
}
