//! A kept file of each format version, as its release wrote it. None of them may ever be changed.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

use profiler_records::{
    record::Filter,
    store::{NewFile, Store, VERSION},
};
use rusqlite::{Connection, types::Value};

/// A profile of a run with phases and files, and a history with a finished job and one that spans a restart.
fn kept(version: u32) -> [PathBuf; 2] {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests");
    ["iolens", "db"].map(|ending| folder.join(format!("version-{version}.{ending}")))
}

fn names(db: &Connection, query: &str) -> Vec<String> {
    let mut statement = db.prepare(query).unwrap();
    statement.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
}

/// Every row of the tables and views that hold records, in the columns that the `original` has.
fn content(original: &Connection, db: &Connection) -> BTreeSet<String> {
    let tables =
        "SELECT name FROM pragma_table_list AS it WHERE schema = 'main' AND name <> 'keeping'
        AND EXISTS (SELECT 1 FROM pragma_table_info(it.name) WHERE name = 'record')";
    let mut all = BTreeSet::new();
    for table in names(original, tables) {
        // The one column that a migration corrects has a test of its own.
        let query = format!(
            "SELECT name FROM pragma_table_info('{table}') WHERE name NOT IN ('record', 'metadata_calls')"
        );
        let columns =
            Vec::from_iter(names(original, &query).iter().map(|it| format!("it.{it}"))).join(", ");
        let query =
            format!("SELECT records.id, {columns} FROM {table} AS it JOIN records USING (record)");
        let mut statement = db.prepare(&query).unwrap();
        let count = statement.column_count();
        let row = |row: &rusqlite::Row| (0..count).map(|at| row.get::<_, Value>(at)).collect();
        let rows = statement.query_map([], row).unwrap();
        all.extend(rows.map(|values: Result<Vec<_>, _>| format!("{table} {:?}", values.unwrap())));
    }
    all
}

#[test]
fn every_value_of_each_versions_files_is_read_and_written_again_and_the_file_is_left_as_it_was() {
    for kept in (1..=VERSION).flat_map(kept) {
        let folder = tempfile::tempdir().unwrap();
        let [old, new] = ["old", "new"].map(|name| folder.path().join(name));
        fs::copy(&kept, &old).unwrap();
        let (store, file) = (Store::open(&old).unwrap(), NewFile::create(&new, 0o600).unwrap());
        let listed = store.list(&Filter::every_kind()).unwrap();
        for summary in &listed.summaries {
            let record = store.load(&summary.header.id).unwrap().unwrap();
            assert_eq!(record.summary(), *summary, "{kept:?}");
            file.store.add(&record).unwrap();
        }
        file.finish().unwrap();
        drop(store);

        assert!(listed.damaged.is_empty() && fs::read(&old).unwrap() == fs::read(&kept).unwrap());
        let [old, new] = [old, new].map(|path| Connection::open(path).unwrap());
        assert!(content(&old, &old).len() > 50);
        assert_eq!(content(&old, &new), content(&old, &old), "{kept:?}");
    }
}

#[test]
fn each_versions_history_is_migrated_whole_to_the_schema_of_a_new_one() {
    for [_, kept] in (1..=VERSION).map(kept) {
        let folder = tempfile::tempdir().unwrap();
        let paths = ["original", "migrated", "new"].map(|name| folder.path().join(name));
        paths[..2].iter().for_each(|path| _ = fs::copy(&kept, path).unwrap());
        paths[1..].iter().for_each(|path| _ = Store::keep(path, 64 << 20).unwrap());

        let [original, migrated, new] = paths.map(|path| Connection::open(path).unwrap());
        assert_eq!(content(&original, &migrated), content(&original, &original), "{kept:?}");
        let schema = "SELECT sql FROM sqlite_schema WHERE sql NOT NULL ORDER BY name";
        assert_eq!(names(&migrated, schema), names(&new, schema));
        // Job 1 wrote 5 bytes and ended. Job 2 wrote 100 before a restart and 20 after it, and runs.
        let jobs = "SELECT format('%s %d %d %d', name, write_bytes, running, complete) FROM records
            WHERE kind = 'job' ORDER BY name";
        assert_eq!(names(&migrated, jobs), ["1 5 0 1", "2 120 1 0"]);
        let wrong = "SELECT id FROM records WHERE metadata_calls <> (SELECT total(calls) FROM totals
            WHERE record = records.record AND op NOT IN ('read', 'write', 'fault', 'close', 'seek', 'fcntl', 'fsync'))";
        assert_eq!(names(&migrated, wrong), [""; 0]);
    }
}
