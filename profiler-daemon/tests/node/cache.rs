//! Whether a read was served by the page cache, by storage, or past the cache.

use std::fs::File;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::Path;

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
