//! A FUSE filesystem whose one file, `data`, takes a known time to read.

use std::ffi::OsStr;
use std::path::PathBuf;
use std::thread;
use std::time::{Duration, UNIX_EPOCH};

use fuser::{
    BackgroundSession, Config, Errno, FileAttr, FileHandle, FileType, Filesystem, FopenFlags,
    Generation, INodeNo, LockOwner, OpenFlags, ReplyAttr, ReplyData, ReplyEntry, ReplyOpen,
    Request,
};
use tempfile::TempDir;

use super::scratch;

const DATA: INodeNo = INodeNo(2);
const DATA_BYTES: u64 = 1 << 20;
const ATTRIBUTES_LAST: Duration = Duration::from_secs(3600);

/// Served by a thread of the test, and so from outside the cgroups that the test watches.
pub struct SlowFuse {
    pub point: PathBuf,
    _session: BackgroundSession,
    _folder: TempDir,
}

impl SlowFuse {
    pub fn mount(delay: Duration) -> Self {
        let folder = scratch();
        let point = folder.path().canonicalize().unwrap();
        let session = fuser::spawn_mount(Server { delay }, &point, &Config::default()).unwrap();
        Self { point, _session: session, _folder: folder }
    }
}

struct Server {
    delay: Duration,
}

fn attributes(ino: INodeNo) -> FileAttr {
    let (kind, size) =
        if ino == DATA { (FileType::RegularFile, DATA_BYTES) } else { (FileType::Directory, 0) };
    FileAttr {
        ino,
        size,
        blocks: size / 512,
        atime: UNIX_EPOCH,
        mtime: UNIX_EPOCH,
        ctime: UNIX_EPOCH,
        crtime: UNIX_EPOCH,
        kind,
        perm: 0o555,
        nlink: 1,
        uid: 0,
        gid: 0,
        rdev: 0,
        flags: 0,
        blksize: 4096,
    }
}

impl Filesystem for Server {
    fn lookup(&self, _: &Request, _parent: INodeNo, name: &OsStr, reply: ReplyEntry) {
        if name == "data" {
            reply.entry(&ATTRIBUTES_LAST, &attributes(DATA), Generation(0));
        } else {
            reply.error(Errno::ENOENT);
        }
    }

    fn getattr(&self, _: &Request, ino: INodeNo, _: Option<FileHandle>, reply: ReplyAttr) {
        reply.attr(&ATTRIBUTES_LAST, &attributes(ino));
    }

    /// Bypasses the page cache, so that each read is one request.
    fn open(&self, _: &Request, _: INodeNo, _: OpenFlags, _kill_suid_gid: bool, reply: ReplyOpen) {
        reply.opened(FileHandle(0), FopenFlags::FOPEN_DIRECT_IO);
    }

    fn read(
        &self,
        _: &Request,
        _: INodeNo,
        _: FileHandle,
        offset: u64,
        size: u32,
        _: OpenFlags,
        _: Option<LockOwner>,
        reply: ReplyData,
    ) {
        thread::sleep(self.delay);
        reply.data(&vec![0; DATA_BYTES.saturating_sub(offset).min(size.into()) as usize]);
    }
}
