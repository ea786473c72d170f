//! Giving up the descriptors that are the command's, so that its closing one has the usual effect.

use std::{
    fs::{self, File},
    os::fd::{AsRawFd, RawFd},
    process,
};

/// All but standard error, which is needed for the summary.
pub fn open() -> Vec<RawFd> {
    let Ok(listing) = fs::read_dir("/proc/self/fd") else { return vec![0, 1] };
    let mut all =
        Vec::from_iter(listing.flatten().filter_map(|it| it.file_name().to_str()?.parse().ok()));
    // The listing's own is among them, and is closed by now.
    // SAFETY: this only reads a flag.
    all.retain(|&fd| fd != libc::STDERR_FILENO && unsafe { libc::fcntl(fd, libc::F_GETFD) } >= 0);
    all
}

/// Nothing in this process may use them afterwards.
pub fn release(mut all: Vec<RawFd>) {
    all.retain(|&fd| !holds_our_lock(fd));
    let (streams, others): (Vec<_>, Vec<_>) = all.iter().partition(|fd| **fd < libc::STDERR_FILENO);
    for fd in others {
        // SAFETY: the caller has given it up.
        unsafe { libc::close(fd) };
    }
    // So that no later file takes the number of a standard stream.
    if let Ok(null) = File::options().read(true).write(true).open("/dev/null") {
        for fd in streams {
            // SAFETY: the stream stays open.
            unsafe { libc::dup2(null.as_raw_fd(), fd) };
        }
    }
}

/// A lock of `fcntl` that was taken before this program began belongs to this process, not to the
/// command, and closing the file would release it.
fn holds_our_lock(fd: RawFd) -> bool {
    let (l_type, l_whence) = (libc::F_WRLCK as _, libc::SEEK_SET as _);
    let mut lock = libc::flock { l_type, l_whence, l_start: 0, l_len: 0, l_pid: 0 };
    // SAFETY: this only writes to `lock`.
    let is_known = unsafe { libc::fcntl(fd, libc::F_OFD_GETLK, &raw mut lock) } == 0;
    is_known && lock.l_pid as u32 == process::id()
}
