//! A process that nobody signals for its own sake.
//!
//! Nothing in a signal says whether it was sent to one process, to a group or to all of a job. The
//! witness is in the command's group and cgroups, so what reaches it has reached the command too.

use std::{
    env,
    ffi::{CStr, OsString, c_char},
    io::{self, Read, Write},
    os::{
        fd::{AsFd, BorrowedFd},
        unix::net::UnixStream,
    },
    process, slice,
    time::Duration,
};

use nix::{
    poll::{PollFd, PollFlags, PollTimeout, poll},
    sys::{
        prctl,
        signal::SigSet,
        signalfd::{SfdFlags, SignalFd},
    },
    unistd::setpgid,
};

use super::helper::Helper;

const NAME: &CStr = c"(witness)";
/// The witness sends each signal's number. It echoes this once it has told of all so far.
const ALL_TOLD: u8 = 0;
const PATIENCE: Duration = Duration::from_secs(2);

pub struct Witness(Helper);

impl Witness {
    pub fn start(command: &[OsString]) -> io::Result<Self> {
        let parent = process::id();
        let helper = Helper::start(|channel| {
            rename(command);
            testify(channel, parent)
        })?;
        helper.channel.set_read_timeout(Some(PATIENCE))?;
        Ok(Self(helper))
    }

    /// Adds the next signals that it tells of, and returns whether it has caught up.
    pub fn listen(&self, signals: &mut Vec<i32>) -> io::Result<bool> {
        let mut numbers = [0; 256];
        let length = (&self.0.channel).read(&mut numbers)?;
        let numbers = &numbers[..length];
        signals.extend(numbers.iter().filter(|it| **it != ALL_TOLD).map(|&it| i32::from(it)));
        match length {
            0 => Err(io::ErrorKind::UnexpectedEof.into()),
            _ => Ok(numbers.contains(&ALL_TOLD)),
        }
    }

    /// Adds all that it has received by now, however long it has had to wait for a CPU.
    pub fn catch_up(&self, signals: &mut Vec<i32>) -> io::Result<()> {
        self.0.wake_if_stopped();
        (&self.0.channel).write_all(&[ALL_TOLD])?;
        loop {
            match self.listen(signals) {
                Ok(true) => return Ok(()),
                Ok(false) => {}
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => return Ok(()),
                Err(error) => return Err(error),
            }
        }
    }

    pub fn leave_group(&self) {
        // It fails only if the witness has gone.
        let _ = setpgid(self.0.pid, self.0.pid);
    }
}

impl AsFd for Witness {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.channel.as_fd()
    }
}

fn testify(mut channel: &UnixStream, parent: u32) -> io::Result<()> {
    let signals = SignalFd::with_flags(&SigSet::all(), SfdFlags::SFD_NONBLOCK)?;
    loop {
        let mut sources =
            [channel.as_fd(), signals.as_fd()].map(|fd| PollFd::new(fd, PollFlags::POLLIN));
        poll(&mut sources, PollTimeout::NONE)?;
        while let Some(signal) = signals.read_signal()? {
            if signal.ssi_pid != parent {
                channel.write_all(&[signal.ssi_signo as u8])?;
            }
        }
        if sources[0].any() == Some(true) {
            channel.read_exact(&mut [0])?;
            channel.write_all(&[ALL_TOLD])?;
        }
    }
}

/// `pkill` must find the witness if it finds both `iolens run` and the command, and not if it finds
/// only the first. So the witness keeps just the command's words.
fn rename(command: &[OsString]) {
    unsafe extern "C" {
        static program_invocation_name: *mut c_char;
    }
    let _ = prctl::set_name(NAME);
    let length = env::args_os().map(|word| word.len() + 1).sum();
    // SAFETY: the kernel lays out the arguments one after another, each with a NUL, and nothing in
    // this process reads them again.
    let line = unsafe { slice::from_raw_parts_mut(program_invocation_name.cast::<u8>(), length) };
    let words = [NAME.to_bytes()].into_iter().chain(command.iter().map(|it| it.as_encoded_bytes()));
    let mut bytes = words.flat_map(|word| word.iter().copied().chain([0]));
    line[..length - 1].fill_with(|| bytes.next().unwrap_or(0));
}
