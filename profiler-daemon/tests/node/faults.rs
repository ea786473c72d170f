//! Under strain, totals stay exact, or fall short by just what `iolens_lost_total` says.

use std::fs::{self, File};
use std::io::{IoSlice, Read, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Barrier;
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering::SeqCst};
use std::thread;
use std::time::{Duration, Instant};

use nix::sched::{CpuSet, sched_getaffinity, sched_setaffinity};
use nix::sys::signal::Signal;
use nix::unistd::{Pid, gettid};

use crate::harness::{
    Cgroup, Daemon, DaemonOptions, Metrics, Mount, Run, in_guest, iolens, only_hooks, wait_for,
};

fn file_on(mount: &Path) -> File {
    File::create(mount.join("file")).unwrap()
}

fn write_byte(file: &File) {
    file.write_all_at(&[0], 0).unwrap();
}

fn mount_total(metrics: &Metrics, mount: &Path) -> u64 {
    metrics.on(mount).writes().count("iolens_mount_bytes_total")
}

fn sequence(daemon: &Daemon) -> u64 {
    daemon.json("/api/v1/mounts")["sequence"].as_u64().unwrap()
}

/// Runs `count` threads that are all alive at once. Each writes, blocks in a read of a pipe, and writes again.
fn crowd(mount: &Path, count: usize) {
    let (file, (pipe, writer), all_wrote) =
        (file_on(mount), std::io::pipe().unwrap(), Barrier::new(count + 1));
    // The C library reads files of `/proc` and `/sys` as threads come and go, but never by vector.
    let write = || assert_eq!((&file).write_vectored(&[IoSlice::new(&[0])]).unwrap(), 1);
    thread::scope(|scope| {
        for _ in 0..count {
            let work = || {
                write();
                all_wrote.wait();
                assert_eq!((&pipe).read(&mut [0]).unwrap(), 0);
                write();
            };
            thread::Builder::new().stack_size(64 << 10).spawn_scoped(scope, work).unwrap();
        }
        all_wrote.wait();
        drop(writer);
    });
}

#[test]
#[ignore = "needs root: cargo xtask test"]
fn threads_that_are_preempted_and_moved_between_cpus_are_counted_exactly() {
    let calls = if in_guest() { 3000 } else { 200_000 };
    let (cgroup, mount) = (Cgroup::new(), Mount::tmpfs());
    let daemon = DaemonOptions::watching(&cgroup).flag("--interval", "20ms").start();

    cgroup.does(|| {
        let allowed = sched_getaffinity(Pid::from_raw(0)).unwrap();
        let cpus: Vec<_> =
            (0..CpuSet::count()).filter(|&cpu| allowed.is_set(cpu).unwrap()).collect();
        let (file, tids) = (file_on(&mount), [const { AtomicI32::new(0) }; 6]);
        thread::scope(|scope| {
            let writers = tids.each_ref().map(|tid| {
                scope.spawn(|| {
                    tid.store(gettid().as_raw(), SeqCst);
                    (0..calls).for_each(|_| write_byte(&file));
                    tid.store(-1, SeqCst);
                    // Its id stays its own until the mover has stopped.
                    while tid.load(SeqCst) != 0 {
                        thread::sleep(Duration::from_millis(1));
                    }
                })
            });
            for turn in (0..).take_while(|_| tids.iter().any(|tid| tid.load(SeqCst) >= 0)) {
                let mut one = CpuSet::new();
                one.set(cpus[turn / tids.len() % cpus.len()]).unwrap();
                if let tid @ 1.. = tids[turn % tids.len()].load(SeqCst) {
                    sched_setaffinity(Pid::from_raw(tid), &one).unwrap();
                }
                thread::sleep(Duration::from_micros(200));
            }
            tids.iter().for_each(|tid| tid.store(0, SeqCst));
            drop(writers);
        });
    });

    daemon.settles_at((6 * calls, 6 * calls), |metrics| metrics.writes().calls_and_bytes());
}

mod on_guests {
    use super::*;

    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn colliding_thread_ids_and_steps_of_the_clock_cost_nothing() {
        const SLOTS: i32 = 8192;
        let (cgroup, mount) = (Cgroup::new(), Mount::tmpfs());
        let daemon = Daemon::watching(&cgroup);

        cgroup.does(|| {
            let file = file_on(&mount);
            write_byte(&file);
            let (own, collided) = (gettid().as_raw(), AtomicBool::new(false));
            // Another test may take the id first.
            while !collided.load(SeqCst) {
                let wanted = if own > 2 * SLOTS { own - SLOTS } else { own + SLOTS };
                fs::write("/proc/sys/kernel/ns_last_pid", (wanted - 1).to_string()).unwrap();
                thread::scope(|scope| {
                    scope.spawn(|| {
                        if gettid().as_raw() == wanted {
                            collided.store(true, SeqCst);
                            (0..1000).for_each(|_| write_byte(&file));
                        }
                    });
                });
            }
            write_byte(&file);
        });
        daemon.settles_at((1002, 1002), |metrics| metrics.writes().calls_and_bytes());

        // Waiting an hour for the next sample would outlast the harness's patience.
        for (step, total) in [("-1 hour", 1003), ("+1 hour", 1004)] {
            crate::harness::command("date", &["-s", step]).succeeds();
            cgroup.does(|| write_byte(&file_on(&mount)));
            let metrics =
                daemon.settles_at((total, total), |metrics| metrics.writes().calls_and_bytes());
            assert!(metrics.writes().sum("iolens_time_seconds_total") < 600.0);
        }
    }
}

mod on_host {
    use aya::maps::{HashMap, Map, MapData};
    use profiler_common::layout::{SLOTS, Thread};

    use super::*;

    /// That many times: makes a cgroup, writes a byte from it, and removes it.
    fn churn(parent: &Cgroup, mount: &Path, count: u64) {
        parent.does(|| {
            let file = file_on(mount);
            for number in 0..count {
                let own = parent.directory().join(format!("c{number}"));
                fs::create_dir(&own).unwrap();
                fs::write(own.join("cgroup.procs"), "0").unwrap();
                write_byte(&file);
                parent.join();
                fs::remove_dir(&own).unwrap();
            }
        });
    }

    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn a_daemon_stopped_for_a_minute_while_its_maps_and_ring_fill_loses_nothing() {
        const CGROUPS: u64 = 20_000;
        let (parent, mount) = (Cgroup::new(), Mount::tmpfs());
        let steady = parent.child("steady");
        let daemon = Daemon::watching(&parent);
        steady.does(|| write_byte(&file_on(&mount)));
        daemon.settles_at(1, |metrics| mount_total(metrics, &mount));

        daemon.process.signal(Signal::SIGSTOP);
        let stopped = Instant::now();
        // Each takes several cells, and a place in the ring buffer.
        churn(&parent, &mount, CGROUPS);
        thread::sleep(Duration::from_secs(60).saturating_sub(stopped.elapsed()));
        daemon.process.signal(Signal::SIGCONT);

        let metrics = daemon.settles_at(1 + CGROUPS, |metrics| mount_total(metrics, &mount));
        assert_eq!(metrics.writes().calls_and_bytes(), (1 + CGROUPS, 1 + CGROUPS));
        for stand_in in ["(overflow)", "(unknown)"] {
            assert!(
                metrics.with("cgroup", stand_in).writes().calls_and_bytes().0 > 0,
                "nothing filled up for {stand_in}"
            );
        }
        wait_for("the cells to be freed", || {
            match daemon.metrics().with("table", "cells").count("iolens_table_entries") {
                0 => Ok(()),
                cells => Err(format!("{cells} are in use")),
            }
        });
        steady.does(|| write_byte(&file_on(&mount)));
        daemon.settles_at((2, 2), |metrics| metrics.of(&steady).writes().calls_and_bytes());
    }

    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn ten_thousand_threads_are_counted_exactly_and_leave_no_entry() {
        let (cgroup, mount) = (Cgroup::new(), Mount::tmpfs());
        let daemon = Daemon::watching(&cgroup);

        cgroup.does(|| crowd(&mount, 10_000));

        let metrics =
            daemon.settles_at((20_000, 20_000), |metrics| metrics.writes().calls_and_bytes());
        assert_eq!(metrics.with("reason", "threads").count("iolens_lost_total"), 0);
        wait_for("the threads' entries to go", || {
            match daemon.metrics().with("table", "spilled_threads").count("iolens_table_entries") {
                ..100 => Ok(()),
                entries => Err(format!("{entries} are left")),
            }
        });
    }

    /// With ids that no thread can have. Real threads would need most of a machine's process ids.
    fn fill_table_of_threads(daemon: &Daemon) {
        let maps = crate::lifecycle::held(daemon.process.pid(), "map").into_iter();
        let mut maps = maps.map(|id| MapData::from_id(id as u32).unwrap());
        let map = maps.find(|it| it.info().unwrap().name() == b"SPILLED").unwrap();
        let mut table =
            HashMap::<_, u32, [u8; size_of::<Thread>()]>::try_from(Map::HashMap(map)).unwrap();
        let mut id = u32::MAX;
        while table.insert(id, [0; size_of::<Thread>()], 0).is_ok() {
            id -= 1;
        }
    }

    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn the_calls_of_threads_that_find_no_room_are_the_lost_ones() {
        let (cgroup, mount) = (Cgroup::new(), Mount::tmpfs());
        let daemon = DaemonOptions::watching(&cgroup).config(&only_hooks(&["vectored"])).start();
        fill_table_of_threads(&daemon);

        cgroup.does(|| crowd(&mount, 9000));

        let lost = |metrics: &Metrics| metrics.with("reason", "threads").count("iolens_lost_total");
        let metrics =
            daemon.settles_at(18_000, |metrics| mount_total(metrics, &mount) + lost(metrics));
        assert!(lost(&metrics) >= 9000 - u64::from(SLOTS));
    }

    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn series_that_drain_and_expire_beside_busy_writers_keep_the_total_exact() {
        let (parent, mount) = (Cgroup::new(), Mount::tmpfs());
        let (busy, brief) = (parent.child("busy"), parent.child("brief"));
        let daemon = DaemonOptions::watching(&parent)
            .config("[limits]\nkeep_finished = '1s'")
            .flag("--interval", "10ms")
            .start();

        let writers = [(); 2].map(|()| {
            busy.start(|| {
                let file = file_on(&mount);
                for _ in 0..300 {
                    (0..2000).for_each(|_| write_byte(&file));
                    thread::sleep(Duration::from_millis(15));
                }
            })
        });
        // Enough at once that cells are short, and so are freed as soon as they are idle.
        (0..2).for_each(|_| churn(&brief, &mount, 5000));
        writers.into_iter().for_each(|writer| writer.succeeds());

        let metrics = daemon.settles_at(1_210_000, |metrics| mount_total(metrics, &mount));
        assert_eq!(metrics.of(&busy).writes().calls_and_bytes(), (1_200_000, 1_200_000));
    }

    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn after_kill_9_nothing_stays_and_only_one_daemon_can_follow() {
        let (cgroup, mount) = (Cgroup::new(), Mount::tmpfs());
        let mut killed =
            DaemonOptions::watching(&cgroup).config(&only_hooks(&["read_write"])).start();
        let programs = crate::lifecycle::held(killed.process.pid(), "prog");
        let socket = killed
            .client(&[])
            .get_envs()
            .find_map(|(_, value)| value)
            .unwrap()
            .to_str()
            .unwrap()
            .to_owned();

        killed.process.signal(Signal::SIGKILL);
        killed.process.wait();

        assert!(!programs.is_empty() && Path::new(&socket).exists());
        wait_for("the programs to go", || {
            match programs.iter().find(|id| crate::lifecycle::is_loaded("prog", **id)) {
                Some(id) => Err(format!("{id} is loaded")),
                None => Ok(()),
            }
        });
        let next = DaemonOptions::watching(&cgroup).flag("--socket", &socket).start();
        let second = DaemonOptions::watching(&cgroup).flag("--socket", &socket);
        let (_, refusal) = iolens(&["daemon"]).args(second.flags()).fails();
        assert!(refusal.contains(&socket) && refusal.contains("another"), "{refusal}");
        cgroup.does(|| write_byte(&file_on(&mount)));
        next.settles_at((1, 1), |metrics| metrics.writes().calls_and_bytes());
    }

    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn two_hundred_scrapers_under_a_memory_cap_make_it_skip_no_sample() {
        let (parent, mount) = (Cgroup::new(), Mount::tmpfs());
        let daemon = DaemonOptions::watching(&parent)
            .config(&only_hooks(&["read_write"]))
            .flag("--interval", "1s")
            .start();
        churn(&parent, &mount, 100);
        daemon.settles_at(100, |metrics| mount_total(metrics, &mount));
        crate::harness::command(
            "prlimit",
            &["--data=134217728", "--pid", &daemon.process.pid().to_string()],
        )
        .succeeds();

        let (start, first) = (Instant::now(), sequence(&daemon));
        thread::scope(|scope| {
            for _ in 0..200 {
                scope.spawn(|| {
                    (0..5)
                        .for_each(|_| assert!(daemon.get("/metrics").contains("iolens_build_info")))
                });
            }
        });
        let ticks = start.elapsed().as_secs();

        // A sample that was late by an interval or more would be missing from the sequence.
        assert!(sequence(&daemon) + 1 >= first + ticks);
    }
}
