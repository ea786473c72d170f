use std::{fs, path::Path};

use proptest::{prelude::*, test_runner::RngSeed};

use super::*;
use crate::{
    counts::Op,
    record::{
        FileUse, Gap, Missing, NodeMemory, Record, Usage,
        testing::{SECOND, START, calls},
    },
};

/// With something in every list.
fn full(job: &str) -> Record {
    let mut record = Record::of_job(job, "nid001");
    record.second(&[(Op::Read, calls(Op::Read, 3, 100, 2000))]);
    record.mark("solve/\"x\"\n");
    record.second(&[
        (Op::Write, calls(Op::Write, 2, 4096, 9000)),
        (Op::Stat, calls(Op::Stat, 5, 0, 70)),
    ]);
    record.points[1].add_usage(Usage { phase: 1, cpu_ns: Some(7), ..Usage::default() });
    record.points[1].add_node_memory(NodeMemory {
        used_bytes: 1,
        cached_bytes: 2,
        swapped_bytes: 3,
    });
    record.gaps.push(Gap { start_us: START, end_us: START + 5 });
    record.files.push(FileUse { path: "[1]".into(), reads: 3, ..FileUse::default() });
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
    store.list(|_| true)?.iter().map(|it| store.load(&it.header.id)).collect()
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

    let totals = Store::open(&path).unwrap().list(|_| true).unwrap().remove(0).totals;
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
    assert_eq!(number("SELECT sum(calls) FROM flows"), 10);
    assert_eq!(number("SELECT sum(cpu_ns) FROM usage"), 7);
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
    assert_eq!(file.store.list(|_| true).unwrap(), [full("7").summary()]);
    assert_eq!(file.store.missing().unwrap(), [missing]);
    drop(file);
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0, "an unfinished file leaves nothing");
}

#[test]
fn trimming_takes_the_oldest_finished_records_and_shrinks_the_file() {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::keep(&folder.path().join("history"), 1 << 20).unwrap();
    for job in 0..20 {
        let mut record = full(&job.to_string());
        (0..500 + job).for_each(|_| record.second(&[(Op::Stat, calls(Op::Stat, 1, 0, 1))]));
        record.header.running = job == 0;
        store.add(&record).unwrap();
    }
    let jobs = || -> Vec<u32> {
        store.list(|_| true).unwrap().iter().map(|it| it.header.name.parse().unwrap()).collect()
    };
    store.trim(START + 505 * SECOND, u64::MAX).unwrap();
    assert_eq!(jobs()[..3], [0, 3, 4]);

    store.trim(0, 300 << 10).unwrap();
    let left = jobs();
    assert!(
        left.len() < 15
            && left[0] == 0
            && left[1..].iter().rev().copied().eq((0..20).rev().take(left.len() - 1))
    );
    let pages: u64 = store.db.pragma_query_value(None, "page_count", |row| row.get(0)).unwrap();
    assert!(pages * 4096 <= 300 << 10);

    store.trim(0, 1).unwrap();
    assert_eq!(jobs(), [0]);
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
        (&good, "PRAGMA user_version = 2", "format version 2, from a newer iolens"),
        (&good, "DROP TABLE totals", "damaged"),
        (&good, "DELETE FROM mounts", "does not list"),
        (&good, "UPDATE marks SET time_us = 0", "out of order"),
        (&good, "UPDATE points SET flows = '[['", "damaged"),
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
