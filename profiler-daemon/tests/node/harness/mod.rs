//! What node tests are made of. Each test makes its own daemon, cgroups and mounts, so tests run in
//! parallel, and each of those cleans up when dropped. Anything unexpected panics.

pub mod batch;
mod browser;
mod calls;
mod cases;
mod cgroup;
mod child;
mod daemon;
mod filesystem;
pub mod fio;
mod fuse;
pub mod http;
mod image;
mod job;
pub mod lustre;
mod metrics;
mod mount;
pub mod nfs;
mod process;
mod prometheus;
pub mod python;
mod reports;
mod server;
mod site;
mod slurm;
pub mod strace;
mod tmux;
mod writers;

use std::time::{Duration, Instant};
use std::{env, thread};

pub use browser::Browser;
pub(crate) use calls::{call, try_call};
pub use calls::{pause, threads, wait_until_stopped};
pub use cases::{Case, Cases, on};
pub use cgroup::Cgroup;
pub use child::{Child, as_uid, become_user};
pub use daemon::{Daemon, DaemonOptions, IOLENS, iolens, only_hooks};
pub use filesystem::Filesystem;
pub use fuse::SlowFuse;
pub use image::{Images, Podman, apptainer};
pub use job::Job;
pub use metrics::Metrics;
pub use mount::Mount;
pub use process::{Background, Run, command};
pub use prometheus::{Answer, Prometheus};
pub use reports::{Report, as_user, public_iolens};
pub use server::Server;
pub use site::{User, has_systemd};
pub use slurm::Slurm;
pub use tmux::Tmux;
pub use writers::write;

/// Whether this is a throw-away guest, where tests may touch the whole node.
pub fn in_guest() -> bool {
    env::var_os("IOLENS_GUEST").is_some()
}

/// Guests test the mode that `auto` picks there. The host tests the one that every kernel allows.
pub fn attach_mode() -> &'static str {
    let modes = std::fs::read_to_string("/sys/kernel/debug/sched/preempt").unwrap_or_default();
    match (in_guest(), modes.contains("(full)") || modes.contains("(lazy)")) {
        (false, _) => "tracepoint",
        (true, false) => "fentry",
        (true, true) => "kprobe",
    }
}

/// Of the guests' kernels, only the oldest has an io_uring that cannot be hooked.
pub fn has_uring_hooks() -> bool {
    in_guest()
        && !std::fs::read_to_string("/proc/sys/kernel/osrelease").unwrap().starts_with("5.10.")
}

/// Polls until `attempt` succeeds. If it never does, its last error says what was seen instead.
#[track_caller]
pub fn wait_for<T>(what: &str, mut attempt: impl FnMut() -> Result<T, String>) -> T {
    let (patience, pause) = if in_guest() { (600, 200) } else { (180, 20) };
    let start = Instant::now();
    loop {
        match attempt() {
            Ok(value) => return value,
            Err(seen) if start.elapsed().as_secs() >= patience => {
                panic!("gave up waiting for {what}: {seen}")
            }
            Err(_) => thread::sleep(Duration::from_millis(pause)),
        }
    }
}

/// A folder that is removed when dropped.
pub fn scratch() -> tempfile::TempDir {
    tempfile::TempDir::with_prefix("iolens-test-").unwrap()
}
