//! Whether a read was served by the page cache, by storage, or past the cache.

use std::fs::File;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::Path;
use std::sync::Barrier;
use std::thread;

use memmap2::MmapMut;

use crate::harness::{Cases, Filesystem, on, only_hooks};

const BYTES: u64 = 512 << 10;
const SMALL: u64 = 16 << 10;

/// Reads the whole file `passes` times through one descriptor, `block` bytes at a time.
fn read(path: &Path, flags: i32, block: u64, passes: u64) {
    let file = File::options().read(true).custom_flags(flags).open(path).unwrap();
    // Direct I/O needs an aligned buffer.
    let mut buffer = MmapMut::map_anon(block as usize).unwrap();
    for offset in (0..passes * BYTES).step_by(block as usize) {
        file.read_exact_at(&mut buffer, offset % BYTES).unwrap();
    }
}

#[test]
#[ignore = "needs root: cargo xtask test"]
fn a_cold_read_is_storage_and_its_repeat_is_cache() {
    let mut filesystems = Filesystem::each_kind();
    let overlay = filesystems.extract_if(.., |it| it.fstype == "overlay").next().unwrap();
    let mut cases = Cases::start(&only_hooks(&["read_write", "cache"]));
    let mut case = |name: &str, mount: &Filesystem, sources: &[&str], work: &dyn Fn()| {
        let case = cases.add(format!("{name} on {}", mount.fstype));
        case.cgroup.does(work);
        for source in ["cache", "storage", "direct", "unknown"] {
            let bytes = if sources.contains(&source) { BYTES } else { 0 };
            case.expect("served_bytes_total", &[on(mount), ("source", source)], bytes);
        }
    };

    for mount in &filesystems {
        let file = mount.cold_file(BYTES);
        // Readahead runs in front of these, so most of them find their pages present.
        case("small cold reads", mount, &["storage"], &|| read(&file, 0, SMALL, 1));
        case("their repeat", mount, &["cache"], &|| read(&file, 0, SMALL, 1));
        case("direct reads", mount, &["direct"], &|| read(&file, libc::O_DIRECT, SMALL, 1));
        let file = mount.cold_file(BYTES);
        case("one read, twice", mount, &["storage", "cache"], &|| read(&file, 0, BYTES, 2));
    }
    let ext4 = filesystems.iter().find(|it| it.fstype == "ext4").unwrap();
    for (name, step) in [("cold reads with gaps", 4200), ("cold reads that overlap", 4000)] {
        let file = ext4.cold_file(BYTES + BYTES / 32);
        case(name, ext4, &["storage"], &|| {
            let file = File::open(&file).unwrap();
            (0..BYTES / 4096).for_each(|at| file.read_exact_at(&mut [0; 4096], at * step).unwrap());
        });
    }
    let file = overlay.file(BYTES);
    case("a type that has no rule", &overlay, &["unknown"], &|| read(&file, 0, SMALL, 1));

    cases.check();
}

#[test]
#[ignore = "needs root: cargo xtask test"]
fn a_cold_file_is_storage_for_many_readers_and_for_one_that_alternates() {
    const LARGE: u64 = 8 << 20;
    const READERS: u64 = 8;
    let mut filesystems = Filesystem::each_kind();
    filesystems.retain(|it| ["ext4", "xfs", "nfs", "nfs4"].contains(&it.fstype));
    let mut cases = Cases::start(&only_hooks(&["read_write", "cache"]));
    let mut wanted = Vec::new();
    let read_all = |files: &[File], all: &Barrier| {
        for offset in (0..LARGE).step_by(64 << 10) {
            // As the ranks of a job keep step.
            if offset % (1 << 20) == 0 {
                all.wait();
            }
            files.iter().for_each(|file| file.read_exact_at(&mut [0; 64 << 10], offset).unwrap());
        }
    };
    for mount in &filesystems {
        let [shared, one, other] = [(); 3].map(|()| mount.cold_file(LARGE));
        let together = || {
            let all = Barrier::new(READERS as usize);
            let reader = || read_all(&[File::open(&shared).unwrap()], &all);
            thread::scope(|scope| (0..READERS).for_each(|_| _ = scope.spawn(reader)));
        };
        let alternating =
            || read_all(&[&one, &other].map(|path| File::open(path).unwrap()), &Barrier::new(1));
        for (name, work, bytes) in [
            ("together", &together as &dyn Fn(), READERS * LARGE),
            ("alternating", &alternating, 2 * LARGE),
        ] {
            for source in ["storage", "cache"] {
                let name = format!("{name} on {}, from {source}", mount.fstype);
                let case = cases.add(&name);
                case.cgroup.does(work);
                case.expect("served_bytes_total", &[on(mount)], bytes);
                wanted.push((name, case.cgroup.path.clone(), mount, source, bytes));
            }
        }
    }

    let metrics = cases.check();
    let shares = wanted.into_iter().map(|(name, cgroup, mount, source, bytes)| {
        let own = metrics.with("cgroup", &cgroup).on(mount).with("source", source);
        (name, own.sum("iolens_served_bytes_total") / bytes as f64)
    });
    let shares = Vec::from_iter(shares);
    println!("{shares:?}");
    assert!(shares.iter().all(|(_, share)| *share >= 0.95));
}

mod on_host {
    use super::*;

    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn the_configuration_can_vouch_for_a_filesystem() {
        let mount = Filesystem::overlay();
        let mut cases = Cases::start("[cache]\nfstypes = ['overlay']");
        let (case, file) = (cases.add("overlay"), mount.file(BYTES));

        case.cgroup.does(|| read(&file, 0, SMALL, 1));

        case.expect("served_bytes_total", &[on(&mount), ("source", "cache")], BYTES);
        case.expect("served_bytes_total", &[on(&mount)], BYTES);
        cases.check();
    }
}
