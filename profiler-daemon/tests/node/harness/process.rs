//! Running other programs.

use std::ffi::OsStr;
use std::fs;
use std::net::SocketAddr;
use std::process::{Child, Command, ExitStatus, Stdio};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tempfile::NamedTempFile;

use super::wait_for;

pub fn command(program: impl AsRef<OsStr>, args: &[&str]) -> Command {
    let mut command = Command::new(program);
    command.args(args).stdin(Stdio::null());
    command
}

pub trait Run {
    /// Runs to the end, which must be a success, and gives standard output.
    fn succeeds(&mut self) -> String;
    /// Runs to the end, which must be status 1, and gives standard output and standard error.
    fn fails(&mut self) -> (String, String);
    fn in_background(&mut self) -> Background;
}

impl Run for Command {
    #[track_caller]
    fn succeeds(&mut self) -> String {
        ends_with(self, 0).0
    }

    #[track_caller]
    fn fails(&mut self) -> (String, String) {
        ends_with(self, 1)
    }

    fn in_background(&mut self) -> Background {
        let [stdout, stderr] =
            [(); 2].map(|()| NamedTempFile::with_prefix("iolens-test-").unwrap());
        let child = self.stdout(stdout.reopen().unwrap()).stderr(stderr.reopen().unwrap()).spawn();
        Background {
            child: child.unwrap_or_else(|error| panic!("cannot start {self:?}: {error}")),
            stdout,
            stderr,
        }
    }
}

#[track_caller]
fn ends_with(command: &mut Command, code: i32) -> (String, String) {
    let mut process = command.in_background();
    let status = process.wait();
    let (stdout, stderr) = (process.stdout(), process.stderr());
    assert_eq!(status.code(), Some(code), "{command:?} ended with {status}\n{stdout}{stderr}");
    (stdout, stderr)
}

/// A process that is killed when dropped. Its output goes to files, so it never blocks on a pipe.
pub struct Background {
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl Background {
    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.pid().try_into().unwrap()), signal).unwrap();
    }

    #[track_caller]
    pub fn wait(&mut self) -> ExitStatus {
        wait_for("a process to end", || self.child.try_wait().unwrap().ok_or_else(|| self.stderr()))
    }

    pub fn stdout(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.stdout).unwrap()).into_owned()
    }

    pub fn stderr(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.stderr).unwrap()).into_owned()
    }

    /// Waits until `attempt` succeeds, failing at once if the process ends first.
    #[track_caller]
    pub fn wait_for<T>(&mut self, what: &str, mut attempt: impl FnMut(&Self) -> Option<T>) -> T {
        wait_for(what, || {
            if let Some(status) = self.child.try_wait().unwrap() {
                panic!("the process ended ({status}) before {what}:\n{}", self.stderr());
            }
            attempt(self).ok_or_else(|| self.stderr())
        })
    }

    /// The address that a server, told to take any port, logs after `marker`.
    #[track_caller]
    pub fn logged_address(&mut self, marker: &str) -> SocketAddr {
        self.wait_for(marker, |own| {
            own.stderr().split_once(marker)?.1.split_once(char::is_whitespace)?.0.parse().ok()
        })
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
