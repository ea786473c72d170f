//! Each way to move data counts once: vectored calls, copies inside the kernel, and mapped files.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsRawFd, RawFd};
use std::path::Path;

use memmap2::{Mmap, MmapMut};

use crate::harness::{Cases, Filesystem, call, in_guest, on, only_hooks, try_call};

const BYTES: u64 = 8192;

#[test]
#[ignore = "needs root: cargo xtask test"]
fn vectored_calls_copies_and_faults_each_count_once() {
    let filesystems = [Filesystem::disk("ext4"), Filesystem::tmpfs(), Filesystem::overlay()];
    let other = Filesystem::tmpfs();
    let mut cases = Cases::start(&only_hooks(&["read_write", "vectored", "splice", "fault"]));
    for mount in &filesystems {
        vectored(&mut cases, mount);
        copies(&mut cases, mount, &other);
        if in_guest() {
            faults(&mut cases, mount);
        }
    }
    if in_guest() {
        anonymous_memory(&mut cases);
    }
    cases.check();
}

fn open(path: &Path) -> File {
    File::options().read(true).write(true).open(path).unwrap()
}

fn vectored(cases: &mut Cases, mount: &Filesystem) {
    let (case, path) = (cases.add(format!("vectored on {}", mount.fstype)), mount.file(BYTES));
    case.cgroup.does(|| {
        let (file, mut buffer) = (open(&path), [0u8; 200]);
        let parts = [100, 20, 3]
            .map(|iov_len| libc::iovec { iov_base: buffer.as_mut_ptr().cast(), iov_len });
        let (fd, parts) = (file.as_raw_fd(), parts.as_ptr());
        call!(SYS_readv, fd, parts, 3);
        call!(SYS_preadv, fd, parts, 3, 0, 0);
        call!(SYS_preadv2, fd, parts, 3, 0, 0, 0);
        // At the file's own position, and cut short by its end.
        call!(SYS_preadv2, fd, parts, 3, -1, 0, 0);
        call!(SYS_preadv, fd, parts, 3, BYTES - 7, 0);
        call!(SYS_writev, fd, parts, 2);
        call!(SYS_pwritev, fd, parts, 2, 0, 0);
        call!(SYS_pwritev2, fd, parts, 2, 0, 0, 0);
        let read_only = File::open(&path).unwrap();
        assert_eq!(try_call!(SYS_writev, read_only.as_raw_fd(), parts, 2), -1);
    });
    let (read, written) = (4 * 123 + 7, 3 * 120);
    case.expect_moved(mount, "read", (5, read));
    case.expect("ops_total", &[("op", "read")], 5);
    for (metric, count) in [("ops_total", 4), ("errors_total", 1), ("bytes_total", written)] {
        case.expect(metric, &[on(mount), ("op", "write")], count);
    }
    case.expect_interface(mount, "posix", read + written);
}

/// Each asks for more than the source holds.
fn copies(cases: &mut Cases, source: &Filesystem, other: &Filesystem) {
    type Copy = fn(RawFd, RawFd) -> i64;
    let sendfile: Copy = |from, to| call!(SYS_sendfile, to, from, 0, 2 * BYTES);
    let copy_file_range: Copy = |from, to| call!(SYS_copy_file_range, from, 0, to, 0, 2 * BYTES, 0);
    let splice: Copy = |from, to| {
        let (out, into) = io::pipe().unwrap();
        call!(SYS_splice, from, 0, into.as_raw_fd(), 0, 2 * BYTES, 0);
        call!(SYS_splice, out.as_raw_fd(), 0, to, 0, 2 * BYTES, 0)
    };
    for (name, copy, target) in [
        ("sendfile", sendfile, other),
        ("splice", splice, other),
        // The kernel refuses it between these filesystems.
        ("copy_file_range", copy_file_range, source),
    ] {
        let case = cases.add(format!("{name} from {}", source.fstype));
        let paths = [source.file(BYTES), target.file(0)];
        case.cgroup.does(|| {
            let [from, to] = paths.each_ref().map(|path| open(path));
            assert_eq!(copy(from.as_raw_fd(), to.as_raw_fd()), BYTES as i64);
        });
        for (mount, op) in [(source, "read"), (target, "write")] {
            case.expect_moved(mount, op, (1, BYTES));
            case.expect("ops_total", &[("op", op)], 1);
        }
        case.expect("interface_bytes_total", &[("interface", "splice")], 2 * BYTES);
    }

    let case = cases.add(format!("sendfile from {} to a socket", source.fstype));
    let path = source.file(BYTES);
    case.cgroup.does(|| {
        let (near, mut far) = std::os::unix::net::UnixStream::pair().unwrap();
        sendfile(open(&path).as_raw_fd(), near.as_raw_fd());
        far.read_exact(&mut [0; BYTES as usize]).unwrap();
    });
    case.expect_moved(source, "read", (1, BYTES));
    case.expect("ops_total", &[("op", "write")], 0);
}

fn faults(cases: &mut Cases, mount: &Filesystem) {
    /// Further apart than the 64 KiB that one fault maps.
    const STRIDE: usize = 128 << 10;
    const PAGES: u64 = 8;
    let path = mount.file(PAGES * STRIDE as u64);

    let case = cases.add(format!("reading a mapping on {}", mount.fstype));
    case.cgroup.does(|| {
        // SAFETY: nothing else uses the file meanwhile.
        let map = unsafe { Mmap::map(&open(&path)) }.unwrap();
        // The second pass finds the pages mapped.
        for _ in 0..2 {
            assert!(std::hint::black_box(&map).iter().step_by(STRIDE).all(|byte| *byte == 1));
        }
    });
    case.expect_calls(mount, "fault", PAGES);
    case.expect_calls(mount, "read", 0);

    let case = cases.add(format!("writing a mapping on {}", mount.fstype));
    case.cgroup.does(|| {
        // SAFETY: as above.
        let mut map = unsafe { MmapMut::map_mut(&open(&path)) }.unwrap();
        map.iter_mut().step_by(STRIDE).for_each(|byte| *byte = 2);
    });
    case.expect_calls(mount, "fault", PAGES);
    case.expect_calls(mount, "write", 0);
}

fn anonymous_memory(cases: &mut Cases) {
    let case = cases.add("anonymous memory");
    crate::harness::Child::start(|| {
        let members =
            File::options().write(true).open(case.cgroup.directory().join("cgroup.procs"));
        let members = members.unwrap();
        // The program's own code is a mapped file too: have all of it in place before joining.
        for line in std::fs::read_to_string("/proc/self/maps").unwrap().lines() {
            let (start, end) = line.split_once(' ').unwrap().0.split_once('-').unwrap();
            let [start, end] = [start, end].map(|hex| u64::from_str_radix(hex, 16).unwrap());
            if line.contains(" /") {
                try_call!(SYS_madvise, start, end - start, libc::MADV_POPULATE_READ);
            }
        }
        call!(SYS_write, members.as_raw_fd(), c"0".as_ptr(), 1);
        std::hint::black_box(&mut MmapMut::map_anon(1 << 20).unwrap()).fill(1);
    })
    .succeeds();
    case.expect("ops_total", &[("op", "fault")], 0);
}
