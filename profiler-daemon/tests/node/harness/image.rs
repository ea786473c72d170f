//! Container images that hold busybox and an empty `/data`, in each runtime's format.

use std::env;
use std::ffi::OsStr;
use std::fs::{self, Permissions};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Once;

use super::{Cgroup, Mount, Run, User, command, has_systemd, in_guest};

/// A place for images. It is a tmpfs, since a guest's root is slow and cannot lie under an overlay.
pub struct Images(Mount);

impl Images {
    pub fn new() -> Self {
        Self(Mount::tmpfs())
    }

    /// An unpacked image, as Charliecloud or `chroot` takes it.
    pub fn folder(&self, name: impl AsRef<[u8]>) -> PathBuf {
        let root = self.0.join(OsStr::from_bytes(name.as_ref()));
        for folder in ["bin", "data", "dev", "etc", "home", "proc", "sys", "tmp"] {
            fs::create_dir_all(root.join(folder)).unwrap();
        }
        for file in ["etc/group", "etc/passwd"] {
            fs::write(root.join(file), "").unwrap();
        }
        // Not from this process: another test's fork could keep it open for writing, and so from being executed.
        command("cp", &["/bin/busybox"]).arg(root.join("bin")).succeeds();
        for program in ["dd", "head", "readlink", "sh", "sleep"] {
            symlink("busybox", root.join("bin").join(program)).unwrap();
        }
        root
    }

    pub fn squashfs(&self, name: &str) -> PathBuf {
        let (source, image) = (self.folder(format!("source-of-{name}")), self.0.join(name));
        let quick = ["-quiet", "-no-progress", "-mem", "64M"];
        command("mksquashfs", &[]).arg(source).arg(&image).args(quick).succeeds();
        image
    }

    pub fn sif(&self, name: &str) -> PathBuf {
        let (source, image) = (self.folder(format!("source-of-{name}")), self.0.join(name));
        let build = apptainer() + r#" build --mksquashfs-args '-mem 64M' "$@""#;
        command("sh", &["-ec", &build, "sh"])
            .args([&image, &source])
            .env("APPTAINER_TMPDIR", &*self.0)
            .succeeds();
        image
    }
}

impl Cgroup {
    /// Runs `script` with Charliecloud in this cgroup, with `mount` on `/data`.
    pub fn ch_run(&self, image: &Path, mount: &Path, script: &str) -> Command {
        let line = r#"USER=root exec ch-run -b "$PWD:/data" "$1" -- /bin/sh -ec "$2""#;
        let mut shell = self.shell(mount, line);
        shell.arg(image).arg(script);
        shell
    }
}

/// The start of a command line on which any user can run Apptainer. Only for guests.
pub fn apptainer() -> String {
    assert!(in_guest(), "Apptainer is tested in guests");
    let program = env::var_os("IOLENS_APPTAINER").expect("cargo xtask test sets IOLENS_APPTAINER");
    // It is in the cache, below someone's home.
    for folder in Path::new(&program).ancestors().skip(1) {
        let mode = fs::metadata(folder).unwrap().mode();
        if mode & 1 == 0 {
            fs::set_permissions(folder, Permissions::from_mode(mode | 1)).unwrap();
        }
    }
    // Its FUSE servers lie beside it.
    let folder = Path::new(&program).parent().unwrap().display();
    format!("env PATH='{folder}':/usr/bin:/usr/sbin apptainer")
}

/// One user's podman, with its store in the usual place. Only for guests.
pub struct Podman {
    /// The start of a command line.
    program: String,
}

impl Podman {
    /// With an image called `reference`.
    pub fn with_image(user: User, images: &Images, reference: &str) -> Self {
        static STORE: Once = Once::new();
        assert!(in_guest(), "podman is tested in guests");
        STORE.call_once(|| {
            command("mount", &["--mkdir", "-t", "tmpfs", "store", "/var/lib/containers"])
                .succeeds();
        });
        // A user's own systemd runs only after a login.
        let manager = if has_systemd() && user.uid == 0 { "systemd" } else { "cgroupfs" };
        let program = format!("podman --events-backend=none --cgroup-manager={manager}");
        let source = images.folder(format!("source-for-{}", user.name));
        let import = format!(r#"tar -c -C "$1" . | {program} import --quiet - {reference}"#);
        user.command("sh", &["-ec", &import, "sh"]).arg(source).succeeds();
        Self { program }
    }

    /// A command line that lacks only further options, the image and the command.
    pub fn run(&self) -> String {
        format!("{} run --rm --pull=never --network=none", self.program)
    }
}
