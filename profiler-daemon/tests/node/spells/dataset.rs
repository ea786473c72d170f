//! The manual's SQL, in real engines.

use std::{fs, path::Path};

use profiler_records::{
    blame::testing::{Script, hog_victim_and_bystander, stream, syncs},
    counts::Op,
    record::Record,
    store::NewFile,
};
use serde_json::{Value, json};

use crate::harness::{Run, Server, iolens, python, scratch, wait_for};

/// Its times are those of the manual's query, which cut the first job at both ends.
const PERIOD: [&str; 4] = ["-S", "2026-12-31T23:30:00Z", "-E", "2027-01-01T02:00:00Z"];

fn jobs() -> Vec<Record> {
    let mut long = Script::new("7", "n1", -7200)
        .in_steps_of(60)
        .then(7200, &stream(3))
        .then(10_800, &syncs(40))
        .end();
    (long.header.user, long.header.submission.account, long.workloads[0].image) =
        ("long".into(), "physics".into(), "/sw/a.sif".into());
    let mut two = Record::of_job("8", "n2");
    two.use_file("/scratch/a", ("solver", None), &[(Op::Write, 3, 1 << 20, 70_000_000)]);
    two.use_file(
        "/scratch/b",
        ("=post,\"x", None),
        &[(Op::Write, 500, 10, 3000), (Op::Fsync, 500, 0, 1_500_000)],
    );
    hog_victim_and_bystander().into_iter().chain([long, two]).collect()
}

/// `ask` is Python that defines `ask(query)`, in the folder of the data set.
fn gives_the_servers_rankings(ask: &str) {
    let (state, folder) = (scratch(), scratch());
    let server = Server::start(
        state.path(),
        &format!("dataset = {{ folder = {:?}, interval = '1s' }}", folder.path()),
    );
    jobs().iter().for_each(|it| server.send(it));
    server.lists(&["-j", "1", "-o", "finding"], &["slow_filesystem"]);
    let manual = python::examples(include_str!("../../../../docs/stats.md"), "sql");
    let (period, rankings) = (manual[2], &manual[3..]);
    assert_eq!(rankings.len(), 3);
    wait_for("the data set has the rankings", || {
        let (mut queries, mut expected) = (vec![period.to_owned()], Vec::new());
        for by in ["user", "account", "image", "program"] {
            let stats: Value = serde_json::from_str(
                &server.client(&["stats", "--json", "--by", by]).args(PERIOD).succeeds(),
            )
            .unwrap();
            let rows = stats["rows"].as_array().unwrap();
            let parts = |key: &'static str| {
                rows.iter().flat_map(move |row| {
                    row[key].as_object().unwrap().iter().map(move |it| (&row["name"], it.0, it.1))
                })
            };
            expected.push(Vec::from_iter(
                rows.iter().map(|it| json!([it["name"], it["jobs"], it["io_seconds"]])),
            ));
            expected.push(parts("findings").map(|it| json!([it.0, it.1, it.2])).collect());
            expected.push(
                parts("filesystems")
                    .map(|(name, at, it)| {
                        json!([
                            name,
                            at,
                            it["read_bytes"],
                            it["write_bytes"],
                            it["metadata_calls"],
                            it["syncs"]
                        ])
                    })
                    .collect(),
            );
            queries
                .extend(rankings.iter().map(|it| it.replace("costs.user", &format!("costs.{by}"))));
        }
        let files = fs::read_dir(folder.path().join("costs")).map_or(0, |it| {
            it.flatten().filter(|it| it.path().join("costs.parquet").exists()).count()
        });
        if files != 2 {
            return Err(format!("{files} files for two days"));
        }
        let views = format!("views = {:?}", &manual[..2]);
        let program = format!(
            "{views}\n{ask}\nresult = [[list(row) for row in ask(query)] for query in sys.argv[1:]][1:]"
        );
        let found: Vec<Vec<Value>> =
            serde_json::from_value(python::result(folder.path(), &program, &queries)).unwrap();
        let [found, expected] = [found, expected].map(|all| {
            Vec::from_iter(all.iter().enumerate().map(|(at, rows)| shown(rows, at % 3 == 0)))
        });
        assert!(expected.iter().all(|it| it.len() >= 2), "{expected:?}");
        (found == expected).then_some(()).ok_or(format!("{found:#?} and not {expected:#?}"))
    });
}

/// With six digits, since sums depend on their order.
fn shown(rows: &[Value], keeps_order: bool) -> Vec<String> {
    let cell = |it: &Value| it.as_f64().map_or(it.to_string(), |it| format!("{it:.5e}"));
    let mut all = Vec::from_iter(
        rows.iter().map(|row| Vec::from_iter(row.as_array().unwrap().iter().map(cell)).join(" ")),
    );
    if !keeps_order {
        all.sort();
    }
    all
}

fn exported(folder: &Path) {
    let file = NewFile::create(&folder.join("all.iolens"), 0o600).unwrap();
    hog_victim_and_bystander().iter().for_each(|it| file.store.add(it).unwrap());
    file.finish().unwrap();
    iolens(&["export", "--all", "--kind", "all", "--table", "load", "--from", ".", "-o", "load"])
        .current_dir(folder)
        .succeeds();
}

mod on_host {
    use super::*;

    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn duckdb_gives_the_servers_rankings() {
        gives_the_servers_rankings(
            "import duckdb\nduckdb.execute(views[0])\nask = lambda query: duckdb.execute(query).fetchall()",
        );
    }

    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn the_manuals_query_names_the_hog_and_not_the_job_with_the_most_calls() {
        let folder = scratch();
        exported(folder.path());
        let query =
            python::examples(include_str!("../../../../docs/export.md"), "sql").pop().unwrap();
        let program =
            "import duckdb\nresult = [row[1:4] for row in duckdb.execute(sys.argv[1]).fetchall()]";
        let found =
            python::result(folder.path(), program, &[query.replace("2027-03-02", "2027-01-01")]);
        assert_eq!([&found[0][1], &found[0][2]], ["2", "/scratch/2"], "{found}");
    }
}

mod on_spark {
    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn spark_gives_the_servers_rankings() {
        super::gives_the_servers_rankings(
            "import os\nsys.path.append(os.environ['IOLENS_SPARK'])\nfrom pyspark.sql import SparkSession
os.environ['SPARK_LOCAL_IP'] = '127.0.0.1'
spark = SparkSession.builder.master('local[1]').config('spark.ui.enabled', False).config('spark.sql.shuffle.partitions', 1).getOrCreate()
spark.sql(views[1])\nask = lambda query: spark.sql(query).collect()",
        );
    }
}
