//! The Slurm epilog, ended as slurmd ends it.

use std::os::unix::{fs::PermissionsExt, process::CommandExt};
use std::time::{Duration, Instant};
use std::{fs, process::Command, thread};

use nix::sys::signal::{Signal, killpg};
use nix::unistd::{Pid, getuid};

const EPILOG: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../deploy/slurm/epilog.sh");
const JOBS: usize = 100;

#[test]
fn every_job_is_saved_though_the_epilogs_process_group_is_killed_as_it_exits() {
    let folder = tempfile::tempdir().unwrap();
    // In place of a daemon's client: it makes the file that its last argument names.
    let client = folder.path().join("iolens");
    fs::write(&client, "#!/bin/sh\nfor last; do :; done\n: >\"$last\"\n").unwrap();
    fs::set_permissions(&client, fs::Permissions::from_mode(0o755)).unwrap();
    let spool = folder.path().join("spool");

    for job in 0..JOBS {
        // On one CPU a child has seldom run when its parent ends.
        let cpu = nix::sched::sched_getcpu().unwrap().to_string();
        let mut epilog = Command::new("/usr/bin/taskset");
        epilog.args(["--cpu-list", &cpu, EPILOG]).process_group(0);
        epilog.env("PATH", folder.path()).env("IOLENS_SPOOL", &spool);
        epilog.env("SLURM_JOB_ID", job.to_string()).env("SLURM_JOB_UID", getuid().to_string());
        let mut epilog = epilog.spawn().unwrap();
        assert!(epilog.wait().unwrap().success());
        // It fails if the group is empty, as it should be.
        let _ = killpg(Pid::from_raw(epilog.id() as i32), Signal::SIGKILL);
    }

    let has_file = |job: &usize| {
        fs::read_dir(spool.join(job.to_string())).is_ok_and(|mut files| files.next().is_some())
    };
    let (saved, start) = (|| (0..JOBS).filter(has_file).count(), Instant::now());
    while saved() < JOBS && start.elapsed() < Duration::from_secs(60) {
        thread::sleep(Duration::from_millis(100));
    }
    assert_eq!(saved(), JOBS);
}
