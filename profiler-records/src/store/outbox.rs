//! A history as the outbox of a node that sends its records to a site server.

use rusqlite::{OptionalExtension, params};

use super::{error::Error, open::Store, read::all};
use crate::record::{Kind, Micros};

/// A record that the server lacks, or has only as it was.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unsent {
    pub id: String,
    pub kind: Kind,
    pub is_running: bool,
    /// It tells this state of the record from later ones.
    pub revision: i64,
    /// How far its times are ahead of the wall clock, if that has been stepped since it began.
    pub ahead_us: Micros,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Backlog {
    /// Finished records that wait.
    pub waiting: u64,
    /// Records that had to make room before they were sent.
    pub dropped: u64,
}

impl Store {
    /// From now on, what is unsent does not expire and is the last to make room; or no longer.
    pub fn set_sending(&self, is_sending: bool) -> Result<(), Error> {
        let statement = match is_sending {
            true => "INSERT OR IGNORE INTO site VALUES (1, '', 0)",
            false => "DELETE FROM site",
        };
        self.atomically(|db| Ok(db.execute(statement, []).map(drop)?))
    }

    /// A server that is new, or has been restored from a backup, needs every record.
    pub fn meet_server(&self, server: &str) -> Result<(), Error> {
        self.atomically(|db| {
            if db.execute("UPDATE site SET server = ?1 WHERE server <> ?1", [server])? > 0 {
                db.execute("UPDATE keeping SET unsent = 0 WHERE unsent IS NULL", [])?;
            }
            Ok(())
        })
    }

    /// All that run, and the finished ones that have waited longest. The node booted at `boot`,
    /// by the steady clock and by the wall clock as that is now.
    pub fn unsent(&self, most_finished: usize, boot: [Micros; 2]) -> Result<Vec<Unsent>, Error> {
        let rows = "SELECT id, kind, running, unsent, iif(steady_end_us < ?2, 0, end_us - steady_end_us + ?2 - ?3)
            FROM keeping JOIN records USING (record) WHERE unsent NOT NULL";
        let query = format!(
            "SELECT * FROM ({rows} AND NOT running ORDER BY steady_end_us LIMIT ?1) UNION ALL {rows} AND running"
        );
        self.atomically(|db| {
            all(db, &query, params![most_finished, boot[0], boot[1]], |row| {
                let (id, kind, is_running, revision, ahead_us) = row.try_into()?;
                Ok(Unsent { id, kind, is_running, revision, ahead_us })
            })
        })
    }

    /// It stays unsent if it has been saved again meanwhile.
    pub fn was_sent(&self, Unsent { id, revision, .. }: &Unsent) -> Result<(), Error> {
        let statement = "UPDATE keeping SET unsent = NULL
            WHERE record = (SELECT record FROM records WHERE id = ?) AND unsent = ?";
        self.atomically(|db| Ok(db.execute(statement, params![id, revision]).map(drop)?))
    }

    pub fn backlog(&self) -> Result<Backlog, Error> {
        let query = "SELECT dropped, (SELECT count(*) FROM keeping JOIN records USING (record)
            WHERE unsent NOT NULL AND NOT running) FROM site";
        let backlog =
            |row: &rusqlite::Row| Ok(Backlog { dropped: row.get(0)?, waiting: row.get(1)? });
        self.atomically(|db| Ok(db.query_row(query, [], backlog).optional()?.unwrap_or_default()))
    }
}
