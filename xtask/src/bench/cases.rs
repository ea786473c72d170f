//! The calls whose instructions are counted.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::fd::{AsRawFd, IntoRawFd};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::ptr;

use anyhow::{Result, ensure};

/// Does once what is measured.
pub type Call = Box<dyn FnMut() -> io::Result<()>>;

pub struct Case {
    /// It names the case's cgroup and files too.
    pub key: &'static str,
    pub title: &'static str,
    /// What each call does to a file on ext4.
    pub op: Option<&'static str>,
    /// Takes the path of a file on each of eight mounts, which hold 4 KiB.
    pub prepare: fn(&[PathBuf]) -> Result<Call>,
}

pub const READ: &str = "read";
pub const WRITE: &str = "write";
pub const OPEN: &str = "open";
pub const MOUNTS: &str = "mounts";
pub const AIO: &str = "aio";
pub const PIPE: &str = "pipe";
/// The one case whose cgroup iolens does not watch.
pub const FILTERED: &str = "filtered";

const fn case(
    key: &'static str,
    title: &'static str,
    op: Option<&'static str>,
    prepare: fn(&[PathBuf]) -> Result<Call>,
) -> Case {
    Case { key, title, op, prepare }
}

pub const CASES: &[Case] = &[
    case(READ, "Read", Some("read"), |files| read(&files[..1])),
    case(MOUNTS, "Read, 8 mounts", Some("read"), read),
    case(FILTERED, "Read, filtered out", Some("read"), |files| read(&files[..1])),
    case(PIPE, "Pipe read", None, |_| pipe_read()),
    case(WRITE, "Write", Some("write"), |files| write(&files[0])),
    case(OPEN, "Open and close", Some("open"), |files| open_and_close(files[0].clone())),
    case(AIO, "AIO read", Some("read"), |files| aio_read(&files[0])),
    case("anonymous", "Anonymous fault", None, |_| anonymous_fault()),
];

const PAGE: usize = 4096;

pub fn fill(path: &Path) -> Result<()> {
    Ok(fs::write(path, [1; PAGE])?)
}

/// Reads the files in turn.
pub fn read(paths: &[PathBuf]) -> Result<Call> {
    let files = paths.iter().map(File::open).collect::<io::Result<Vec<_>>>()?;
    let (mut page, mut turn) = (vec![0; PAGE], 0);
    Ok(Box::new(move || {
        turn = (turn + 1) % files.len();
        files[turn].read_exact_at(&mut page, 0)
    }))
}

/// Good for as many calls as a pipe holds bytes.
fn pipe_read() -> Result<Call> {
    let (mut reader, mut writer) = io::pipe()?;
    writer.write_all(&[1; 16 * PAGE])?;
    Ok(Box::new(move || reader.read_exact(&mut [0])))
}

fn write(path: &Path) -> Result<Call> {
    let (file, page) = (File::options().write(true).open(path)?, vec![1; PAGE]);
    Ok(Box::new(move || file.write_all_at(&page, 0)))
}

fn open_and_close(path: PathBuf) -> Result<Call> {
    Ok(Box::new(move || {
        // In a debug build, dropping the file would call `fcntl` too.
        let descriptor = File::open(&path)?.into_raw_fd();
        // SAFETY: nothing else owns the descriptor.
        if unsafe { libc::close(descriptor) } == 0 {
            Ok(())
        } else {
            Err(io::Error::last_os_error())
        }
    }))
}

/// Submits a cached read and collects its result.
fn aio_read(path: &Path) -> Result<Call> {
    let (file, mut page, mut context) = (File::open(path)?, vec![0_u8; PAGE], 0_u64);
    // SAFETY: the kernel writes only `context`.
    ensure!(unsafe { libc::syscall(libc::SYS_io_setup, 1, &raw mut context) } == 0, "no AIO");
    Ok(Box::new(move || {
        // `struct iocb`, whose operation 0 reads, and `struct io_event`, whose third word is the result.
        let descriptor = (file.as_raw_fd() as u64) << 32;
        let request = [0, 0, descriptor, page.as_mut_ptr() as u64, PAGE as u64, 0, 0, 0];
        let (requests, mut event) = ([request.as_ptr()], [0_usize; 4]);
        // SAFETY: the kernel writes only `page` and `event`, and has finished when the second call returns.
        let done = unsafe {
            libc::syscall(libc::SYS_io_submit, context, 1_u64, requests.as_ptr()) == 1
                && libc::syscall(
                    libc::SYS_io_getevents,
                    context,
                    1_u64,
                    1_u64,
                    &raw mut event,
                    0_u64,
                ) == 1
        };
        if done && event[2] == PAGE { Ok(()) } else { Err(io::Error::other("an AIO read failed")) }
    }))
}

/// Touches a page and gives it back.
fn anonymous_fault() -> Result<Call> {
    let (access, kind) =
        (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
    // SAFETY: a new mapping touches no other memory.
    let page = unsafe { libc::mmap(ptr::null_mut(), PAGE, access, kind, -1, 0) };
    ensure!(page != libc::MAP_FAILED, "cannot map a page");
    Ok(Box::new(move || {
        // SAFETY: the page is never unmapped, and only this uses it.
        let outcome = unsafe {
            page.cast::<u8>().write_volatile(1);
            libc::madvise(page, PAGE, libc::MADV_DONTNEED)
        };
        if outcome == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
    }))
}
