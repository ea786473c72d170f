//! How the command ended.

use std::{
    mem::MaybeUninit,
    os::unix::process::ExitStatusExt,
    process::{self, ExitStatus},
    ptr,
};

use nix::sys::prctl;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Ending {
    Exited(i32),
    Killed(i32),
}

impl Ending {
    /// None if it has only stopped or continued.
    pub fn of(status: ExitStatus) -> Option<Self> {
        status.code().map(Self::Exited).or(status.signal().map(Self::Killed))
    }

    /// As a shell shows it.
    pub fn status(self) -> i32 {
        match self {
            Self::Exited(status) => status,
            Self::Killed(signal) => 128 + signal,
        }
    }

    /// Ends this process the same way. A shell leaves a loop only if its command died of SIGINT.
    pub fn imitate(self) -> ! {
        if let Self::Killed(signal) = self {
            // The command's core file is the one that matters. If any of this fails, the status tells.
            let _ = prctl::set_dumpable(false);
            let mut only = MaybeUninit::uninit();
            // SAFETY: no function is installed, and the set is filled before it is read. nix has no
            // real-time signals.
            unsafe {
                libc::signal(signal, libc::SIG_DFL);
                libc::sigemptyset(only.as_mut_ptr());
                libc::sigaddset(only.as_mut_ptr(), signal);
                libc::sigprocmask(libc::SIG_UNBLOCK, only.as_ptr(), ptr::null_mut());
                libc::kill(libc::getpid(), signal);
            }
        }
        process::exit(self.status())
    }
}
