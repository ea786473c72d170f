//! The SQLite file that holds records: a profile file, or the daemon's history.

mod open;
mod read;
mod rows;
#[cfg(test)]
mod tests;
mod write;

use std::path::PathBuf;

use rusqlite::{Connection, ErrorCode};

pub use self::{
    open::{NewFile, VERSION, holds_records},
    write::Unsaved,
};

pub struct Store {
    db: Connection,
    path: PathBuf,
}

#[derive(Debug, thiserror::Error)]
#[error("{}: {fault}", path.display())]
pub struct Error {
    pub path: PathBuf,
    pub fault: Fault,
}

#[derive(Debug, thiserror::Error)]
pub enum Fault {
    #[error("{0}")]
    Io(#[from] std::io::Error),
    #[error("it is not an iolens profile: {0}")]
    Foreign(&'static str),
    #[error("it is truncated: {found} of {expected} bytes are there; copy it again")]
    Truncated { found: u64, expected: u64 },
    #[error(
        "it has format version {0}, from a newer iolens; this one reads up to version {VERSION}, so upgrade it"
    )]
    Newer(u32),
    #[error("it exists and is not a profile file, so it is left alone; choose another name")]
    Taken,
    #[error("it is damaged: {0}")]
    Damaged(String),
    /// Such as a full disk.
    #[error("{0}")]
    Sqlite(rusqlite::Error),
}

impl Fault {
    /// Whether the file's content is at fault, so that trying again is no use.
    pub fn is_damage(&self) -> bool {
        matches!(self, Self::Foreign(_) | Self::Truncated { .. } | Self::Damaged(_))
    }

    fn damaged(cause: impl ToString) -> Self {
        // The cause may quote the file.
        Self::Damaged(crate::text::terminal::inert(
            cause.to_string().chars().take(200).collect::<String>(),
        ))
    }
}

impl From<rusqlite::Error> for Fault {
    fn from(error: rusqlite::Error) -> Self {
        // `Unknown` is how SQLite says that a table or column is not there.
        match error.sqlite_error_code() {
            None
            | Some(
                ErrorCode::DatabaseCorrupt
                | ErrorCode::NotADatabase
                | ErrorCode::ConstraintViolation
                | ErrorCode::Unknown,
            ) => Self::damaged(error),
            Some(_) => Self::Sqlite(error),
        }
    }
}

impl From<serde_json::Error> for Fault {
    fn from(error: serde_json::Error) -> Self {
        Self::damaged(error)
    }
}

impl Store {
    /// Runs `work` in one transaction, so that it sees one state and leaves all or nothing.
    fn atomically<T>(
        &self,
        work: impl FnOnce(&Connection) -> Result<T, Fault>,
    ) -> Result<T, Error> {
        let run = || {
            let transaction = self.db.unchecked_transaction()?;
            let value = work(&transaction)?;
            transaction.commit()?;
            Ok(value)
        };
        run().map_err(|fault| Error { path: self.path.clone(), fault })
    }
}
