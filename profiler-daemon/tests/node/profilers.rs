//! What the real PyDarshan, Hatchet and Thicket make of the exports.

mod on_host {
    use std::path::Path;

    use profiler_records::{
        counts::{Activity, Op, Spent, Work},
        record::{FileRow, FolderRow, RankRow, Record, testing},
        store::NewFile,
    };
    use serde_json::{Value, json};

    use crate::harness::{IOLENS, Mount, Run, iolens, python, scratch};

    const MANUAL: &str = include_str!("../../../docs/profilers.md");
    const VERSION_1: &str =
        concat!(env!("CARGO_MANIFEST_DIR"), "/../profiler-records/tests/version-1.iolens");
    const MIB: u64 = 1 << 20;

    /// `read(path)` gives a log's facts, and each record's counters under its name and rank.
    const READER: &str = r#"
import darshan
def read(path):
    log = darshan.DarshanReport(path)
    facts = dict(log.metadata["job"], exe=log.metadata["exe"], mounts=log.mounts, files={})
    for record in log.records.get("POSIX", []):
        names = log.counters["POSIX"]["counters"] + log.counters["POSIX"]["fcounters"]
        values = record["counters"].tolist() + record["fcounters"].tolist()
        ranks = facts["files"].setdefault(log.name_records[record["id"]], {})
        ranks[record["rank"]] = {name[6:]: value for name, value in zip(names, values)}
    facts["partial"] = log.modules.get("POSIX", {}).get("partial_flag")
    facts["heat"] = [it.to_df(ops=["write"]).to_numpy().tolist() for it in log.heatmaps.values()]
    return facts
def summary(path):
    from darshan.cli.summary import main
    sys.argv = ["summary", path, "--output", "summary.html"]
    main()
    return open("summary.html").read()
"#;

    fn pick(of: &Value, keys: &str) -> Value {
        keys.split(' ').map(|key| of[key].clone()).collect()
    }

    /// The ranks that have a record of a file.
    fn ranks(file: &Value) -> Vec<&String> {
        file.as_object().unwrap().keys().collect()
    }

    fn export(folder: &Path, profile: &str, output: &str) {
        iolens(&["export", profile, "-o", output]).current_dir(folder).succeeds();
    }

    /// Sequential writes of 1 MiB and 10 ms each.
    fn writes(calls: u64) -> Work {
        let mut work = Work::default();
        work[Activity::Write] = Spent { calls, ns: calls * 10_000_000 };
        (work.written.bytes, work.written.sequential) = (calls * MIB, calls);
        work.written.sizes[4] = calls;
        work
    }

    /// A node that idles for a second, and in the next writes `shared` MiB to a file of all its
    /// ranks, 2 to one of its first rank, and 3 to unlisted files in a listed folder.
    fn node(name: &str, ranks: &[u32], shared: u64) -> Record {
        let mut record = Record::of_job("4711.server", name);
        record.second(&[]);
        record.second(&[(Op::Write, testing::calls(Op::Write, shared + 5, MIB, 10_000_000))]);
        let file = |path: &str, calls, ranks: &[u32]| FileRow {
            path: path.into(),
            work: writes(calls),
            ranks: ranks.into(),
            ..FileRow::default()
        };
        let folder = |path: &str, calls| FolderRow {
            path: path.into(),
            work: writes(calls),
            ..FolderRow::default()
        };
        record.rows.files = vec![
            file("/scratch/shared", shared, ranks),
            file(&format!("/scratch/many/{name}"), 2, &ranks[..ranks.len().min(1)]),
            file("", 3, &[]),
        ];
        record.rows.folders = vec![folder("/scratch", shared), folder("/scratch/many", 5)];
        let rank = |&rank| RankRow { rank: Some(rank), ..RankRow::default() };
        record.rows.ranks = ranks.iter().map(rank).collect();
        record
    }

    #[test]
    #[ignore = "needs PyDarshan: cargo xtask test"]
    fn pydarshan_gets_ranks_shared_files_and_totals_of_jobs_on_two_nodes() {
        let folder = scratch();
        let mut odd = node("a\nb", &[u32::MAX], 1);
        odd.header.command = vec!["<b>é".into(), "é\n".repeat(2000)];
        odd.mounts[0].mount.path = "/two words".into();
        let jobs = [
            ("apart", vec![node("a", &[1], 10), node("b", &[0], 30)]),
            ("packed", vec![node("a", &[0, 1], 10), node("b", &[2, 3], 30)]),
            ("some", vec![node("a", &[0], 10), node("b", &[2], 30)]),
            ("unranked", vec![node("b", &[], 30), node("a", &[], 10)]),
            ("odd", vec![odd]),
            ("idle", vec![Record::of_job("1", "a")]),
        ];
        let mut logs = vec!["old.darshan".to_owned()];
        export(folder.path(), VERSION_1, &logs[0]);
        for (name, records) in jobs {
            let file = NewFile::create(&folder.path().join(name), 0o600).unwrap();
            records.iter().for_each(|record| file.store.add(record).unwrap());
            file.finish().unwrap();
            logs.push(format!("{name}.darshan"));
            export(folder.path(), name, logs.last().unwrap());
        }

        let program = "result = [read(it) for it in sys.argv[1:]] + [summary('apart.darshan')]";
        let read = python::result(folder.path(), &format!("{READER}{program}"), &logs);
        let [old, apart, packed, some, unranked, odd, idle, page] = &read.as_array().unwrap()[..]
        else {
            panic!("{read}")
        };

        assert_eq!(
            pick(apart, "jobid uid nprocs start_time_sec run_time partial heat"),
            json!([4711, 1000, 2, 1_798_761_600, 2.0, true, [[[0, 35 * MIB], [0, 15 * MIB]]]])
        );
        let extremes =
            "FASTEST_RANK FASTEST_RANK_BYTES F_FASTEST_RANK_TIME SLOWEST_RANK F_SLOWEST_RANK_TIME";
        let shared = |log: &Value, keys| pick(&log["files"]["/scratch/shared"]["-1"], keys);
        assert_eq!(shared(apart, extremes), json!([1, 10 * MIB, 0.1, 0, 0.3]));
        assert_eq!(
            shared(apart, "WRITES SIZE_WRITE_100K_1M F_WRITE_TIME READS OPENS"),
            json!([40, 40, 0.4, 0, -1])
        );
        assert_eq!(ranks(&apart["files"]["/scratch/many/a"]), ["1"]);
        assert_eq!(apart["files"]["/scratch/many/(other files)"]["1"]["WRITES"], 3);
        // The slowest rank took 0.3 s for the shared file and 0.05 s for the others.
        for figure in ["<td>50.00 MiB</td>", "142.86 MiB/s", "Heat Map: HEATMAP POSIX"] {
            assert!(page.as_str().unwrap().contains(figure), "{figure}");
        }

        assert_eq!(pick(packed, "nprocs heat"), json!([4, []]));
        assert_eq!(shared(packed, extremes), json!([-1, -1, 0.05, -1, 0.15]));
        assert_eq!(ranks(&packed["files"]["/scratch/many/b"]), ["2"]);
        assert_eq!(ranks(&some["files"]["/scratch/shared"]), ["0", "2"]);
        assert_eq!(shared(unranked, extremes), json!([0, 10 * MIB, 0.1, 1, 0.3]));

        assert_eq!(
            pick(odd, "nprocs mounts"),
            json!([1, [[r"/two\040words", "ext4"], ["/", "UNKNOWN"]]])
        );
        assert!(odd["exe"].as_str().unwrap().starts_with(r"\u{3c}b>é é\né\n"), "{odd}");
        assert_eq!(ranks(&odd["files"][r"/scratch/many/a\nb"]), ["0"]);
        assert_eq!(pick(idle, "exe files heat"), json!(["job:1", {}, []]));
        // Its command wrote six files of 8 MiB and 300 blocks of 4 KiB, and synced 300 times.
        assert_eq!(
            pick(
                &old["files"]["/mnt/ext4/(other files)"]["0"],
                "WRITES BYTES_WRITTEN FSYNCS SEQ_WRITES SIZE_WRITE_1K_10K"
            ),
            json!([348, 48 * MIB + 300 * 4096, 300, -1, -1])
        );
    }

    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn pydarshan_hatchet_and_thicket_get_what_real_runs_did() {
        let (mount, folder) = (Mount::tmpfs(), scratch());
        let script = format!(
            "dd if=/dev/zero of=$1/first bs=10 count=7 status=none
            {IOLENS} mark $3; {IOLENS} mark solve
            dd if=/dev/zero of=$1/data bs=64K count=$2 conv=fsync status=none
            {IOLENS} mark solve/step
            dd if=$1/data of=$1/copy bs=4K skip=4 count=3 status=none; sleep 0.2
            {IOLENS} mark end/step
            echo >$1/last; dd if=$1/first of=/dev/null bs=50 status=none"
        );
        // The large run meets its phases in another order.
        for (size, blocks, first) in [("small", "2", "solve"), ("large", "32", "end")] {
            iolens(&["run", "--socket", "/dev/null/none", "-o", size, "--tag"])
                .args([&format!("size={size}"), "sh", "-ec", &script, "sh"])
                .args([mount.to_str().unwrap(), blocks, first])
                .current_dir(&folder)
                .succeeds();
            export(folder.path(), size, &format!("{size}.hatchet"));
        }
        export(folder.path(), "large", "job.darshan");

        let program = r#"
tree, nodes = {}, [(it, "") for it in run.graph.roots]
for node, above in nodes:
    tree[above + node.frame["name"]] = run.dataframe.loc[node].to_dict()
    nodes += [(it, above + node.frame["name"] + "|") for it in node.children]
sizes = runs.dataframe.query("name == 'solve'").set_index("tag:size").write_bytes.to_dict()
result = [read("job.darshan"), summary("job.darshan"), written.to_dict(), tree, sizes, len(runs.graph)]"#;
        let examples = python::examples(MANUAL, "python").concat();
        let read = python::result(folder.path(), &format!("{READER}{examples}{program}"), &[]);
        let [log, page, written, tree, sizes, joined] = &read.as_array().unwrap()[..] else {
            panic!("{read}")
        };

        let path = mount.join("data").display().to_string();
        let data = &log["files"][&path]["0"];
        for (keys, expected) in [
            ("OPENS WRITES BYTES_WRITTEN SIZE_WRITE_10K_100K", json!([2, 32, 2 * MIB, 32])),
            ("SEQ_WRITES CONSEC_WRITES MAX_BYTE_WRITTEN FSYNCS", json!([32, 32, 2 * MIB - 1, 1])),
            ("READS BYTES_READ SIZE_READ_1K_10K MAX_BYTE_READ", json!([3, 12_288, 3, -1])),
            ("MMAPS FILE_NOT_ALIGNED STRIDE1_COUNT F_MAX_READ_TIME", json!([-1, -1, -1, -1.0])),
        ] {
            assert_eq!(pick(data, keys), expected, "{keys}");
        }
        // Two reads moved bytes, and the third met the end.
        let first = &log["files"][mount.join("first").to_str().unwrap()]["0"];
        assert_eq!(pick(first, "READS SEQ_READS CONSEC_READS MAX_BYTE_READ"), json!([3, 3, 3, 69]));
        assert!(data["F_WRITE_TIME"].as_f64() > Some(0.0), "{data}");
        assert_eq!(written[&path], 2 * MIB);
        let bins = log["heat"][0][0].as_array().unwrap();
        assert_eq!(bins.iter().filter_map(Value::as_u64).sum::<u64>(), 70 + 2 * MIB + 12_288 + 1);
        assert!(page.as_str().unwrap().contains("<td>2.01 MiB</td>"));

        let bytes = tree.as_object().unwrap().iter();
        let bytes = bytes.map(|(path, it)| (path, [&it["write_bytes"], &it["write_bytes (inc)"]]));
        assert_eq!(
            Value::from_iter(bytes.map(|(path, it)| (path, json!(it)))),
            json!({
                "total": [70, 70 + 131_072 + 12_288 + 1],
                "total|solve": [131_072, 131_072 + 12_288],
                "total|solve|step": [12_288, 12_288],
                "total|end": [0, 1],
                "total|end|step": [1, 1],
            })
        );
        let seconds = |path: &str, metric: &str| tree[path][metric].as_f64().unwrap();
        let step = seconds("total|solve|step", "time");
        let left = seconds("total|solve", "time (inc)") - seconds("total|solve", "time");
        assert!(step >= 0.2 && (left - step).abs() < 1e-5, "{tree}");
        assert_eq!(*sizes, json!({"small": 131_072, "large": 2 * MIB}));
        assert_eq!(*joined, 5);
    }
}
