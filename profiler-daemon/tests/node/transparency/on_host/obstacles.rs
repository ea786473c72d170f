//! What stands in the way of a profile does not stand in the way of the command.

use std::io::{Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::{UnixDatagram, UnixListener, UnixStream};
use std::time::{Duration, Instant};
use std::{fs, thread};

use nix::sys::signal::Signal;
use profiler_records::record::Record;
use serde_json::json;

use super::stage::{Place, Stage};
use crate::harness::{IOLENS, Run, command, wait_for};

const WARNING: &str = "runs without a profile";

/// The status, standard output and standard error.
fn outcome(place: &Place, run: &str, script: &str) -> (Option<i32>, String, String) {
    let mut process = place.shell(run, script).in_background();
    (process.wait().code(), process.stdout(), process.stderr())
}

#[test]
#[ignore = "needs root: cargo xtask test"]
fn without_a_daemon_or_past_a_limit_the_command_runs_with_a_warning() {
    let stage = Stage::new();
    let (run, nine_deep) = (stage.run(), vec![stage.run(); 9].join(" "));
    for (run, cause, files) in [
        (stage.run_without_daemon(), "cannot reach a daemon", &[][..]),
        (nine_deep, "nested 8 deep", &["run.iolens"]),
        (format!("prlimit --fsize=10240 {run}"), "larger than `ulimit -f`", &[]),
        (format!("prlimit --nproc=1 {run}"), "cannot make a process", &[]),
        (format!("prlimit --nofile=4 {run}"), "Too many open files", &[]),
    ] {
        let place = Place::new();

        let (code, stdout, stderr) = outcome(&place, &run, "exec $run echo ran");

        assert_eq!((code, &*stdout), (Some(0), "ran\n"), "{run}: {stderr}");
        assert!(stderr.matches(WARNING).count() == 1 && stderr.contains(cause), "{stderr}");
        assert_eq!(place.files(), files, "{run}");
    }
}

#[test]
#[ignore = "needs root: cargo xtask test"]
fn the_command_runs_once_whatever_runs_out() {
    let (stage, place) = (Stage::new(), Place::new());
    let limits = (5..14).map(|it| format!("nofile={it}"));
    let limits = limits.chain((2..5).map(|it| format!("nproc={it}")));
    let others = ["stack=1048576", "as=100000000", "data=8000000", "sigpending=0", "fsize=100"];
    for limit in limits.chain(others.map(String::from)) {
        let run = format!("prlimit --{limit} {}", stage.run());
        let (code, stdout, stderr) = outcome(&place, &run, "exec $run sh -c 'echo ran; exit 7'");
        assert_eq!((code, &*stdout), (Some(7), "ran\n"), "{limit}: {stderr}");
        assert!(stderr.lines().all(|line| line.starts_with("iolens: ")), "{limit}: {stderr}");
    }
}

#[test]
#[ignore = "needs root: cargo xtask test"]
fn a_profile_that_cannot_be_where_it_should_goes_to_the_temporary_folder() {
    let stage = Stage::new();
    for (script, status) in [("cd /; $run true", 0), ("mkdir a; $run -o a/b rmdir a", 1)] {
        let place = Place::new();

        let (code, _, stderr) = outcome(&place, &stage.run(), script);

        let files = place.files();
        assert_eq!((code, files.len()), (Some(status), 1), "{stderr}");
        assert!(stderr.contains(&format!("{} instead", files[0])), "{stderr}");
        assert_eq!(place.report(&files[0]).0["exit_status"], 0);
    }
}

#[test]
#[ignore = "needs root: cargo xtask test"]
fn a_stopped_daemon_costs_a_few_seconds_and_none_of_them_is_in_the_profile() {
    let (stage, place) = (Stage::new(), Place::new());
    let script = "mkfifo gate; exec $run sh -c 'echo ready; read x <gate'";
    let began = Instant::now();
    let mut earlier = place.shell(&stage.run(), script).in_background();
    earlier.wait_for("its start", |own| own.stdout().contains("ready").then_some(()));

    stage.daemon.process.signal(Signal::SIGSTOP);
    wait_for("the daemon to stop", || {
        let stat = fs::read_to_string(format!("/proc/{}/stat", stage.daemon.process.pid()));
        stat.map_err(|it| it.to_string()).and_then(|it| it.contains(") T ").then_some(()).ok_or(it))
    });
    let stopped = Instant::now();
    let mut later = place.shell(&stage.run(), "exec $run -o later echo ran").in_background();
    fs::write(place.folder.path().join("gate"), "\n").unwrap();

    assert_eq!(earlier.wait().code(), Some(0), "{}", earlier.stderr());
    let lasted = began.elapsed();
    assert_eq!((later.wait().code(), &*later.stdout()), (Some(0), "ran\n"));
    // Far above what it takes, for a busy machine's sake, and below the patience with a busy daemon.
    assert!(stopped.elapsed() < Duration::from_secs(20), "{:?}", stopped.elapsed());
    assert!(later.stderr().contains(WARNING), "{}", later.stderr());
    assert!(earlier.stderr().contains("lacks its end"), "{}", earlier.stderr());
    let report = place.report("run.iolens").0;
    let [start, end] = ["start_us", "end_us"].map(|it| report[it].as_u64().unwrap());
    let shown = Duration::from_micros(end - start);
    assert!(shown + Duration::from_secs(2) < lasted, "{shown:?} of {lasted:?}");
    assert_eq!(report["gaps"][0]["end_us"], end);
    stage.daemon.process.signal(Signal::SIGCONT);
}

/// Answers as a daemon would, up to the request that begins with `fatal`, whose connection it gives.
fn answer_until(listener: &UnixListener, fatal: &str) -> UnixStream {
    let mut record = Record::of_job("", "node");
    record.header.running = true;
    let body = json!({"id": "1", "record": record, "missed_processes": 0});
    loop {
        let (mut client, mut request) = (listener.accept().unwrap().0, [0; 1024]);
        if client.read(&mut request).is_ok() && request.starts_with(fatal.as_bytes()) {
            return client;
        }
        // The first client only looks whether anybody listens.
        let _ = write!(client, "HTTP/1.0 200 OK\r\n\r\n{body}");
    }
}

#[test]
#[ignore = "needs root: cargo xtask test"]
fn a_daemon_may_die_at_any_request_and_a_wait_for_one_that_hangs_can_be_interrupted() {
    for (fatal, hangs, code, output, remark) in [
        ("POST", false, Some(7), "ran\n", WARNING),
        ("GET /api/v1/runs", false, Some(7), "ran\n", WARNING),
        ("DELETE", false, Some(7), "ran\n", "lacks its end"),
        ("POST", true, None, "", ""),
        ("DELETE", true, Some(7), "ran\n", "interrupted"),
    ] {
        let place = Place::new();
        let socket = place.folder.path().join("socket");
        let listener = UnixListener::bind(&socket).unwrap();
        let script = "exec env --default-signal $0 run --socket socket sh -c 'echo ran; exit 7'";
        let mut shell = command("sh", &["-c", script, IOLENS]);
        let mut process = shell.current_dir(&place.folder).in_background();

        let unanswered = answer_until(&listener, fatal);
        if hangs {
            let pulses = thread::spawn(move || answer_until(&listener, "END"));
            process.signal(Signal::SIGINT);
            process.wait();
            UnixStream::connect(&socket).unwrap().write_all(b"END").unwrap();
            pulses.join().unwrap();
        }
        drop(unanswered);

        let (status, stderr) = (process.wait(), process.stderr());
        assert_eq!((status.code(), &*process.stdout()), (code, output), "{fatal}: {stderr}");
        assert!(stderr.contains(remark), "{fatal}: {stderr}");
        if fatal == "DELETE" {
            let is_written = || process.stderr().contains("wrote the profile");
            wait_for("the profile", || is_written().then_some(()).ok_or_else(|| process.stderr()));
            assert_eq!(place.report("run.iolens").0["exit_status"], 7);
        }
    }
}

#[test]
#[ignore = "needs root: cargo xtask test"]
fn ranks_write_their_summaries_whole_and_only_one_that_used_srun_warns() {
    let (stage, place) = (Stage::new(), Place::new());
    let script = r#"
        cp /bin/true srun; echo ./srun >launch
        for rank in 0 1 2; do $run -o $rank true & done
        $run -o 3 sh launch; wait
    "#;
    // It keeps each write apart.
    let (reader, writer) = UnixDatagram::pair().unwrap();
    let mut shell = place.shell(&stage.run(), script);

    let status = shell.env("SLURM_JOB_ID", "1").stderr(OwnedFd::from(writer)).status().unwrap();

    reader.set_nonblocking(true).unwrap();
    let mut bytes = [0; 4096];
    let writes = Vec::from_iter(std::iter::from_fn(|| {
        reader
            .recv(&mut bytes)
            .ok()
            .map(|length| String::from_utf8(bytes[..length].into()).unwrap())
    }));
    assert_eq!((status.code(), writes.len()), (Some(0), 4), "{writes:?}");
    for text in writes {
        assert!(text.contains(" elapsed, ") && text.ends_with("`\n"), "{text}");
        assert_eq!(text.contains("belong to the job"), text.contains("report 3`"), "{text}");
    }
}
