//! A process beside the command. It has every signal blocked and none of the command's descriptors,
//! and it ends when its channel does.

use std::{
    io,
    net::Shutdown,
    os::{fd::AsRawFd, unix::net::UnixStream},
    panic::{self, AssertUnwindSafe},
};

use nix::{
    sys::{
        signal::{Signal, kill},
        wait::{Id, WaitPidFlag, WaitStatus, waitid, waitpid},
    },
    unistd::{self, ForkResult, Pid},
};

use super::descriptors;

/// Makes a process that does `work` and ends with the status that it returns. Each side gets one
/// end of a channel.
pub fn fork(work: impl FnOnce(&UnixStream) -> i32) -> io::Result<(Pid, UnixStream)> {
    let (ours, theirs) = UnixStream::pair()?;
    // SAFETY: the first process of `iolens run` never starts a thread.
    if let ForkResult::Parent { child } = unsafe { unistd::fork() }? {
        return Ok((child, ours));
    }
    drop(ours);
    let status = panic::catch_unwind(AssertUnwindSafe(|| work(&theirs))).unwrap_or(1);
    // SAFETY: what is left to clean up is the parent's.
    unsafe { libc::_exit(status) }
}

pub struct Helper {
    pub pid: Pid,
    pub channel: UnixStream,
}

impl Helper {
    pub fn start(work: impl FnOnce(&UnixStream) -> io::Result<()>) -> io::Result<Self> {
        let (pid, channel) = fork(|channel| {
            let mut others = descriptors::open();
            others.retain(|&fd| fd != channel.as_raw_fd());
            descriptors::release(others);
            work(channel).is_err().into()
        })?;
        Ok(Self { pid, channel })
    }

    /// It may have been stopped with the whole group, of which only we were continued.
    pub fn wake_if_stopped(&self) {
        let flags = WaitPidFlag::WSTOPPED | WaitPidFlag::WNOHANG;
        if let Ok(WaitStatus::Stopped(..)) = waitid(Id::Pid(self.pid), flags) {
            let _ = kill(self.pid, Signal::SIGCONT);
        }
    }
}

impl Drop for Helper {
    fn drop(&mut self) {
        // These fail only if it has gone already.
        let _ = self.channel.shutdown(Shutdown::Both);
        self.wake_if_stopped();
        let _ = waitpid(self.pid, None);
    }
}
