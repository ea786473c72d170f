//! The command's process, from its start to its end.

use std::{
    env,
    ffi::OsString,
    fs::File,
    io::{self, Read, Write},
    os::{
        fd::AsRawFd,
        unix::{net::UnixStream, process::ExitStatusExt},
    },
    path::{self, Path},
    process::ExitStatus,
    time::Duration,
};

use nix::{
    errno::Errno,
    sys::{
        prctl,
        signal::{self, SigSet, Signal},
    },
    unistd::Pid,
};

use super::{
    ending::Ending,
    helper,
    inheritance::{self, Inheritance},
    relay::Relay,
    times::Moment,
};

/// The child sends these, just before it becomes the command and if that fails.
const TRYING: u8 = 1;
const FAILED: u8 = 2;

pub struct Child {
    pid: Pid,
    channel: UnixStream,
    pub began: Moment,
}

impl Child {
    pub fn start(
        command: &[OsString],
        socket: &Path,
        inheritance: &Inheritance,
        relay: &mut Relay,
    ) -> io::Result<Self> {
        let socket = path::absolute(socket).unwrap_or_else(|_| socket.into());
        let (pid, mut channel) = helper::fork(|mut channel| {
            // SIGKILL cannot be passed on.
            let _ = prctl::set_pdeathsig(Signal::SIGKILL);
            if channel.read_exact(&mut [0]).is_err() {
                return 1;
            }
            // SAFETY: this process has one thread.
            unsafe { env::set_var("IOLENS_SOCKET", socket) };
            inheritance.restore();
            let _ = channel.write_all(&[TRYING]);
            let status = inheritance::execute(command);
            let _ = channel.write_all(&[FAILED]);
            status
        })?;
        // The child waits with its signals blocked, so one that it has got already merges with ours.
        relay.pass_on_all(pid);
        let began = Moment::now();
        // If it has been killed, its status tells.
        let _ = channel.write_all(&[0]);
        Ok(Self { pid, channel, began })
    }

    pub fn wait(&self, relay: &mut Relay) -> io::Result<Ending> {
        let mut is_stopped = false;
        loop {
            // The signal is raised before the child is looked at, and let in after. So a SIGCONT to
            // both of us is either seen in the child, or cancels it.
            let stop = relay.stop.filter(|_| is_stopped);
            if let Some(signal) = stop {
                inheritance::dispose(signal, false);
                signal::raise(signal)?;
            }
            while let Some(status) = self.news()? {
                if let Some(ending) = Ending::of(status) {
                    return Ok(ending);
                }
                is_stopped = status.stopped_signal().is_some();
                // A program that reads Ctrl-Z as a key stops only itself.
                if status.stopped_signal() == Some(libc::SIGTSTP) && leads_the_foreground() {
                    relay.stop.get_or_insert(Signal::SIGTSTP);
                }
            }
            // A shell takes back the terminal when we stop, so that must wait until the command has.
            // If only the command was told to stop, nobody would tell us to continue.
            match stop.map(SigSet::from) {
                Some(signal) if is_stopped => {
                    signal.thread_unblock()?;
                    signal.thread_block()?;
                    relay.stop = None;
                }
                None if is_stopped && relay.stop.is_some() => continue,
                _ => {}
            }
            // Nothing tells when the command leaves the group. Those that do, do so early.
            relay.attend(self.pid, self.began.instant.elapsed().max(Duration::from_millis(10)))?;
        }
    }

    /// nix cannot report an end by a real-time signal.
    fn news(&self) -> nix::Result<Option<ExitStatus>> {
        let (mut status, flags) = (0, libc::WNOHANG | libc::WUNTRACED | libc::WCONTINUED);
        // SAFETY: this only writes to `status`.
        let found = unsafe { libc::waitpid(self.pid.as_raw(), &raw mut status, flags) };
        Ok((Errno::result(found)? != 0).then(|| ExitStatus::from_raw(status)))
    }

    /// Whether it got as far as the command. It must have ended.
    pub fn has_run(&self) -> bool {
        let mut told = Vec::new();
        let _ = (&self.channel).read_to_end(&mut told);
        told == [TRYING]
    }
}

/// Whether a shell has given this process the terminal, and so will see it stop and can continue it.
fn leads_the_foreground() -> bool {
    // SAFETY: this only reads the terminal's state.
    let group = |terminal: File| unsafe { libc::tcgetpgrp(terminal.as_raw_fd()) };
    File::open("/dev/tty").map(group).is_ok_and(|it| it == Pid::this().as_raw())
}
