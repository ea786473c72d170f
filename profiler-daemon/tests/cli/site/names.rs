//! Every command gives the same from a spool and from the server that has imported it.

use std::{fs, path::Path, process::Command};

use profiler_records::{
    counts::Op,
    record::{Record, Submission},
    store::NewFile,
};
use serde_json::Value;

use super::{Site, job, printed};
use crate::support::{assert_fails, iolens, text};

/// An array of four with one outlier, a heterogeneous job on two nodes, and a job that syncs too often.
fn spool(top: &Path) {
    let named = |name: &str| Submission {
        job_name: name.into(),
        account: format!("{name}-lab"),
        attempt: Some(1),
        ..Submission::default()
    };
    let task = |(task, id): (u32, &str)| {
        let mut record = job(id, 7, if task == 2 { 90 << 20 } else { 1000 + u64::from(task) });
        record.header.submission =
            Submission { array_job_id: "10".into(), array_task_id: Some(task), ..named("train") };
        record.workloads[1].image = "/sw/climate.sif".into();
        record
    };
    let component = |(offset, id): (u32, &str)| {
        let mut record = job(id, 7, 20 + u64::from(offset));
        record.header.node.name = format!("n{offset}");
        record.header.submission =
            Submission { het_job_id: "20".into(), het_job_offset: Some(offset), ..named("couple") };
        record
    };
    let mut slow = job("30", 8, 3);
    slow.in_step("1", |it| {
        it.use_file(
            "/scratch/db",
            ("sqlite3", None),
            &[(Op::Write, 500, 100, 1000), (Op::Fsync, 500, 0, 1_900_000)],
        )
    });
    slow.header.submission = Submission { partition: "debug".into(), ..named("load") };
    let all =
        (1..).zip(["11", "12", "13", "10"]).map(task).chain((0..).zip(["20", "21"]).map(component));
    for (at, mut record) in (0..).zip(all.chain([slow])) {
        profiler_records::profile::clock::correct(&mut record, -at);
        save(top, &record);
    }
}

fn save(top: &Path, record: &Record) {
    let folder = top.join(&record.header.name);
    fs::create_dir_all(&folder).unwrap();
    let file = NewFile::create(&folder.join("node.iolens"), 0o600).unwrap();
    file.store.add(record).unwrap();
    file.finish().unwrap();
}

#[test]
fn jobs_are_found_by_their_names_in_a_spool_and_at_the_server_alike() {
    let folder = tempfile::tempdir().unwrap();
    let top = folder.path().join("spool");
    spool(&top);
    let site = Site::new("", &["--import", top.to_str().unwrap()]);
    let both = |words: &[&str]| -> [Command; 2] {
        let mut spooled = iolens(words);
        spooled.arg("--from").arg(&top);
        [spooled, site.client(words)]
    };
    let same = |words: &[&str]| {
        let [spooled, served] = both(words).map(|mut it| printed(&mut it));
        assert_eq!(spooled, served, "{words:?}");
        served
    };
    while printed(&mut site.client(&["jobs", "--json"])).matches("\"verdict\"").count() < 7 {}

    for (flags, ids) in [
        (&["-j", "10"][..], "10_1 10_2 10_3 10_4"),
        (&["-j", "10_4, 20+1"], "10_4 20+1"),
        (&["-j", "10_[1-2] 13"], "10_1 10_2 10_3"),
        (&["-j", "30.1"], "30.1"),
        (&["--name", "Couple"], "20+0 20+1"),
        (&["-A", "load-lab,none", "-r", "DEBUG"], "30"),
        (&["--image", "climate", "--sort=-written"], "10_2 10_4 10_3 10_1"),
        (&["--finding", "Frequent-Fsync"], "30"),
        (&["-u", "8", "-s", "finished", "-E", "2027-1-2"], "30"),
        (&["-S", "01/03/27"], ""),
    ] {
        let listed = same(&[&["jobs", "-nP", "-o", "jobid"], flags].concat());
        assert_eq!(Vec::from_iter(listed.lines()).join(" "), ids, "{flags:?}");
    }
    same(&["jobs", "-o", "all"]);
    for (name, bytes) in [
        ("10", 3008 + (90 << 20)),
        ("10_4", 1004),
        ("20", 41),
        ("20+1", 21),
        ("30.0", 3),
        ("couple", 41),
    ] {
        let report: Value = serde_json::from_str(&same(&["report", name, "--json"])).unwrap();
        assert_eq!(report["total"]["write_bytes"], bytes, "{name}");
        for (at, mut collect) in both(&["collect", "-j", name]).into_iter().enumerate() {
            let file = folder.path().join(format!("{name}-{at}.iolens"));
            printed(collect.arg("-o").arg(&file));
            let collected: Value =
                serde_json::from_str(&printed(iolens(&["report", "--json"]).arg(file))).unwrap();
            assert_eq!(collected, report, "{name}");
        }
    }
    assert!(same(&["report", "10", "--brief"]).contains("Unlike the others: 10_2."));
    assert!(same(&["compare", "10_1", "30.1"]).contains("30.1"));
    assert_eq!(same(&["export", "10", "--mount", "/scratch/"]).lines().count(), 5);
    for (words, cause) in [
        (&["export", "10", "--mount", "/scrtch"][..], "the mounts are /scratch"),
        (&["report", "30.7"], "has no step 7; it has 0, 1"),
        (&["report", "10_9"], "is called 10_9"),
        (&["jobs", "-S", "noon", "-E", "0:30"], "is after the end"),
    ] {
        both(words).iter_mut().for_each(|it| assert_fails(&it.output().unwrap(), &[cause]));
    }

    // With a server running it only imports, and what is there counts once.
    let mut import = iolens(&["serve", "--import", top.to_str().unwrap(), "--config"]);
    let output = import.arg(site.pki.path("config")).output().unwrap();
    assert!(
        output.status.success()
            && text(&output.stderr).contains("imported 0 records; 7 were there"),
        "{output:?}"
    );
}
