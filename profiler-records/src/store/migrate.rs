//! The versions of the format. A new file goes through all of them, so it is like a migrated one.

use rusqlite::Connection;

/// The one at position N makes version N + 1 of version N. A released one never changes.
const MIGRATIONS: [&str; 5] = [
    include_str!("migrations/1.sql"),
    include_str!("migrations/2.sql"),
    include_str!("migrations/3.sql"),
    include_str!("migrations/4.sql"),
    include_str!("migrations/5.sql"),
];

/// The format's version, kept in `PRAGMA user_version`.
pub const VERSION: u32 = MIGRATIONS.len() as u32;
/// `PRAGMA application_id`.
pub const APPLICATION: u32 = u32::from_be_bytes(*b"IOLN");

pub fn version(db: &Connection) -> rusqlite::Result<u32> {
    db.pragma_query_value(None, "user_version", |row| row.get(0))
}

/// In one transaction, so that a full disk leaves the file as it was. `auto_vacuum` is for a new file.
pub fn migrate(db: &Connection, auto_vacuum: &str) -> rusqlite::Result<()> {
    let due = MIGRATIONS.get(version(db)? as usize..).unwrap_or_default();
    if due.is_empty() {
        return Ok(());
    }
    let transaction = db.unchecked_transaction()?;
    if due.len() == MIGRATIONS.len() {
        transaction.pragma_update(None, "auto_vacuum", auto_vacuum)?;
    }
    due.iter().try_for_each(|migration| transaction.execute_batch(migration))?;
    transaction.pragma_update(None, "application_id", APPLICATION)?;
    transaction.pragma_update(None, "user_version", VERSION)?;
    transaction.commit()
}
