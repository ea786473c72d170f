//! Passing on the signals that reached this process and not the command.

use std::{
    collections::VecDeque,
    ffi::OsString,
    fs, io,
    os::fd::AsFd,
    process, ptr,
    time::{Duration, Instant},
};

use nix::{
    errno::Errno,
    poll::{PollFd, PollFlags, ppoll},
    sys::{
        signal::{SigSet, Signal},
        signalfd::{SfdFlags, SignalFd, siginfo},
    },
    unistd::{Pid, getpgid, getpgrp, getpid, getppid},
};

use super::witness::Witness;

/// A job's processes are signalled one by one, so the witness may get its copy this much later.
const GRACE: Duration = Duration::from_millis(100);
/// Or this much, if the sender has to wait for a CPU on the way.
const LONGEST_GRACE: Duration = Duration::from_secs(1);

const STOPS: [i32; 3] = [libc::SIGTSTP, libc::SIGTTIN, libc::SIGTTOU];

struct Held {
    signal: siginfo,
    since: Instant,
}

pub struct Relay {
    signals: SignalFd,
    /// Without it, every signal is passed on.
    witness: Option<Witness>,
    /// Ours that the witness has not matched. The oldest come first.
    held: VecDeque<Held>,
    /// The witness's that we have not matched.
    witnessed: Vec<(i32, Instant)>,
    /// When the oldest that is held is next looked at.
    due: Instant,
    is_witness_in_group: bool,
    /// The signal by which this process was told to stop, since it was last told to continue.
    pub stop: Option<Signal>,
}

impl Relay {
    pub fn new(command: &[OsString]) -> io::Result<Self> {
        let flags = SfdFlags::SFD_CLOEXEC | SfdFlags::SFD_NONBLOCK;
        Ok(Self {
            witness: Some(Witness::start(command)?),
            signals: SignalFd::with_flags(&SigSet::all(), flags)?,
            held: VecDeque::new(),
            witnessed: Vec::new(),
            due: Instant::now(),
            is_witness_in_group: true,
            stop: None,
        })
    }

    /// For a command that was not there to get its own copies.
    pub fn pass_on_all(&mut self, command: Pid) {
        self.forget_witnessed();
        self.receive();
        self.held.drain(..).for_each(|held| send(&held.signal, command));
    }

    /// Waits until something happens, for at most `patience`, and passes on what is due.
    pub fn attend(&mut self, command: Pid, patience: Duration) -> io::Result<()> {
        let patience = match self.held.is_empty() {
            true => patience,
            false => patience.min(self.due.saturating_duration_since(Instant::now())),
        };
        let sources = self.witness.iter().map(AsFd::as_fd).chain([self.signals.as_fd()]);
        let mut sources = Vec::from_iter(sources.map(|fd| PollFd::new(fd, PollFlags::POLLIN)));
        match ppoll(&mut sources, Some(patience.into()), None) {
            Ok(_) | Err(Errno::EINTR) => {}
            Err(error) => return Err(error.into()),
        }
        if sources[0].any() == Some(true) {
            self.hear(|witness, signals| witness.listen(signals).map(drop));
        }
        self.follow_group(command);
        self.receive();
        self.drop_witnessed();
        if self.due <= Instant::now() {
            self.pass_on_due(command);
        }
        Ok(())
    }

    /// In our place the command would lead the group, and so could not have left it. If it has,
    /// what is sent to the group must be passed on.
    fn follow_group(&mut self, command: Pid) {
        let group = getpgrp();
        if self.is_witness_in_group
            && group == getpid()
            && getpgid(Some(command)).is_ok_and(|it| it != group)
        {
            self.is_witness_in_group = false;
            self.witness.iter().for_each(Witness::leave_group);
            self.forget_witnessed();
        }
    }

    fn forget_witnessed(&mut self) {
        self.hear(Witness::catch_up);
        self.witnessed.clear();
    }

    fn hear(&mut self, how: impl Fn(&Witness, &mut Vec<i32>) -> io::Result<()>) {
        let mut numbers = Vec::new();
        self.witness.take_if(|witness| how(witness, &mut numbers).is_err());
        self.witnessed.extend(numbers.into_iter().map(|number| (number, Instant::now())));
    }

    fn receive(&mut self) {
        while let Ok(Some(signal)) = self.signals.read_signal() {
            let number = signal.ssi_signo as i32;
            let is_of_a_child = number == libc::SIGCHLD && signal.ssi_code > 0;
            if is_of_a_child || signal.ssi_pid == process::id() {
                continue;
            }
            if STOPS.contains(&number) {
                self.stop = Signal::try_from(number).ok();
            } else if number == libc::SIGCONT {
                self.stop = None;
                self.held.retain(|held| !STOPS.contains(&held.number()));
            }
            self.held.push_back(Held { signal, since: Instant::now() });
        }
    }

    fn drop_witnessed(&mut self) {
        let Self { held, witnessed, .. } = self;
        let mut matched = Vec::new();
        witnessed.retain(|&(number, since)| {
            let Some(at) = held.iter().position(|held| held.number() == number) else {
                return since.elapsed() < LONGEST_GRACE;
            };
            held.remove(at);
            matched.push(number);
            false
        });
        // Only real-time signals queue. Others merge, and not always alike in two processes.
        matched.retain(|&number| number < libc::SIGRTMIN());
        held.retain(|held| !matched.contains(&held.number()));
        witnessed.retain(|(number, _)| !matched.contains(number));
    }

    fn pass_on_due(&mut self, command: Pid) {
        let due = self.held.iter().take_while(|held| held.is_due());
        if let Some(last) = due.last().map(|held| held.since) {
            self.hear(Witness::catch_up);
            self.receive();
            self.drop_witnessed();
            while let Some(held) = self.held.pop_front_if(|held| held.since <= last) {
                // What the command sends here alone is meant for its parent.
                let is_own = held.signal.ssi_pid == command.as_raw() as u32;
                send(&held.signal, if is_own { getppid() } else { command });
            }
        }
        self.due = Instant::now() + GRACE / 4;
    }
}

impl Held {
    fn number(&self) -> i32 {
        self.signal.ssi_signo as i32
    }

    fn is_due(&self) -> bool {
        let age = self.since.elapsed();
        age >= LONGEST_GRACE || age >= GRACE && !is_busy(self.signal.ssi_pid)
    }
}

/// Whether a thread of the process is running, or is waiting for a CPU or a disk.
fn is_busy(pid: u32) -> bool {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    threads.filter_map(|thread| fs::read(thread.path().join("stat")).ok()).any(|stat| {
        let after_name = stat.rsplit(|&byte| byte == b')').next().unwrap_or_default();
        matches!(after_name, [b' ', b'R' | b'D', ..])
    })
}

/// It is refused for a command under `sudo`, as it would be to the sender.
fn send(signal: &siginfo, to: Pid) {
    let (number, sival_ptr) = (signal.ssi_signo as i32, signal.ssi_ptr as usize);
    let value = libc::sigval { sival_ptr: ptr::without_provenance_mut(sival_ptr) };
    // SAFETY: neither call follows a pointer. nix has no real-time signals.
    unsafe {
        match signal.ssi_code {
            libc::SI_QUEUE => libc::sigqueue(to.as_raw(), number, value),
            _ => libc::kill(to.as_raw(), number),
        }
    };
}
