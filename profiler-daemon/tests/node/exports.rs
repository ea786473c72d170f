//! What DuckDB and pandas make of the exports, and what `compare` makes of real runs.

mod on_host {
    use std::{fs, path::Path};

    use serde_json::{Value, json};

    use crate::harness::{
        Browser, Cgroup, DaemonOptions, IOLENS, Images, Job, Mount, Report, Run, iolens, python,
        scratch, write,
    };

    const MANUAL: &str = include_str!("../../../docs/export.md");

    fn examples(language: &str) -> Vec<&'static str> {
        python::examples(MANUAL, language)
    }

    #[track_caller]
    fn python(folder: &Path, program: &str, arguments: &[String]) -> Value {
        python::result(folder, &format!("import duckdb, pandas as pd\n{program}"), arguments)
    }

    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn duckdb_and_pandas_get_the_reports_sums_and_answer_the_manuals_questions() {
        let (cgroup, mount, images, folder) =
            (Cgroup::new(), Mount::tmpfs(), Images::new(), scratch());
        let daemon = DaemonOptions::watching(&cgroup).patient().start();
        let (large, small) = (Job::new(&cgroup, 1, 0), Job::new(&cgroup, 2, 65_534));
        let phase = "=1+1,\"x\"";
        let script =
            format!("{}; {IOLENS} mark '{phase}'; {}", write(1000, "."), write(4 << 20, "."));
        large.step.shell(&mount, &script).env("IOLENS_SOCKET", daemon.socket()).succeeds();
        let line = r#"USER=root exec ch-run -b "$PWD:/data" "$1" -- /bin/sh -c 'dd if=/dev/zero of=/data/small bs=10 count=5000 2>/dev/null; sleep 1'"#;
        small.step.shell(&mount, line).arg(images.folder("chatty")).succeeds();
        drop((large, small));
        let report = Report::from(&mut daemon.client(&["report", "1"]));
        let export = |words: &str| {
            daemon.client(&["export"]).args(words.split(' ')).current_dir(&folder).succeeds()
        };

        for words in
            ["1 -o job.csv", "1 -o job.parquet", "1 -o job.json", "--all -o io", "--all -o io"]
        {
            export(words);
        }
        export("--all --table histograms -o histograms");
        export(&format!("--table jobs --mount {} -o jobs.parquet", mount.display()));
        export("--table resources -o resources.parquet");

        let program = r#"
frames = [pd.read_csv("job.csv", parse_dates=["time"]), pd.read_parquet("job.parquet"), pd.read_json("job.json"),
          duckdb.sql("FROM 'job.csv'").df(), duckdb.sql("FROM 'job.parquet'").df(),
          pd.read_parquet("io").query("job_id == '1'"), duckdb.sql("FROM 'io/**/*.parquet' WHERE job_id = '1'").df()]
result = [[it.ops.sum(), it.errors.sum(), it.bytes.sum(), round(it.seconds.sum() * 1e9), it.phase.dropna().max(),
           pd.to_datetime(it.time, utc=True).min().value // 1000] for it in frames]
result.append([pd.read_parquet("jobs.parquet").sort_values("job_id").write_bytes.tolist(), len(pd.read_parquet("resources.parquet").descriptors) > 0])"#;
        let sums = python(folder.path(), program, &[]);
        let total = |field: &str| report.phase("*")[field].as_u64().unwrap();
        let ops = report.phase("*")["ops"].as_object().unwrap().values();
        let calls: u64 = ops.map(|counts| counts["calls"].as_u64().unwrap()).sum();
        let bytes = total("read_bytes") + total("write_bytes");
        for (at, seen) in sums.as_array().unwrap()[..7].iter().enumerate() {
            let phase = if [0, 3].contains(&at) { format!("'{phase}") } else { phase.into() };
            assert_eq!(
                *seen,
                json!([calls, total("errors"), bytes, total("io_ns"), phase, report.0["start_us"]]),
                "reader {at}"
            );
        }
        assert_eq!(sums[7], json!([[(4 << 20) + 1000, 50_000], true]));

        let point = mount.to_str().unwrap();
        let by_job = python(
            folder.path(),
            &format!(
                "{}\nresult = by_job.write.to_dict()\nresult = [result[job, sys.argv[1]] for job in '12']",
                examples("python")[0]
            ),
            &[point.into()],
        );
        assert_eq!(by_job, json!([(4 << 20) + 1000, 50_000]));
        // The last has a test of its own.
        let queries = Vec::from_iter(examples("sql").into_iter().take(3).map(String::from));
        let answers = python(
            folder.path(),
            "result = [duckdb.execute(query).fetchall() for query in sys.argv[1:]]",
            &queries,
        );
        let users = answers[1].as_array().unwrap().iter().filter(|row| row[0] == point);
        assert_eq!(
            Vec::from_iter(users.map(|row| json!([row[1], row[2]]))),
            [json!(["root", (4 << 20) + 1000]), json!(["nobody", 50_000])]
        );
        assert!(
            answers[2][0][0].as_str().unwrap().ends_with("/chatty")
                && answers[2][0][1].as_u64() >= Some(5000),
            "{answers}"
        );

        let trace: Value = serde_json::from_str(&export("1 --format perfetto")).unwrap();
        assert!(
            trace["traceEvents"]
                .as_array()
                .unwrap()
                .iter()
                .any(|it| it["ph"] == "X" && it["name"] == phase)
        );
        assert_eq!(export("-S now+1hour").lines().count(), 1);
        assert_eq!(
            export(&format!("-j 2 --mount {point} --op write --table jobs --format json"))
                .matches(r#""writes":5000,"write_bytes":50000,"metadata_ops":0"#)
                .count(),
            1
        );
    }

    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn compare_finds_a_slowdown_planted_in_one_phase() {
        let (mount, folder) = (Mount::tmpfs(), scratch());
        let in_folder = |words: &[&str]| {
            let mut command = iolens(words);
            command.current_dir(&folder).env("IOLENS_SOCKET", "/dev/null/none");
            command
        };
        for (name, size, pause) in [("fast", "1M", 0), ("slow", "64", 2), ("again", "1M", 0)] {
            let stage = |phase, size| {
                format!(
                    "{IOLENS} mark {phase}; head -c 4M /dev/zero | dd of={}/{phase} obs={size} status=none",
                    mount.display()
                )
            };
            let script = [
                stage("load", "1M"),
                stage("solve", size),
                format!("sleep {pause}"),
                stage("save", "1M"),
            ]
            .join("; ");
            in_folder(&["run", "-o", name, "--tag", &format!("size={size}"), "sh", "-ec", &script])
                .succeeds();
        }

        let two: Value =
            serde_json::from_str(&in_folder(&["compare", "fast", "slow", "--json"]).succeeds())
                .unwrap();
        let largest = &two["changes"][0];
        assert_eq!(
            json!([largest["phase"], largest["mount"]["path"], largest["op"], largest["calls"]]),
            json!(["solve", *mount, "write", [4, 65_536]])
        );
        assert_eq!(
            (&two["phase_changes"][0]["phase"], &two["differing"]),
            (&json!("solve"), &json!(["command", "tag:size"]))
        );
        assert_eq!(two["runs"][1]["total"]["write_bytes"], 12 << 20);
        let text = in_folder(&["compare", "fast", "slow", "again"]).succeeds();
        assert!(text.contains("Most variable  solve"), "{text}");

        in_folder(&["compare", "fast", "slow", "-o", "page.html"]).succeeds();
        let mut browser =
            Browser::open(&format!("file://{}", folder.path().join("page.html").display()));
        browser.screenshot("compare");
        assert_eq!(browser.eval("document.querySelector('#calls td').textContent"), "solve");
        assert_eq!((browser.errors().len(), fs::read_dir(&folder).unwrap().count()), (0, 4));
    }
}
