//! Exact system calls for workloads, and a look at where their threads are.

use std::fmt::Display;
use std::fs;

use nix::sys::signal::{Signal, kill, raise};

use super::{Child, wait_for};

/// Makes one system call, and gives its result. Pointers must be valid for it.
macro_rules! try_call {
    ($number:ident $(, $argument:expr)*) => {
        // SAFETY: the workload passes what the call's manual asks for.
        unsafe { libc::syscall(libc::$number $(, $argument as libc::c_long)*) }
    };
}

/// Like `try_call`, for a call that must succeed.
macro_rules! call {
    ($($call:tt)*) => {{
        let result = $crate::harness::try_call!($($call)*);
        assert!(result >= 0, "{}: {}", stringify!($($call)*), std::io::Error::last_os_error());
        result
    }};
}

pub(crate) use {call, try_call};

/// In a child: waits for `Child::resume`.
pub fn pause() {
    raise(Signal::SIGSTOP).unwrap();
}

impl Child {
    pub fn resume(&self) {
        kill(self.pid(), Signal::SIGCONT).unwrap();
    }
}

/// The text of `/proc/PID/task/*/FILE`, for each thread of a process.
pub fn threads(pid: impl Display, file: &str) -> Vec<String> {
    let tasks = fs::read_dir(format!("/proc/{pid}/task")).unwrap();
    tasks.filter_map(|task| fs::read_to_string(task.ok()?.path().join(file)).ok()).collect()
}

#[track_caller]
pub fn wait_until_stopped(pid: impl Display) {
    wait_for("a process to stop", || {
        let running = threads(&pid, "stat").into_iter().find(|stat| !stat.contains(") T "));
        running.map_or(Ok(()), Err)
    });
}
