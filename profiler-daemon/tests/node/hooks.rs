//! Groups of hooks that are switched off, or that the kernel lacks, leave the others running.

use std::fs::{self, File};
use std::io::{IoSlice, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;

use crate::harness::{Cases, Filesystem, call, on, only_hooks};

/// Writes 1 byte by `write`, 20 by `writev` and 300 by `sendfile`, reads 5, and makes two `fsync`s.
fn work(mount: &Filesystem, source: &std::path::Path) {
    let (source, mut file) = (File::open(source).unwrap(), File::create(mount.new_path()).unwrap());
    file.write_all(&[0]).unwrap();
    assert_eq!(file.write_vectored(&[IoSlice::new(&[0; 10]); 2]).unwrap(), 20);
    call!(SYS_sendfile, file.as_raw_fd(), source.as_raw_fd(), 0, 300);
    source.read_exact_at(&mut [0; 5], 0).unwrap();
    (0..2).for_each(|_| file.sync_all().unwrap());
}

#[test]
#[ignore = "needs root: cargo xtask test"]
fn groups_that_are_switched_off_count_nothing() {
    let mount = Filesystem::disk("ext4");
    let mut cases = Cases::start(&only_hooks(&["read_write"]));
    let (case, source) = (cases.add("only read_write"), mount.file(300));

    case.cgroup.does(|| work(&mount, &source));

    case.expect_moved(&mount, "write", (1, 1));
    case.expect_moved(&mount, "read", (1, 5));
    case.expect("ops_total", &[], 2);
    case.expect("served_bytes_total", &[on(&mount), ("source", "cache")], 0);
    cases.check();
}

mod on_host {
    use super::*;

    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn the_other_groups_run_without_plain_reads_and_writes() {
        let mount = Filesystem::tmpfs();
        let mut cases = Cases::start("[hooks]\ndisabled = ['read_write']");
        let (case, source) = (cases.add("all but read_write"), mount.file(300));

        case.cgroup.does(|| work(&mount, &source));

        case.expect_moved(&mount, "write", (2, 320));
        case.expect_moved(&mount, "read", (1, 300));
        case.expect_calls(&mount, "fsync", 2);
        cases.check();
    }
}

mod on_6_12 {
    use std::thread;

    use nix::mount::{MsFlags, mount};
    use nix::sched::{CloneFlags, unshare};

    use super::*;
    use crate::harness::{iolens, scratch};

    const BTF: &str = "/sys/kernel/btf/vmlinux";

    /// Runs `start` in a mount namespace whose description of the kernel lacks `aio_write`.
    fn without_aio_write<T: Send>(start: impl FnOnce() -> T + Send) -> T {
        let (mut btf, folder, name) = (fs::read(BTF).unwrap(), scratch(), b"\0aio_write\0");
        let at = btf.windows(name.len()).position(|window| window == name).unwrap();
        btf[at + 1] = b'x';
        let copy = folder.path().join("vmlinux");
        fs::write(&copy, btf).unwrap();
        let inside = || {
            let none = None::<&str>;
            unshare(CloneFlags::CLONE_NEWNS).unwrap();
            mount(none, "/", none, MsFlags::MS_REC | MsFlags::MS_SLAVE, none).unwrap();
            mount(Some(&copy), BTF, none, MsFlags::MS_BIND, none).unwrap();
            start()
        };
        thread::scope(|scope| scope.spawn(inside).join().unwrap())
    }

    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn a_hook_that_the_kernel_lacks_is_shown_and_the_rest_run() {
        let (mount, mut report) = (Filesystem::tmpfs(), String::new());
        let mut cases = Cases::start_by(|options| {
            let options = options.config(&only_hooks(&["read_write", "aio", "splice"]));
            without_aio_write(|| {
                let check = iolens(&["check"]).args(options.flags()).output().unwrap();
                report = String::from_utf8(check.stdout).unwrap();
                options.start()
            })
        });
        let (case, source) = (cases.add("without aio"), mount.file(300));

        case.cgroup.does(|| work(&mount, &source));

        case.expect_moved(&mount, "write", (2, 301));
        let metrics = cases.check();
        let mut lacking = metrics.values("hook");
        lacking.retain(|hook| metrics.with("hook", hook).count("iolens_hook_attached") == 0);
        assert!(!lacking.is_empty() && lacking.iter().all(|it| it.contains("aio")), "{lacking:?}");
        let named = |line: &str| line.contains("aio_write") && !line.starts_with("ok");
        assert!(report.lines().any(named), "{report}");
    }
}
