//! Tests of naming, from a sighting to a workload, under a replaced root.

mod containers;
mod elders;
mod paths;

use std::{
    fs,
    path::PathBuf,
    thread,
    time::{Duration, Instant},
};

use profiler_records::names::Workload;

use super::{Named, Settings, Workloads};
use crate::sighting::{CgroupPath, Directory, OriginSighting};

const JOB: &str = "/system.slice/slurmstepd.scope/job_7";

pub fn wait_until(mut condition: impl FnMut() -> bool) {
    let started = Instant::now();
    while !condition() {
        assert!(started.elapsed() < Duration::from_secs(30), "it never came to pass");
        thread::sleep(Duration::from_millis(1));
    }
}

/// A directory written `NAME=UID` belongs to that user, and any other to root.
fn path(hierarchy: u32, path: &str) -> CgroupPath {
    let directories = path.split('/').filter(|it| !it.is_empty()).map(|it| {
        let (name, owner) = it.split_once('=').unwrap_or((it, "0"));
        Directory { name: name.into(), owner: owner.parse().unwrap(), mode: 0o755 }
    });
    CgroupPath { hierarchy, directories: directories.collect() }
}

fn task(uid: u32, cgroup: &str) -> OriginSighting {
    OriginSighting { uid, pid: 0, cgroups: vec![path(0, cgroup)], namespace: None }
}

struct Host {
    root: tempfile::TempDir,
    workloads: Workloads,
}

impl Host {
    fn new(settings: Settings) -> Self {
        let root = tempfile::tempdir().unwrap();
        let mut host = Self { workloads: Workloads::new(root.path(), Settings::default()), root };
        host.write("proc/self/mountinfo", "1 0 0:1 / /cg rw - cgroup2 none rw\n");
        host.write("proc/self/cgroup", "0::/\n");
        host.write("cg/cgroup.procs", "");
        host.workloads = Workloads::new(host.root.path(), settings);
        host
    }

    fn place(&self, path: &str) -> PathBuf {
        let path = self.root.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        path
    }

    fn write(&self, path: &str, content: &str) {
        fs::write(self.place(path), content).unwrap();
    }

    /// Without waiting for lookups.
    fn at_once(&mut self, seen: OriginSighting) -> Workload {
        let naming = self.workloads.begin(seen);
        self.workloads.finish(naming).workload
    }

    fn name(&mut self, seen: OriginSighting) -> Named {
        let naming = self.workloads.begin(seen);
        wait_until(|| self.workloads.is_ready(&naming));
        self.workloads.finish(naming)
    }
}

fn host() -> Host {
    Host::new(Settings::default())
}
