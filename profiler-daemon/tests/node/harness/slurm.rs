//! A real Slurm cluster of one node, or two. It starts on first use, serves every test, and ends with the guest.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::LazyLock;

use super::site::append;
use super::{Background, Run, User, command, has_systemd, in_guest, wait_for};

/// Holds the cluster's state, and each job's script and output.
const FOLDER: &str = "/run/slurm";

pub struct Slurm {
    servers: [Background; 3],
}

impl Slurm {
    pub fn cluster() -> &'static Self {
        static CLUSTER: LazyLock<Slurm> = LazyLock::new(Slurm::start);
        &CLUSTER
    }

    fn start() -> Self {
        assert!(in_guest(), "Slurm takes over the node: move the test into a guest");
        for folder in [
            "/etc/slurm",
            "/run/munge",
            "/run/slurm/state",
            "/run/slurm/spool/node01",
            "/run/slurm/spool/node02",
        ] {
            fs::create_dir_all(folder).unwrap();
        }
        fs::set_permissions(FOLDER, Permissions::from_mode(0o1777)).unwrap();
        fs::write("/etc/slurm/slurm.conf", include_str!("slurm.conf")).unwrap();
        fs::write("/etc/slurm/cgroup.conf", prepare_cgroups()).unwrap();
        Self::set_epilog(":");
        append("/etc/hosts", "127.0.0.1 node01 node02\n");
        // Slurm resolves no name on a node whose only address is 127.0.0.1.
        command("busybox", &["ip", "address", "add", "127.0.0.2/8", "dev", "lo"]).succeeds();

        let key = "/run/munge/key";
        command("mungekey", &["--create", "--keyfile", key]).succeeds();
        let mut munge =
            command("munged", &["--foreground", "--force", "--key-file", key]).in_background();
        munge.wait_for("munge listens", |_| {
            Path::new("/run/munge/munge.socket.2").exists().then_some(())
        });
        let mut controller = command("slurmctld", &["-D"]).in_background();
        controller.wait_for("slurmctld runs", |own| {
            (own.stdout() + &own.stderr()).contains("Running as primary").then_some(())
        });
        Self { servers: [munge, controller, Self::start_node("node01")] }
    }

    /// `node02` is in the partition `both`.
    pub fn start_node(name: &str) -> Background {
        let mut node = if has_systemd() {
            // As in Slurm's own unit, which gives it every controller.
            command("systemd-run", &["--quiet", "--pipe", "--property=Delegate=yes", "slurmd"])
        } else {
            command("slurmd", &[])
        }
        .args(["-D", "-N", name])
        .in_background();
        node.wait_for("the node is idle", |_| {
            let state = command(
                "sinfo",
                &["--noheader", "--partition=both", "--format=%T", "--nodes", name],
            )
            .succeeds();
            (state == "idle\n").then_some(())
        });
        node
    }

    /// Sets the line of shell that root runs after each job.
    pub fn set_epilog(line: &str) {
        let path = Path::new(FOLDER).join("epilog");
        fs::write(&path, format!("#!/bin/sh\n{line}\n")).unwrap();
        fs::set_permissions(path, Permissions::from_mode(0o755)).unwrap();
    }

    /// Runs `script` as a batch job that has the whole node. Each of its commands must succeed.
    /// Gives the job's id once the script has ended.
    #[track_caller]
    pub fn run(&self, user: User, script: &str) -> String {
        self.run_with(user, &["--ntasks=2"], script)
    }

    /// The same, for a job that asks for what these flags of `sbatch` say.
    #[track_caller]
    pub fn run_with(&self, user: User, flags: &[&str], script: &str) -> String {
        // Asking Slurm how a job is doing takes much of a guest's time, so the job itself tells.
        let script = format!("trap 'echo \"ended with $?\"' EXIT; set -e\n{script}");
        let output = format!("--output={FOLDER}/%j.out");
        let options = [flags, &["--parsable", &output, "--wrap", &script]].concat();
        let id = user.command("sbatch", &options).succeeds().trim().to_owned();
        let output = wait_for(&format!("the end of job {id}"), || {
            let output = fs::read_to_string(format!("{FOLDER}/{id}.out")).unwrap_or_default();
            if output.contains("ended with ") { Ok(output) } else { Err(output + &self.logs()) }
        });
        assert!(output.contains("ended with 0\n"), "job {id} failed:\n{output}{}", self.logs());
        id
    }

    fn logs(&self) -> String {
        self.servers.iter().map(|server| server.stdout() + &server.stderr()).collect()
    }
}

/// Does what Slurm expects of the node's init, and gives the text of `cgroup.conf`.
fn prepare_cgroups() -> String {
    let top = Path::new("/sys/fs/cgroup");
    let plugin = if !top.join("cgroup.controllers").exists() {
        "CgroupPlugin=cgroup/v1"
    } else if has_systemd() {
        command("systemctl", &["start", "dbus"]).succeeds();
        "CgroupPlugin=cgroup/v2"
    } else {
        for folder in [top, &top.join("system.slice")] {
            fs::create_dir_all(folder).unwrap();
            fs::write(folder.join("cgroup.subtree_control"), "+cpuset +cpu +memory +pids").unwrap();
        }
        "CgroupPlugin=cgroup/v2\nIgnoreSystemd=yes"
    };
    format!("{plugin}\nConstrainCores=yes\nConstrainRAMSpace=yes\n")
}
