use std::{fs, path::Path};

use proptest::{prelude::*, test_runner::RngSeed};
use rusqlite::Connection;

use super::*;
use crate::{
    analysis::Report,
    counts::{Moved, Op},
    record::{
        Filter, Gap, Kind, Lack, Missing, NodeMemory, Record, Usage,
        testing::{START, calls},
        usage::{
            ALLOWED_MILLICPUS, CACHE_BYTES, CPU_NS, FETCHED_BYTES, MAJOR_FAULTS, MEMORY_LIMIT_BYTES,
        },
    },
};

const LATER_GAUGES: [(&str, u64); 5] = [
    (CACHE_BYTES, 11),
    (ALLOWED_MILLICPUS, 12),
    (MEMORY_LIMIT_BYTES, 13),
    (FETCHED_BYTES, 14),
    (MAJOR_FAULTS, 15),
];

/// With something in every list.
fn full(job: &str) -> Record {
    let mut record = Record::of_job(job, "nid001");
    record.second(&[(Op::Read, calls(Op::Read, 3, 100, 2000))]);
    record.mark("solve/\"x\"\n");
    record.second(&[
        (Op::Write, calls(Op::Write, 2, 4096, 9000)),
        (Op::Stat, calls(Op::Stat, 5, 0, 70)),
    ]);
    record.points[1].add_usage(Usage::new(0, 1).with(CPU_NS, Some(7)).with("fans", Some(2)));
    for (gauge, value) in LATER_GAUGES {
        record.points[1].add_usage(Usage::new(0, 1).with(gauge, Some(value)));
    }
    record.points[1].add_node_memory(NodeMemory {
        used_bytes: 1,
        cached_bytes: 2,
        swapped_bytes: 3,
    });
    record.gaps.push(Gap { start_us: START, end_us: START + 5 });
    record.lose(Lack::Phases, START + 9);
    record.header.node.cluster = "alps".into();
    for (path, rank) in [("/a/[1]", 0), ("/a/[1]", 1), ("/a/[1]", 5), ("/b/c", u32::MAX)] {
        record.use_file(path, ("sh", Some(rank)), &[(Op::Fsync, 2, 0, 50), (Op::Close, 1, 0, 1)]);
    }
    let work = &mut record.rows.files[0].work;
    (work.errors, work.failed_lookups, work.fetched_bytes) = (1, 2, 3);
    work.grave_error = Some(crate::counts::Errno(28));
    work.read = Moved { bytes: 4, sizes: [5; 10], sequential: 6, forward: 7, backward: 8 };
    work.written = Moved { bytes: 9, sizes: [10; 10], sequential: 11, forward: 12, backward: 13 };
    record.rows.folders[0].is_short = true;
    record.rows.folders[1].files_are_estimated = true;
    record.rows.ranks[0].step = "batch".into();
    record.list_only(|path| path != "/b/c");
    record.header.tags.insert("case".into(), "a".into());
    record.header.command = vec!["sh".into(), "-c".into()];
    record
}

fn write(path: &Path, record: &Record) {
    let file = NewFile::create(path, 0o600).unwrap();
    file.store.add(record).unwrap();
    file.finish().unwrap();
}

fn read_all(path: &Path) -> Result<Vec<Option<Record>>, Error> {
    let store = Store::open(path)?;
    let Listed { summaries, mut damaged } = store.list(&Filter::default())?;
    damaged.pop().map_or(Ok(()), Err)?;
    summaries.iter().map(|it| store.load(&it.header.id)).collect()
}

#[test]
fn a_record_comes_back_whole_from_a_file_and_from_json() {
    let (folder, record) = (tempfile::tempdir().unwrap(), full("7"));
    let path = folder.path().join("file:x?mode=ro");
    write(&path, &record);
    assert_eq!(read_all(&path).unwrap(), [Some(record.clone())]);
    assert_eq!(
        serde_json::from_str::<Record>(&serde_json::to_string(&record).unwrap()).unwrap(),
        record
    );

    let totals =
        Store::open(&path).unwrap().list(&Filter::default()).unwrap().summaries.remove(0).totals;
    assert_eq!((totals.read_bytes, totals.write_bytes, totals.metadata_calls), (300, 8192, 5));
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
}

#[test]
fn the_views_give_the_sums_of_the_totals() {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::keep(&folder.path().join("history"), 1 << 20).unwrap();
    store.add(&full("7")).unwrap();
    let number = |query| store.db.query_row(query, [], |row| row.get::<_, u64>(0)).unwrap();
    assert_eq!(number("SELECT sum(bytes) FROM flows WHERE op = 'write' AND phase = 1"), 8192);
    assert_eq!(number("SELECT sum(calls) FROM flows"), 22);
    assert_eq!(number("SELECT sequential * 100 + random FROM files WHERE file = 0"), 1740);
    assert_eq!(number("SELECT sum(ns_by_activity ->> 'sync') FROM files"), 400);
    assert_eq!(number("SELECT sum(cpu_ns) FROM usage"), 7);
    for (gauge, value) in LATER_GAUGES {
        let own = if gauge == CACHE_BYTES { "peak_cache_bytes" } else { gauge };
        let query = format!("SELECT sum({gauge}), (SELECT {own} FROM records) FROM usage");
        let both = store.db.query_row(&query, [], |row| Ok([row.get(0)?, row.get(1)?]));
        assert_eq!(both, Ok([value; 2]), "{gauge}");
    }
    assert_eq!(number("SELECT sum(value) FROM gauges WHERE name = 'fans'"), 2);
}

#[test]
fn a_save_of_a_running_record_writes_only_the_rows_that_changed() {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::keep(&folder.path().join("history"), 1 << 20).unwrap();
    let mut record = Record::of_job("1", "a");
    record.header.running = true;
    let write = [(Op::Write, 1, 1, 1)];
    (0..200).for_each(|at| record.use_file(&format!("/{at}/file"), ("sh", None), &write));
    let save = |record: &Record| {
        let (before, sums) = (store.db.total_changes(), record.summary().totals);
        let at_hand = Record { points: Vec::new(), ..record.clone() };
        let unsaved = Unsaved::Counts;
        let change = Change { record: &at_hand, sums: &sums, unsaved, holder: 0, steady_end_us: 0 };
        store.update([change], &[], None).unwrap();
        assert_eq!(store.load("1@a").unwrap().unwrap().rows, record.rows);
        store.db.total_changes() - before
    };
    assert!(save(&record) > 400);

    record.use_file("/7/file", ("sh", None), &write);
    // The record and its claim on room, and in each table one row and the digests.
    assert_eq!(save(&record), 2 + 4 * 2);
    assert_eq!(save(&record), 2);
    record.list_only(|path| path.len() < 9);
    save(&record);
    record.header.running = false;
    assert_eq!(save(&record), 2 + 4);
}

#[test]
fn a_record_of_more_rows_than_any_daemon_writes_is_refused() {
    let (folder, mut record) = (tempfile::tempdir().unwrap(), full("7"));
    let path = folder.path().join("profile");
    record.rows.programs = vec![record.rows.programs[0].clone(); 5000];
    write(&path, &record);
    assert!(read_all(&path).unwrap_err().to_string().contains("over 2048 rows of programs"));
}

#[test]
fn adding_a_record_again_does_not_double_it() {
    let folder = tempfile::tempdir().unwrap();
    let file = NewFile::create(&folder.path().join("profile"), 0o600).unwrap();
    let missing = Missing { node: "nid002".into(), cause: "down".into() };
    for _ in 0..2 {
        file.store.add(&full("7")).unwrap();
        file.store.add_missing(&missing).unwrap();
    }
    assert_eq!(file.store.list(&Filter::default()).unwrap().summaries, [full("7").summary()]);
    assert_eq!(file.store.missing().unwrap(), [missing]);
    drop(file);
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0, "an unfinished file leaves nothing");
}

#[test]
fn what_a_later_release_added_is_kept_through_a_copy() {
    let folder = tempfile::tempdir().unwrap();
    let [path, copy] = ["profile", "copy"].map(|name| folder.path().join(name));
    write(&path, &full("7"));
    let later = r#"
        UPDATE totals SET op = 'teleport' WHERE op = 'stat';
        UPDATE points SET flows = replace(flows, '"stat"', '"teleport"');
        UPDATE totals SET bytes_by_interface = '{"rdma": 8192}' WHERE op = 'write';
        UPDATE records SET kind = 'pod'; UPDATE losses SET what = 'ranks'"#;
    Connection::open(&path).unwrap().execute_batch(later).unwrap();

    let record = read_all(&path).unwrap().remove(0).unwrap();
    let sent = serde_json::to_string(&record).unwrap();
    write(&copy, &serde_json::from_str(&sent).unwrap());

    assert_eq!(read_all(&copy).unwrap(), [Some(record.clone())]);
    let report = serde_json::to_value(Report::of(&record)).unwrap();
    let total = &report["total"];
    assert_eq!([&total["ops"]["teleport"]["calls"], &total["write_bytes"]], [5, 8192]);
    assert_eq!([&report["kind"], &report["losses"][0]["what"]], ["pod", "ranks"]);
}

#[test]
fn a_bad_record_is_named_and_costs_no_other() {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::keep(&folder.path().join("history"), 1 << 20).unwrap();
    ["1", "2", "3"].into_iter().for_each(|job| store.add(&full(job)).unwrap());
    let damage = "UPDATE records SET tags = '{' WHERE name = '1';
        UPDATE totals SET latency = '[' WHERE record = 2";
    store.db.execute_batch(damage).unwrap();

    let Listed { summaries, damaged } = store.list(&Filter::default()).unwrap();
    assert_eq!((summaries.len(), damaged.len()), (2, 1));
    for (job, error) in [("1", &damaged[0]), ("2", &store.load("2@nid001").unwrap_err())] {
        let is_named = error.to_string().contains(&format!("the record of {job} on nid001"));
        assert!(is_named && !error.fault.is_damage(), "{error}");
    }
    assert_eq!(store.load("3@nid001").unwrap(), Some(full("3")));
}

#[test]
fn a_listing_has_what_its_reader_may_see_and_services_only_if_asked() {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::keep(&folder.path().join("history"), 1 << 20).unwrap();
    for (name, kind, uid) in [("1", Kind::Job, 7), ("2", Kind::Job, 8), ("s", Kind::Service, 7)] {
        let mut record = Record::of_job(name, "a");
        (record.header.kind, record.header.uid) = (kind, Some(uid));
        store.add(&record).unwrap();
    }
    for (filter, names) in [
        (Filter::default(), "12"),
        (Filter::every_kind(), "12s"),
        (Filter::named("s"), "s"),
        (Filter::with_id("2@a"), "2"),
        (Filter { reader: Some(7), ..Filter::with_id("2@a") }, ""),
        (Filter { reader: Some(7), ..Filter::every_kind() }, "1s"),
    ] {
        let found = store.list(&filter).unwrap().summaries.into_iter();
        assert_eq!(String::from_iter(found.map(|it| it.header.name)), names, "{filter:?}");
    }
}

#[test]
fn a_bad_file_gets_a_message_that_names_the_cause() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("profile");
    write(&path, &full("7"));
    let good = fs::read(&path).unwrap();
    let message = |bytes: &[u8], sql: &str| {
        fs::write(&path, bytes).unwrap();
        if !sql.is_empty() {
            Connection::open(&path).unwrap().execute_batch(sql).unwrap();
        }
        read_all(&path).unwrap_err().to_string()
    };
    for (bytes, sql, cause) in [
        (&good[..0], "", "it is empty"),
        (&good[..10], "", "truncated: 10 of"),
        (&good[..good.len() - 1], "", "truncated"),
        (b"time,bytes\n", "", "not an SQLite file"),
        (&good, "PRAGMA application_id = 5", "another program's"),
        (&good, "PRAGMA user_version = 99", "format version 99, from a newer iolens"),
        (&good, "DROP TABLE totals", "damaged"),
        (&good, "DELETE FROM mounts", "does not list"),
        (&good, "UPDATE marks SET time_us = 0", "out of order"),
        (&good, "UPDATE points SET flows = '[['", "damaged"),
        (&good, "UPDATE files SET mount = 1", "mount or phase that it does not list"),
        (&good, "UPDATE files SET phases = '[[2, 1]]'", "mount or phase that it does not list"),
        (&good, "UPDATE files SET ranks = '[[0, 4000000000]]'", "too long"),
        (&good, "UPDATE files SET ranks = '[[1, 1], [0, 0]]'", "out of order"),
        (&good, "UPDATE files SET last_us = -1", "a file's time"),
        (&good, "UPDATE files SET path = ''", "2 rows for the rest of its files"),
        (&good, "UPDATE folders SET path = hex(zeroblob(10000))", "too long"),
        (&good, "UPDATE folders SET sample = x'0000000200000001'", "out of order"),
        (&good, "UPDATE ranks SET read_bytes = 1 << 62", "counts of its ranks"),
        (&good, "UPDATE ranks SET over_time = json_set(over_time, '$.step_us', 0)", "steps over"),
        (&good, "UPDATE programs SET errors = -1", "damaged"),
        (&good, "DROP TABLE gaps; CREATE VIEW gaps AS SELECT 1 AS record, 1 AS gap", "view"),
    ] {
        let message = message(bytes, sql);
        assert!(message.contains(cause) && message.contains("profile: "), "{sql}: {message}");
    }
    assert!(read_all(folder.path()).unwrap_err().to_string().contains("not a regular file"));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn a_garbled_file_gives_an_error_or_a_record_that_holds_together(
        changes in prop::collection::vec((any::<prop::sample::Index>(), any::<u8>()), 1..40)
    ) {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("profile");
        write(&path, &full("7"));
        let mut bytes = fs::read(&path).unwrap();
        let used: Vec<_> = (0..bytes.len()).filter(|&at| bytes[at] != 0).collect();
        for (at, byte) in changes {
            bytes[*at.get(&used)] = byte;
        }
        fs::write(&path, bytes).unwrap();
        match read_all(&path) {
            Ok(records) => prop_assert!(records.iter().flatten().all(|it| it.check().is_ok())),
            Err(error) => prop_assert!(!error.to_string().contains('\x1b')),
        }
    }
}
