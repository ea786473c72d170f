//! The history's file, and what is done when it fails. Nothing here ever stops the daemon.

use std::{
    fs::{self, File, TryLockError},
    os::unix::fs::{DirBuilderExt, OpenOptionsExt},
    path::PathBuf,
    time::SystemTime,
};

use anyhow::{Context, bail};
use profiler_records::{
    record::micros,
    store::{Error, Store},
};

use super::Storage;

const FILE: &str = "history.db";

pub struct Disk {
    settings: Storage,
    store: Option<Store>,
    /// Keeps a second daemon out. It must be dropped after the store.
    lock: Option<File>,
    /// Why the last attempt to write failed.
    pub trouble: Option<String>,
    /// Set when the file has been set aside, with all that was saved in it.
    pub was_lost: bool,
}

impl Disk {
    pub fn new(settings: Storage) -> Self {
        Self { settings, store: None, lock: None, trouble: None, was_lost: false }
    }

    pub fn settings(&self) -> &Storage {
        &self.settings
    }

    fn path(&self) -> PathBuf {
        self.settings.folder.join(FILE)
    }

    /// Opens the file, unless it is open. Returns whether it has just been opened.
    pub fn open(&mut self) -> bool {
        if self.store.is_some() {
            return false;
        }
        if let Err(error) = self.lock() {
            self.complain(format!("{error:#}"));
            return false;
        }
        // The second attempt makes a new file, if the first has set a damaged one aside.
        for _ in 0..2 {
            match Store::keep(&self.path(), self.settings.max_bytes) {
                Ok(store) => self.store = Some(store),
                Err(error) if error.fault.is_damage() => self.set_aside(&error),
                Err(error) => self.complain(error.to_string()),
            }
            if self.store.is_some() {
                return true;
            }
        }
        false
    }

    fn lock(&mut self) -> anyhow::Result<()> {
        if self.lock.is_some() {
            return Ok(());
        }
        let folder = &self.settings.folder;
        let file = (fs::DirBuilder::new().recursive(true).mode(0o700).create(folder))
            .and_then(|()| {
                let mut options = File::options();
                options.append(true).create(true).mode(0o600).open(folder.join("lock"))
            })
            .with_context(|| folder.display().to_string())?;
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => {
                bail!("another daemon uses {}; give this one its own --state-dir", folder.display())
            }
            // On a filesystem without locks, SQLite will say so itself.
            Ok(()) | Err(TryLockError::Error(_)) => self.lock = Some(file),
        }
        Ok(())
    }

    /// None if the file is not open, or if the work failed.
    pub fn read<T>(&mut self, work: impl FnOnce(&Store) -> Result<T, Error>) -> Option<T> {
        match work(self.store.as_ref()?) {
            Ok(value) => return Some(value),
            Err(error) if error.fault.is_damage() => self.set_aside(&error),
            Err(error) => self.complain(error.to_string()),
        }
        None
    }

    pub fn write(&mut self, work: impl FnOnce(&Store) -> Result<(), Error>) -> bool {
        let written = self.read(work).is_some();
        if written && self.trouble.take().is_some() {
            tracing::info!("the history is being saved again");
        }
        written
    }

    fn complain(&mut self, cause: String) {
        if self.trouble.as_ref() != Some(&cause) {
            tracing::warn!("the history is not being saved, though the metrics go on: {cause}");
        }
        self.trouble = Some(cause);
    }

    fn set_aside(&mut self, cause: &Error) {
        self.store = None;
        let (path, stamp) = (self.path(), micros(SystemTime::now()));
        let kept = self.settings.folder.join(format!("damaged-{stamp}.db"));
        if let Err(error) = fs::rename(&path, &kept) {
            return self.complain(format!("{cause}, and cannot be moved aside: {error}"));
        }
        for suffix in ["db-wal", "db-shm"] {
            // They are there only after a crash.
            let _ = fs::rename(path.with_extension(suffix), kept.with_extension(suffix));
        }
        tracing::error!("{cause}; it is kept as {}, and a new history begins", kept.display());
        self.was_lost = true;
    }
}
