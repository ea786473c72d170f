//! Many short jobs, as fast as the kernel makes them, and what the history says of them.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::path::Path;

use nix::sys::wait::{WaitStatus, waitpid};
use nix::unistd::Pid;
use serde_json::Value;

use super::{Cgroup, Daemon, Run, become_user, call};

/// Where Slurm keeps its jobs on cgroup v2. It must be dropped before its parent.
pub struct Batch(Cgroup);

impl Batch {
    pub fn new(parent: &Cgroup) -> Self {
        Self(parent.child("slurmstepd.scope"))
    }

    /// Makes a job's cgroups, does `work` there as its owner, and removes them.
    pub fn run(&self, id: u64, owner: u32, work: impl FnOnce()) {
        let job = self.0.directory().join(format!("job_{id}"));
        fs::create_dir(&job).unwrap();
        briefly(&job.join("step_0"), || {
            become_user(owner);
            work();
        });
        fs::remove_dir(job).unwrap();
    }
}

/// Makes a cgroup, does `work` in a process that is born there, and removes it. Moving a process
/// there would take ten times as long.
pub fn briefly(cgroup: &Path, work: impl FnOnce()) {
    const INTO_CGROUP: u64 = 1 << 33;
    fs::create_dir(cgroup).unwrap();
    let folder = File::open(cgroup).unwrap();
    // `struct clone_args`: its flags, its signal and its cgroup.
    let mut arguments = [0; 11];
    (arguments[0], arguments[4], arguments[10]) =
        (INTO_CGROUP, libc::SIGCHLD as u64, folder.as_raw_fd() as u64);
    // Only the C library's own `fork` leaves no lock of another thread held, so that comes first.
    // SAFETY: the child makes system calls and allocates, and ends with `_exit`.
    let fork = i64::from(unsafe { libc::fork() });
    in_child(fork, || {
        in_child(call!(SYS_clone3, arguments.as_ptr(), size_of_val(&arguments)), work)
    });
    fs::remove_dir(cgroup).unwrap();
}

/// Does `work` if `pid` is zero, and else waits until that process has done it.
fn in_child(pid: i64, work: impl FnOnce()) {
    if pid == 0 {
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
        // SAFETY: it ends the process without running the parent's destructors.
        unsafe { libc::_exit(outcome.is_err().into()) }
    }
    let pid = Pid::from_raw(pid as i32);
    assert_eq!(waitpid(pid, None).unwrap(), WaitStatus::Exited(pid, 0));
}

/// One write of this many bytes to a file in the folder.
pub fn write_once(folder: &Path, bytes: usize) {
    let path = folder.join(format!("data-{}", nix::unistd::getuid()));
    File::create(path).unwrap().write_all(&vec![1; bytes]).unwrap();
}

/// Sets a mark as the manual's line of Python does, heedless of the answer.
pub fn mark(socket: &Path, name: &str) {
    let mut stream = UnixStream::connect(socket).unwrap();
    stream
        .write_all(format!("POST /api/v1/marks?name={name} HTTP/1.0\r\n\r\n").as_bytes())
        .unwrap();
    stream.read_exact(&mut [0]).unwrap();
}

impl Daemon {
    /// What `iolens jobs --json` prints.
    #[track_caller]
    pub fn listing(&self, flags: &[&str]) -> Value {
        serde_json::from_str(&self.client(&["jobs", "--json"]).args(flags).succeeds()).unwrap()
    }

    #[track_caller]
    pub fn jobs(&self, flags: &[&str]) -> Vec<Value> {
        serde_json::from_value(self.listing(flags)["jobs"].take()).unwrap()
    }
}
