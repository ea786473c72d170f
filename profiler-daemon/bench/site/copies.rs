//! Makes a large database of a small one, by copying rows that the real intake has made.

use std::fs::{self, File};

use anyhow::Result;
use rusqlite::Connection;

use crate::server::Site;

/// What stands for a record's id in a copy.
pub const NEW_ID: &str = "lower(hex(randomblob(16)))";

pub struct Copies {
    db: Connection,
    site: Site,
}

impl Copies {
    /// `model` has no server running. Its copy is called `name`, and will gain copies 1 to `count`.
    pub fn begin(model: &Site, name: &str, count: usize) -> Result<Self> {
        let site = Site { folder: model.folder.with_file_name(name), ..model.clone() };
        fs::create_dir(&site.folder)?;
        model.db()?.execute("VACUUM INTO ?", [site.folder.join("site.db").to_str()])?;
        let db = site.db()?;
        db.execute_batch(&format!(
            "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA foreign_keys = OFF;
             PRAGMA cache_size = -1000000; PRAGMA temp_store = MEMORY;
             CREATE TEMP TABLE copies AS
             WITH RECURSIVE each (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM each WHERE n < {count}) SELECT n FROM each"
        ))?;
        Ok(Self { db, site })
    }

    /// Copies the rows that are `chosen`. Each change is a column and its SQL, in which `n` is the copy's number.
    pub fn add(&self, table: &str, chosen: &str, changes: &[(&str, &str)]) -> Result<()> {
        let all = self.db.prepare(&format!("SELECT * FROM {table}"))?;
        let value = |column| changes.iter().find(|it| it.0 == column).map_or(column, |it| it.1);
        let values = Vec::from_iter(all.column_names().map(value)).join(", ");
        Ok(self.db.execute_batch(&format!(
            "CREATE TEMP TABLE model AS SELECT * FROM {table} WHERE {chosen};
             INSERT INTO {table} SELECT {values} FROM copies CROSS JOIN model; DROP TABLE model"
        ))?)
    }

    pub fn finish(self) -> Result<Site> {
        drop(self.db);
        // Or the kernel would write it back during the measurements.
        File::open(self.site.folder.join("site.db"))?.sync_all()?;
        Ok(self.site)
    }
}
