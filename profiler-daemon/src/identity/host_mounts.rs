//! The host's mount table, read again only when it has changed. No mount point is ever touched,
//! since one whose server is gone would block.

use std::{
    fs::File,
    io::{self, Read, Seek},
    os::fd::AsFd,
    path::Path,
};

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

use super::mountinfo::{self, Entry};

pub struct HostMounts {
    file: File,
    entries: Vec<Entry>,
}

impl HostMounts {
    /// The host is where process 1 is, since a hardened service has a mount namespace of its own.
    pub fn open(root: &Path) -> io::Result<Self> {
        let file = File::open(root.join("proc/1/mountinfo"))
            .or_else(|_| File::open(root.join("proc/self/mountinfo")))?;
        let mut mounts = Self { file, entries: Vec::new() };
        mounts.entries = mounts.read()?;
        Ok(mounts)
    }

    fn read(&mut self) -> io::Result<Vec<Entry>> {
        let mut text = Vec::new();
        self.file.rewind()?;
        self.file.read_to_end(&mut text)?;
        Ok(mountinfo::parse(&text))
    }

    /// Catches up with the kernel, and returns the former table if there is a new one.
    pub fn refresh(&mut self) -> Option<Vec<Entry>> {
        if poll(&mut [PollFd::new(self.file.as_fd(), PollFlags::POLLPRI)], PollTimeout::ZERO)
            == Ok(0)
        {
            return None;
        }
        self.reread()
    }

    /// The same, even if the kernel has reported no change.
    pub fn reread(&mut self) -> Option<Vec<Entry>> {
        let entries = self
            .read()
            .inspect_err(|error| tracing::warn!("cannot read the host's mountinfo: {error}"))
            .ok()?;
        Some(std::mem::replace(&mut self.entries, entries))
    }

    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }
}
