use super::*;
use crate::{
    analysis::Report,
    blame::testing::{Script, stream, syncs},
    counts::Op,
    names::Mount,
    record::{
        Mounted, Record,
        testing::{SECOND, START},
    },
};

fn stats(records: &[Record], query: Query) -> Stats {
    let mut ranking = Ranking::new(query);
    for record in records {
        let (mut tally, [user, account]) =
            (Tally::default(), Ranking::user_and_account(&record.header));
        tally.add(record);
        ranking.add([&user, &account], &tally.finish(&Report::of(record)));
    }
    ranking.finish()
}

#[test]
fn a_period_has_only_what_a_long_job_did_in_it() {
    let job = Script::new("1", "a", 0)
        .in_steps_of(60)
        .then(3600, &stream(100))
        .then(7200, &stream(1))
        .end();
    let written = |from: i64, to: i64| {
        let [since_us, until_us] = [from, to].map(|it| Some(START + it * SECOND));
        let found =
            stats(std::slice::from_ref(&job), Query { since_us, until_us, ..Query::default() });
        found
            .rows
            .iter()
            .map(|it| (it.figures.write_bytes / 1_048_576.0).round() as u64)
            .sum::<u64>()
    };
    assert_eq!(
        [written(0, 3600), written(3600, 9000), written(-9, 99_999), written(20_000, 30_000)],
        [360_000, 5400, 367_200, 0]
    );
}

#[test]
fn users_are_ranked_by_time_with_what_they_lost_to_each_finding() {
    let mut records = [("1", 10, 5), ("2", 50, 60), ("3", 50, 40)]
        .map(|(job, ms, seconds)| Script::new(job, "a", 0).then(seconds, &syncs(ms)).end());
    records[0].header.user = "other".into();
    let found = stats(&records, Query::default());
    let rows = found
        .rows
        .iter()
        .map(|it| (&*it.name, it.jobs, it.figures.io_seconds.round(), it.figures.syncs.round()));
    assert_eq!(Vec::from_iter(rows), [("user", 2, 100.0, 2000.0), ("other", 1, 1.0, 100.0)]);
    let lost: f64 = records[1..].iter().map(|it| Report::of(it).findings[0].seconds).sum();
    assert!(
        lost > 50.0 && (found.rows[0].findings["frequent_fsync"] - lost).abs() < 1e-6,
        "{found:?}"
    );
    assert_eq!(
        stats(&records, Query { by: By::Account, ..Query::default() }).rows[0].name,
        "(none)"
    );
}

#[test]
fn each_program_has_its_own_load_on_each_filesystem() {
    let mut record = Record::of_job("1", "a");
    record.use_file("/home/log", ("logger", None), &[(Op::Write, 1, 1000, 3000)]);
    // What it has done so far was on another mount.
    record
        .mounts
        .push(Mounted { mount: Mount::new("/home", "nfs"), filesystem: "nfs:home".into() });
    record.totals = record
        .totals
        .into_iter()
        .map(|(key, it)| (crate::record::Key { mount: 1, ..key }, it))
        .collect();
    (record.points[0].flows[0].key.mount, record.rows.files[0].mount) = (1, Some(1));
    record.use_file("/scratch/a", ("solver", None), &[(Op::Write, 1, 70_000, 9000)]);
    record.use_file("/scratch/b", ("logger", None), &[(Op::Write, 1, 5, 1000)]);

    let found = stats(&[record], Query { by: By::Program, ..Query::default() });
    let cells = found.rows.iter().flat_map(|row| {
        row.filesystems
            .iter()
            .map(|(name, it)| (&*row.name, &**name, it.figures.write_bytes.round()))
    });
    assert_eq!(
        Vec::from_iter(cells),
        [
            ("solver", "/scratch", 70_000.0),
            ("logger", "/scratch", 5.0),
            ("logger", "nfs:home", 1000.0)
        ]
    );
}
