//! The requests that the corpus's programs make, and what each costs.

use std::ffi::OsStr;
use std::fs::{self, File, Permissions};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirEntryExt, FileExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use std::{io, thread};

use fuser::{
    BsdFileFlags, Errno, FileAttr, FileHandle, Filesystem, FopenFlags, Generation, INodeNo,
    InitFlags, KernelConfig, LockOwner, OpenFlags, Owner, RenameFlags, ReplyAttr, ReplyCreate,
    ReplyData, ReplyDirectory, ReplyEmpty, ReplyEntry, ReplyOpen, ReplyWrite, Request, TimeOrNow,
    WriteFlags,
};

use crate::tree::{self, Tree};

const ROUND_TRIP: Duration = Duration::from_micros(300);
const STALL: Duration = Duration::from_secs(5);
/// How long the kernel may trust a name or its attributes. That a name is missing is never cached.
const TRUST: Duration = Duration::from_secs(3);

pub struct Model {
    /// Whether reads and writes go through the page cache.
    pub is_cached: bool,
    /// Of each request, however many are under way.
    pub bytes_per_second: f64,
    pub quota: Option<u64>,
    /// The folder in which each write stalls. Such a mount takes gigabytes, so it keeps only the sizes of files.
    pub failing: Option<&'static str>,
}

pub struct Server {
    pub model: Model,
    pub tree: Tree,
}

/// Replies with the error, or as the last argument says.
macro_rules! answer {
    ($reply:ident, $outcome:expr, |$value:pat_param| $then:expr) => {
        match $outcome {
            Ok($value) => $then,
            Err(error) => $reply.error(error.into()),
        }
    };
}

impl Server {
    fn carry(&self, bytes: usize) {
        let transfer = Duration::from_secs_f64(bytes as f64 / self.model.bytes_per_second);
        thread::sleep(ROUND_TRIP + transfer);
    }

    /// Takes a round trip.
    fn reach(&self, ino: INodeNo) -> PathBuf {
        self.carry(0);
        self.tree.path(ino)
    }

    fn entry(&self, path: io::Result<PathBuf>, reply: ReplyEntry) {
        let found = path.and_then(|path| self.tree.find(path));
        answer!(reply, found, |it| reply.entry(&TRUST, &it, Generation(0)));
    }

    fn caching(&self) -> FopenFlags {
        if self.model.is_cached {
            return FopenFlags::FOPEN_KEEP_CACHE;
        }
        FopenFlags::FOPEN_DIRECT_IO | FopenFlags::FOPEN_PARALLEL_DIRECT_WRITES
    }

    fn store(&self, ino: INodeNo, offset: u64, data: &[u8]) -> io::Result<()> {
        if let Some(quota) = self.model.quota
            && self.tree.used_bytes()? + data.len() as u64 > quota
        {
            return Err(nix::Error::EDQUOT.into());
        }
        let file = self.tree.open(ino)?;
        if self.model.failing.is_some() {
            return file.set_len(file.metadata()?.len().max(offset + data.len() as u64));
        }
        file.write_all_at(data, offset)
    }
}

fn change(
    path: &Path,
    mode: Option<u32>,
    size: Option<u64>,
    modified: Option<TimeOrNow>,
) -> io::Result<FileAttr> {
    if let Some(mode) = mode {
        fs::set_permissions(path, Permissions::from_mode(mode))?;
    }
    if let Some(size) = size {
        File::options().write(true).open(path)?.set_len(size)?;
    }
    if let Some(TimeOrNow::SpecificTime(time)) = modified {
        File::open(path)?.set_modified(time)?;
    }
    tree::attributes(path)
}

fn list(folder: &Path, offset: u64, reply: &mut ReplyDirectory) -> io::Result<()> {
    for (next, entry) in (1..).zip(fs::read_dir(folder)?).skip(offset as usize) {
        let entry = entry?;
        if reply.add(INodeNo(entry.ino()), next, tree::kind(entry.file_type()?), entry.file_name())
        {
            break;
        }
    }
    Ok(())
}

impl Filesystem for Server {
    fn init(&mut self, _: &Request, config: &mut KernelConfig) -> io::Result<()> {
        let mut wanted = InitFlags::FUSE_PARALLEL_DIROPS;
        wanted.set(InitFlags::FUSE_WRITEBACK_CACHE, self.model.is_cached);
        config
            .add_capabilities(wanted)
            .map_err(|lacking| io::Error::other(format!("no {lacking:?}")))
    }

    fn lookup(&self, _: &Request, parent: INodeNo, name: &OsStr, reply: ReplyEntry) {
        self.entry(Ok(self.reach(parent).join(name)), reply);
    }

    fn getattr(&self, _: &Request, ino: INodeNo, _: Option<FileHandle>, reply: ReplyAttr) {
        answer!(reply, tree::attributes(&self.reach(ino)), |it| reply.attr(&TRUST, &it));
    }

    fn setattr(
        &self,
        _: &Request,
        ino: INodeNo,
        mode: Option<u32>,
        _uid: Option<u32>,
        _gid: Option<u32>,
        size: Option<u64>,
        _accessed: Option<TimeOrNow>,
        modified: Option<TimeOrNow>,
        _changed: Option<SystemTime>,
        _: Option<FileHandle>,
        _created: Option<SystemTime>,
        _: Option<SystemTime>,
        _: Option<SystemTime>,
        _: Option<BsdFileFlags>,
        _kill_suid_gid: bool,
        reply: ReplyAttr,
    ) {
        answer!(reply, change(&self.reach(ino), mode, size, modified), |it| reply
            .attr(&TRUST, &it));
    }

    fn readlink(&self, _: &Request, ino: INodeNo, reply: ReplyData) {
        answer!(reply, fs::read_link(self.reach(ino)), |to| reply.data(to.as_os_str().as_bytes()));
    }

    fn mkdir(
        &self,
        _: &Request,
        parent: INodeNo,
        name: &OsStr,
        _mode: u32,
        _umask: u32,
        _: Owner,
        reply: ReplyEntry,
    ) {
        let path = self.reach(parent).join(name);
        self.entry(fs::create_dir(&path).map(|()| path), reply);
    }

    fn create(
        &self,
        _: &Request,
        parent: INodeNo,
        name: &OsStr,
        mode: u32,
        _umask: u32,
        _flags: i32,
        _kill_suid_gid: bool,
        _: Owner,
        reply: ReplyCreate,
    ) {
        let path = self.reach(parent).join(name);
        let made = File::options().append(true).create(true).mode(mode).open(&path);
        answer!(reply, made.and_then(|_| self.tree.find(path)), |it| {
            reply.created(&TRUST, &it, Generation(0), FileHandle(0), self.caching())
        });
    }

    fn unlink(&self, _: &Request, parent: INodeNo, name: &OsStr, reply: ReplyEmpty) {
        answer!(reply, fs::remove_file(self.reach(parent).join(name)), |()| reply.ok());
    }

    /// Of files only: the paths below a folder would not follow it.
    fn rename(
        &self,
        _: &Request,
        parent: INodeNo,
        name: &OsStr,
        new_parent: INodeNo,
        new_name: &OsStr,
        _: RenameFlags,
        _: Option<Owner>,
        reply: ReplyEmpty,
    ) {
        let (from, to) = (self.reach(parent).join(name), self.tree.path(new_parent).join(new_name));
        if from.is_dir() {
            return reply.error(Errno::EXDEV);
        }
        answer!(reply, fs::rename(from, &to).and_then(|()| self.tree.find(to)), |_| reply.ok());
    }

    fn readdir(
        &self,
        _: &Request,
        ino: INodeNo,
        _: FileHandle,
        at: u64,
        mut reply: ReplyDirectory,
    ) {
        answer!(reply, list(&self.reach(ino), at, &mut reply), |()| reply.ok());
    }

    fn open(&self, _: &Request, _: INodeNo, _: OpenFlags, _kill_suid_gid: bool, reply: ReplyOpen) {
        self.carry(0);
        reply.opened(FileHandle(0), self.caching());
    }

    fn read(
        &self,
        _: &Request,
        ino: INodeNo,
        _: FileHandle,
        offset: u64,
        size: u32,
        _: OpenFlags,
        _: Option<LockOwner>,
        reply: ReplyData,
    ) {
        let mut data = vec![0; size as usize];
        answer!(
            reply,
            self.tree.open(ino).and_then(|it| it.read_at(&mut data, offset)),
            |length| {
                self.carry(length);
                reply.data(&data[..length]);
            }
        );
    }

    fn write(
        &self,
        _: &Request,
        ino: INodeNo,
        _: FileHandle,
        offset: u64,
        data: &[u8],
        _: WriteFlags,
        _: OpenFlags,
        _: Option<LockOwner>,
        reply: ReplyWrite,
    ) {
        self.carry(data.len());
        let (stored, length) = (self.store(ino, offset, data), data.len() as u32);
        let finish = move || answer!(reply, stored, |()| reply.written(length));
        let is_failing =
            |folder| self.tree.path(ino).parent().is_some_and(|it| it.ends_with(folder));
        if !self.model.failing.is_some_and(is_failing) {
            return finish();
        }
        // Hundreds stall at once, which is more than the server has threads.
        thread::spawn(|| {
            thread::sleep(STALL);
            finish();
        });
    }

    fn fsync(&self, _: &Request, _: INodeNo, _: FileHandle, _data_only: bool, reply: ReplyEmpty) {
        self.carry(0);
        reply.ok();
    }
}
