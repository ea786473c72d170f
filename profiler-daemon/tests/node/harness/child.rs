//! Running a piece of a test in a process of its own, for workloads that need exact system calls.

use std::fs::File;
use std::io::Read;
use std::panic::{self, AssertUnwindSafe};
use std::path::Path;

use nix::sys::signal::{Signal, kill};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::{ForkResult, Pid, Uid, fork, setuid};

use super::{Cgroup, pause, wait_for, wait_until_stopped};

/// A forked process, killed when dropped.
pub struct Child(Option<Pid>);

impl Child {
    /// The child has none of the parent's descriptors but the standard ones, and is in its cgroup.
    pub fn start(work: impl FnOnce()) -> Self {
        // SAFETY: the child has one thread, and glibc keeps `malloc` usable across a fork.
        if let ForkResult::Parent { child } = unsafe { fork() }.unwrap() {
            return Self(Some(child));
        }
        // SAFETY: the child never returns to the code that owns those descriptors.
        unsafe { libc::close_range(3, u32::MAX, 0) };
        let outcome = panic::catch_unwind(AssertUnwindSafe(work));
        if let Some(message) =
            outcome.as_ref().err().and_then(|panic| panic.downcast_ref::<String>())
        {
            // The test runner's capture of the panic's message dies with this process.
            let _ = nix::unistd::write(
                std::io::stderr(),
                format!("in a child: {message}\n").as_bytes(),
            );
        }
        // SAFETY: it ends the process without running the parent's destructors.
        unsafe { libc::_exit(outcome.is_err().into()) }
    }

    pub fn pid(&self) -> Pid {
        self.0.unwrap()
    }

    /// Waits for its end, which must be a success.
    #[track_caller]
    pub fn succeeds(mut self) {
        let pid = self.pid();
        let status =
            wait_for("a child's end", || match waitpid(pid, Some(WaitPidFlag::WNOHANG)).unwrap() {
                WaitStatus::StillAlive => Err("it is running".into()),
                status => Ok(status),
            });
        self.0 = None;
        assert_eq!(status, WaitStatus::Exited(pid, 0));
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        if let Some(pid) = self.0 {
            let _ = kill(pid, Signal::SIGKILL);
            let _ = waitpid(pid, None);
        }
    }
}

impl Cgroup {
    /// Starts `work` in a process in this cgroup.
    pub fn start(&self, work: impl FnOnce()) -> Child {
        Child::start(|| {
            self.join();
            work();
        })
    }

    /// Opens the file now, and reads a byte of it once resumed.
    pub fn paused_reader(&self, path: &Path) -> Child {
        let child = self.start(|| {
            let mut file = File::open(path).unwrap();
            pause();
            file.read_exact(&mut [0]).unwrap();
        });
        wait_until_stopped(child.pid());
        child
    }

    /// Runs `work` to its end in a process in this cgroup.
    #[track_caller]
    pub fn does(&self, work: impl FnOnce()) {
        self.start(work).succeeds();
    }
}

pub fn become_user(uid: u32) {
    setuid(Uid::from_raw(uid)).unwrap();
}

/// Runs `work` in a thread whose effective uid is `uid`.
pub fn as_uid<T: Send>(uid: u32, work: impl FnOnce() -> T + Send) -> T {
    let changed = || {
        // SAFETY: it takes only numbers. Unlike libc's wrapper, it changes this thread alone.
        assert_eq!(unsafe { libc::syscall(libc::SYS_setresuid, -1, uid, -1) }, 0);
        work()
    };
    std::thread::scope(|scope| scope.spawn(changed).join().unwrap())
}
