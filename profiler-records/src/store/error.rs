//! What can be wrong with a file of records, or with one record in it.

use std::path::PathBuf;

use rusqlite::ErrorCode;

use super::migrate::VERSION;
use crate::text::terminal::inert;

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
    /// The others may well be sound.
    #[error("the record of {name} on {node} (id {id}) is damaged: {cause}")]
    Record { id: String, name: String, node: String, cause: String },
    /// Such as a full disk.
    #[error("{0}")]
    Sqlite(rusqlite::Error),
}

impl Fault {
    /// Whether the file's content is at fault, so that trying again is no use.
    pub fn is_damage(&self) -> bool {
        matches!(self, Self::Foreign(_) | Self::Truncated { .. } | Self::Damaged(_))
    }

    pub(super) fn damaged(cause: impl ToString) -> Self {
        Self::Damaged(brief(&cause.to_string()))
    }

    /// Damage that was met while one record was read is that record's.
    pub(super) fn of_record(self, [id, name, node]: [&str; 3]) -> Self {
        let Self::Damaged(cause) = self else { return self };
        Self::Record { id: brief(id), name: brief(name), node: brief(node), cause }
    }
}

/// For text that may quote the file.
fn brief(text: &str) -> String {
    inert(text.chars().take(200).collect::<String>())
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
