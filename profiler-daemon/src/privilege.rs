//! Debian's kernels want `CAP_SYS_ADMIN` for kprobes and events, and all kernels for uprobes. Nothing else
//! needs it, so a daemon that is not root's keeps it in one thread, and only until the probes are attached.

use std::{io, sync::mpsc, thread};

use tokio::sync::oneshot;

/// Drops it from this thread, and so from those that this one starts.
pub fn give_up() -> io::Result<()> {
    const VERSION_3: u32 = 0x2008_0522;
    const SYS_ADMIN: u32 = 21;
    const BPF: u32 = 39;
    if nix::unistd::geteuid().is_root() {
        return Ok(());
    }
    // The effective, permitted and inheritable sets: their low words, and their high ones.
    let (mut header, mut sets) = ([VERSION_3, 0], [[0_u32; 3]; 2]);
    let mut call = |number, sets: &mut [[u32; 3]; 2]| {
        // SAFETY: both arrays have the layout that this version of the call takes.
        nix::errno::Errno::result(unsafe {
            libc::syscall(number, header.as_mut_ptr(), sets.as_mut_ptr())
        })
    };
    call(libc::SYS_capget, &mut sets)?;
    // Without `CAP_BPF` it stands in for that.
    if sets[1][0] & 1 << (BPF - 32) == 0 {
        return Ok(());
    }
    sets[0] = sets[0].map(|set| set & !(1 << SYS_ADMIN));
    Ok(call(libc::SYS_capset, &mut sets).map(drop)?)
}

/// The one thread that has it.
pub struct Holder(mpsc::Sender<Box<dyn FnOnce() + Send>>);

impl Holder {
    /// Call before any other thread starts.
    pub fn take_over() -> io::Result<Self> {
        let (sender, work) = mpsc::channel::<Box<dyn FnOnce() + Send>>();
        thread::Builder::new().spawn(move || work.recv().map(|work| work()))?;
        give_up().map(|()| Self(sender))
    }

    /// The thread ends with this work, which must [`give_up`] before it starts another.
    pub async fn run<T: Send + 'static>(
        self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> anyhow::Result<T> {
        let (reply, answer) = oneshot::channel();
        // If the thread is gone, so is `reply`.
        let _ = self.0.send(Box::new(move || _ = reply.send(work())));
        Ok(answer.await?)
    }
}
