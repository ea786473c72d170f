//! The history's file, and what is done when it fails. Nothing here ever stops the daemon.

use std::{
    fs::{self, File, TryLockError},
    os::unix::fs::{DirBuilderExt, OpenOptionsExt},
    path::{Path, PathBuf},
    time::SystemTime,
};

use anyhow::{Context, bail};
use nix::{
    errno::Errno,
    unistd::{AccessFlags, eaccess},
};
use profiler_records::{
    record::micros,
    store::{Error, Fault, Store},
};

use super::settings::Storage;

const FILE: &str = "history.db";
/// It exists while records wait that could not be saved. An empty file can be made on a full disk.
const UNSAVED: &str = "unsaved";

pub struct Disk {
    settings: Storage,
    store: Option<Store>,
    /// Keeps a second daemon out. It must be dropped after the store.
    lock: Option<File>,
    /// The file that was set aside, until what it still holds has been copied.
    damaged: Option<PathBuf>,
    /// Why the last attempt to write failed.
    pub trouble: Option<String>,
    /// Set when a new file has taken the place of a damaged one.
    pub was_replaced: bool,
    /// Since when the daemon before this one could not save, if that lasted until it stopped.
    pub left_unsaved: Option<SystemTime>,
}

impl Disk {
    pub fn new(mut settings: Storage) -> Self {
        let existing = settings.folder.ancestors().find(|path| path.exists());
        let is_read_only =
            existing.is_some_and(|it| eaccess(it, AccessFlags::W_OK) == Err(Errno::EROFS));
        // A disk that has a history was writable once, and may be again.
        let is_read_only = is_read_only && !settings.folder.join(FILE).exists();
        if let Some(spare) = settings.spare_folder.take().filter(|_| is_read_only) {
            let (folder, kept) = (settings.folder.display(), spare.display());
            tracing::warn!(
                "{folder} is read-only, so the history is kept in {kept} until the node restarts"
            );
            settings.folder = spare;
        }
        let left_unsaved =
            fs::metadata(settings.folder.join(UNSAVED)).and_then(|it| it.modified()).ok();
        Self {
            settings,
            store: None,
            lock: None,
            damaged: None,
            trouble: None,
            was_replaced: false,
            left_unsaved,
        }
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
                let is_sent = self.settings.is_sent;
                self.read(|store| store.set_sending(is_sent));
                if let Some(damaged) = self.damaged.take() {
                    self.salvage(&damaged);
                }
                return self.store.is_some();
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
        self.read_record(work)?.inspect_err(|cause| tracing::warn!("{cause}")).ok()
    }

    /// The same, but that it gives the damage of one record, which costs no other.
    pub fn read_record<T>(
        &mut self,
        work: impl FnOnce(&Store) -> Result<T, Error>,
    ) -> Option<Result<T, Error>> {
        match work(self.store.as_ref()?) {
            Ok(value) => return Some(Ok(value)),
            Err(error @ Error { fault: Fault::Record { .. }, .. }) => return Some(Err(error)),
            Err(error) if error.fault.is_damage() => self.set_aside(&error),
            Err(error) => self.complain(error.to_string()),
        }
        None
    }

    /// Notes that nothing waits to be saved.
    pub fn is_up_to_date(&mut self) {
        if self.trouble.take().is_some() {
            tracing::info!("the history is being saved again");
        } else if self.left_unsaved.is_none() {
            return;
        }
        self.left_unsaved = None;
        // If it stays, the next outage is only given a wrong cause.
        let _ = fs::remove_file(self.settings.folder.join(UNSAVED));
    }

    fn complain(&mut self, cause: String) {
        if self.trouble.as_ref() != Some(&cause) {
            tracing::warn!("the history is not being saved, though the metrics go on: {cause}");
        }
        if self.trouble.replace(cause).is_none() && self.lock.is_some() {
            // Without it, the history's own progress still shows from when records are missing.
            let _ = File::create_new(self.settings.folder.join(UNSAVED));
        }
    }

    fn salvage(&mut self, path: &Path) {
        self.was_replaced = true;
        let Ok(damaged) = Store::open(path) else { return };
        if let Some(copied) = self.read(|store| store.salvage(&damaged)) {
            tracing::info!("{copied} records could be copied from the damaged history");
        }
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
        self.damaged = Some(kept);
    }
}
