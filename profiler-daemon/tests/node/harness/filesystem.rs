//! One of each kind of filesystem that the daemon's counts are validated on.

use std::fs::{self, File};
use std::io::Write;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering};

use nix::fcntl::{PosixFadviseAdvice, posix_fadvise};
use nix::sys::signal::Signal;

use super::{Background, Mount, Run, command, in_guest, lustre, nfs, wait_until_stopped};

/// Dereferences to its mount point. A guest's disks are shared, so take names from `new_path`.
pub struct Filesystem {
    pub fstype: &'static str,
    point: PathBuf,
    server: Option<Background>,
    /// Its own mount, then what that stands on.
    _mounts: Vec<Mount>,
}

impl Filesystem {
    /// NFS is for guests only.
    pub fn each_kind() -> Vec<Self> {
        let mut all = vec![Self::disk("ext4"), Self::disk("xfs"), Self::overlay(), Self::fuse()];
        if in_guest() {
            all.extend([Self::on("nfs", nfs::mount("3")), Self::on("nfs4", nfs::mount("4.2"))]);
        }
        all
    }

    pub fn tmpfs() -> Self {
        Self::on("tmpfs", Mount::tmpfs())
    }

    /// A client of its own, for tests in `on_lustre`.
    pub fn lustre() -> Self {
        Self::on("lustre", lustre::mount(""))
    }

    /// ext4 or XFS. A loop device is slow under emulation, and a guest has a disk of each.
    pub fn disk(fstype: &'static str) -> Self {
        if in_guest() {
            let point = Path::new("/mnt").join(fstype);
            return Self { fstype, point, server: None, _mounts: Vec::new() };
        }
        Self::on(fstype, if fstype == "xfs" { Mount::xfs() } else { Mount::ext4() })
    }

    pub fn overlay() -> Self {
        let (mount, below) = (Mount::unmounted(), Mount::tmpfs());
        let layers = ["lowerdir", "upperdir", "workdir"].map(|layer| {
            fs::create_dir(below.join(layer)).unwrap();
            format!("{layer}={}", below.join(layer).display())
        });
        command("mount", &["-t", "overlay", "-o", &layers.join(","), "overlay"])
            .arg(&*mount)
            .succeeds();
        Self {
            fstype: "overlay",
            point: mount.to_owned(),
            server: None,
            _mounts: vec![mount, below],
        }
    }

    /// bindfs over a tmpfs. The kernel may keep its pages from one open to the next.
    pub fn fuse() -> Self {
        let (mount, below) = (Mount::unmounted(), Mount::tmpfs());
        fs::write(below.join("mounted"), "").unwrap();
        let mut server = command("bindfs", &["-f", "-o", "kernel_cache,attr_timeout=3600"])
            .args([&*below, &*mount])
            .in_background();
        server.wait_for("bindfs serves", |_| mount.join("mounted").exists().then_some(()));
        let (point, server) = (mount.to_owned(), Some(server));
        Self { fstype: "fuse", point, server, _mounts: vec![mount, below] }
    }

    fn on(fstype: &'static str, mount: Mount) -> Self {
        Self { fstype, point: mount.to_owned(), server: None, _mounts: vec![mount] }
    }

    /// A path that nothing has used.
    pub fn new_path(&self) -> PathBuf {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        self.join(format!("case{}", COUNT.fetch_add(1, Ordering::Relaxed)))
    }

    /// A new file, whose pages are cached.
    pub fn file(&self, bytes: u64) -> PathBuf {
        let path = self.new_path();
        let mut file = fs::File::create(&path).unwrap();
        // Newer kernels cache a large write in one piece, which a single fault then maps whole.
        let piece = if self.fstype == "ext4" { 4096 } else { bytes.max(1) as usize };
        vec![1; bytes as usize]
            .chunks(piece)
            .for_each(|it| std::io::Write::write_all(&mut file, it).unwrap());
        path
    }

    /// A new file, whose pages are not.
    pub fn cold_file(&self, bytes: u64) -> PathBuf {
        let path = self.new_path();
        let mut file = File::create(&path).unwrap();
        file.write_all(&vec![1; bytes as usize]).unwrap();
        file.sync_all().unwrap();
        // One try may leave pages that the kernel is still handling.
        super::wait_for("the pages to leave the cache", || {
            posix_fadvise(&file, 0, 0, PosixFadviseAdvice::POSIX_FADV_DONTNEED).unwrap();
            let pages =
                command("fincore", &["--noheadings", "--output=PAGES"]).arg(&path).succeeds();
            if pages.trim() == "0" { Ok(()) } else { Err(pages) }
        });
        path
    }

    /// Stops a FUSE server until the result is dropped.
    pub fn hang(&self) -> Hang<'_> {
        let server = self.server.as_ref().unwrap();
        server.signal(Signal::SIGSTOP);
        wait_until_stopped(server.pid());
        Hang(server)
    }
}

impl Deref for Filesystem {
    type Target = Path;

    fn deref(&self) -> &Path {
        &self.point
    }
}

pub struct Hang<'a>(&'a Background);

impl Drop for Hang<'_> {
    fn drop(&mut self) {
        self.0.signal(Signal::SIGCONT);
    }
}
