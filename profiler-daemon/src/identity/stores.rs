//! Reads the records that runtimes keep for one user. That user controls them, and reading can block.

use std::{
    cell::OnceCell,
    fs::File,
    io::Read,
    os::{
        fd::AsRawFd,
        unix::fs::{MetadataExt, OpenOptionsExt},
    },
    path::{Path, PathBuf},
};

use nix::{
    fcntl::{OFlag, OpenHow, ResolveFlag, openat2},
    unistd::User,
};

/// podman's list takes about 500 bytes for each container.
const MAX_RECORD_BYTES: u64 = 4 << 20;

/// Where runtimes keep their records. `~/` and `{uid}` stand for the user who runs the container.
#[derive(Clone, Debug, PartialEq)]
pub struct Folders {
    pub docker: Vec<String>,
    pub podman: Vec<String>,
    pub containerd: Vec<String>,
    pub crio: Vec<String>,
}

impl Default for Folders {
    fn default() -> Self {
        let list = |folders: &[&str]| folders.iter().map(|&folder| folder.into()).collect();
        Self {
            docker: list(&["/var/lib/docker", "~/.local/share/docker"]),
            podman: list(&[
                "/var/lib/containers/storage",
                "/tmp/{uid}_hpc/storage",
                "~/.local/share/containers/storage",
            ]),
            containerd: list(&["/run/containerd/io.containerd.runtime.v2.task"]),
            crio: list(&["/run/containers/storage"]),
        }
    }
}

pub struct Stores<'a> {
    pub folders: &'a Folders,
    root: &'a Path,
    uid: u32,
    home: OnceCell<Option<PathBuf>>,
}

impl<'a> Stores<'a> {
    pub fn new(root: &'a Path, folders: &'a Folders, uid: u32) -> Self {
        Self { folders, root, uid, home: OnceCell::new() }
    }

    /// The first thing that `parse` finds in the file of this name in any of the folders.
    pub fn find<T>(
        &self,
        folders: &[String],
        file: &str,
        parse: impl Fn(&[u8]) -> Option<T>,
    ) -> Option<T> {
        folders.iter().find_map(|folder| parse(&self.read(&self.expand(folder)?.join(file))?))
    }

    fn expand(&self, folder: &str) -> Option<PathBuf> {
        let folder = folder.replace("{uid}", &self.uid.to_string());
        let Some(rest) = folder.strip_prefix("~/") else { return Some(folder.into()) };
        let home = self.home.get_or_init(|| Some(User::from_uid(self.uid.into()).ok()??.dir));
        Some(home.as_ref()?.join(rest))
    }

    fn read(&self, path: &Path) -> Option<Vec<u8>> {
        let root = File::open(self.root).ok()?;
        // O_PATH opens no device and waits for no pipe. Links are followed, since homes and stores
        // are often moved that way, but they must end at a file of the user's own.
        let how = OpenHow::new()
            .flags(OFlag::O_PATH | OFlag::O_CLOEXEC)
            .resolve(ResolveFlag::RESOLVE_IN_ROOT | ResolveFlag::RESOLVE_NO_MAGICLINKS);
        let handle = File::from(openat2(&root, path, how).ok()?);
        let found = handle.metadata().ok()?;
        // Root's files are those of whoever owns the root directory, which tests replace.
        let owner = if self.uid == 0 { root.metadata().ok()?.uid() } else { self.uid };
        // Files of /proc can seem regular and the user's own, but they have no size.
        if !found.is_file()
            || found.uid() != owner
            || !(1..=MAX_RECORD_BYTES).contains(&found.len())
        {
            return None;
        }
        let same = format!("/proc/self/fd/{}", handle.as_raw_fd());
        let file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(same).ok()?;
        let mut bytes = Vec::new();
        file.take(MAX_RECORD_BYTES).read_to_end(&mut bytes).ok()?;
        Some(bytes)
    }
}
