//! Running the command as a shell would, and passing on its signals and its end.

use std::{
    ffi::OsString,
    io,
    os::{
        fd::AsFd,
        unix::process::{CommandExt, ExitStatusExt},
    },
    path::Path,
    process::{self, Command},
    time::{Duration, Instant},
};

use nix::{
    errno::Errno,
    poll::{PollFd, PollFlags, ppoll},
    sys::{
        resource::{Resource, UsageWho, getrusage, setrlimit},
        signal::{self, SigHandler, SigSet, SigmaskHow, Signal},
        signalfd::{SfdFlags, SignalFd, siginfo},
    },
    unistd::{Pid, getpid, getsid},
};
use profiler_records::text::terminal::inert;

/// What would end us. Those that stop and continue keep their usual effect.
const PASSED_ON: [Signal; 7] = [
    Signal::SIGHUP,
    Signal::SIGINT,
    Signal::SIGQUIT,
    Signal::SIGTERM,
    Signal::SIGUSR1,
    Signal::SIGUSR2,
    Signal::SIGALRM,
];

#[derive(Clone, Copy)]
pub enum Ending {
    Exited(i32),
    Killed(i32),
    /// With the status to end with.
    NotStarted(i32),
}

impl Ending {
    /// As a shell shows it.
    pub fn status(self) -> i32 {
        match self {
            Self::Exited(status) | Self::NotStarted(status) => status,
            Self::Killed(signal) => 128 + signal,
        }
    }

    /// Ends this process the same way. A shell leaves a loop only if its command died of SIGINT.
    pub fn imitate(self) -> ! {
        if let Self::Killed(number) = self
            && let Ok(signal) = Signal::try_from(number)
        {
            // The command's core file is the one that matters. If any of this fails, the status tells.
            let _ = setrlimit(Resource::RLIMIT_CORE, 0, 0);
            let _ = set_default(signal);
            let _ = SigSet::from(signal).thread_unblock();
            let _ = signal::raise(signal);
        }
        process::exit(self.status())
    }
}

fn set_default(signal: Signal) -> nix::Result<SigHandler> {
    // SAFETY: no function is installed.
    unsafe { signal::signal(signal, SigHandler::SigDfl) }
}

/// The signals are blocked and read from a descriptor. With no handler, the command inherits which
/// of them are ignored, as under `nohup`.
pub struct Signals {
    descriptor: SignalFd,
    mask_before: SigSet,
}

pub struct Child {
    signals: SignalFd,
    process: Result<process::Child, Ending>,
}

impl Signals {
    pub fn hold() -> nix::Result<Self> {
        // While it is ignored, a child leaves no status.
        set_default(Signal::SIGCHLD)?;
        let held = SigSet::from_iter(PASSED_ON.into_iter().chain([Signal::SIGCHLD]));
        let mask_before = held.thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
        let flags = SfdFlags::SFD_CLOEXEC | SfdFlags::SFD_NONBLOCK;
        Ok(Self { descriptor: SignalFd::with_flags(&held, flags)?, mask_before })
    }

    pub fn spawn(self, words: &[OsString], socket: &Path) -> Child {
        let Self { descriptor: signals, mask_before } = self;
        let mut early = std::iter::from_fn(|| signals.read_signal().ok().flatten());
        if let Some(signal) = early.find(|it| it.ssi_signo != libc::SIGCHLD as u32) {
            let ending = Ending::NotStarted(128 + signal.ssi_signo as i32);
            return Child { signals, process: Err(ending) };
        }
        let mut command = Command::new(&words[0]);
        let socket = std::path::absolute(socket).unwrap_or_else(|_| socket.into());
        command.args(&words[1..]).env("IOLENS_SOCKET", socket);
        // SAFETY: setting the mask is one system call, which is safe between fork and exec.
        unsafe { command.pre_exec(move || Ok(mask_before.thread_set_mask()?)) };
        let process = command.spawn().map_err(|error| {
            crate::cli::remark::say(format_args!(
                "cannot run {}: {error}",
                inert(words[0].as_encoded_bytes())
            ));
            Ending::NotStarted(if error.kind() == io::ErrorKind::NotFound { 127 } else { 126 })
        });
        Child { signals, process }
    }
}

impl Child {
    /// None if it still runs after `patience`.
    pub fn wait(&mut self, patience: Duration) -> io::Result<Option<Ending>> {
        let process = match &mut self.process {
            Ok(process) => process,
            Err(ending) => return Ok(Some(*ending)),
        };
        let deadline = Instant::now() + patience;
        loop {
            if let Some(status) = process.try_wait()? {
                let exited = Ending::Exited(status.code().unwrap_or(1));
                return Ok(Some(status.signal().map_or(exited, Ending::Killed)));
            }
            let Some(left) = deadline.checked_duration_since(Instant::now()) else {
                return Ok(None);
            };
            let mut source = [PollFd::new(self.signals.as_fd(), PollFlags::POLLIN)];
            match ppoll(&mut source, Some(left.into()), None) {
                Ok(_) | Err(Errno::EINTR) => {}
                Err(error) => return Err(error.into()),
            }
            while let Some(received) = self.signals.read_signal()? {
                if let Some(signal) = to_pass_on(&received) {
                    // It is refused for a command under `sudo`, as it would be to the sender.
                    let _ = signal::kill(Pid::from_raw(process.id() as i32), signal);
                }
            }
        }
    }
}

/// A terminal signals the whole process group, so the command has those already. A hangup goes to
/// the session's leader alone.
fn to_pass_on(received: &siginfo) -> Option<Signal> {
    let signal = Signal::try_from(received.ssi_signo as i32).ok()?;
    let is_from_terminal = received.ssi_code == libc::SI_KERNEL
        && match signal {
            Signal::SIGINT | Signal::SIGQUIT => true,
            Signal::SIGHUP => getsid(None) != Ok(getpid()),
            _ => false,
        };
    (signal != Signal::SIGCHLD && !is_from_terminal).then_some(signal)
}

/// Of the largest process that has ended, which may have fallen between two readings. A child
/// begins as a copy of us, so a peak below our own tells nothing.
pub fn peak_memory_bytes() -> Option<u64> {
    let peak = getrusage(UsageWho::RUSAGE_CHILDREN).ok()?.max_rss() as u64 * 1024;
    let own = std::fs::read_to_string("/proc/self/status").ok()?;
    let own = own.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
    let own = own.trim_end_matches("kB").trim().parse::<u64>().ok()? * 1024;
    (peak > own).then_some(peak)
}
