//! What `/proc` tells of a process. Reading its files can block; reading its links cannot.

use std::{
    collections::HashSet,
    fs::{self, File},
    io::Read,
    os::unix::fs::OpenOptionsExt,
    path::Path,
};

const MAX_MOUNTINFO_BYTES: u64 = 4 << 20;
const MAX_FILE_BYTES: u64 = 64 << 10;

/// Where the host's files are.
pub fn root() -> &'static Path {
    Path::new("/")
}

/// A stateless node may get it only after the daemon has started.
pub fn host_name() -> String {
    nix::unistd::gethostname().unwrap_or_default().to_string_lossy().into_owned()
}

pub struct Process<'a> {
    pub root: &'a Path,
    pub pid: u32,
    /// The mount namespace that it must be in. Otherwise its number has passed to another process.
    pub namespace: Option<u32>,
}

impl Process<'_> {
    pub fn mountinfo(&self) -> Option<Vec<u8>> {
        self.read("mountinfo", MAX_MOUNTINFO_BYTES)
    }

    pub fn command_line(&self) -> Option<Vec<u8>> {
        self.read("cmdline", MAX_FILE_BYTES)
    }

    pub fn parent(&self) -> Option<Self> {
        Some(Self { root: self.root, pid: self.status("PPid:")?, namespace: None })
    }

    /// The real one, which a set-uid program does not change.
    pub fn uid(&self) -> Option<u32> {
        self.status("Uid:")
    }

    fn status(&self, key: &str) -> Option<u32> {
        let status = self.read("status", MAX_FILE_BYTES)?;
        let status = String::from_utf8_lossy(&status);
        status
            .lines()
            .find_map(|line| line.strip_prefix(key))?
            .split_whitespace()
            .next()?
            .parse()
            .ok()
    }

    fn read(&self, name: &str, most: u64) -> Option<Vec<u8>> {
        let folder = self.root.join(format!("proc/{}", self.pid));
        let file = File::options()
            .read(true)
            .custom_flags(libc::O_NONBLOCK)
            .open(folder.join(name))
            .ok()?;
        // The open file stays with its process, so one check after opening is enough.
        if self.namespace.is_some_and(|inode| namespace(&folder) != Some(inode)) {
            return None;
        }
        let mut bytes = Vec::new();
        file.take(most).read_to_end(&mut bytes).ok()?;
        Some(bytes)
    }
}

/// Whether the process exists and all its user ids are `uid`. Any process will do for root.
pub fn runs_as(pid: u32, uid: u32) -> bool {
    let process = Process { root: root(), pid, namespace: None };
    let status = process.read("status", MAX_FILE_BYTES).unwrap_or_default();
    let status = String::from_utf8_lossy(&status);
    let ids = status.lines().find_map(|line| line.strip_prefix("Uid:"));
    ids.is_some_and(|ids| uid == 0 || ids.split_whitespace().all(|id| id.parse() == Ok(uid)))
}

pub fn mount_namespace(pid: u32) -> Option<u32> {
    namespace(&root().join(format!("proc/{pid}")))
}

/// The mount namespaces that hold a process.
pub fn namespaces(root: &Path) -> HashSet<u32> {
    let entries = fs::read_dir(root.join("proc")).into_iter().flatten().flatten();
    entries.filter_map(|entry| namespace(&entry.path())).collect()
}

fn namespace(folder: &Path) -> Option<u32> {
    let link = fs::read_link(folder.join("ns/mnt")).ok()?;
    link.to_str()?.strip_prefix("mnt:[")?.strip_suffix(']')?.parse().ok()
}
