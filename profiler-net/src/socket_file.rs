//! The Unix socket's file: who owns the path, and cleaning up after a daemon that was killed.

use std::{
    fs::{self, File, Permissions, TryLockError},
    io,
    os::unix::{
        fs::{FileTypeExt, MetadataExt, OpenOptionsExt, PermissionsExt},
        net::UnixListener,
    },
    path::{Path, PathBuf},
};

use anyhow::{Context, bail};

/// The claim on a socket's path. Dropping it removes the socket.
#[derive(Debug)]
pub struct SocketFile {
    path: PathBuf,
    _lock: Lock,
}

/// Listens at `path`, for every local user. The listener does not block.
pub fn bind(path: &Path) -> anyhow::Result<(UnixListener, SocketFile)> {
    if let Some(folder) = path.parent() {
        make_folder(folder).with_context(|| format!("cannot make {}", folder.display()))?;
    }
    let lock = Lock::take(path.with_added_extension("lock"))?;
    match fs::symlink_metadata(path) {
        // Its daemon is gone, or we would not have the lock.
        Ok(stale) if stale.file_type().is_socket() => fs::remove_file(path)?,
        Ok(_) => bail!("it exists and is not a socket"),
        Err(_) => {}
    }
    let listener = UnixListener::bind(path)?;
    let file = SocketFile { path: path.to_owned(), _lock: lock };
    fs::set_permissions(path, Permissions::from_mode(0o666))?;
    listener.set_nonblocking(true)?;
    Ok((listener, file))
}

impl Drop for SocketFile {
    fn drop(&mut self) {
        // If this fails, the next daemon removes it.
        let _ = fs::remove_file(&self.path);
    }
}

/// Makes the missing folders, which every user may enter whatever our umask is.
fn make_folder(folder: &Path) -> io::Result<()> {
    let missing: Vec<_> =
        folder.ancestors().take_while(|it| !it.as_os_str().is_empty() && !it.exists()).collect();
    fs::create_dir_all(folder)?;
    missing
        .into_iter()
        .try_for_each(|made| fs::set_permissions(made, Permissions::from_mode(0o755)))
}

/// A locked file. The kernel unlocks it however the process ends.
#[derive(Debug)]
struct Lock {
    path: PathBuf,
    _file: File,
}

impl Lock {
    fn take(path: PathBuf) -> anyhow::Result<Self> {
        loop {
            // Private, because whoever can open it can lock it and keep the daemon from starting.
            let file = File::options()
                .append(true)
                .create(true)
                .mode(0o600)
                .custom_flags(libc::O_NOFOLLOW)
                .open(&path)
                .with_context(|| format!("cannot open {}", path.display()))?;
            match file.try_lock() {
                Ok(()) => {}
                Err(TryLockError::WouldBlock) => bail!("another iolens daemon is using it"),
                Err(TryLockError::Error(error)) => {
                    return Err(error).context(format!("cannot lock {}", path.display()));
                }
            }
            // A daemon that stopped between our open and our lock has removed this file.
            if file.metadata()?.nlink() > 0 {
                return Ok(Self { path, _file: file });
            }
        }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // One that stays behind does no harm.
        let _ = fs::remove_file(&self.path);
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::net::UnixStream;

    use super::*;

    #[test]
    fn the_socket_is_open_to_all_and_leaves_nothing_behind() {
        let temp = tempfile::tempdir().unwrap();
        let path = temp.path().join("run/iolens/iolens.sock");
        let bound = bind(&path).unwrap();
        assert_eq!(fs::metadata(&path).unwrap().mode() & 0o777, 0o666);
        drop(bound);
        assert_eq!(fs::read_dir(path.parent().unwrap()).unwrap().count(), 0);
    }

    #[test]
    fn what_a_killed_daemon_left_does_not_block_the_start() {
        let temp = tempfile::tempdir().unwrap();
        let path = temp.path().join("s");
        drop(UnixListener::bind(&path).unwrap());
        fs::write(temp.path().join("s.lock"), "").unwrap();
        let _bound = bind(&path).unwrap();
        UnixStream::connect(&path).unwrap();
    }

    #[test]
    fn a_second_daemon_is_refused_and_the_first_keeps_its_socket() {
        let temp = tempfile::tempdir().unwrap();
        let path = temp.path().join("s");
        let _first = bind(&path).unwrap();
        for _ in 0..2 {
            assert_eq!(bind(&path).unwrap_err().to_string(), "another iolens daemon is using it");
        }
        UnixStream::connect(&path).unwrap();
    }

    #[test]
    fn a_file_at_the_path_is_kept() {
        let temp = tempfile::tempdir().unwrap();
        let path = temp.path().join("notes");
        fs::write(&path, "precious").unwrap();
        assert_eq!(bind(&path).unwrap_err().to_string(), "it exists and is not a socket");
        assert_eq!(fs::read_to_string(&path).unwrap(), "precious");
    }
}
