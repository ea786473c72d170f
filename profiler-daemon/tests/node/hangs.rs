//! Calls that do not return, on a FUSE mount whose server is stopped.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::thread;
use std::time::Instant;

use nix::sys::signal::{Signal, kill};

use crate::harness::{
    Cgroup, Child, Daemon, DaemonOptions, Filesystem, Metrics, only_hooks, pause, threads,
    wait_for, wait_until_stopped,
};

const PENDING: &str = "iolens_oldest_pending_seconds";
const CROWD: u64 = 300;
/// The daemon's pools let idle threads go and start them again.
const POOLED_THREADS: usize = 3;

/// Opens the file now. Once resumed, reads a byte of it in each of `count` threads.
fn readers(cgroup: &Cgroup, path: &Path, count: u64) -> Child {
    let child = cgroup.start(|| {
        let file = File::open(path).unwrap();
        pause();
        thread::scope(|scope| {
            for _ in 0..count {
                let small = thread::Builder::new().stack_size(64 << 10);
                small.spawn_scoped(scope, || file.read_exact_at(&mut [0], 0).unwrap()).unwrap();
            }
        });
    });
    wait_until_stopped(child.pid());
    child
}

fn wait_until_reading(child: &Child, count: u64) {
    let number = format!("{} ", libc::SYS_pread64);
    wait_for("the threads to block", || {
        let calls = threads(child.pid(), "syscall");
        let blocked = calls.iter().filter(|call| call.starts_with(&number)).count() as u64;
        if blocked == count { Ok(()) } else { Err(format!("{blocked} have")) }
    });
}

#[track_caller]
fn rises_past(daemon: &Daemon, seconds: f64, age: impl Fn(&Metrics) -> f64) -> f64 {
    wait_for(&format!("an age over {seconds} s"), || match age(&daemon.metrics()) {
        seen if seen > seconds => Ok(seen),
        seen => Err(format!("it is {seen}")),
    })
}

#[test]
#[ignore = "needs root: cargo xtask test"]
fn a_stuck_call_shows_its_age_until_it_returns_or_its_task_dies() {
    let (fuse, healthy, parent) = (Filesystem::fuse(), Filesystem::tmpfs(), Cgroup::new());
    let [crowd, doomed, seeker, bystander] =
        ["crowd", "doomed", "seeker", "bystander"].map(|name| parent.child(name));
    let daemon =
        DaemonOptions::watching(&parent).config(&only_hooks(&["read_write", "metadata"])).start();
    let age = |metrics: &Metrics, cgroup| metrics.of(cgroup).on(&fuse).reads().sum(PENDING);
    let many = readers(&crowd, &fuse.cold_file(4096), CROWD);
    let one = readers(&doomed, &fuse.cold_file(4096), 1);

    // Declared after the readers, which cannot close their files while it lasts.
    let hang = fuse.hang();
    let start = Instant::now();
    let lookup = seeker.start(|| assert!(fs::metadata(fuse.join("missing")).is_err()));
    for (child, count) in [(&many, CROWD), (&one, 1)] {
        child.resume();
        wait_until_reading(child, count);
    }
    let first = rises_past(&daemon, 1.0, |metrics| age(metrics, &crowd));
    rises_past(&daemon, 1.0, |metrics| age(metrics, &doomed));
    // A lookup that has not ended may have no mount yet.
    rises_past(&daemon, 1.0, |metrics| metrics.of(&seeker).with("op", "stat").sum(PENDING));

    let daemon_threads = || threads(daemon.process.pid(), "comm").len();
    let before = daemon_threads();
    for _ in 0..100 {
        assert!(daemon.get("/metrics").contains(PENDING));
    }
    let after = daemon_threads();
    assert!(after <= before + POOLED_THREADS, "the daemon's {before} threads became {after}");
    let later = rises_past(&daemon, first + 0.5, |metrics| age(metrics, &crowd));
    assert!(later <= start.elapsed().as_secs_f64(), "{later} s is older than the call");

    let path = healthy.file(100);
    bystander.does(|| {
        let file = File::open(&path).unwrap();
        (0..500).for_each(|_| file.read_exact_at(&mut [0; 100], 0).unwrap());
    });
    let metrics = daemon.settles_at((500, 50_000), |metrics| {
        metrics.of(&bystander).on(&healthy).reads().calls_and_bytes()
    });
    assert_eq!(metrics.of(&bystander).sum(PENDING), 0.0);
    assert_eq!(metrics.of(&crowd).on(&fuse).reads().calls_and_bytes(), (0, 0));

    kill(one.pid(), Signal::SIGKILL).unwrap();
    let metrics = daemon.settles_at(0.0, |metrics| metrics.of(&doomed).sum(PENDING));
    assert!(age(&metrics, &crowd) >= later);

    drop(hang);
    many.succeeds();
    lookup.succeeds();
    let metrics = daemon.settles_at((0.0, (CROWD, CROWD)), |metrics| {
        (metrics.sum(PENDING), metrics.of(&crowd).on(&fuse).reads().calls_and_bytes())
    });
    assert_eq!(metrics.count("iolens_lost_total"), 0);
}

mod on_6_12 {
    use super::*;

    /// The kernel skips the fexit of a call that is under way when a program is attached to its function.
    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn an_end_that_another_tracer_cost_is_a_loss_also_if_the_thread_makes_no_more_calls() {
        let (fuse, cgroup) = (Filesystem::fuse(), Cgroup::new());
        let start =
            || DaemonOptions::watching(&cgroup).config(&only_hooks(&["read_write"])).start();
        let daemon = start();
        let stuck = readers(&cgroup, &fuse.cold_file(4096), 3);
        let hang = fuse.hang();
        stuck.resume();
        wait_until_reading(&stuck, 3);

        let _other = start();
        drop(hang);
        stuck.succeeds();

        daemon.settles_at(3, |metrics| {
            let lost = metrics.with("reason", "ends").count("iolens_lost_total");
            lost + metrics.on(&fuse).reads().calls_and_bytes().0
        });
    }
}
