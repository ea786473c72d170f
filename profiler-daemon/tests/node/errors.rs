//! A record keeps each failed call under the error that the program got, and no other.

use std::fs::{self, File, OpenOptions, Permissions};
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt, symlink};
use std::path::Path;
use std::thread;
use std::time::Duration;

use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, kill, sigaction};
use nix::sys::wait::waitpid;
use nix::unistd::{ForkResult, fork, getpid};
use serde_json::{Value, json};

use crate::harness::batch::Batch;
use crate::harness::{
    Cgroup, DaemonOptions, Mount, Report, Run, call, only_hooks, try_call, wait_for,
};

fn fails<T>(times: usize, errno: i32, mut call: impl FnMut() -> io::Result<T>) {
    for _ in 0..times {
        assert_eq!(call().err().and_then(|it| it.raw_os_error()), Some(errno));
    }
}

/// Makes a call that waits for a lock or a lease, while a child sends it the signals three times
/// over, and then lets it go on. Gives its error, if it failed.
fn disturbed(
    (signals, flags): (&[Signal], SaFlags),
    number: i64,
    wait: impl FnOnce() -> i64,
    release: impl FnOnce(),
) -> Option<i32> {
    extern "C" fn handler(_: i32) {}
    let action = SigAction::new(SigHandler::Handler(handler), flags, SigSet::empty());
    let waiter = getpid();
    // SAFETY: the handler does nothing, and the workload's process has one thread.
    let forked = unsafe { sigaction(Signal::SIGUSR1, &action).and_then(|_| fork()) }.unwrap();
    let ForkResult::Parent { child } = forked else {
        wait_for("the call to begin", || {
            let state = fs::read_to_string(format!("/proc/{waiter}/syscall")).unwrap();
            state.starts_with(&format!("{number} ")).then_some(()).ok_or(state)
        });
        for &signal in signals.iter().cycle().take(3 * signals.len()) {
            kill(waiter, signal).unwrap();
            thread::sleep(Duration::from_millis(20));
        }
        release();
        // SAFETY: it ends the process without running the parent's destructors.
        unsafe { libc::_exit(0) }
    };
    let error = (wait() < 0).then(|| io::Error::last_os_error().raw_os_error().unwrap());
    while waitpid(child, None).is_err() {}
    error
}

/// Three rounds of four `flock`s and an open of a leased file. In the last, the waiting calls fail.
fn interrupted_calls(folder: &Path) {
    std::env::set_current_dir(folder).unwrap();
    let [held, wanted] = [(); 2].map(|()| File::create("locked").unwrap());
    let lease = File::create("leased").unwrap();
    let lock = |file: &File, how: i32| try_call!(SYS_flock, file.as_raw_fd(), how);
    // A change of user has made `/proc/PID/syscall` root's.
    call!(SYS_prctl, libc::PR_SET_DUMPABLE, 1);
    // SAFETY: it sets no handler.
    unsafe { libc::signal(libc::SIGIO, libc::SIG_IGN) };
    for (how, expected) in [
        ((&[Signal::SIGUSR1][..], SaFlags::SA_RESTART), None),
        ((&[Signal::SIGSTOP, Signal::SIGCONT], SaFlags::empty()), None),
        ((&[Signal::SIGUSR1], SaFlags::empty()), Some(libc::EINTR)),
    ] {
        assert_eq!(lock(&held, libc::LOCK_EX), 0);
        let wait = || lock(&wanted, libc::LOCK_EX);
        assert_eq!(
            disturbed(how, libc::SYS_flock, wait, || _ = lock(&held, libc::LOCK_UN)),
            expected
        );
        assert_eq!(lock(&wanted, libc::LOCK_UN), 0);

        call!(SYS_fcntl, lease.as_raw_fd(), libc::F_SETLEASE, libc::F_WRLCK);
        let open = || {
            let fd = try_call!(SYS_openat, libc::AT_FDCWD, c"leased".as_ptr(), libc::O_RDONLY);
            if fd < 0 { fd } else { try_call!(SYS_close, fd) }
        };
        let release = || _ = call!(SYS_fcntl, lease.as_raw_fd(), libc::F_SETLEASE, libc::F_UNLCK);
        assert_eq!(disturbed(how, libc::SYS_openat, open, release), expected);
    }
}

#[test]
#[ignore = "needs root: cargo xtask test"]
fn failed_calls_are_kept_by_their_error_and_a_restarted_call_is_one_that_succeeded() {
    let (cgroup, mount) = (Cgroup::new(), Mount::tmpfs());
    // The job's owner must reach the mount.
    fs::set_permissions(mount.parent().unwrap(), Permissions::from_mode(0o755)).unwrap();
    let path = |name| mount.join(name);
    OpenOptions::new().write(true).create_new(true).mode(0o600).open(path("secret")).unwrap();
    symlink("loop", path("loop")).unwrap();
    let daemon =
        DaemonOptions::watching(&cgroup).config(&only_hooks(&["read_write", "metadata"])).start();

    let batch = Batch::new(&cgroup);
    batch.run(2, 42006, || interrupted_calls(&mount));
    batch.run(1, 42006, || {
        fs::write(path("own"), "").unwrap();
        let mut read_only = File::open(path("own")).unwrap();
        fails(7, libc::ENOENT, || File::open(path("missing")));
        fails(2, libc::ELOOP, || File::open(path("loop")));
        fails(4, libc::ENOTDIR, || File::open(path("secret/below")));
        fails(5, libc::EEXIST, || fs::create_dir(path("secret")));
        fails(6, libc::EBADF, || read_only.write(b"x"));
        fails(3, libc::EACCES, || File::open(path("secret")));
    });

    let report = Report::from(&mut daemon.client(&["report", "1"]));
    let errors = |op: &str| -> Value { report.phase("*")["ops"][op]["errors_by_number"].clone() };
    assert_eq!(errors("open"), json!({"2": 7, "13": 3, "20": 4, "40": 2}));
    assert_eq!([errors("mkdir"), errors("write")], [json!({"17": 5}), json!({"9": 6})]);
    let text = daemon.client(&["report", "1"]).succeeds();
    let row = |line: &str| line.split_whitespace().skip(1).eq(["open", "ENOENT", "7"]);
    assert!(text.lines().any(row), "{text}");
    let table = daemon.client(&["export", "1", "--table", "errors"]).succeeds();
    assert!(table.contains(",mkdir,17,EEXIST,5,"), "{table}");

    let report = Report::from(&mut daemon.client(&["report", "2"]));
    let ops = report.ops("*", &mount);
    let counted =
        |op: &str| json!([ops[op]["calls"], ops[op]["errors"], ops[op]["errors_by_number"]]);
    assert_eq!([counted("lock"), counted("open")], [12, 3].map(|all| json!([all, 1, {"4": 1}])));
    let locked = report.file(&mount.join("locked"));
    assert_eq!((&locked["errors"], &report.0["complete"]), (&json!(1), &json!(true)));
}
