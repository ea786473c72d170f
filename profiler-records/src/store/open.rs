//! Opening and making the file.

use std::{
    fs::{self, File},
    io::Read,
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
    time::Duration,
};

use rusqlite::{Connection, OpenFlags, backup::Backup, config::DbConfig};
use tempfile::NamedTempFile;

use super::{
    error::{Error, Fault},
    migrate::{APPLICATION, VERSION, migrate, version},
};
use crate::atomic_file;

pub struct Store {
    pub(super) db: Connection,
    path: PathBuf,
}

impl Store {
    /// Opens a profile file or a history, for reading. Of an earlier version's it migrates a copy.
    pub fn open(path: &Path) -> Result<Self, Error> {
        Self::connect(path, || {
            let file = connection(path, OpenFlags::SQLITE_OPEN_READ_ONLY, check_header(path)?)?;
            distrust(&file)?;
            if known_version(&file)? == VERSION {
                return Ok(file);
            }
            // It stays in memory while it is small, and goes when it is closed.
            let mut copy = Connection::open("")?;
            Backup::new(&file, &mut copy)?.run_to_completion(i32::MAX, Duration::ZERO, None)?;
            distrust(&copy)?;
            migrate(&copy, "NONE")?;
            Ok(copy)
        })
    }

    /// Opens a history for writing, and makes it if need be. Only its owner can read it.
    pub fn keep(path: &Path, most_bytes: u64) -> Result<Self, Error> {
        Self::connect(path, || {
            let file = File::options().append(true).create(true).mode(0o600).open(path)?;
            let is_new = file.metadata()?.len() == 0;
            // Closing a descriptor later would drop SQLite's locks.
            drop(file);
            if !is_new {
                check_header(path)?;
            }
            let db = connection(path, OpenFlags::SQLITE_OPEN_READ_WRITE, Role::History)?;
            known_version(&db)?;
            migrate(&db, "INCREMENTAL")?;
            db.set_prepared_statement_cache_capacity(48);
            // With a write-ahead log a flush waits for no disk, and readers never hold it up.
            let log_bytes = log_bytes(most_bytes);
            db.execute_batch(&format!(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA cache_size = -512;
                 PRAGMA journal_size_limit = {log_bytes}; PRAGMA wal_autocheckpoint = {};
                 PRAGMA foreign_keys = ON",
                log_bytes / 2 / 4096
            ))?;
            Ok(db)
        })
    }

    /// Runs `work` in one transaction, so that it sees one state and leaves all or nothing.
    pub(super) fn atomically<T>(
        &self,
        work: impl FnOnce(&Connection) -> Result<T, Fault>,
    ) -> Result<T, Error> {
        let run = || {
            let transaction = self.db.unchecked_transaction()?;
            let value = work(&transaction)?;
            transaction.commit()?;
            Ok(value)
        };
        run().map_err(|fault| self.error(fault))
    }

    pub(super) fn error(&self, fault: Fault) -> Error {
        Error { path: self.path.clone(), fault }
    }

    fn connect(path: &Path, db: impl FnOnce() -> Result<Connection, Fault>) -> Result<Self, Error> {
        match db() {
            Ok(db) => Ok(Self { db, path: path.into() }),
            Err(fault) => Err(Error { path: path.into(), fault }),
        }
    }
}

/// Whether the file is a profile or a history, of any version and in any state.
pub fn holds_records(path: &Path) -> bool {
    matches!(check_header(path), Ok(_) | Err(Fault::Newer(_) | Fault::Truncated { .. }))
}

/// The part of a history's room that goes to its write-ahead log.
pub(super) fn log_bytes(most_bytes: u64) -> u64 {
    (most_bytes / 8).min(8 << 20)
}

/// A profile file in the making. It takes its name only once it is whole.
pub struct NewFile {
    pub store: Store,
    draft: NamedTempFile,
}

impl NewFile {
    /// It replaces only another profile. `mode` is cut down by the umask.
    pub fn create(path: &Path, mode: u32) -> Result<Self, Error> {
        let refusal = |fault| Error { path: path.into(), fault };
        let draft = atomic_file::draft(path, mode).map_err(|error| refusal(error.into()))?;
        let has_content = fs::metadata(path).is_ok_and(|found| found.len() > 0);
        let is_profile = matches!(
            check_header(path),
            Ok(Role::Profile) | Err(Fault::Newer(_) | Fault::Truncated { .. })
        );
        if has_content && !is_profile {
            return Err(refusal(Fault::Taken));
        }
        let store = Store::connect(path, || {
            let db = connection(draft.path(), OpenFlags::SQLITE_OPEN_READ_WRITE, Role::Profile)?;
            db.execute_batch(
                "PRAGMA journal_mode = MEMORY; PRAGMA synchronous = OFF; PRAGMA foreign_keys = ON",
            )?;
            migrate(&db, "NONE")?;
            Ok(db)
        })?;
        Ok(Self { store, draft })
    }

    /// Its size so far.
    pub fn bytes(&self) -> u64 {
        self.draft.as_file().metadata().map_or(0, |it| it.len())
    }

    pub fn finish(self) -> Result<(), Error> {
        let Store { db, path } = self.store;
        let closed = db.close().map_err(|(_, error)| Fault::from(error));
        (closed.and_then(|()| Ok(atomic_file::finish(self.draft, &path)?)))
            .map_err(|fault| Error { path, fault })
    }
}

/// Only a history is written while it is read, so only it needs locks. Lustre often has none.
#[derive(Clone, Copy)]
enum Role {
    History,
    Profile,
}

fn connection(path: &Path, access: OpenFlags, role: Role) -> Result<Connection, Fault> {
    let files = match role {
        Role::History => c"unix",
        Role::Profile => c"unix-none",
    };
    // An absolute path cannot be taken for a URI.
    let db = Connection::open_with_flags_and_vfs(std::path::absolute(path)?, access, files)?;
    db.busy_timeout(Duration::from_secs(2))?;
    Ok(db)
}

/// The file may be anybody's, and a view or a trigger in it could run for ever.
fn distrust(db: &Connection) -> rusqlite::Result<()> {
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_VIEW, false)?;
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_TRIGGER, false)?;
    db.execute_batch(
        "PRAGMA trusted_schema = OFF; PRAGMA cell_size_check = ON; PRAGMA ignore_check_constraints = ON",
    )
}

/// The file's header is behind while a migration is in the write-ahead log.
fn known_version(db: &Connection) -> Result<u32, Fault> {
    let found = version(db)?;
    if found > VERSION { Err(Fault::Newer(found)) } else { Ok(found) }
}

/// SQLite's own errors would not tell a truncated file from a foreign or damaged one.
fn check_header(path: &Path) -> Result<Role, Fault> {
    const MAGIC: &[u8] = b"SQLite format 3\0";
    const HEADER_BYTES: u64 = 100;
    let metadata = fs::metadata(path)?;
    if !metadata.is_file() {
        return Err(Fault::Foreign("it is not a regular file"));
    }
    let mut header = Vec::new();
    File::open(path)?.take(HEADER_BYTES).read_to_end(&mut header)?;
    let found = metadata.len();
    if header.is_empty() {
        return Err(Fault::Foreign("it is empty"));
    }
    if !header.iter().zip(MAGIC).all(|(byte, wanted)| byte == wanted) {
        return Err(Fault::Foreign("it is not an SQLite file"));
    }
    if found < HEADER_BYTES {
        return Err(Fault::Truncated { found, expected: HEADER_BYTES });
    }
    let number = |bytes: &[u8]| bytes.iter().fold(0, |sum, &byte| sum << 8 | u32::from(byte));
    if number(&header[68..72]) != APPLICATION {
        return Err(Fault::Foreign("it is another program's SQLite file"));
    }
    let version = number(&header[60..64]);
    if version > VERSION {
        return Err(Fault::Newer(version));
    }
    let expected = u64::from(number(&header[16..18])) * u64::from(number(&header[28..32]));
    match header[18] {
        // The rest of it may be in its write-ahead log.
        2 => Ok(Role::History),
        _ if found < expected => Err(Fault::Truncated { found, expected }),
        _ => Ok(Role::Profile),
    }
}
