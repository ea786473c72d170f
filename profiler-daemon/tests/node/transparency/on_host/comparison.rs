//! The same commands, bare and under `iolens run`.

use std::os::unix::process::ExitStatusExt;
use std::{fs, thread};

use libc::{
    SIGCONT, SIGHUP, SIGINT, SIGPWR, SIGTERM, SIGTSTP, SIGUSR1, SIGUSR2, SIGWINCH, SIGXCPU,
};

use self::Step::*;
use super::stage::{Place, Stage};
use crate::harness::{Background, IOLENS, Run, Tmux, command, wait_for};

const REAL_TIME: i32 = 40;
const LAST: i32 = 50;

/// Prints the number of each signal that it gets, up to the last. `run` passes signals on in their
/// order, so one too many would show before that.
const LISTENER: &str = "
import os, signal, sys
if sys.argv[1:]: os.setpgid(0, 0)
all = signal.valid_signals()
signal.pthread_sigmask(signal.SIG_BLOCK, all)
number = 'ready'
while number != 50:
    print(number, end=' ', flush=True)
    number = signal.sigwaitinfo(all).si_signo
";
const LISTEN: &str = r#"exec $run python3 -Sc "$listener""#;

#[derive(Clone, Copy)]
enum Step {
    /// Waits until the output ends with this.
    Shows(&'static str),
    /// Signals the process that was started, its group, or each process of its cgroup in turn.
    Alone(i32),
    Group(i32),
    Job(i32),
    /// Signals those of the cgroup whose command line has this, as `pkill -f` does.
    Matching(&'static str, i32),
    /// Waits until the process that was started has stopped.
    Stops,
}

struct Case {
    name: &'static str,
    script: &'static str,
    steps: &'static [Step],
    /// A part of the bare command's outcome, which shows that the case tests what it is meant to.
    sign: &'static str,
}

const fn plain(name: &'static str, script: &'static str, sign: &'static str) -> Case {
    Case { name, script, steps: &[], sign }
}

const CASES: &[Case] = &[
    plain(
        "streams and status",
        "echo in | $run sh -c 'cat; echo err >&2; exit 7'",
        "code Some(7), signal None, core false\nin\nerr",
    ),
    plain("death by a signal", "ulimit -c 0; exec $run sh -c 'kill -SEGV $$'", "signal Some(11)"),
    plain("death by a real-time signal", "exec $run sh -c 'kill -40 $$'", "signal Some(40)"),
    plain(
        "a signal to the parent",
        "trap 'echo heard' USR1; $run sh -c 'kill -USR1 $PPID; sleep 3; echo done'; echo $?",
        "done\nheard\n0",
    ),
    plain(
        "usual masks and dispositions",
        "exec $run grep -E '^(Sig[BI]|S..Pnd)' /proc/self/status",
        "SigIgn",
    ),
    plain(
        "unusual masks and dispositions",
        "exec env --ignore-signal=PIPE,CHLD,HUP,XFSZ,SEGV,40 --block-signal=USR1,41 \
         $run grep -E '^(Sig[BI]|S..Pnd)' /proc/self/status",
        "SigBlk:\t0000010000000200",
    ),
    plain("further descriptors", "exec $run ls /proc/self/fd 7</dev/null", "\n7\n"),
    plain(
        "closed streams",
        "exec $run sh -c 'for n in 0 1 2; do [ -e /proc/$$/fd/$n ] || all=$all$n; done; echo $all >&3' \
         3>&1 <&- >&- 2>&-",
        "\n012\n",
    ),
    plain(
        "output that is closed early",
        "mkfifo gate; $run sh -c 'exec >&- 3>&-; read x <gate' 3>&1 | { cat; echo ended; echo >gate; }",
        "ended",
    ),
    plain(
        "input that is closed early",
        "mkfifo gate; { yes; echo broken >gate; } | $run sh -c 'exec <&-; cat gate'",
        "broken",
    ),
    plain(
        "a standard error that nobody reads",
        "mkfifo pipe; exec 3<>pipe 2>pipe 3>&-; exec $run echo ran",
        "code Some(0), signal None, core false\nran",
    ),
    plain(
        "a lock that was taken for the command",
        r#"exec python3 -Sc 'import fcntl, os, sys
fd = os.open("lock", os.O_CREAT | os.O_RDWR); os.set_inheritable(fd, True); fcntl.lockf(fd, fcntl.LOCK_EX)
os.execvp(sys.argv[1], sys.argv[1:])' $run sh -c 'python3 -Sc "import fcntl
try: fcntl.lockf(3, fcntl.LOCK_EX | fcntl.LOCK_NB)
except OSError: print(\"held\")"; :'"#,
        "held",
    ),
    plain(
        "the environment and limits",
        "ulimit -n 99; exec env -i z=1 a=2 $run sh -c 'ulimit -a; grep -zv ^IOLENS_SOCKET= /proc/$$/environ'",
        "z=1\0a=2\0",
    ),
    plain(
        "a timer that was set for the command",
        r#"exec python3 -Sc 'import os, signal, sys
signal.pthread_sigmask(signal.SIG_BLOCK, [14]); signal.alarm(1); os.execvp(sys.argv[1], sys.argv[1:])' \
        $run python3 -Sc 'import signal; print(signal.sigwaitinfo([14]).si_signo)'"#,
        "\n14\n",
    ),
    plain(
        "death by a limit",
        "ulimit -c 0; ulimit -f 1000; exec $run dd if=/dev/zero of=large bs=1M count=2",
        "signal Some(25)",
    ),
    Case {
        name: "signals to the process alone",
        script: LISTEN,
        steps: &[
            Shows("ready "),
            Alone(SIGTERM),
            Alone(SIGPWR),
            Alone(REAL_TIME),
            Alone(REAL_TIME),
            Shows("40 40 "),
            Alone(LAST),
        ],
        sign: "ready 15 30 40 40 ",
    },
    Case {
        name: "signals to the group",
        script: LISTEN,
        steps: &[
            Shows("ready "),
            Group(SIGINT),
            Group(SIGTERM),
            Group(SIGXCPU),
            Group(SIGWINCH),
            Group(REAL_TIME),
            Group(REAL_TIME),
            Shows("40 40 "),
            Alone(LAST),
        ],
        sign: "ready 2 15 24 28 40 40 ",
    },
    Case {
        name: "signals to the job",
        script: LISTEN,
        steps: &[
            Shows("ready "),
            Job(SIGUSR1),
            Job(SIGTERM),
            Job(SIGCONT),
            Job(REAL_TIME),
            Shows("40 "),
            Alone(LAST),
        ],
        sign: "ready 10 15 18 40 ",
    },
    Case {
        name: "one real-time signal to the group and one to the process",
        script: LISTEN,
        steps: &[Shows("ready "), Group(REAL_TIME), Alone(REAL_TIME), Shows("40 40 "), Alone(LAST)],
        sign: "ready 40 40 ",
    },
    Case {
        name: "signals by command line",
        script: LISTEN,
        steps: &[
            Shows("ready "),
            Matching("python3", SIGHUP),
            Shows("1 "),
            Matching(WHOLE_LINE, SIGUSR2),
            Shows("12 "),
            Alone(LAST),
        ],
        sign: "ready 1 12 ",
    },
    Case {
        name: "a command that makes a group of its own",
        script: r#"exec $run python3 -Sc "$listener" leave"#,
        steps: &[Shows("ready "), Group(SIGTERM), Shows("15 "), Alone(LAST)],
        sign: "ready 15 ",
    },
    Case {
        name: "a stop that the command handles",
        script: LISTEN,
        steps: &[Shows("ready "), Group(SIGTSTP), Shows("20 "), Alone(LAST)],
        sign: "ready 20 ",
    },
    Case {
        name: "a stop of the process alone",
        script: "exec env --default-signal $run sh -c 'echo ready; exec sleep 600'",
        steps: &[Shows("ready\n"), Alone(SIGTSTP), Stops, Alone(SIGCONT), Alone(SIGTERM)],
        sign: "signal Some(15)",
    },
    Case {
        name: "SIGKILL to the process alone",
        script: "exec $run sh -c 'echo ready; exec sleep 600'",
        steps: &[Shows("ready\n"), Alone(libc::SIGKILL)],
        sign: "signal Some(9)",
    },
];

/// Stands for the command line of the process that was started.
const WHOLE_LINE: &str = "";

fn members(place: &Place) -> Vec<i32> {
    let listing = fs::read_to_string(place.cgroup.directory().join("cgroup.procs")).unwrap();
    listing.lines().map(|pid| pid.parse().unwrap()).collect()
}

fn kill(target: i32, signal: i32) {
    // SAFETY: it takes no pointer. nix has no real-time signals.
    assert_eq!(unsafe { libc::kill(target, signal) }, 0);
}

fn take(step: Step, process: &mut Background, place: &Place) {
    let read = |pid, file| fs::read_to_string(format!("/proc/{pid}/{file}")).unwrap();
    let pid = process.pid() as i32;
    match step {
        Shows(text) => process.wait_for(text, |own| own.stdout().ends_with(text).then_some(())),
        Alone(signal) => kill(pid, signal),
        Group(signal) => kill(-pid, signal),
        Job(signal) => members(place).into_iter().for_each(|pid| kill(pid, signal)),
        Matching(part, signal) => {
            let part = if part == WHOLE_LINE { read(pid, "cmdline") } else { part.into() };
            let mut found = members(place);
            found.retain(|&pid| read(pid, "cmdline").contains(&part));
            found.into_iter().for_each(|pid| kill(pid, signal));
        }
        Stops => process.wait_for("a stop", |_| read(pid, "stat").contains(") T ").then_some(())),
    }
}

/// What can be seen from outside, but for what `run` says; and whether there is a profile.
fn outcome(case: &Case, run: &str) -> (String, bool) {
    let place = Place::new();
    let mut process = place.shell(run, case.script).env("listener", LISTENER).in_background();
    case.steps.iter().for_each(|&step| take(step, &mut process, &place));
    let status = process.wait();
    wait_for("no process to be left", || match members(&place) {
        left if left.is_empty() => Ok(()),
        left => Err(format!("{left:?}")),
    });
    let (code, signal, core) = (status.code(), status.signal(), status.core_dumped());
    let (stdout, stderr) = (process.stdout(), process.stderr());
    let stderr = Vec::from_iter(stderr.lines().filter(|line| !line.starts_with("iolens: ")));
    let seen =
        format!("code {code:?}, signal {signal:?}, core {core}\n{stdout}{}", stderr.join("\n"));
    (seen, place.files().contains(&"run.iolens".into()))
}

#[test]
#[ignore = "needs root: cargo xtask test"]
fn a_command_fares_the_same_bare_profiled_and_without_a_daemon() {
    let stage = Stage::new();
    let (profiled, unprofiled) = (stage.run(), stage.run_without_daemon());
    let compare = |case: &Case| {
        let (bare, _) = outcome(case, "");
        assert!(bare.contains(case.sign), "{bare}");
        let is_killed = bare.contains("signal Some(9)");
        assert_eq!(outcome(case, &profiled), (bare.clone(), !is_killed), "profiled");
        assert_eq!(outcome(case, &unprofiled), (bare, false), "without a daemon");
    };
    for some in CASES.chunks(6) {
        thread::scope(|scope| {
            for case in some {
                let named = thread::Builder::new().name(case.name.into());
                named.spawn_scoped(scope, || compare(case)).unwrap();
            }
        });
    }
}

#[test]
#[ignore = "needs root: cargo xtask test"]
fn roots_own_daemon_leaves_no_trace_in_the_command() {
    let script = "mkfifo gate; trap '' PIPE; $run sh -c 'grep -E \"^(Sig[BI]|Cap)\" /proc/self/status; \
         ls /proc/self/fd; exec >&-; read x <gate' <&- | { cat; echo >gate; }";
    let outcome = |run: &str| {
        let place = Place::new();
        let seen = place.cgroup.shell(place.folder.path(), script).env("run", run).succeeds();
        (seen, place.files().contains(&"run.iolens".into()))
    };

    let (bare, _) = outcome("");

    assert!(bare.contains("SigIgn"), "{bare}");
    let run = format!("{IOLENS} run --socket /dev/null/none");
    assert_eq!(outcome(&run), (bare, true));
}

#[test]
#[ignore = "needs root: cargo xtask test"]
fn a_terminal_can_stop_continue_feed_and_interrupt_the_command() {
    let (stage, place) = (Stage::new(), Place::new());
    let mut like = command("sh", &[]);
    like.env("run", stage.run()).env("folder", place.folder.path()).env("listener", LISTENER);
    let tmux = Tmux::new(200, 40, &like);

    tmux.press(&["cd $folder; $run env --default-signal sed s/ping/pong/", "Enter"]);
    tmux.press(&["ping1", "Enter"]);
    tmux.shows_all(&["pong1"]);
    tmux.press(&["C-z"]);
    tmux.shows_all(&["Stopped"]);
    tmux.press(&["fg", "Enter", "ping2", "Enter"]);
    tmux.shows_all(&["pong2"]);
    tmux.press(&["C-c"]);
    tmux.shows_all(&["wrote the profile"]);
    assert_eq!(place.report("run.iolens").0["exit_status"], 130);

    let stops_itself = "env --default-signal sh -c 'kill -TSTP $$; exit 7'";
    tmux.press(&[&format!("$run {stops_itself}; echo stopped=$?"), "Enter"]);
    tmux.shows_all(&["stopped=148"]);
    tmux.press(&["fg; echo ended=$?", "Enter"]);
    tmux.shows_all(&["ended=7"]);

    tmux.press(&[r#"$run python3 -Sc "$listener""#, "Enter"]);
    tmux.shows_all(&["ready"]);
    tmux.press(&["C-c"]);
    tmux.shows_all(&["^C2"]);
    tmux.press(&["C-\\"]);
    tmux.shows_all(&["^\\3"]);
    kill(tmux.program().as_raw(), LAST);
    tmux.shows_all(&["ready ^C2 ^\\3 iolens: "]);
}
