use std::{collections::BTreeSet, fs, path::Path, time::Duration};

use profiler_records::{
    counts::Op,
    profile::listing::{Gist, Job, Question},
    record::{
        Filter, Kind, Micros, Record,
        testing::{SECOND, START},
    },
};
use proptest::{prelude::*, sample::subsequence, test_runner::RngSeed};
use tempfile::TempDir;

use super::*;
use crate::{protocol::pack, settings::Retention};

const DAY: Micros = 86_400 * SECOND;

fn record(id: &str, node: &str, uid: Option<u32>, bytes: u64) -> Record {
    let mut record = Record::of_job(id, node);
    (record.header.uid, record.header.user) =
        (uid, uid.map(|it| format!("u{it}")).unwrap_or_default());
    record.use_file("/scratch/out", ("sh", None), &[(Op::Write, 1, bytes, 1)]);
    record
}

fn take(store: &Store, all: &[Record], now_us: Micros) {
    let arrivals =
        Vec::from_iter(all.iter().map(|it| Arrival::new(it, pack(it).unwrap().unwrap(), 0)));
    assert!(store.take_in(&arrivals, now_us).unwrap().iter().all(|it| *it == Outcome::Stored));
}

fn store(all: &[Record]) -> (Store, TempDir) {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::open(folder.path()).unwrap();
    take(&store, all, START);
    (store, folder)
}

fn asked(store: &Store, question: Question) -> Vec<Job> {
    store.reader().unwrap().jobs(&Search { question, most: 10_000, ..Search::default() }).unwrap().0
}

fn all(store: &Store) -> BTreeSet<String> {
    let shown = |Job { job_id, summary: it, .. }: Job| {
        format!("{job_id} {} {} {}", it.header.owner(), it.header.node.name, it.totals.write_bytes)
    };
    asked(store, Question { filter: Filter::every_kind(), ..Question::default() })
        .into_iter()
        .map(shown)
        .collect()
}

/// `gist` gets each job's number.
fn judge(store: &Store, gist: impl Fn(i64) -> Gist) {
    let reader = store.reader().unwrap();
    let stale = reader.stale(false, START + DAY).unwrap().into_iter();
    store
        .judge(
            &Vec::from_iter(stale.map(|it| {
                (it, reader.records_of(it.job).unwrap(), gist(it.job), Default::default())
            })),
            START,
        )
        .unwrap();
}

#[test]
fn a_job_has_its_owners_records_in_whatever_order_they_come() {
    let attempt = |mut record: Record, number| {
        (record.header.id, record.header.submission.attempt) =
            (format!("{}{number}", record.header.id), Some(number));
        record
    };
    let task = |id| {
        let mut record = record(id, "a", Some(7), 1);
        (record.header.submission.array_job_id, record.header.submission.array_task_id) =
            ("5".into(), Some(2));
        record
    };
    let mut records = vec![
        record("1", "only root", None, 1000),
        record("1", "a", Some(7), 1),
        record("1", "b", Some(7), 20),
        record("1", "c", Some(8), 300),
        attempt(record("2", "a", Some(7), 1), 1),
        attempt(record("2", "a", Some(7), 2), 2),
        task("6"),
        task("9"),
    ];
    let expected = ["1 u7 a,b 21", "1 u8 c 300", "2 u7 a 1", "2 u7 a 2", "5_2 u7 a 1", "9 u7 a 1"]
        .map(String::from)
        .into();
    for _ in 0..2 {
        let (store, _folder) = store(&records);
        assert_eq!(all(&store), expected);
        judge(&store, |_| Gist::default());
        assert_eq!(all(&store), expected);
        records.reverse();
    }
}

#[test]
fn a_record_that_learns_its_owner_leaves_the_job_of_another() {
    let mut late = record("1", "b", None, 20);
    let (store, _folder) = store(&[record("1", "a", Some(7), 1), late.clone()]);
    late.header.learn_owner(Some(8), "u8");
    late.second(&[]);
    take(&store, &[late], START);
    assert_eq!(all(&store), ["1 u7 a 1", "1 u8 b 20"].map(String::from).into());
}

#[test]
fn jobs_go_by_age_and_room_is_taken_from_whoever_holds_most() {
    let job = |id: i64, uid| {
        let mut record = record(&id.to_string(), "a", Some(uid), 1);
        record.header.end_us += id;
        record
    };
    let (store, _folder) = store(&Vec::from_iter((0..10).map(|id| job(id, 1))));
    take(&store, &Vec::from_iter((10..400).map(|id| job(id, 2))), START + DAY);
    let of = |uid| {
        let jobs = asked(
            &store,
            Question {
                filter: Filter { reader: Some(uid), ..Filter::default() },
                ..Question::default()
            },
        );
        Vec::from_iter(jobs.iter().map(|it| it.job_id.parse::<usize>().unwrap()))
    };
    let (max_age, max_bytes) =
        (Duration::from_secs(2 * 86_400), store.reader().unwrap().size().unwrap().bytes / 2);

    store.retain(Retention { max_age, max_bytes }, START + DAY).unwrap();
    let left = of(2);
    assert!(store.reader().unwrap().size().unwrap().bytes <= max_bytes);
    assert!(
        of(1).len() == 10
            && left.len() > 100
            && left.iter().copied().eq((400 - left.len()..400).rev()),
        "{left:?}"
    );

    store.retain(Retention { max_age, max_bytes }, START + 2 * DAY + 1).unwrap();
    assert_eq!((of(1), of(2)), (Vec::new(), left));
}

#[test]
fn the_job_of_a_silent_node_ends_as_incomplete_until_the_node_is_heard_again() {
    let mut own = record("1", "a", Some(7), 1);
    own.header.running = true;
    let (store, _folder) = store(&[own.clone()]);
    let state = || {
        asked(&store, Question::default())
            .pop()
            .map(|it| (it.summary.header.running, it.summary.complete))
    };

    store.end_silent(START + DAY - 1, START + DAY).unwrap();
    assert_eq!(state(), Some((true, true)));
    store.end_silent(START, START + DAY).unwrap();
    assert_eq!(state(), Some((false, false)));
    own.header.running = false;
    take(&store, &[own], START + DAY);
    assert_eq!(state(), Some((false, true)));
}

#[test]
fn each_versions_database_opens_whole_and_a_later_one_is_refused() {
    for version in 1..=VERSION {
        let folder = tempfile::tempdir().unwrap();
        let kept =
            Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/version-{version}.db"));
        fs::copy(kept, folder.path().join("site.db")).unwrap();
        let store = Store::open(folder.path()).unwrap();
        let (reader, jobs) = (store.reader().unwrap(), asked(&store, Question::default()));
        // As in the kept histories of profiler-records.
        let written = |it: &Job| {
            reader
                .record(&it.summary.header.id, None)
                .unwrap()
                .unwrap()
                .summary()
                .totals
                .write_bytes
        };
        let found = jobs
            .iter()
            .filter(|it| it.summary.header.kind == Kind::Job)
            .map(|it| (&*it.job_id, written(it)));
        assert_eq!(BTreeSet::from_iter(found), [("1_0", 5), ("2", 120)].into());

        store.write(|db| Ok(db.pragma_update(None, "user_version", 99)?)).unwrap();
        assert!(
            format!("{:#}", Store::open(folder.path()).err().unwrap())
                .contains("from a newer iolens")
        );
    }
}

fn some(texts: &'static [&str]) -> impl Strategy<Value = Vec<String>> {
    let chosen =
        subsequence(texts, 1..=2).prop_map(|it| it.into_iter().map(String::from).collect());
    prop_oneof![3 => Just(Vec::new()), 1 => chosen]
}

#[test]
fn every_question_goes_through_an_index_and_finds_what_a_spool_would() {
    let job = |at: u32| {
        let mut record = record(&at.to_string(), "a", [Some(1), Some(2), None][at as usize % 3], 1);
        let header = &mut record.header;
        let (own, text) = (&mut header.submission, |every: u32| format!("x{}", at % every));
        (own.job_name, own.account, own.partition, header.node.cluster) =
            (text(2), text(3), text(4), text(5));
        if at < 6 {
            (own.array_job_id, own.array_task_id) = ("0".into(), Some(at));
        }
        (header.end_us, header.running) = (header.end_us + i64::from(at), at.is_multiple_of(7));
        header.kind = if at % 10 == 9 { Kind::Service } else { Kind::Job };
        record
    };
    let (store, _folder) = store(&Vec::from_iter((0..60).map(job)));
    judge(&store, |job| Gist {
        images: vec![format!("/sw/X{}.sif", job % 2)],
        finding: Some(format!("x{}", job % 3)),
        ..Gist::default()
    });
    let every = asked(&store, Question { filter: Filter::every_kind(), ..Question::default() });
    let texts = || some(&["x0", "X1", "x2"]);
    let times = || prop::option::weighted(0.3, START..START + SECOND + 60);
    let filters = (
        some(&["0", "0_4", "9", "12"]),
        texts(),
        some(&["u1", "2", "0", "root"]),
        prop::option::weighted(0.3, 1..3_u32),
        times(),
        times(),
    );
    let questions =
        (filters, [(); 5].map(|()| texts()), prop::option::weighted(0.2, any::<bool>()));
    let config = ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    };
    proptest!(config, |((filter, lists, running) in questions)| {
        let (names, job_names, users, reader, since_us, until_us) = filter;
        let filter = Filter { names, job_names, users, reader, since_us, until_us, ..Filter::default() };
        let [accounts, partitions, clusters, images, findings] = lists;
        let question = Question { filter, accounts, partitions, clusters, images, findings, running };
        let expected = Vec::from_iter(every.iter().filter(|it| question.admits(it)).cloned());
        prop_assert_eq!(asked(&store, question.clone()), expected);

        let (query, values) = Search { question, ..Search::default() }.sql();
        let reader = store.reader().unwrap();
        let mut plan = reader.db().prepare(&format!("EXPLAIN QUERY PLAN {query}")).unwrap();
        for step in plan.query_map(rusqlite::params_from_iter(values), |row| row.get::<_, String>(3)).unwrap() {
            let step = step.unwrap();
            prop_assert!(!step.starts_with("SCAN") || step.contains("json_each"), "{step} in {query}");
        }
    });
}
