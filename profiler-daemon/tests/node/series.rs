//! The life of a series, and the caps on their number.

use std::fs;
use std::ops::Range;
use std::path::Path;

use nix::sched::{CloneFlags, unshare};

use crate::harness::{
    Cgroup, Child, Daemon, DaemonOptions, Metrics, Mount, Run, become_user, command, only_hooks,
    wait_for,
};

const QUICK_EXPIRY: &str = "[limits]\nkeep_finished = '1s'\n";

fn write(folder: &Path, bytes: usize) {
    fs::write(folder.join(format!("file{}", nix::unistd::getuid())), vec![0; bytes]).unwrap();
}

/// For each number: makes a cgroup, writes a byte from it as the user, and removes it. It waits
/// for the daemon now and then, which is not optimised and could be starved until its ring is full.
fn churn(daemon: &Daemon, parent: &Cgroup, mount: &Path, numbers: Range<u32>, uid: u32) {
    const AT_ONCE: u32 = 125;
    for first in numbers.clone().step_by(AT_ONCE as usize) {
        start_churn(parent, mount, first..numbers.end.min(first + AT_ONCE), uid, || ()).succeeds();
        daemon.samples_again(1);
    }
}

/// The same without a pause, after `prepare` has run as root.
fn start_churn(
    parent: &Cgroup,
    mount: &Path,
    numbers: Range<u32>,
    uid: u32,
    prepare: fn(),
) -> Child {
    let top = parent.directory();
    let delegated = [top, &top.join("cgroup.procs")]
        .map(|path| std::os::unix::fs::chown(path, Some(uid), None));
    assert!(delegated.iter().all(Result::is_ok));
    parent.start(|| {
        prepare();
        become_user(uid);
        for own in numbers.map(|number| top.join(format!("c{number}"))) {
            fs::create_dir(&own).unwrap();
            fs::write(own.join("cgroup.procs"), "0").unwrap();
            write(mount, 1);
            parent.join();
            fs::remove_dir(&own).unwrap();
        }
    })
}

fn entries(metrics: &Metrics, table: &str) -> u64 {
    metrics.with("table", table).count("iolens_table_entries")
}

fn mount_total(metrics: &Metrics, mount: &Path) -> u64 {
    metrics.on(mount).writes().count("iolens_mount_bytes_total")
}

#[track_caller]
fn wait_until(daemon: &Daemon, what: &str, holds: impl Fn(&Metrics) -> bool) -> Metrics {
    wait_for(what, || {
        let metrics = Metrics::parse(&daemon.get("/metrics?detail=counters"));
        let tables = metrics
            .values("table")
            .into_iter()
            .map(|table| format!("{table} {} ", entries(&metrics, &table)));
        if holds(&metrics) { Ok(metrics) } else { Err(tables.collect()) }
    })
}

#[test]
#[ignore = "needs root: cargo xtask test"]
fn ranks_in_their_own_cgroups_and_namespaces_make_one_series_per_mount() {
    const RANKS: u64 = 256;
    let top = Cgroup::new();
    let scope = top.child("slurmstepd.scope");
    let job = scope.child("job_7");
    let step = job.child("step_0");
    let user = step.child("user");
    let tasks: Vec<_> = (0..RANKS).map(|rank| user.child(&format!("task_{rank}"))).collect();
    let mounts = [(); 6].map(|()| Mount::tmpfs());
    let daemon = Daemon::watching(&top);

    let rank = |task: &Cgroup| {
        task.start(|| {
            unshare(CloneFlags::CLONE_NEWNS).unwrap();
            become_user(2001);
            (1..).zip(&mounts).for_each(|(bytes, mount)| write(mount, bytes));
        })
    };
    tasks.iter().map(rank).collect::<Vec<_>>().into_iter().for_each(Child::succeeds);

    let metrics =
        daemon.settles_at([1, 2, 3, 4, 5, 6].map(|bytes| (RANKS, RANKS * bytes)), |metrics| {
            mounts.each_ref().map(|mount| {
                metrics.of(&step).with("job_id", "7").on(mount).writes().calls_and_bytes()
            })
        });
    assert_eq!(metrics.writes().values("cgroup"), [step.path.clone()].into());
    assert_eq!(metrics.writes().values("mount").len(), 6);
    assert!(!metrics.values("cgroup").contains("(overflow)"));
}

#[test]
#[ignore = "needs root: cargo xtask test"]
fn a_cgroup_that_is_made_again_continues_its_series() {
    let (parent, mount) = (Cgroup::new(), Mount::tmpfs());
    let daemon = Daemon::watching(&parent);

    for bytes in [1, 20] {
        parent.child("again").does(|| write(&mount, bytes));
    }

    let metrics = daemon.settles_at((2, 21), |metrics| metrics.writes().calls_and_bytes());
    assert_eq!(metrics.writes().values("cgroup"), [format!("{}/again", parent.path)].into());
}

mod on_host {
    use super::*;

    fn anonymous_memory_kib(daemon: &Daemon) -> u64 {
        let status = fs::read_to_string(format!("/proc/{}/status", daemon.process.pid())).unwrap();
        let line = status.lines().find_map(|line| line.strip_prefix("RssAnon:")).unwrap();
        line.trim_end_matches("kB").trim().parse().unwrap()
    }

    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn five_thousand_brief_cgroups_are_counted_exactly_and_leave_nothing() {
        let (parent, mount) = (Cgroup::new(), Mount::tmpfs());
        let daemon = DaemonOptions::watching(&parent).config(QUICK_EXPIRY).start();
        let mut memory = Vec::new();

        for round in 1..=3 {
            churn(&daemon, &parent, &mount, round * 5000..(round + 1) * 5000, 0);
            let metrics = wait_until(&daemon, "the mount's total", |metrics| {
                mount_total(metrics, &mount) == u64::from(round) * 5000
            });
            assert!(entries(&metrics, "series") <= 2000);
            let named =
                |cgroup: &String| cgroup.starts_with(&parent.path) || cgroup == "(overflow)";
            assert_eq!(
                metrics.writes().values("cgroup").iter().find(|cgroup| !named(cgroup)),
                None
            );

            let metrics = wait_until(&daemon, "all to expire", |metrics| {
                ["cells", "origin_names", "mount_names"]
                    .iter()
                    .all(|table| entries(metrics, table) == 0)
                    && metrics
                        .values("cgroup")
                        .iter()
                        .all(|cgroup| !cgroup.starts_with(&format!("{}/", parent.path)))
            });
            assert_eq!(mount_total(&metrics, &mount), u64::from(round) * 5000);
            // Memory is handed back at the next sweep. 5,000 leaked names would be some MiB.
            let most = memory.first().map_or(u64::MAX, |first| first + 2048);
            let sequence = || daemon.json("/api/v1/mounts")["sequence"].as_u64().unwrap();
            let swept = sequence() + 20;
            memory.push(wait_for("memory to be as after the first round", || {
                match anonymous_memory_kib(&daemon) {
                    now if now <= most && sequence() >= swept => Ok(now),
                    now => Err(format!("{now} KiB, after {memory:?}")),
                }
            }));
        }
        println!("KiB of anonymous memory after each round: {memory:?}");
    }

    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn an_idle_job_outlives_more_series_than_fit_and_never_falls() {
        let (parent, mount) = (Cgroup::new(), Mount::tmpfs());
        let (idle, busy) = (parent.child("idle"), parent.child("busy"));
        let daemon =
            DaemonOptions::watching(&parent).config(&format!("{QUICK_EXPIRY}series = 8")).start();
        idle.does(|| write(&mount, 1000));
        daemon.settles_at((1, 1000), |metrics| metrics.of(&idle).writes().calls_and_bytes());

        churn(&daemon, &busy, &mount, 0..100, 0);
        wait_until(&daemon, "the overflow", |metrics| {
            metrics.values("cgroup").contains("(overflow)")
        });
        let metrics = wait_until(&daemon, "the kernel to forget the job", |metrics| {
            entries(metrics, "origin_names") == 0
        });
        assert_eq!(metrics.of(&idle).writes().calls_and_bytes(), (1, 1000));
        idle.does(|| write(&mount, 200));

        let metrics =
            daemon.settles_at((2, 1200), |metrics| metrics.of(&idle).writes().calls_and_bytes());
        assert_eq!(mount_total(&metrics, &mount), 1300);
    }

    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn one_users_thousands_of_cgroups_do_not_crowd_out_another() {
        let (parent, mount) = (Cgroup::new(), Mount::tmpfs());
        let (greedy, modest) = (parent.child("greedy"), parent.child("modest"));
        let daemon = Daemon::watching(&parent);

        churn(&daemon, &greedy, &mount, 0..3000, 2001);
        wait_until(&daemon, "the mount's total", |metrics| mount_total(metrics, &mount) == 3000);
        churn(&daemon, &modest, &mount, 0..50, 2002);

        let metrics = wait_until(&daemon, "the mount's total", |metrics| {
            mount_total(metrics, &mount) == 3050
        });
        let under = |top: &Cgroup| {
            metrics
                .writes()
                .values("cgroup")
                .iter()
                .filter(|path| path.starts_with(&top.path))
                .count() as u64
        };
        assert_eq!(under(&modest), 50);
        assert!(under(&greedy) <= 1000);
        assert_eq!(
            daemon.jobs(&["--kind", "cgroup"]).iter().filter(|it| it["write_bytes"] == 1).count(),
            3050
        );
        assert_eq!(
            metrics.with("cgroup", "(overflow)").writes().calls_and_bytes().1,
            3000 - under(&greedy)
        );
    }

    /// As under Slurm's `namespace/linux`.
    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn a_user_in_a_namespace_that_root_made_keeps_to_their_share() {
        let (parent, mount) = (Cgroup::new(), Mount::tmpfs());
        let greedy = parent.child("greedy");
        let daemon = DaemonOptions::watching(&parent).config("[limits]\nseries = 100").start();

        let child = start_churn(&greedy, &mount, 0..200, 2001, || {
            nix::sched::unshare(nix::sched::CloneFlags::CLONE_NEWUSER).unwrap();
            crate::harness::pause();
        });
        crate::harness::wait_until_stopped(child.pid());
        for map in ["uid_map", "gid_map"] {
            fs::write(format!("/proc/{}/{map}", child.pid()), "0 0 4294967295").unwrap();
        }
        nix::sys::signal::kill(child.pid(), nix::sys::signal::SIGCONT).unwrap();
        child.succeeds();

        let metrics = wait_until(&daemon, "the mount's total", |it| mount_total(it, &mount) == 200);
        let named = metrics.on(&mount).writes().values("cgroup");
        let named = named.iter().filter(|path| path.starts_with(&greedy.path)).count();
        assert!((40..=50).contains(&named), "one user holds {named} of 100 series");
    }

    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn a_containers_own_mount_keeps_its_totals_while_its_workload_overflows() {
        let (parent, mount) = (Cgroup::new(), Mount::tmpfs());
        let config = only_hooks(&["read_write"]) + QUICK_EXPIRY + "series = 1";
        let daemon = DaemonOptions::watching(&parent).config(&config).start();
        let [first, second] = ["first", "second"].map(|name| parent.child(name));
        first.does(|| write(&mount, 1));
        daemon.settles_at(1, |metrics| mount_total(metrics, &mount));

        second.does(|| {
            unshare(CloneFlags::CLONE_NEWNS).unwrap();
            command("mount", &["--make-rprivate", "/"]).succeeds();
            command("mount", &["-t", "tmpfs", "tmpfs"]).arg(&*mount).succeeds();
            write(&mount, 30);
            std::thread::sleep(std::time::Duration::from_secs(4));
            write(&mount, 400);
        });

        let private = format!("container:{}", mount.display());
        daemon.settles_at(430, |metrics| mount_total(metrics, Path::new(&private)));
    }

    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn a_mount_and_its_series_leave_after_it_is_unmounted() {
        let (cgroup, staying, leaving) = (Cgroup::new(), Mount::tmpfs(), Mount::tmpfs());
        let daemon = DaemonOptions::watching(&cgroup).config(QUICK_EXPIRY).start();
        cgroup.does(|| [&staying, &leaving].iter().for_each(|mount| write(mount, 5)));
        daemon.settles_at((2, 10), |metrics| metrics.writes().calls_and_bytes());

        let point = leaving.to_str().unwrap().to_owned();
        drop(leaving);

        let metrics = wait_until(&daemon, "the mount to leave", |metrics| {
            !metrics.values("mount").contains(&point)
        });
        assert_eq!(metrics.on(&staying).writes().calls_and_bytes(), (1, 5));
    }
}

mod on_v1 {
    use super::*;

    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn two_tasks_in_different_v1_cgroups_and_one_v2_cgroup_are_two_workloads() {
        let (parent, mount) = (Cgroup::new(), Mount::tmpfs());
        let children = [parent.child("one"), parent.child("two")];
        let daemon = Daemon::watching(&parent);

        (1..).zip(&children).for_each(|(bytes, child)| child.does(|| write(&mount, bytes)));

        daemon.settles_at([(1, 1), (1, 2)], |metrics| {
            children.each_ref().map(|child| metrics.of(child).writes().calls_and_bytes())
        });
    }
}
