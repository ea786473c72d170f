//! The programs of a trial. Each runs in a process of its own until it is killed.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::Path;
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use profiler_records::record::micros;

const MIB: usize = 1 << 20;
pub const DATA_BYTES: u64 = 8 << 20;

/// Direct I/O needs an aligned buffer.
fn block(bytes: usize) -> memmap2::MmapMut {
    let mut block = memmap2::MmapMut::map_anon(bytes).unwrap();
    block.fill(1);
    block
}

fn direct(path: &Path) -> File {
    File::options()
        .read(true)
        .write(true)
        .create(true)
        .custom_flags(libc::O_DIRECT)
        .open(path)
        .unwrap()
}

fn on_threads(count: usize, work: impl Fn(usize) + Sync) {
    thread::scope(|scope| {
        (0..count).for_each(|at| {
            _ = scope.spawn({
                let work = &work;
                move || work(at)
            })
        })
    });
}

/// Makes a call twenty times a second, and writes down when each ended and its microseconds.
fn timed(stopwatch: &Path, mut call: impl FnMut(u64)) {
    let mut log = File::create(stopwatch).unwrap();
    for count in 0.. {
        let start = Instant::now();
        call(count);
        let line = format!("{} {}\n", micros(SystemTime::now()), start.elapsed().as_micros());
        log.write_all(line.as_bytes()).unwrap();
        thread::sleep(Duration::from_millis(50).saturating_sub(start.elapsed()));
    }
}

pub fn syncer(folder: &Path, stopwatch: &Path) {
    let mut journal = File::create(folder.join("journal")).unwrap();
    timed(stopwatch, |_| journal.write_all(&[1; 4096]).and_then(|()| journal.sync_all()).unwrap());
}

pub fn reader(data: &Path, stopwatch: &Path) {
    let (file, mut block) = (direct(data), block(4096));
    timed(stopwatch, |count| {
        file.read_exact_at(&mut block, count * 7919 * 4096 % DATA_BYTES).unwrap()
    });
}

/// Makes far more calls and moves far more bytes than a victim, all in the cache.
pub fn bystander(folder: &Path, opens: bool) {
    let path = folder.join("cached");
    let (file, mut block) = (File::create_new(&path).unwrap(), block(64 << 10));
    loop {
        let start = Instant::now();
        while start.elapsed() < Duration::from_millis(5) {
            // NFS asks its server at each open, and writes back at a stat.
            if opens {
                File::open(&path).unwrap().metadata().unwrap();
            }
            file.write_all_at(&block, 0).unwrap();
            (0..8).for_each(|_| file.read_exact_at(&mut block[..4096], 0).unwrap());
            fs::metadata(folder).unwrap();
        }
        thread::sleep(Duration::from_millis(45));
    }
}

pub fn bandwidth_hog(folder: &Path, is_direct: bool, most_mib: usize) {
    on_threads(4, |at| {
        let path = folder.join(format!("large{at}"));
        let (file, block) =
            (if is_direct { direct(&path) } else { File::create(&path).unwrap() }, block(4 * MIB));
        loop {
            (0..most_mib / 16)
                .for_each(|at| file.write_all_at(&block, (at * 4 * MIB) as u64).unwrap());
            file.sync_data().unwrap();
        }
    });
}

pub fn metadata_storm(folder: &Path) {
    on_threads(16, |at| {
        let own = folder.join(at.to_string());
        loop {
            let paths = Vec::from_iter((0..50).map(|name| own.join(name.to_string())));
            paths.iter().for_each(|path| fs::create_dir_all(path).unwrap());
            paths.iter().for_each(|path| fs::remove_dir(path).unwrap());
        }
    });
}

pub fn sync_storm(folder: &Path) {
    on_threads(64, |at| {
        let own = folder.join(at.to_string());
        fs::create_dir(&own).unwrap();
        let mut file = File::create(own.join("log")).unwrap();
        loop {
            file.write_all(&[1; 4096]).and_then(|()| file.sync_all()).unwrap();
        }
    });
}
