//! A program that makes a known number of each metadata call, as strace and the daemon see it.

use std::ffi::CString;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use libc::{AT_EMPTY_PATH, AT_FDCWD, AT_REMOVEDIR, O_CREAT, O_DIRECTORY, O_RDONLY, O_RDWR};

use crate::harness::{
    Case, Cases, Filesystem, Run, call, command, on, pause, strace, try_call, wait_until_stopped,
};

const ROUNDS: u64 = 3;

/// Calls, and those of them that failed.
type Tally = (u64, u64);

/// What one `round` does: the calls that take or give a descriptor, and those that have only a path.
const ROUND: [(&str, Tally, Tally); 13] = [
    ("open", (4, 0), (3, 3)),
    ("create", (4, 0), (1, 1)),
    ("close", (8, 0), (0, 0)),
    ("stat", (3, 0), (7, 3)),
    ("seek", (3, 1), (0, 0)),
    ("fcntl", (4, 1), (0, 0)),
    ("fsync", (2, 0), (0, 0)),
    ("readdir", (3, 1), (0, 0)),
    ("truncate", (2, 1), (2, 1)),
    ("unlink", (0, 0), (5, 1)),
    ("mkdir", (0, 0), (3, 1)),
    ("rmdir", (0, 0), (3, 1)),
    ("rename", (0, 0), (4, 1)),
];

macro_rules! fails {
    ($($call:tt)*) => { assert_eq!(try_call!($($call)*), -1, "{}", stringify!($($call)*)) };
}

/// Leaves `folder` as empty as it found it.
fn round(folder: &Path) {
    let names = ["a", "b", "c", "d", "moved", "one", "two", "missing", "missing/below"]
        .map(|name| CString::new(folder.join(name).to_str().unwrap()).unwrap());
    let [a, b, c, d, moved, one, two, missing, below] = names.each_ref().map(|name| name.as_ptr());
    let mut space = [0u64; 512];
    let buffer = space.as_mut_ptr();
    // Each is a `struct open_how`.
    let (creating, reading) = ([(O_CREAT | O_RDWR) as u64, 0o600, 0], [0u64; 3]);

    call!(SYS_mkdir, one, 0o700);
    call!(SYS_mkdirat, AT_FDCWD, two, 0o700);
    fails!(SYS_mkdir, one, 0o700);

    let descriptors = [
        call!(SYS_open, a, O_CREAT | O_RDWR, 0o600),
        call!(SYS_openat, AT_FDCWD, b, O_CREAT | O_RDWR, 0o600),
        call!(SYS_openat2, AT_FDCWD, c, creating.as_ptr(), 24),
        call!(SYS_creat, d, 0o600),
        call!(SYS_open, a, O_RDONLY),
        call!(SYS_openat, AT_FDCWD, b, O_RDONLY),
        call!(SYS_openat2, AT_FDCWD, c, reading.as_ptr(), 24),
        call!(SYS_open, one, O_DIRECTORY),
    ];
    let [file, _, _, _, read_only, _, _, directory] = descriptors;
    fails!(SYS_open, below, O_CREAT | O_RDWR, 0o600);
    fails!(SYS_open, missing, O_RDONLY);
    fails!(SYS_openat, AT_FDCWD, below, O_RDONLY);
    fails!(SYS_openat, directory, c"missing".as_ptr(), O_RDONLY);

    call!(SYS_fstat, file, buffer);
    call!(SYS_newfstatat, file, c"".as_ptr(), buffer, AT_EMPTY_PATH);
    call!(SYS_statx, file, c"".as_ptr(), AT_EMPTY_PATH, libc::STATX_SIZE, buffer);
    call!(SYS_stat, a, buffer);
    call!(SYS_lstat, a, buffer);
    call!(SYS_newfstatat, AT_FDCWD, a, buffer, 0);
    call!(SYS_statx, AT_FDCWD, a, 0, libc::STATX_SIZE, buffer);
    fails!(SYS_stat, missing, buffer);
    fails!(SYS_newfstatat, AT_FDCWD, below, buffer, 0);
    fails!(SYS_statx, directory, c"missing".as_ptr(), 0, libc::STATX_SIZE, buffer);

    call!(SYS_lseek, file, 5, libc::SEEK_SET);
    call!(SYS_lseek, file, 0, libc::SEEK_END);
    fails!(SYS_lseek, file, -1, libc::SEEK_SET);
    call!(SYS_fcntl, file, libc::F_GETFL);
    call!(SYS_fcntl, file, libc::F_SETFL, libc::O_NONBLOCK);
    call!(SYS_fcntl, file, libc::F_GETFD);
    fails!(SYS_fcntl, file, libc::F_GETPIPE_SZ);
    call!(SYS_fsync, file);
    call!(SYS_fdatasync, file);
    call!(SYS_getdents, directory, buffer, 4096);
    call!(SYS_getdents64, directory, buffer, 4096);
    fails!(SYS_getdents64, file, buffer, 4096);
    call!(SYS_ftruncate, file, 10);
    fails!(SYS_ftruncate, read_only, 10);
    call!(SYS_truncate, a, 20);
    fails!(SYS_truncate, missing, 20);
    for descriptor in descriptors {
        call!(SYS_close, descriptor);
    }

    call!(SYS_rename, a, moved);
    call!(SYS_renameat, AT_FDCWD, moved, AT_FDCWD, a);
    call!(SYS_renameat2, AT_FDCWD, a, AT_FDCWD, moved, 0);
    fails!(SYS_rename, missing, a);
    call!(SYS_unlink, moved);
    call!(SYS_unlink, b);
    call!(SYS_unlinkat, AT_FDCWD, c, 0);
    call!(SYS_unlinkat, AT_FDCWD, d, 0);
    fails!(SYS_unlink, missing);
    call!(SYS_rmdir, one);
    call!(SYS_unlinkat, AT_FDCWD, two, AT_REMOVEDIR);
    fails!(SYS_rmdir, missing);
}

fn expect(case: &mut Case, mount: &Path, op: &str, (calls, errors): Tally) {
    case.expect_calls(mount, op, calls);
    case.expect("errors_total", &[on(mount), ("op", op)], errors);
}

fn known_calls(case: &mut Case, mount: &Filesystem) {
    let folder = mount.new_path();
    fs::create_dir(&folder).unwrap();
    let child = case.cgroup.start(|| {
        pause();
        (0..ROUNDS).for_each(|_| round(&folder));
    });
    wait_until_stopped(child.pid());
    let mut strace = command("strace", &["-y", "-p", &child.pid().to_string()]).in_background();
    strace.wait_for("strace attaches", |own| own.stderr().contains("attached").then_some(()));
    child.resume();
    child.succeeds();
    strace.wait();

    let traced = strace::tally(&strace.stderr(), mount);
    for (op, by_descriptor, by_path) in ROUND {
        let [by_descriptor, by_path] =
            [by_descriptor, by_path].map(|(calls, errors)| (ROUNDS * calls, ROUNDS * errors));
        let all = (by_descriptor.0 + by_path.0, by_descriptor.1 + by_path.1);
        assert_eq!(
            (traced[op].calls, traced[op].errors),
            all,
            "strace's count of {op} on {}",
            mount.fstype
        );
        case.expect("ops_total", &[("op", op)], all.0);
        expect(case, mount, op, all);
    }
    case.expect("latency_seconds_count", &[on(mount), ("op", "fsync")], ROUNDS * 2);
}

fn lookups_through_a_link(case: &mut Case, start: &Filesystem, end: &Filesystem) {
    let link = start.new_path();
    symlink(&**end, &link).unwrap();
    case.cgroup.does(|| {
        assert!(fs::File::open(link.join("missing")).is_err());
        let path = CString::new(link.join("missing").to_str().unwrap()).unwrap();
        fails!(SYS_stat, path.as_ptr(), [0u64; 32].as_mut_ptr());
    });
    for op in ["open", "stat"] {
        expect(case, end, op, (1, 1));
        expect(case, start, op, (0, 0));
    }
}

#[test]
#[ignore = "needs root: cargo xtask test"]
fn known_calls_give_exactly_those_numbers_and_agree_with_strace() {
    let (filesystems, tmpfs) = (Filesystem::each_kind(), Filesystem::tmpfs());
    let mut cases = Cases::start("");
    for mount in filesystems.iter().chain([&tmpfs]) {
        known_calls(cases.add(mount.fstype), mount);
    }
    lookups_through_a_link(cases.add("through a link"), &tmpfs, &filesystems[0]);

    let metrics = cases.check();
    for (op, ..) in ROUND {
        assert!(metrics.with("op", op).sum("iolens_time_seconds_total") > 0.0, "{op} took no time");
    }
}
