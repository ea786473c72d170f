//! Opening the database, its versions, and its backup.

use std::{
    fs::{self, File},
    os::unix::fs::{DirBuilderExt, OpenOptionsExt},
    path::{Path, PathBuf},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use profiler_records::atomic_file;
use rusqlite::{Connection, OpenFlags, Params, Row, Transaction, TransactionBehavior};

const FILE: &str = "site.db";
/// The one at position N makes version N + 1 of version N. A released one never changes.
const MIGRATIONS: [&str; 1] = [include_str!("migrations/1.sql")];
pub const VERSION: usize = MIGRATIONS.len();
const APPLICATION: u32 = u32::from_be_bytes(*b"IOLS");
const MOST_IDLE_READERS: usize = 8;

#[derive(Clone)]
pub struct Store(Arc<Shared>);

struct Shared {
    folder: PathBuf,
    writer: Mutex<Connection>,
    idle: Mutex<Vec<Connection>>,
}

/// A connection that only reads.
pub struct Reader {
    db: Option<Connection>,
    store: Store,
}

impl Store {
    /// Makes the folder and the file if need be, for their owner alone.
    pub fn open(folder: &Path) -> Result<Self> {
        let path = folder.join(FILE);
        let open = || {
            fs::DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
            File::options().append(true).create(true).mode(0o600).open(&path)?;
            let mut db = connect(&path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
            migrate(&mut db)?;
            db.execute("UPDATE server SET id = lower(hex(randomblob(8))) WHERE id = ''", [])?;
            // A node forgets that a record is unsent once it has its receipt, so each commit waits for the disk.
            db.execute_batch(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON;
                 PRAGMA cache_size = -32768; PRAGMA journal_size_limit = 33554432",
            )?;
            anyhow::Ok(db)
        };
        let writer = open().with_context(|| format!("cannot use {}", path.display()))?.into();
        Ok(Self(Shared { folder: folder.into(), writer, idle: Mutex::default() }.into()))
    }

    pub fn folder(&self) -> &Path {
        &self.0.folder
    }

    pub fn reader(&self) -> Result<Reader> {
        let idle = lock(&self.0.idle).pop();
        let new = || connect(&self.folder().join(FILE), OpenFlags::SQLITE_OPEN_READ_ONLY);
        Ok(Reader { db: Some(idle.map_or_else(new, Ok)?), store: self.clone() })
    }

    /// Leaves all of the work or none.
    pub(super) fn write<T>(&self, work: impl FnOnce(&mut Transaction) -> Result<T>) -> Result<T> {
        let mut db = lock(&self.0.writer);
        let mut transaction = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let value = work(&mut transaction)?;
        transaction.commit()?;
        Ok(value)
    }
}

impl Reader {
    pub(super) fn db(&self) -> &Connection {
        self.db.as_ref().expect("it is taken only as the reader is dropped")
    }

    pub(super) fn all<T>(
        &self,
        query: &str,
        values: impl Params,
        mut take: impl FnMut(&Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut statement = self.db().prepare_cached(query)?;
        statement.query_and_then(values, |row| take(row))?.collect()
    }

    /// Runs `work` on one state of the database.
    pub fn at_once<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let _snapshot = self.db().unchecked_transaction()?;
        work()
    }

    pub fn server(&self) -> Result<String> {
        Ok(self.db().query_row("SELECT id FROM server", [], |row| row.get(0))?)
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        let mut idle = lock(&self.store.0.idle);
        let has_room = idle.len() < MOST_IDLE_READERS;
        idle.extend(self.db.take().filter(|_| has_room));
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn connect(path: &Path, access: OpenFlags) -> Result<Connection> {
    let db = Connection::open_with_flags(std::path::absolute(path)?, access)?;
    // An import may be writing too.
    db.busy_timeout(Duration::from_secs(30))?;
    db.set_prepared_statement_cache_capacity(96);
    Ok(db)
}

fn migrate(db: &mut Connection) -> Result<()> {
    let transaction = db.transaction()?;
    let pragma = |name| transaction.pragma_query_value(None, name, |row| row.get::<_, u32>(0));
    let version = pragma("user_version")? as usize;
    ensure!(
        pragma("application_id")? == APPLICATION || pragma("schema_version")? == 0,
        "it is not a site server's database; choose another --state-dir"
    );
    ensure!(
        version <= VERSION,
        "it has version {version}, from a newer iolens; this one reads up to version {VERSION}, so upgrade it"
    );
    if version < VERSION {
        MIGRATIONS[version..].iter().try_for_each(|it| transaction.execute_batch(it))?;
        transaction.pragma_update(None, "application_id", APPLICATION)?;
        transaction.pragma_update(None, "user_version", VERSION)?;
    }
    Ok(transaction.commit()?)
}

/// Copies the database as it is at one moment, also while a server writes to it. The copy gets a new id
/// each time that it is restored, so that nodes send again what came after it.
pub fn back_up(folder: &Path, to: &Path) -> Result<()> {
    let path = folder.join(FILE);
    let copy = || {
        let is_itself = fs::canonicalize(to).ok() == Some(fs::canonicalize(&path)?);
        ensure!(!is_itself, "that is the database itself");
        let draft = atomic_file::draft(to, 0o600)?;
        let name = std::path::absolute(draft.path())?;
        let name = name.to_str().context("its name is not UTF-8")?;
        connect(&path, OpenFlags::SQLITE_OPEN_READ_ONLY)?.execute("VACUUM INTO ?", [name])?;
        Connection::open(name)?.execute("UPDATE server SET id = ''", [])?;
        anyhow::Ok(atomic_file::finish(draft, to)?)
    };
    copy().with_context(|| format!("cannot copy {} to {}", path.display(), to.display()))
}
