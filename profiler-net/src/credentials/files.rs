//! Reads a credential's file, after checking who else can.

use std::{
    fs::File,
    io::Read,
    os::unix::fs::{MetadataExt, OpenOptionsExt},
    path::Path,
};

use anyhow::{anyhow, ensure};

const MAX_BYTES: u64 = 4 << 20;

/// Who may be able to read a file.
#[derive(Clone, Copy)]
pub enum Readers {
    Owner,
    /// A host's key is often shared among its services through a group.
    Group,
    Anyone,
}

pub fn read(path: &Path, readers: Readers) -> anyhow::Result<Vec<u8>> {
    let unreadable = |error| anyhow!("{error}; name a file that iolens can read");
    // Opening a named pipe would wait for a writer.
    let opened = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path);
    let file = opened.map_err(unreadable)?;
    let metadata = file.metadata().map_err(unreadable)?;
    ensure!(metadata.is_file() && metadata.len() <= MAX_BYTES, "expected a file of at most 4 MiB");
    let (forbidden, remedy) = match readers {
        Readers::Owner => (0o077, "600"),
        Readers::Group => (0o027, "600"),
        Readers::Anyone => (0o002, "644"),
    };
    let mode = metadata.mode() & 0o777;
    ensure!(mode & forbidden == 0, "mode {mode:o} leaves it open to others; `chmod {remedy}` it");
    let mut bytes = Vec::new();
    file.take(MAX_BYTES).read_to_end(&mut bytes).map_err(unreadable)?;
    Ok(bytes)
}
