//! A short stretch of a history, without the cost of whole records.

use rusqlite::params;

use super::{
    error::{Error, Fault},
    open::Store,
    read::{all, find},
    rows::Stored,
};
use crate::{
    names::Workload,
    record::{Micros, Mounted, Point},
};

/// Some points of a record, and the lists that their flows refer to. It is not checked.
#[derive(Default)]
pub struct Excerpt {
    pub workloads: Vec<Workload>,
    pub mounts: Vec<Mounted>,
    pub points: Vec<Point>,
}

impl Store {
    /// The id of each record that ran between two steady times, and how far the steady clock is
    /// ahead of its own.
    pub fn ran_between(&self, [from, to]: [Micros; 2]) -> Result<Vec<(String, Micros)>, Error> {
        let query = "SELECT id, steady_end_us - end_us AS ahead_us
            FROM keeping CROSS JOIN records USING (record)
            WHERE steady_end_us > ? AND start_us + ahead_us < ?";
        self.atomically(|db| all(db, query, [from, to], |row| Ok(row.try_into()?)))
    }

    /// The points that reach in between two of the record's own times.
    pub fn excerpt(&self, id: &str, [from, to]: [Micros; 2]) -> Result<Excerpt, Error> {
        fn of<T: Stored>(rest: &str) -> String {
            format!("SELECT {} FROM {} WHERE record = ?1 {rest}", T::COLUMNS, T::TABLE)
        }
        // Only the starts have an index.
        let between = "AND end_us > ?2 AND start_us < ?3 AND start_us >=
            coalesce((SELECT max(start_us) FROM points WHERE record = ?1 AND start_us <= ?2), ?2)";
        self.atomically(|db| {
            let row = find(db, id)?;
            let read = || {
                Ok(Excerpt {
                    workloads: all(
                        db,
                        &of::<Workload>("ORDER BY workload"),
                        [row],
                        Workload::take,
                    )?,
                    mounts: all(db, &of::<Mounted>("ORDER BY mount"), [row], Mounted::take)?,
                    points: all(db, &of::<Point>(between), params![row, from, to], Point::take)?,
                })
            };
            read().map_err(|fault: Fault| fault.of_record([id, "?", "?"]))
        })
    }
}
