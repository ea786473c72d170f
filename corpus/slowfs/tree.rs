//! The folder that is shown, by the numbers of its inodes. The kernel is given the real ones, which git compares.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, UNIX_EPOCH};

use fuser::{FileAttr, FileType, INodeNo};

pub struct Tree(Mutex<HashMap<INodeNo, PathBuf>>);

impl Tree {
    pub fn new(top: PathBuf) -> Self {
        Self(Mutex::new(HashMap::from([(INodeNo::ROOT, top)])))
    }

    pub fn path(&self, ino: INodeNo) -> PathBuf {
        self.0.lock().unwrap()[&ino].clone()
    }

    pub fn open(&self, ino: INodeNo) -> io::Result<File> {
        File::options().read(true).write(true).open(self.path(ino))
    }

    /// Notes where its inode is now.
    pub fn find(&self, path: PathBuf) -> io::Result<FileAttr> {
        let found = attributes(&path)?;
        self.0.lock().unwrap().insert(found.ino, path);
        Ok(found)
    }

    pub fn used_bytes(&self) -> io::Result<u64> {
        let top = nix::sys::statvfs::statvfs(&self.path(INodeNo::ROOT))?;
        Ok((top.blocks() - top.blocks_free()) * top.fragment_size())
    }
}

pub fn attributes(path: &Path) -> io::Result<FileAttr> {
    let it = fs::symlink_metadata(path)?;
    let changed = Duration::new(it.ctime() as u64, it.ctime_nsec() as u32);
    Ok(FileAttr {
        ino: INodeNo(it.ino()),
        size: it.len(),
        blocks: it.blocks(),
        atime: it.accessed()?,
        mtime: it.modified()?,
        ctime: UNIX_EPOCH + changed,
        crtime: UNIX_EPOCH,
        kind: kind(it.file_type()),
        perm: it.mode() as u16 & 0o7777,
        nlink: it.nlink() as u32,
        uid: it.uid(),
        gid: it.gid(),
        rdev: 0,
        flags: 0,
        blksize: 4096,
    })
}

pub fn kind(of: fs::FileType) -> FileType {
    FileType::from_std(of).unwrap_or(FileType::RegularFile)
}
