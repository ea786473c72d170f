//! Daemons send their records to a site server, and its users ask that.

mod names;
mod slurm;
mod troubles;

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::harness::{Cgroup, Daemon, DaemonOptions, Run, Server, as_user, command};

const OWNER: u32 = 4242;

/// A daemon, and where Slurm would keep its node's jobs.
struct Node {
    daemon: Daemon,
    jobs: Cgroup,
    _top: Cgroup,
}

impl Node {
    fn new(server: &Server, name: &str) -> Self {
        Self::started_as(server, name, &mut crate::harness::iolens(&[]))
    }

    fn started_as(server: &Server, name: &str, iolens: &mut Command) -> Self {
        let top = Cgroup::new();
        let options = DaemonOptions::watching(&top).by_default().flag("--interval", "250ms");
        let daemon = options.config(&server.node(name)).start_as(iolens);
        Self { daemon, jobs: top.child("slurmstepd.scope"), _top: top }
    }

    /// Runs each step's line of shell as the owner, with `SLURM_` before each of these variables.
    fn run(&self, id: &str, variables: &str, steps: &[(&str, &str)]) {
        let job =
            self.jobs.child(&if id.starts_with('s') { id.into() } else { format!("job_{id}") });
        for (name, line) in steps {
            let script = format!("exec {} sh -ec \"$LINE\"", as_user(OWNER));
            let step = job.child(&format!("step_{name}"));
            let mut shell = step.shell("/".as_ref(), &script);
            shell
                .env("LINE", line)
                .env("IOLENS_SOCKET", self.daemon.socket())
                .env("SLURM_JOB_ID", id);
            for (name, value) in variables.split_whitespace().filter_map(|it| it.split_once('=')) {
                shell.env(format!("SLURM_{name}"), value);
            }
            shell.succeeds();
        }
    }
}

/// A line of shell that writes so many bytes, and nothing else.
fn write(bytes: u64, folder: &Path) -> String {
    format!("head -c {bytes} /dev/zero >{}/{bytes}", folder.display())
}

fn open_to_all(folder: &Path) {
    fs::create_dir_all(folder).unwrap();
    command("chmod", &["777"]).arg(folder).succeeds();
}
