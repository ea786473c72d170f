//! What nodes send, good and bad.

use std::{
    collections::BTreeSet,
    io::Write,
    process::{Command, Stdio},
    thread,
    time::Duration,
};

use flate2::{Compression, write::GzEncoder};
use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use profiler_records::counts::Op;
use profiler_site::protocol::INTAKE;

use super::{AS_NODE, Site, job, printed, user};
use crate::pki::TOKEN;

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut out = GzEncoder::new(Vec::new(), Compression::fast());
    out.write_all(bytes).unwrap();
    out.finish().unwrap()
}

#[test]
fn a_node_that_finds_the_intake_full_is_given_a_turn() {
    let site = Site::new("", &[]);
    let post = |more: &[&str]| site.curl(INTAKE, &[&AS_NODE, more, &["-i", "-d", "x"]].concat());
    let answer = thread::scope(|scope| {
        // Three of the largest records fill it, and the fourth is refused.
        let largest = || post(&["-H", "Content-Length: 16777216"]);
        let all = [(); 4].map(|()| scope.spawn(largest));
        let first = (0..6000).find_map(|_| {
            thread::sleep(Duration::from_millis(10));
            all.iter().position(|it| it.is_finished())
        });
        kill(Pid::from_raw(site.process.id() as i32), Signal::SIGKILL).unwrap();
        all.into_iter().nth(first.unwrap()).unwrap().join().unwrap()
    });
    // Its turn is the first, and other refusals say 1.
    assert!(answer.0 == 503 && answer.1.contains("retry-after: 0\r\n"), "{answer:?}");
}

#[test]
fn a_record_counts_once_by_its_fullest_copy_and_a_bad_or_huge_one_costs_only_itself() {
    let site = Site::new("", &[]);
    let mut early = job("1", user(), 5);
    let mut whole = early.clone();
    early.header.running = true;
    whole.use_file("/scratch/more", ("sh", None), &[(Op::Write, 1, 60, 1)]);
    let receipts = [&early, &whole, &whole, &early].map(|it| site.send(it).contains("true"));
    assert_eq!(receipts, [true, true, false, false]);

    let json = serde_json::to_string(&job("2", user(), 5)).unwrap();
    let mut stolen = whole.clone();
    (stolen.header.uid, stolen.header.end_us) = (Some(9), whole.header.end_us + 1);
    for (body, status, cause) in [
        (b"junk".to_vec(), 422, "not gzip"),
        (gzip(json.as_bytes())[..100].to_vec(), 422, "not gzip"),
        (gzip(b"{}"), 422, "not a record"),
        (gzip(json.replace(r#""mount":0"#, r#""mount":7"#).as_bytes()), 422, "does not list"),
        (
            gzip(json.replace(r#""posix":5"#, &format!(r#""posix":{}"#, u64::MAX)).as_bytes()),
            422,
            "out of range",
        ),
        (gzip(&serde_json::to_vec(&stolen).unwrap()), 422, "another user"),
        (gzip(&vec![b' '; 49 << 20]), 422, "over 48 MiB"),
        (vec![0; (16 << 20) + 1], 413, "at most 16777216 bytes"),
    ] {
        let (found, text) = site.post(&body, &AS_NODE);
        assert!(found == status && text.contains(cause), "{cause}: {found} {text}");
    }
    site.send(&job("3", user(), 700));
    let listed =
        printed(&mut site.client(&["jobs", "-nP", "--sort=jobid", "-o", "jobid,state,writebytes"]));
    assert_eq!(listed, "1|finished|65\n3|finished|700\n");

    let metrics = site.curl("/metrics", &["-H", &format!("Authorization: Bearer {TOKEN}")]).1;
    for sample in [
        r#""stored"} 3"#,
        r#""known"} 2"#,
        r#""refused"} 7"#,
        "iolens_site_jobs 2",
        "iolens_site_nodes 1",
    ] {
        assert!(metrics.contains(&format!("{sample}\n")), "{sample} in {metrics}");
    }
    let manual = include_str!("../../../../docs/server.md");
    let real =
        metrics.lines().filter_map(|it| it.strip_prefix("# TYPE iolens_site_")?.split(' ').next());
    let listed =
        manual.lines().filter_map(|it| it.strip_prefix("| `iolens_site_")?.split('`').next());
    assert_eq!(BTreeSet::from_iter(real), BTreeSet::from_iter(listed));
    let mut promtool =
        Command::new("promtool").args(["check", "metrics"]).stdin(Stdio::piped()).spawn().unwrap();
    promtool.stdin.take().unwrap().write_all(metrics.as_bytes()).unwrap();
    assert!(promtool.wait().unwrap().success());
}
