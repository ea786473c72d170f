//! A kernel that preempts its own code, with a real-time task on each CPU that makes it do so all the time.

mod on_preempting {
    use std::fs::{self, File};
    use std::io::{Read, Write};
    use std::os::fd::AsRawFd;
    use std::os::unix::fs::FileExt;
    use std::thread;
    use std::time::Duration;

    use nix::sched::{CpuSet, sched_setaffinity};
    use nix::unistd::Pid;

    use crate::harness::{
        Cases, Cgroup, Child, DaemonOptions, Filesystem, IOLENS, Report, call, only_hooks, scratch,
        wait_for,
    };

    const TASKS: usize = 10;

    /// Each makes three calls. The variable asks for a longer trial.
    fn rounds() -> u64 {
        std::env::var("IOLENS_ROUNDS").map_or(1000, |it| it.parse().unwrap())
    }

    fn disturbers() -> [Child; 2] {
        [0, 1].map(|cpu| {
            Child::start(|| {
                let mut only = CpuSet::new();
                only.set(cpu).unwrap();
                sched_setaffinity(Pid::from_raw(0), &only).unwrap();
                call!(SYS_sched_setscheduler, 0, libc::SCHED_FIFO, [1].as_ptr());
                loop {
                    thread::sleep(Duration::from_micros(300));
                }
            })
        })
    }

    /// Task N writes N bytes at a time on a mount of its own, and reads a pipe between its calls.
    fn load(cases: &mut Cases) -> [Filesystem; TASKS] {
        let (mounts, rounds) = ([(); TASKS].map(|()| Filesystem::tmpfs()), rounds());
        let tasks = Vec::from_iter((1..).zip(&mounts).map(|(bytes, mount)| {
            let (case, path) = (cases.add(format!("task {bytes}")), mount.file(0));
            case.expect_moved(mount, "write", (rounds, rounds * bytes as u64));
            case.expect_moved(mount, "read", (rounds, rounds));
            case.expect_calls(mount, "seek", rounds);
            case.expect("ops_total", &[("op", "seek")], rounds);
            case.cgroup.start(|| {
                let file = File::options().read(true).write(true).open(path).unwrap();
                let (mut out, mut into) = std::io::pipe().unwrap();
                into.write_all(&[0; 60_000]).unwrap();
                crate::harness::pause();
                for round in 0..rounds {
                    file.write_all_at(&[1; TASKS][..bytes], 0).unwrap();
                    file.read_exact_at(&mut [0], 0).unwrap();
                    if round < 600 {
                        out.read_exact(&mut [0; 100]).unwrap();
                    }
                    call!(SYS_lseek, file.as_raw_fd(), 0, libc::SEEK_SET);
                }
            })
        }));
        tasks.iter().for_each(|task| crate::harness::wait_until_stopped(task.pid()));
        let _disturbers = disturbers();
        tasks.iter().for_each(Child::resume);
        tasks.into_iter().for_each(Child::succeeds);
        mounts
    }

    fn start(mode: &str) -> Cases {
        let config = only_hooks(&["read_write", "metadata"]);
        Cases::start_by(|options: DaemonOptions| {
            options.config(&config).flag("--attach", mode).start()
        })
    }

    fn mode_of_lookups(cases: &Cases) -> Vec<String> {
        Vec::from_iter(cases.daemon.metrics().with("hook", "complete_walk").values("mode"))
    }

    fn a_run_has_all_its_processes(cases: &mut Cases) {
        let (mount, folder) = (Filesystem::tmpfs(), scratch());
        let profile = folder.path().join("profile");
        let script = format!(
            "{IOLENS} run --socket {} -o {} -- sh -c 'for i in $(seq 10); do (for j in 1 2 3 4 5; do (echo >>$i); done) & done; wait'",
            cases.daemon.socket().display(),
            profile.display()
        );
        let disturbers = disturbers();
        cases.add("a run").cgroup.run(&mount, &script);
        drop(disturbers);
        let report = Report::from(cases.daemon.client(&["report"]).arg(profile));
        assert_eq!(report.moved("*", &mount, "write"), (50, 50));
    }

    /// Where the kernel cannot be switched, it has preempted from its start.
    fn switch(mode: &str) -> bool {
        fs::write("/sys/kernel/debug/sched/preempt", mode).is_ok()
    }

    fn fentry_misplaces_nothing_and_its_records_say_that_they_lack_calls() {
        let mut cases = start("fentry");
        let mounts = load(&mut cases);
        let jobs = cases.daemon.jobs(&["--kind", "cgroup"]);
        let metrics = wait_for("the loss to show", || {
            let metrics = cases.daemon.metrics();
            let is_settled = metrics.sum("iolens_oldest_pending_seconds") == 0.0;
            let is_declared = metrics.count("iolens_lost_total") > 0;
            (is_settled && is_declared).then_some(metrics).ok_or(String::new())
        });
        let own: Vec<&Cgroup> = cases.all().iter().map(|case| &case.cgroup).collect();
        for (cgroup, mount) in own.into_iter().zip(&mounts) {
            let own = metrics.of(cgroup);
            let seeks = own.with("op", "seek");
            assert_eq!(seeks.count("iolens_ops_total"), seeks.on(mount).count("iolens_ops_total"));
            assert!(seeks.count("iolens_ops_total") <= rounds());
        }
        for job in jobs {
            assert!(job["complete"] == false || job["reads"] == rounds(), "{job}");
        }
    }

    /// One test, since it switches the whole kernel.
    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn no_call_is_missed_or_misplaced_also_if_preemption_is_switched_on_later() {
        let was_off = switch("none");
        let mut cases = start("auto");
        if was_off {
            assert_eq!(mode_of_lookups(&cases), ["fentry"]);
            assert!(switch("full"));
        }
        wait_for("kprobe mode", || {
            (mode_of_lookups(&cases) == ["kprobe"]).then_some(()).ok_or(String::new())
        });
        let mounts = load(&mut cases);
        a_run_has_all_its_processes(&mut cases);
        cases.check();
        drop((cases, mounts));

        let mut cases = start("tracepoint");
        let mounts = load(&mut cases);
        cases.check();
        drop((cases, mounts));

        fentry_misplaces_nothing_and_its_records_say_that_they_lack_calls();
    }
}
