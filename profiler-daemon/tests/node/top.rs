//! `iolens top` in a real terminal, over a real daemon and real I/O.

mod on_host {
    use nix::sys::signal::{Signal, kill};

    use crate::harness::{
        Background, Cgroup, Daemon, DaemonOptions, Filesystem, IOLENS, Job, Mount, Run, Tmux,
        as_user, command, public_iolens, scratch,
    };

    const TOP: &str = "\"$IOLENS\" top --duration 300ms";
    const LIVE: &str = "q quit";

    fn terminal(daemon: &Daemon) -> Tmux {
        Tmux::new(160, 40, daemon.client(&[]).env("IOLENS", IOLENS))
    }

    /// Runs `step` every 50 ms until it is dropped.
    fn repeat(cgroup: &Cgroup, mount: &Mount, step: &str) -> Background {
        cgroup.shell(mount, &format!("while :; do {step}; sleep 0.05; done")).in_background()
    }

    /// The workloads' rows.
    fn rows(screen: &str) -> Vec<&str> {
        let below = screen.lines().skip_while(|line| !line.starts_with("WORKLOAD")).skip(1);
        below.take_while(|line| !line.is_empty()).collect()
    }

    #[track_caller]
    fn lists(tmux: &Tmux, names: &[&str]) -> String {
        tmux.shows(&format!("rows of {names:?}"), |screen| {
            let rows = rows(screen);
            rows.len() == names.len() && rows.iter().zip(names).all(|(row, it)| row.contains(it))
        })
    }

    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn rows_are_sorted_filtered_and_opened() {
        let (parent, mount) = (Cgroup::new(), Mount::tmpfs());
        let [big, small, once] = ["big", "small", "once"].map(|name| parent.child(name));
        let daemon = Daemon::watching(&parent);
        let tmux = terminal(&daemon);
        tmux.press(&[&format!("{TOP} --filter {}", mount.display()), "Enter"]);
        tmux.shows_all(&["Nothing matches the filter"]);

        once.run(&mount, "exec dd if=/dev/zero of=once bs=3000 count=70 status=none");
        let _big = repeat(&big, &mount, "dd if=/dev/zero of=big bs=1M count=1 status=none");
        let _small = repeat(&small, &mount, "dd if=/dev/zero of=small bs=1 count=200 status=none");
        lists(&tmux, &["/big", "/small", "/once"]);
        tmux.press(&["Right", "Right", "Right"]);
        tmux.shows_all(&["by ops"]);
        lists(&tmux, &["/small", "/big", "/once"]);
        tmux.press(&["r"]);
        lists(&tmux, &["/once", "/big", "/small"]);

        tmux.press(&["/", " ONCE", "Enter"]);
        lists(&tmux, &["/once"]);
        tmux.press(&["Enter"]);
        let screen = tmux.shows_all(&[&once.path, "write  70 calls, 0 failed, 205 KiB"]);
        assert!(screen.contains("2.00 KiB to 4.00 KiB      70  ■"), "{screen}");
        tmux.press(&["t"]);
        tmux.shows_all(&["No finished calls"]);
        tmux.press(&["Escape"]);
        lists(&tmux, &["/once"]);
        tmux.press(&["Escape"]);
        tmux.shows("every row", |screen| rows(screen).len() >= 3 && !screen.contains("filter:"));

        for (columns, lines) in [("1", "1"), ("20", "4"), ("70", "20")] {
            tmux.run(&["resize-window", "-x", columns, "-y", lines]);
        }
        tmux.shows("fewer columns", |screen| {
            screen.contains("OPS/s") && screen.contains("STUCK") && !screen.contains("P50")
        });
    }

    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn a_job_opens_to_its_busiest_files_for_its_owner_and_for_no_other_user() {
        const OWNER: u32 = 42003;
        let (parent, mount, folder) = (Cgroup::new(), Mount::tmpfs(), scratch());
        let (daemon, iolens) =
            (DaemonOptions::watching(&parent).by_default().start(), public_iolens(folder.path()));
        let (job, tmux) = (Job::new(&parent, 42, OWNER), terminal(&daemon));
        let write = |name: &str, size: &str, count: u32| {
            let dd = format!("dd if=/dev/zero of='{name}' bs={size} count={count} status=none");
            job.step.run(&mount, &format!("exec {} {dd}", as_user(OWNER)));
        };
        let open_as = |uid| {
            let top =
                format!("{} top --duration 300ms --filter {}", iolens.display(), mount.display());
            tmux.press(&[&format!("clear; {} {top}", as_user(uid)), "Enter"]);
            lists(&tmux, &["job 42.0"]);
            tmux.press(&["f"]);
        };
        write("small\x1b[2J", "10", 7);

        open_as(OWNER);
        let small = format!(r"{}/small\u{{1b}}[2J", mount.display());
        tmux.shows_all(&["Files of job 42", &small]);
        write("large", "64K", 900);
        tmux.shows("the large file above the small", |screen| {
            let own =
                screen.lines().filter(|line| line.contains(&format!(" {}/", mount.display())));
            let expected = [["56.2 MiB", " 900 ", "/large"], ["70 B", " 7 ", &small]];
            own.clone().count() == 2
                && own.zip(expected).all(|(line, parts)| parts.iter().all(|it| line.contains(it)))
        });
        tmux.press(&["Escape"]);
        lists(&tmux, &["job 42.0"]);
        tmux.press(&["q"]);
        tmux.shows("the prompt", |screen| !screen.contains(LIVE));

        open_as(OWNER + 1);
        let screen = tmux.shows_all(&["Files of job 42", "only to their owner and to operators"]);
        assert!(!screen.contains("large"), "{screen}");
    }

    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn a_stuck_call_is_shown_and_its_workloads_name_stays_text() {
        let (parent, fuse) = (Cgroup::new(), Filesystem::fuse());
        let cgroup = parent.child("\x1b]2;forged\x07\x1b[2J");
        let daemon = Daemon::watching(&parent);
        let tmux = terminal(&daemon);
        let reader = cgroup.paused_reader(&fuse.cold_file(4096));

        let hang = fuse.hang();
        reader.resume();
        tmux.press(&[&format!("{TOP} --sort stuck"), "Enter"]);
        let name = r"\u{1b}]2;forged\u{7}\u{1b}[2J";
        tmux.shows_all(&["1 stuck, for up to", name]);
        tmux.press(&["Enter"]);
        tmux.shows_all(&["stuck      read for", name, fuse.to_str().unwrap()]);
        assert_ne!(tmux.state("#{pane_title}"), "forged");

        drop(hang);
        reader.succeeds();
        tmux.shows("no stuck call", |screen| !screen.contains("stuck  "));
    }

    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn it_goes_on_when_the_daemon_is_back() {
        let (parent, mount) = (Cgroup::new(), Mount::tmpfs());
        let [old, new] = ["old", "new"].map(|name| parent.child(name));
        let mut daemon = Daemon::watching(&parent);
        let tmux = terminal(&daemon);
        tmux.press(&[TOP, "Enter"]);
        tmux.shows_all(&["No I/O has been counted yet"]);
        old.run(&mount, "printf 12345 >file");
        tmux.shows_all(&[&old.path]);

        daemon.restart(|| drop(tmux.shows_all(&["still trying: cannot reach", &old.path])));
        new.run(&mount, "printf 12345 >file");

        let screen = tmux.shows_all(&["iolens top  last", "The daemon restarted", &new.path]);
        assert!(!screen.contains(&old.path), "{screen}");
    }

    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn every_way_out_gives_the_terminal_back() {
        let (cgroup, mount) = (Cgroup::new(), Mount::tmpfs());
        let daemon = Daemon::watching(&cgroup);
        let tmux = terminal(&daemon);
        let state = || {
            let modes = command("stty", &["-g", "-F", &tmux.state("#{pane_tty}")]).succeeds();
            (modes, tmux.state("#{alternate_on} #{cursor_flag}"))
        };
        let original = state();
        let left_by = |line: &str, leave: &dyn Fn()| {
            tmux.press(&[line, "Enter"]);
            tmux.shows_all(&[LIVE]);
            let live = state();
            assert!(live.0 != original.0 && live.1 == "1 0", "{live:?}");
            leave();
            tmux.shows("the prompt", |screen| screen.trim_end().ends_with("\n$"));
            assert_eq!(state(), original);
        };

        for key in ["q", "C-c"] {
            left_by(TOP, &|| tmux.press(&[key]));
        }
        for signal in [Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP, Signal::SIGQUIT] {
            left_by(TOP, &|| kill(tmux.program(), signal).unwrap());
        }
        left_by(TOP, &|| tmux.press(&["C-z"]));
        left_by("fg", &|| tmux.press(&["q"]));

        let _writer = repeat(&cgroup, &mount, "printf 12345 >file");
        tmux.press(&[&format!("{TOP} --once; echo status $?"), "Enter"]);
        let screen = tmux.shows_all(&["status 0", "WORKLOAD", &cgroup.path]);
        assert!(!screen.contains(LIVE), "{screen}");
    }
}
