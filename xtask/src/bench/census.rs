//! The samples in a scrape, when 8 workloads use every operation on each of 4 mounts.

use std::fs::{self, File, Permissions};
use std::io::{Seek, SeekFrom, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::Path;
use std::ptr;

use anyhow::{Result, ensure};
use profiler_common::Op;

use super::probes::NO_LIMIT;
use super::report::{self, Limits};
use crate::daemon::{self, Daemon, samples};
use crate::fixtures::{Cgroup, Mount};

const WORKLOADS: usize = 8;

pub struct Census {
    full: usize,
    counters: usize,
}

/// The daemon must have seen nothing yet.
pub fn take(daemon: &Daemon, watched: &Cgroup, mounts: &[Mount]) -> Result<Census> {
    let work = || mounts.iter().try_for_each(|mount| every_operation(&mount.point));
    // Once unwatched, so that this program's own pages are in memory and make no series.
    work()?;
    let cgroups = (0..WORKLOADS).map(|number| watched.child(&format!("census-{number}")));
    let cgroups = cgroups.collect::<Result<Vec<_>>>()?;
    cgroups.iter().try_for_each(|cgroup| cgroup.visit(work))?;

    let full = daemon.next_metrics(NO_LIMIT)?;
    let (seen, made) =
        (samples(&full, "iolens_ops_total").count(), WORKLOADS * mounts.len() * Op::COUNT);
    ensure!(seen == made, "the scrape has {seen} rows of calls, not {made}");
    let count = |page: &str| page.lines().filter(|line| !line.starts_with('#')).count();
    let counters = count(&daemon::get(daemon.http, "/metrics?detail=counters")?);
    Ok(Census { full: count(&full), counters })
}

impl Census {
    pub fn report(&self) {
        let measure = "A scrape of 8 workloads on 4 mounts, using every operation";
        report::amount(measure, self.full as f64, "samples", Limits { must: 8000.0, aim: 6000.0 });
        let limits = Limits { must: 3000.0, aim: 2000.0 };
        report::amount("The same with `detail=counters`", self.counters as f64, "samples", limits);
    }
}

fn every_operation(mount: &Path) -> Result<()> {
    let folder = mount.join("census");
    let (first, second) = (folder.join("first"), folder.join("second"));
    fs::create_dir(&folder)?;
    let mut written = File::create(&first)?;
    written.write_all(&[1; 4096])?;
    written.seek(SeekFrom::Start(0))?;
    written.set_len(2048)?;
    written.sync_all()?;
    // By `fcntl`.
    written.try_clone()?;
    let read = File::open(&first)?;
    read.read_exact_at(&mut [0; 1024], 0)?;
    fault(&read)?;
    written.set_permissions(Permissions::from_mode(0o600))?;
    written.lock()?;
    by_descriptor(&written);
    // These count although they fail.
    ensure!(fs::read_link(&first).is_err() && fs::hard_link(&first, &first).is_err());
    fs::metadata(&first)?;
    fs::read_dir(&folder)?.for_each(drop);
    fs::rename(&first, &second)?;
    fs::remove_file(&second)?;
    Ok(fs::remove_dir(&folder)?)
}

/// Whether the filesystem supports a call does not matter, since one that fails counts too.
fn by_descriptor(file: &File) {
    let (fd, name) = (file.as_raw_fd(), c"user.census".as_ptr());
    let mut room = std::mem::MaybeUninit::uninit();
    // SAFETY: the descriptor is open, the texts end in NUL, and `room` is of the type that is written.
    unsafe {
        libc::fsetxattr(fd, name, name.cast(), 1, 0);
        libc::fgetxattr(fd, name, ptr::null_mut(), 0);
        libc::syscall(libc::SYS_faccessat2, fd, c"".as_ptr(), libc::R_OK, libc::AT_EMPTY_PATH);
        libc::fstatfs(fd, room.as_mut_ptr());
        libc::fallocate(fd, 0, 0, 2048);
        libc::posix_fadvise(fd, 0, 0, libc::POSIX_FADV_NORMAL);
        libc::sync_file_range(fd, 0, 0, 0);
    }
}

fn fault(file: &File) -> Result<()> {
    // SAFETY: the mapping is new, is read once within the file's length, and is not used again.
    unsafe {
        let page =
            libc::mmap(ptr::null_mut(), 1, libc::PROT_READ, libc::MAP_SHARED, file.as_raw_fd(), 0);
        ensure!(page != libc::MAP_FAILED, "cannot map a file");
        page.cast::<u8>().read_volatile();
        libc::munmap(page, 1);
    }
    Ok(())
}
