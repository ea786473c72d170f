//! The calls on attributes, links, locks and space, the same through io_uring and AIO, and the work
//! of a close.

use std::ffi::CString;
use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::time::Instant;

use libc::{AT_EMPTY_PATH, AT_FDCWD, AT_SYMLINK_NOFOLLOW, S_IFREG};
use memmap2::MmapMut;

use crate::harness::{Case, Cases, Filesystem, call, in_guest, on, only_hooks, try_call, wait_for};

/// What `round` does: each operation's calls, and those of them that fail.
const ROUND: [(&str, u64, u64); 11] = [
    ("setattr", 14, 1),
    ("getxattr", 7, 1),
    ("setxattr", 7, 1),
    ("readlink", 3, 1),
    ("access", 4, 1),
    ("statfs", 2, 0),
    ("link", 7, 1),
    ("lock", 2, 0),
    ("allocate", 1, 0),
    ("advise", 2, 0),
    ("sync", 4, 0),
];

fn names<const N: usize>(folder: &Path, names: [&str; N]) -> [CString; N] {
    names.map(|name| CString::new(folder.join(name).to_str().unwrap()).unwrap())
}

fn new_file(path: &Path) -> File {
    let file = File::options().read(true).write(true).create_new(true).open(path).unwrap();
    file.set_len(8192).unwrap();
    file
}

fn round(folder: &Path) {
    let file = &new_file(&folder.join("file"));
    let names = names(folder, ["file", "soft", "missing", "a", "b", "c", "d", "e"]);
    let [path, soft, missing, a, b, c, d, e] = names.each_ref().map(|name| name.as_ptr());
    let (fd, empty, key, mut space) =
        (file.as_raw_fd(), c"".as_ptr(), c"user.k".as_ptr(), [0u64; 64]);
    let buffer = space.as_mut_ptr();
    let fails = |result: i64| assert_eq!(result, -1);

    call!(SYS_symlink, path, soft);
    call!(SYS_symlinkat, path, AT_FDCWD, a);
    call!(SYS_link, path, b);
    call!(SYS_linkat, AT_FDCWD, path, AT_FDCWD, c, 0);
    call!(SYS_mknod, d, S_IFREG | 0o600, 0);
    call!(SYS_mknodat, AT_FDCWD, e, S_IFREG | 0o600, 0);
    fails(try_call!(SYS_link, path, b));

    call!(SYS_chmod, path, 0o600);
    call!(SYS_fchmod, fd, 0o600);
    call!(SYS_fchmodat, AT_FDCWD, path, 0o600);
    call!(SYS_chown, path, 0, 0);
    call!(SYS_lchown, soft, 0, 0);
    call!(SYS_fchown, fd, 0, 0);
    call!(SYS_fchownat, AT_FDCWD, soft, 0, 0, AT_SYMLINK_NOFOLLOW);
    call!(SYS_fchownat, fd, empty, 0, 0, AT_EMPTY_PATH);
    call!(SYS_utime, path, 0);
    call!(SYS_utimes, path, 0);
    call!(SYS_futimesat, AT_FDCWD, path, 0);
    call!(SYS_utimensat, AT_FDCWD, path, 0, 0);
    call!(SYS_utimensat, fd, 0, 0, 0);
    fails(try_call!(SYS_chmod, missing, 0o600));

    call!(SYS_setxattr, path, key, key, 1, 0);
    call!(SYS_getxattr, path, key, buffer, 8);
    call!(SYS_lgetxattr, path, key, buffer, 8);
    call!(SYS_fgetxattr, fd, key, buffer, 8);
    call!(SYS_listxattr, path, buffer, 512);
    call!(SYS_llistxattr, path, buffer, 512);
    call!(SYS_flistxattr, fd, buffer, 512);
    call!(SYS_removexattr, path, key);
    call!(SYS_lsetxattr, path, key, key, 1, 0);
    call!(SYS_lremovexattr, path, key);
    call!(SYS_fsetxattr, fd, key, key, 1, 0);
    call!(SYS_fremovexattr, fd, key);
    fails(try_call!(SYS_getxattr, path, key, buffer, 8));
    fails(try_call!(SYS_removexattr, path, key));

    call!(SYS_readlink, soft, buffer, 512);
    call!(SYS_readlinkat, AT_FDCWD, soft, buffer, 512);
    fails(try_call!(SYS_readlink, path, buffer, 512));
    call!(SYS_access, path, libc::R_OK);
    call!(SYS_faccessat, AT_FDCWD, path, libc::R_OK);
    call!(SYS_faccessat2, AT_FDCWD, path, libc::R_OK, 0);
    fails(try_call!(SYS_access, missing, libc::F_OK));
    call!(SYS_statfs, path, buffer);
    call!(SYS_fstatfs, fd, buffer);

    call!(SYS_flock, fd, libc::LOCK_EX);
    call!(SYS_flock, fd, libc::LOCK_UN);
    call!(SYS_fallocate, fd, 0, 0, 16_384);
    call!(SYS_fadvise64, fd, 0, 0, libc::POSIX_FADV_WILLNEED);
    call!(SYS_readahead, fd, 0, 4096);
    call!(SYS_syncfs, fd);
    call!(SYS_sync_file_range, fd, 0, 0, libc::SYNC_FILE_RANGE_WRITE);
    // So many that the kernel's tree of them has several levels.
    // SAFETY: nothing else uses the file meanwhile.
    let maps = [(); 400].map(|()| unsafe { MmapMut::map_mut(file) }.unwrap());
    call!(SYS_msync, maps[7].as_ptr(), 4096, libc::MS_SYNC);
    call!(SYS_msync, maps[399].as_ptr(), 4096, libc::MS_ASYNC);
    call!(SYS_msync, MmapMut::map_anon(4096).unwrap().as_ptr(), 4096, libc::MS_SYNC);
}

fn expect(case: &mut Case, mount: &Path, tallies: &[(&str, u64, u64)]) {
    for &(op, calls, errors) in tallies {
        case.expect_calls(mount, op, calls);
        case.expect("errors_total", &[on(mount), ("op", op)], errors);
    }
}

fn new_folder(mount: &Filesystem) -> PathBuf {
    let folder = mount.new_path();
    fs::create_dir(&folder).unwrap();
    folder
}

/// Calls that this kernel may lack.
fn recent(cases: &mut Cases, mount: &Filesystem) {
    let (case, folder) = (cases.add("recent calls"), new_folder(mount));
    new_file(&folder.join("file"));
    let [path] = names(&folder, ["file"]);
    // A `struct xattr_args`.
    let (key, arguments) = (c"user.k".as_ptr() as i64, [0u64; 2]);
    let arguments = arguments.as_ptr() as i64;
    let calls = [
        ("setattr", 452, [0o600, 0, 0, 0]),
        ("setxattr", 463, [0, key, arguments, 16]),
        ("getxattr", 464, [0, key, arguments, 16]),
        ("getxattr", 465, [0; 4]),
        ("setxattr", 466, [0, key, 0, 0]),
    ];
    let make = |&(_, number, [a, b, c, d]): &(&str, i64, [i64; 4])| {
        // SAFETY: the pointers outlive the call.
        unsafe { libc::syscall(number, AT_FDCWD as i64, path.as_ptr(), a, b, c, d) >= 0 }
    };
    let known = Vec::from_iter(calls.iter().filter(|it| make(it)));
    case.cgroup.does(|| calls.iter().for_each(|it| _ = make(it)));
    for op in ["setattr", "setxattr", "getxattr"] {
        expect(case, mount, &[(op, known.iter().filter(|it| it.0 == op).count() as u64, 0)]);
    }
}

fn lock_waits(cases: &mut Cases, mount: &Filesystem) {
    let path = mount.file(1);
    let open = || File::options().write(true).open(&path).unwrap();
    let whole =
        libc::flock { l_type: libc::F_WRLCK as i16, l_whence: 0, l_start: 0, l_len: 0, l_pid: 0 };
    let holder = cases.add("holding a lock").cgroup.start(|| {
        let file = open();
        call!(SYS_fcntl, file.as_raw_fd(), libc::F_SETLK, &raw const whole);
        crate::harness::pause();
    });
    crate::harness::wait_until_stopped(holder.pid());
    let case = cases.add("waiting for a lock");
    let waiter = case.cgroup.start(|| {
        let file = open();
        call!(SYS_fcntl, file.as_raw_fd(), libc::F_SETLKW, &raw const whole);
    });
    expect(case, mount, &[("fcntl", 1, 0), ("lock", 0, 0)]);
    let cgroup = case.cgroup.path.clone();
    let age = |op| {
        let own = cases.daemon.metrics().with("cgroup", &cgroup).with("op", op);
        own.sum("iolens_oldest_pending_seconds")
    };
    wait_for("a wait for a lock", || (age("lock") > 0.0).then_some(()).ok_or(String::new()));
    assert_eq!(age("fcntl"), 0.0);
    holder.resume();
    holder.succeeds();
    waiter.succeeds();
}

#[test]
#[ignore = "needs root: cargo xtask test"]
fn each_call_that_can_wait_counts_once_and_a_wait_for_a_lock_is_no_hang() {
    let mounts = [Filesystem::disk("ext4"), Filesystem::disk("xfs")];
    let mut cases = Cases::start(&only_hooks(&["metadata"]));
    for mount in &mounts {
        let (case, folder) = (cases.add(mount.fstype), new_folder(mount));
        case.cgroup.does(|| round(&folder));
        expect(case, mount, &ROUND);
        case.expect("ops_total", &[("op", "sync")], 4);
    }
    recent(&mut cases, &mounts[0]);
    lock_waits(&mut cases, &mounts[0]);

    // Its last close frees all of its pages.
    let (tmpfs, case) = (Filesystem::tmpfs(), cases.add("a slow close"));
    let (note, cgroup) = (mounts[0].new_path(), case.cgroup.path.clone());
    case.cgroup.does(|| {
        let file = new_file(&tmpfs.join("large"));
        call!(SYS_fallocate, file.as_raw_fd(), 0, 0, 48 << 20);
        fs::remove_file(tmpfs.join("large")).unwrap();
        let start = Instant::now();
        drop(file);
        fs::write(&note, start.elapsed().as_secs_f64().to_string()).unwrap();
    });
    case.expect_calls(&tmpfs, "close", 1);

    let closes = cases.check().with("cgroup", &cgroup).on(&tmpfs).with("op", "close");
    let (seen, took) = (closes.sum("iolens_time_seconds_total"), fs::read_to_string(note).unwrap());
    // A system call's exit alone does not show it on every kernel. A busy machine lengthens only `took`.
    assert!(!in_guest() || seen > took.parse::<f64>().unwrap() / 20.0, "{seen} of {took} s");
}

mod on_guests {
    use std::os::fd::IntoRawFd;

    use io_uring::types::{Fd, OpenHow};
    use io_uring::{IoUring, Probe, opcode::*, squeue::Entry};

    use super::*;
    use crate::harness::Child;

    /// Each with its operation, and whether it succeeds.
    fn requests(
        names: &[CString; 7],
        [fd, spare, out, into]: [i32; 4],
    ) -> Vec<(&'static str, bool, Entry)> {
        static mut SPACE: [u64; 64] = [0; 64];
        static HOW: OpenHow = OpenHow::new();
        let [path, missing, new, moved, folder, soft, hard] =
            names.each_ref().map(|it| it.as_ptr());
        let (here, fd, key, space) = (Fd(AT_FDCWD), Fd(fd), c"user.k".as_ptr(), &raw mut SPACE);
        vec![
            ("open", true, OpenAt::new(here, path).build()),
            ("open", true, OpenAt2::new(here, path, &raw const HOW).build()),
            ("open", false, OpenAt::new(here, missing).build()),
            ("create", true, OpenAt::new(here, new).flags(libc::O_CREAT).build()),
            ("close", true, Close::new(Fd(spare)).build()),
            ("stat", true, Statx::new(here, path, space.cast()).build()),
            ("fsync", true, Fsync::new(fd).build()),
            ("sync", true, SyncFileRange::new(fd, 0).build()),
            ("allocate", true, Fallocate::new(fd, 16_384).build()),
            ("advise", true, Fadvise::new(fd, 0, libc::POSIX_FADV_DONTNEED).build()),
            ("truncate", true, Ftruncate::new(fd, 100).build()),
            ("read", true, Splice::new(fd, 0, Fd(into), -1, 10).build()),
            ("write", true, Splice::new(Fd(out), -1, fd, 0, 10).build()),
            ("rename", true, RenameAt::new(here, new, here, moved).build()),
            ("unlink", true, UnlinkAt::new(here, moved).build()),
            ("mkdir", true, MkDirAt::new(here, folder).build()),
            ("rmdir", true, UnlinkAt::new(here, folder).flags(libc::AT_REMOVEDIR).build()),
            ("link", true, SymlinkAt::new(here, path, soft).build()),
            ("link", true, LinkAt::new(here, path, here, hard).build()),
            ("setxattr", true, SetXattr::new(key, key.cast(), path, 1).build()),
            ("setxattr", true, FSetXattr::new(fd, key, key.cast(), 1).build()),
            ("getxattr", true, GetXattr::new(key, space.cast(), path, 8).build()),
            ("getxattr", true, FGetXattr::new(fd, key, space.cast(), 8).build()),
        ]
    }

    fn through_uring(case: &mut Case, mount: &Filesystem) {
        let folder = new_folder(mount);
        let names = names(&folder, ["file", "missing", "new", "moved", "folder", "soft", "hard"]);
        let mut known = Probe::new();
        IoUring::new(1).unwrap().submitter().register_probe(&mut known).unwrap();
        let supported = |descriptors| {
            let mut all = requests(&names, descriptors);
            all.retain(|(.., entry)| known.is_supported(entry.get_opcode() as u8));
            all
        };

        Child::start(|| {
            let (file, (out, into)) = (new_file(&folder.join("file")), std::io::pipe().unwrap());
            let spare = file.try_clone().unwrap();
            let descriptors =
                [file.into_raw_fd(), spare.into_raw_fd(), out.into_raw_fd(), into.into_raw_fd()];
            let mut ring = IoUring::new(2).unwrap();
            case.cgroup.join();
            for (op, succeeds, entry) in supported(descriptors) {
                // SAFETY: what it points to outlives it.
                unsafe { ring.submission().push(&entry) }.unwrap();
                ring.submit_and_wait(1).unwrap();
                assert_eq!(ring.completion().next().unwrap().result() >= 0, succeeds, "{op}");
            }
        })
        .succeeds();
        let all = supported([0; 4]);
        for (op, ..) in &all {
            let own = || all.iter().filter(|it| it.0 == *op);
            expect(
                case,
                mount,
                &[(op, own().count() as u64, own().filter(|it| !it.1).count() as u64)],
            );
        }
    }

    fn through_aio(case: &mut Case, mount: &Filesystem) {
        let path = mount.new_path();
        case.cgroup.does(|| {
            let file = new_file(&path);
            let mut context = 0u64;
            call!(SYS_io_setup, 1, &raw mut context);
            for command in [2, 3] {
                // A `struct iocb` for an fsync and for an fdatasync.
                let request = [0, 0, command | (file.as_raw_fd() as u64) << 32, 0, 0, 0, 0, 0];
                call!(SYS_io_submit, context, 1, [request.as_ptr()].as_ptr());
                assert_eq!(call!(SYS_io_getevents, context, 1, 1, [0u64; 4].as_mut_ptr(), 0), 1);
            }
        });
        expect(case, mount, &[("fsync", 2, 0)]);
    }

    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn other_requests_than_reads_and_writes_count_under_their_operations() {
        let mount = Filesystem::disk("ext4");
        let mut cases = Cases::start(&only_hooks(&["aio", "io_uring", "metadata"]));
        if crate::harness::has_uring_hooks() {
            through_uring(cases.add("io_uring"), &mount);
        }
        through_aio(cases.add("AIO"), &mount);

        let metrics = cases.check();
        let mut lacking = metrics.values("hook");
        lacking.retain(|hook| metrics.with("hook", hook).count("iolens_hook_attached") == 0);
        lacking.retain(|hook| crate::harness::has_uring_hooks() || !hook.starts_with("io_"));
        assert_eq!(lacking, [].into());
    }
}
