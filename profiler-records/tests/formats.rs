//! A kept file of each format version, as its release wrote it. None of them may ever be changed.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

use profiler_records::{
    analysis::{Report, describe},
    record::{Filter, Record},
    store::{NewFile, Store, VERSION},
};
use rusqlite::{Connection, types::Value};
use serde_json::json;

/// A profile of a run with phases and files, and a history with a finished job and one that spans a restart.
/// From version 4 on, both have rows in all four tables.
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
        "SELECT name FROM pragma_table_list AS it WHERE schema = 'main' AND name NOT IN ('keeping', 'digests')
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
            WHERE record = records.record AND op NOT IN ('read', 'write', 'fault', 'close', 'seek', 'fcntl', 'fsync', 'advise'))";
        assert_eq!(names(&migrated, wrong), [""; 0]);
    }
}

fn only_record(path: &Path) -> Record {
    let store = Store::open(path).unwrap();
    let summary = store.list(&Filter::default()).unwrap().summaries.remove(0);
    store.load(&summary.header.id).unwrap().unwrap()
}

#[test]
fn each_table_of_each_versions_reports_adds_up_to_the_totals() {
    for kept in (1..=VERSION).flat_map(kept) {
        // A history cannot be read where its log cannot be made, and is not to get one here.
        let copy = tempfile::tempdir().unwrap();
        fs::copy(&kept, copy.path().join("copy")).unwrap();
        let report = json!(Report::of(&only_record(&copy.path().join("copy"))));
        for table in ["files", "folders", "programs", "ranks"] {
            for field in "reads read_bytes writes write_bytes metadata_calls errors ns".split(' ') {
                let rows = || report[table].as_array().unwrap().iter();
                let figure = |row: &serde_json::Value| row[field].as_u64();
                // Before format 4 a run also listed files on mounts that were not watched.
                let unwatched = rows().filter(|row| {
                    row["opens"].is_null()
                        && row["path"].as_str().is_some_and(|it| it.starts_with("/proc/"))
                });
                let total = &report["total"][if field == "ns" { "io_ns" } else { field }];
                let total = total.as_u64().unwrap();
                let allowed = total..=total + unwatched.filter_map(figure).sum::<u64>();
                let sum = rows().filter_map(figure).sum();
                assert!(allowed.contains(&sum), "{kept:?}: {field} of {table}");
            }
        }
    }
}

#[test]
fn an_earlier_records_memory_is_shown_as_what_it_was() {
    for [kept, _] in (1..=3).map(kept) {
        let report = Report::of(&only_record(&kept));
        assert_eq!(json!(report)["total"]["memory_measure"], "gross");
        assert!(describe(&report).to_string().contains("iB gross at its peak\n"), "{kept:?}");
    }
}

#[test]
fn an_earlier_runs_files_keep_their_figures_and_gain_none() {
    const KEPT: &str =
        "reads read_bytes writes write_bytes ns sequential random fetched_bytes size_bytes";
    const LATER: &str =
        "metadata_calls errors opens ns_by_activity read_sizes ranks first_us phase";
    for [kept, _] in (1..=3).map(kept) {
        let (record, db) = (only_record(&kept), Connection::open(&kept).unwrap());
        let fields = Vec::from_iter(KEPT.split(' ').map(|it| format!("'{it}', {it}"))).join(", ");
        let query =
            format!("SELECT json_object('path', path, {fields}) FROM files WHERE path <> ''");
        let old = Vec::from_iter(names(&db, &query).iter().map(|it| it.parse().unwrap()));
        let report = json!(Report::of(&record));
        assert!(old.len() >= 5 && report["files"].as_array().unwrap().len() == old.len() + 1);
        for old in &old as &[serde_json::Value] {
            let mut rows = report["files"].as_array().unwrap().iter();
            let row = rows.find(|row| row["path"] == old["path"]).unwrap();
            assert!(KEPT.split(' ').all(|it| row[it] == old[it]), "{row} {old}");
            assert!(LATER.split(' ').all(|it| row.get(it).unwrap().is_null()), "{row}");
        }

        // As a daemon of that version sends it.
        let mut sent = json!(record);
        sent["files"] = old.into();
        sent.as_object_mut()
            .unwrap()
            .retain(|it, _| !["folders", "programs", "ranks"].contains(&&**it));
        let files = serde_json::from_value::<Record>(sent).unwrap().rows.files;
        assert_eq!(files, record.rows.files[..files.len()]);
    }
}

#[test]
fn the_rows_of_version_4_tell_what_its_run_and_its_jobs_did() {
    let [profile, history] = kept(4);
    let report = json!(Report::of(&only_record(&profile)));
    let row = |table: &str, key: &str, value: serde_json::Value, fields: &str| {
        let row = report[table].as_array().unwrap().iter().find(|it| it[key] == value).unwrap();
        serde_json::Value::from_iter(fields.split(' ').map(|it| row.pointer(it).cloned()))
    };
    // Two ranks of dd each read 2 MiB in 512 bytes. Then dd wrote 30 times, and sync followed.
    let fields = "/reads /read_sizes/1 /size_bytes /ranks /phase /program";
    let input = json!([8192, 8192, 2 << 20, 2, "load", "dd"]);
    assert_eq!(row("files", "path", "/scratch/input".into(), fields), input);
    let fields = "/writes /opens /calls_by_activity/sync";
    assert_eq!(row("files", "path", "/scratch/journal".into(), fields), json!([30, 2, 1]));
    assert_eq!(row("folders", "path", "/scratch".into(), "/files /writes"), json!([3, 38]));
    assert_eq!(row("programs", "name", "dd".into(), "/processes /writes"), json!([4, 38]));
    assert_eq!(row("ranks", "rank", 1.into(), "/node"), json!(["node01"]));

    let copy = tempfile::tempdir().unwrap();
    fs::copy(history, copy.path().join("copy")).unwrap();
    let written = "SELECT format('%s %s %d', name, path, files.write_bytes)
        FROM records JOIN files USING (record) WHERE files.writes > 0 ORDER BY name";
    let db = Connection::open(copy.path().join("copy")).unwrap();
    assert_eq!(names(&db, written), ["1 /scratch/one 5", "2 /scratch/two 120"]);
}
