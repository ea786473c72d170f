//! Mounts of a test's own, on which nothing else does I/O.

use std::fs::{self, File};
use std::ops::Deref;
use std::path::{Path, PathBuf};

use nix::mount::{MntFlags, MsFlags, mount, umount2};
use tempfile::TempDir;

use super::{Run, command, scratch};

/// Dereferences to its mount point.
pub struct Mount {
    point: PathBuf,
    folder: TempDir,
}

impl Mount {
    pub fn tmpfs() -> Self {
        let new = Self::unmounted();
        mount(Some("tmpfs"), &new.point, Some("tmpfs"), MsFlags::empty(), None::<&str>).unwrap();
        new
    }

    /// Below another mount, which it must be dropped before.
    pub fn tmpfs_at(point: &Path) -> Self {
        let mut new = Self::unmounted();
        new.point = point.into();
        fs::create_dir_all(point).unwrap();
        mount(Some("tmpfs"), point, Some("tmpfs"), MsFlags::empty(), None::<&str>).unwrap();
        new
    }

    /// On a loop device, for what tmpfs cannot do, such as direct I/O.
    pub fn ext4() -> Self {
        Self::on_loop("ext4", &["-q", "-b", "4096"])
    }

    pub fn xfs() -> Self {
        Self::on_loop("xfs", &["-q"])
    }

    fn on_loop(fstype: &str, mkfs_options: &[&str]) -> Self {
        let new = Self::unmounted();
        let image = new.folder.path().join("image");
        // It is sparse, and XFS takes no less.
        File::create(&image).unwrap().set_len(300 << 20).unwrap();
        command(format!("mkfs.{fstype}"), mkfs_options).arg(&image).succeeds();
        command("mount", &["-t", fstype, "-o", "loop"]).arg(&image).arg(&new.point).succeeds();
        new
    }

    /// An empty mount point. What is mounted on it goes when it is dropped.
    pub fn unmounted() -> Self {
        let folder = scratch();
        let point = folder.path().canonicalize().unwrap().join("mount");
        fs::create_dir(&point).unwrap();
        Self { point, folder }
    }
}

impl Deref for Mount {
    type Target = Path;

    fn deref(&self) -> &Path {
        &self.point
    }
}

impl Drop for Mount {
    fn drop(&mut self) {
        let _ = umount2(&self.point, MntFlags::MNT_DETACH);
    }
}
