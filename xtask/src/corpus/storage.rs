//! Mounts that show a prepared folder with cold caches, and leave the machine's caches alone.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, ensure};
use tempfile::NamedTempFile;

use super::program::STAGE;
use crate::fixtures::Mount;
use crate::host::{self, Run, Running};

/// The mount goes first, and then what is behind it.
pub struct Storage {
    _mount: Mount,
    _server: Option<Running>,
}

impl Storage {
    /// A name that is no disk's is one of `slowfs`'s models.
    pub fn mount(name: &str, prepared: &Path, point: PathBuf, slowfs: &Path) -> Result<Self> {
        match name {
            "disk" => Self::disk(1 << 30, prepared, point),
            "small" => Self::disk(72 << 20, prepared, point),
            model => Self::served(slowfs, model, prepared, point),
        }
    }

    fn disk(bytes: u64, prepared: &Path, point: PathBuf) -> Result<Self> {
        // The loop device keeps it until the mount goes.
        let image = NamedTempFile::new_in(STAGE)?;
        image.as_file().set_len(bytes)?;
        let mut mkfs = host::command("mkfs.ext4");
        mkfs.args(["-q", "-b", "4096", "-d"]).arg(prepared).arg(image.path()).read()?;
        File::open(image.path())?.sync_all()?;
        // Without direct I/O, reads would come from the image's cached pages.
        let mut attach = host::command("losetup");
        let device =
            attach.args(["--find", "--show", "--direct-io=on"]).arg(image.path()).read()?;
        let mount = Mount::new(&["-t", "ext4", "-o", "noinit_itable", device.trim()], point);
        // A device in use goes when that ends.
        host::command("losetup").args(["--detach", device.trim()]).output()?;
        Ok(Self { _mount: mount?, _server: None })
    }

    fn served(slowfs: &Path, model: &str, prepared: &Path, point: PathBuf) -> Result<Self> {
        fs::create_dir(&point)?;
        let (below, mount) = (fs::metadata(&point)?.dev(), Mount { point });
        let mut server =
            host::command(slowfs).arg(model).arg(prepared).arg(&mount.point).start()?;
        host::wait_for("slowfs to mount", Duration::from_secs(60), || {
            ensure!(server.0.try_wait()?.is_none(), "slowfs ended");
            Ok((fs::metadata(&mount.point)?.dev() != below).then_some(()))
        })?;
        Ok(Self { _mount: mount, _server: Some(server) })
    }
}
