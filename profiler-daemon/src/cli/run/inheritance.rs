//! The state in which this process was started, which the command must find as it was.

use std::{
    ffi::{CString, OsString},
    io,
    mem::MaybeUninit,
    ptr,
    sync::OnceLock,
};

use nix::{
    errno::Errno,
    sys::signal::{self, SigHandler, SigSet, SigmaskHow, Signal},
    unistd::execvp,
};
use profiler_records::text::terminal::inert;

use crate::cli::remark::say;

/// The signals whose dispositions are touched here or by Rust's runtime. This process can cause
/// each of them itself.
const TOUCHED: [Signal; 3] = [Signal::SIGPIPE, Signal::SIGXFSZ, Signal::SIGCHLD];

struct BeforeMain {
    is_ignored: [bool; TOUCHED.len()],
    is_closed: [bool; 3],
}

static BEFORE_MAIN: OnceLock<BeforeMain> = OnceLock::new();

/// Before `main`, Rust ignores SIGPIPE and opens `/dev/null` for closed standard streams. The C
/// library calls this earlier still.
#[used]
#[unsafe(link_section = ".init_array")]
static LOOK: extern "C" fn() = look;

extern "C" fn look() {
    let is_ignored = TOUCHED.map(|signal| {
        let mut action = MaybeUninit::<libc::sigaction>::zeroed();
        // SAFETY: this changes nothing, and zeros are a valid action.
        unsafe {
            libc::sigaction(signal as i32, ptr::null(), action.as_mut_ptr());
            action.assume_init().sa_sigaction == libc::SIG_IGN
        }
    });
    // SAFETY: this only reads a flag.
    let is_closed = [0, 1, 2].map(|fd| unsafe { libc::fcntl(fd, libc::F_GETFD) } < 0);
    BEFORE_MAIN.get_or_init(|| BeforeMain { is_ignored, is_closed });
}

pub struct Inheritance {
    mask: SigSet,
}

impl Inheritance {
    /// Blocks every signal, so that none ends this process or a helper.
    pub fn set_aside() -> nix::Result<Self> {
        let mask = SigSet::all().thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
        // While it is ignored, a child leaves no status.
        dispose(Signal::SIGCHLD, false);
        Ok(Self { mask })
    }

    /// Until the command has started, a signal does to this process what it would have done to that.
    pub fn with_its_mask<T>(&self, wait: impl FnOnce() -> T) -> T {
        // These fail only for an unknown way of setting it.
        let _ = self.mask.thread_set_mask();
        let outcome = wait();
        let _ = SigSet::all().thread_block();
        outcome
    }

    /// Signals that came meanwhile take effect now.
    pub fn restore(&self) {
        if let Some(BeforeMain { is_ignored, is_closed }) = BEFORE_MAIN.get() {
            for (signal, is_ignored) in TOUCHED.into_iter().zip(*is_ignored) {
                // Ignoring it discards one that we have caused.
                dispose(signal, true);
                dispose(signal, is_ignored);
            }
            for (fd, _) in (0..).zip(is_closed).filter(|(_, is_closed)| **is_closed) {
                // SAFETY: it stays open for as long as this program runs.
                unsafe { libc::fcntl(fd, libc::F_SETFD, libc::FD_CLOEXEC) };
            }
        }
        // It fails only for an unknown way of setting it.
        let _ = self.mask.thread_set_mask();
    }
}

/// Has the signal ignored, or else take its default action.
pub fn dispose(signal: Signal, is_ignored: bool) {
    let handler = if is_ignored { SigHandler::SigIgn } else { SigHandler::SigDfl };
    // SAFETY: no function is installed.
    let _ = unsafe { signal::signal(signal, handler) };
}

pub fn is_pending(signal: Signal) -> bool {
    let mut pending = *SigSet::empty().as_ref();
    // SAFETY: both only touch `pending`.
    unsafe {
        libc::sigpending(&raw mut pending);
        libc::sigismember(&raw const pending, signal as i32) == 1
    }
}

/// Becomes the command. If that fails, it says why and returns the status that a shell would give.
///
/// `std::process::Command` would reset SIGPIPE and sort the environment.
pub fn execute(command: &[OsString]) -> i32 {
    // An argument cannot hold a NUL.
    let words = Vec::from_iter(command.iter().flat_map(|it| CString::new(it.as_encoded_bytes())));
    let Err(errno) = execvp(&words[0], &words);
    say(format_args!("cannot run {}: {}", inert(words[0].as_bytes()), io::Error::from(errno)));
    if errno == Errno::ENOENT { 127 } else { 126 }
}
