//! Profile files and marks, with no daemon.

use std::{fs, path::Path};

use profiler_records::{
    counts::Op,
    record::{Record, testing},
    store::NewFile,
};
use serde_json::Value;

use crate::support::{assert_fails, iolens, text};

/// Written by the first release, of the script in its own `command`. It must never be changed.
const VERSION_1: &str =
    concat!(env!("CARGO_MANIFEST_DIR"), "/../profiler-records/tests/version-1.iolens");

#[test]
fn a_profile_of_format_version_1_opens_whole() {
    let output = iolens(&["report", VERSION_1, "--json"]).output().unwrap();
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    let ops = |phase: &str| {
        let phase =
            report["phases"].as_array().unwrap().iter().find(|it| it["name"] == phase).unwrap();
        let mut mounts = phase["mounts"].as_array().unwrap().iter();
        mounts.find(|it| it["mount"]["path"] == "/mnt/ext4").unwrap()["ops"].clone()
    };
    assert_eq!([&ops("load")["read"]["calls"], &ops("load")["read"]["size"][9]], [4096, 4096]);
    assert_eq!(ops("solve")["write"]["bytes"], 48 << 20);
    assert_eq!(ops("save/journal")["fsync"]["calls"], 300);
    let written = report["timeline"]["write_bytes_per_second"].as_array().unwrap().iter();
    let step = report["timeline"]["step_us"].as_f64().unwrap() / 1e6;
    let area = written.filter_map(Value::as_f64).sum::<f64>() * step;
    assert!((area / f64::from((48 << 20) + 300 * 4096) - 1.0).abs() < 0.01, "{area}");
    assert!(report["files"].as_array().unwrap().iter().any(|it| it["path"] == "/mnt/ext4/input"));
    assert_eq!((&report["tags"]["size"], &report["exit_status"]), (&"small".into(), &0.into()));
    assert!(report["total"]["peak_memory_bytes"].as_u64() > Some(0));

    let output = iolens(&["report", VERSION_1]).output().unwrap();
    for part in ["47.7 s elapsed", ">=12.4 MiB gross", "BUSIEST FILES"] {
        assert!(text(&output.stdout).contains(part), "{}", text(&output.stdout));
    }
}

#[test]
fn a_truncated_foreign_or_newer_file_is_named_as_such() {
    let (good, folder) = (fs::read(VERSION_1).unwrap(), tempfile::tempdir().unwrap());
    let newer = [&good[..63], &[99], &good[64..]].concat();
    for (bytes, cause) in
        [(&good[..5000], "truncated"), (b"a,b\n", "not an iolens profile"), (&newer, "newer")]
    {
        let path = folder.path().join("profile");
        fs::write(&path, bytes).unwrap();
        assert_fails(
            &iolens(&["report"]).arg(&path).output().unwrap(),
            &[path.to_str().unwrap(), cause],
        );
    }
    assert_fails(&iolens(&["report", "/no/such.iolens"]).output().unwrap(), &["No such file"]);
}

#[test]
fn a_report_on_nothing_asks_for_a_file_or_a_job() {
    let alone = iolens(&["report", "--socket", "/dev/null/none"]).output().unwrap();
    assert_fails(&alone, &["name a profile file, or a job", "cannot reach a daemon"]);
    assert_eq!(iolens(&["report", "--from", "."]).output().unwrap().status.code(), Some(2));
}

#[test]
fn a_mark_that_nothing_hears_does_not_fail_the_script() {
    for name in ["solve", "", "-O3"] {
        let output = iolens(&["mark", name, "--socket", "/dev/null/none"]).output().unwrap();
        assert_eq!((output.status.code(), text(&output.stdout)), (Some(0), ""));
        assert!(text(&output.stderr).contains("is not marked"));
    }
}

#[test]
fn a_run_whose_profile_could_not_be_written_does_not_begin() {
    let folder = tempfile::tempdir().unwrap();
    let witness = folder.path().join("ran");
    let mut run = iolens(&["run", "--socket", "/dev/null/none", "-o", "/no/such/profile", "touch"]);
    assert_fails(
        &run.arg(&witness).output().unwrap(),
        &["cannot write the profile", "/no/such/profile", "folder does not exist"],
    );
    assert!(!Path::new(&witness).exists());
}

#[test]
fn an_export_that_is_cut_short_leaves_the_earlier_file_as_it_was() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("out.csv");
    fs::write(&path, "earlier").unwrap();
    // Past the limit a write fails, or if the signal is not ignored it kills the process.
    for prelude in ["trap '' XFSZ", ":"] {
        let line = format!(r#"{prelude}; ulimit -c 0; ulimit -f 2; exec "$0" export "$1" -o "$2""#);
        let mut shell = std::process::Command::new("sh");
        let output =
            shell.args(["-c", &line, env!("CARGO_BIN_EXE_iolens"), VERSION_1]).arg(&path).output();
        assert!(!output.unwrap().status.success());
        assert_eq!(fs::read_to_string(&path).unwrap(), "earlier");
    }
}

#[test]
fn no_output_replaces_a_file_of_the_other_kind() {
    let folder = tempfile::tempdir().unwrap();
    let (profile, notes) = (fs::read(VERSION_1).unwrap(), b"notes".to_vec());
    for (before, command) in [
        (&profile, &["report", VERSION_1][..]),
        (&profile, &["compare", VERSION_1, VERSION_1]),
        (&profile, &["export", VERSION_1]),
        (&notes, &["collect", VERSION_1]),
        (&notes, &["run", "--socket", "/dev/null/none", "true"]),
    ] {
        let path = folder.path().join("file");
        fs::write(&path, before).unwrap();
        let output = iolens(&command[..1]).arg("-o").arg(&path).args(&command[1..]).output();
        assert_fails(&output.unwrap(), &["left alone"]);
        assert!(fs::read(&path).unwrap() == *before, "{command:?}");
    }
}

#[test]
fn merging_files_loses_no_record_of_the_output() {
    let folder = tempfile::tempdir().unwrap();
    let other = folder.path().join("other.iolens");
    fs::copy(VERSION_1, &other).unwrap();
    rusqlite::Connection::open(&other).unwrap().execute("UPDATE records SET id = 'x'", []).unwrap();
    let merge = || {
        let mut collect = iolens(&["collect", "-o"]);
        collect.arg(&other).arg(VERSION_1);
        collect
    };

    assert_fails(&merge().output().unwrap(), &["records or detail that would be lost"]);
    assert!(merge().arg(&other).status().unwrap().success());
    let jobs = iolens(&["export", "--table", "jobs", "-o", "-"]).arg(&other).output().unwrap();
    assert_eq!(text(&jobs.stdout).lines().count(), 1 + 2);
}

#[test]
fn a_copy_that_lists_fewer_files_does_not_replace_the_output() {
    let folder = tempfile::tempdir().unwrap();
    let [full, shed] = ["full.iolens", "shed.iolens"].map(|name| folder.path().join(name));
    [&full, &shed].iter().for_each(|path| _ = fs::copy(VERSION_1, path).unwrap());
    let db = rusqlite::Connection::open(&shed).unwrap();
    db.execute("DELETE FROM files WHERE file > 3", []).unwrap();
    let replace = |old, new| iolens(&["collect", "-o"]).args([old, new]).output().unwrap();

    assert_fails(&replace(&full, &shed), &["would be lost"]);
    assert!(replace(&shed, &full).status.success());
}

#[test]
fn an_earlier_runs_files_are_exported_and_a_flag_that_cannot_apply_is_named() {
    let export = |flags: &[&str]| iolens(&["export", VERSION_1]).args(flags).output().unwrap();
    let rows = export(&["--table", "files", "--format", "json"]).stdout;
    let rows: Vec<Value> = serde_json::from_slice(&rows).unwrap();
    let journal = rows.iter().find(|it| it["path"] == "/mnt/ext4/journal").unwrap();
    assert_eq!([&journal["writes"], &journal["write_bytes"]], [300, 300 * 4096]);
    assert!(journal["sync_seconds"].is_null() && journal["size_bytes"].is_null());

    assert_fails(&export(&["--table", "files", "--op", "read"]), &["leave out --op"]);
    assert_fails(&export(&["--table", "ranks", "--mount", "/"]), &["leave out --mount"]);
}

#[test]
fn an_export_into_a_closed_pipe_ends_quietly() {
    for format in ["csv", "json", "parquet", "perfetto"] {
        let (_, closed) = std::io::pipe().unwrap();
        let output = iolens(&["export", VERSION_1, "-f", format]).stdout(closed).output().unwrap();
        assert_eq!((output.status.code(), text(&output.stderr)), (Some(0), ""), "{format}");
    }
}

#[test]
fn a_folder_of_partitions_takes_its_own_table_again_and_no_other() {
    let folder = tempfile::tempdir().unwrap();
    let export = |table| {
        let mut export = iolens(&["export", VERSION_1, "--all", "--table", table, "-o"]);
        export.arg(folder.path()).output().unwrap()
    };
    assert!(export("jobs").status.success() && export("jobs").status.success());
    assert_fails(&export("io"), &["holds the table jobs"]);
}

/// A spool of two jobs, of which the first ran on two nodes. Gives the file of its node `b`.
fn spool(top: &Path) -> std::path::PathBuf {
    let path = |job, node| top.join(format!("{job}/{node}.iolens"));
    for (job, node) in [("1", "a"), ("1", "b"), ("2", "a")] {
        let mut record = Record::of_job(job, node);
        record.second(&[(Op::Write, testing::calls(Op::Write, 1, 5, 1))]);
        fs::create_dir_all(top.join(job)).unwrap();
        let file = NewFile::create(&path(job, node), 0o600).unwrap();
        file.store.add(&record).and_then(|()| file.finish()).unwrap();
    }
    path("1", "b")
}

#[test]
fn a_spool_file_with_a_zeroed_page_is_named_and_costs_only_itself() {
    // The first is met while the spool is listed, and the second only as the record is read.
    for table in ["records", "points"] {
        let (top, out) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let path = spool(top.path());
        let query = "SELECT rootpage FROM sqlite_schema WHERE name = ?";
        let file = rusqlite::Connection::open(&path).unwrap();
        let page: u32 = file.query_row(query, [table], |row| row.get(0)).unwrap();
        let mut bytes = fs::read(&path).unwrap();
        bytes[(page as usize - 1) * 4096..][..4096].fill(0);
        fs::write(&path, bytes).unwrap();
        let run = |words: &[&str], status| {
            let mut command = iolens(words);
            let output = command.arg("--from").arg(top.path()).current_dir(&out).output().unwrap();
            let remarks = text(&output.stderr);
            assert!(
                output.status.code() == Some(status) && remarks.contains("1/b.iolens"),
                "{words:?}: {remarks}"
            );
            text(&output.stdout).to_owned()
        };

        run(&["export", "--all", "-o", "io"], 1);
        assert_eq!(fs::read_dir(out.path().join("io/date=2027-01-01/node=a")).unwrap().count(), 2);
        assert_eq!(run(&["export"], 1).lines().count(), 1 + 2);
        let report: Value = serde_json::from_str(&run(&["report", "1", "--json"], 0)).unwrap();
        let facts =
            [&report["complete"], &report["missing"][0]["node"], &report["total"]["write_bytes"]];
        assert_eq!(serde_json::json!(facts), serde_json::json!([false, "b", 5]));
        run(&["collect", "--job", "1", "-o", "job.iolens"], 1);
        let listing =
            iolens(&["jobs", "-o", "complete", "--from"]).arg(out.path()).output().unwrap();
        assert_eq!(text(&listing.stdout), "COMPLETE\nno\n");
    }
}
