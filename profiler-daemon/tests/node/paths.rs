//! A call that takes a path counts on the mount where its lookup ended. fentry mode sees that in the
//! kernel and tracepoint mode works it out, so both must pass the same cases.

use std::env::set_current_dir;
use std::ffi::CString;
use std::fs::{self, File, Permissions};
use std::io::Error;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, chroot, symlink};
use std::path::{Path, PathBuf};

use libc::{
    AT_FDCWD, AT_SYMLINK_NOFOLLOW, EACCES, EEXIST, ENOENT, ENOTDIR, ENXIO, EXDEV, c_int, c_long,
};
use nix::mount::{MntFlags, MsFlags, mount, umount2};
use nix::sys::stat::Mode;
use nix::unistd::mkfifo;

use crate::harness::{Cases, Filesystem, Mount, become_user, only_hooks, try_call};

const UNKNOWN: &str = "(unknown)";
const FINE: c_int = 0;

fn text(path: impl AsRef<Path>) -> CString {
    CString::new(path.as_ref().as_os_str().as_bytes()).unwrap()
}

fn error_of(result: c_long) -> c_int {
    if result < 0 { Error::last_os_error().raw_os_error().unwrap() } else { FINE }
}

fn stat_at(directory: c_int, path: impl AsRef<Path>, flags: c_int) -> c_int {
    let (path, mut answer) = (text(path), [0_u64; 32]);
    error_of(try_call!(SYS_newfstatat, directory, path.as_ptr(), answer.as_mut_ptr(), flags))
}

fn stat(path: impl AsRef<Path>) -> c_int {
    stat_at(AT_FDCWD, path, 0)
}

fn open(path: impl AsRef<Path>, flags: c_int) -> c_int {
    let path = text(path);
    error_of(try_call!(SYS_openat, AT_FDCWD, path.as_ptr(), flags, 0o600))
}

fn bind(from: &Path, to: &Path) {
    mount(Some(from), to, None::<&str>, MsFlags::MS_BIND, None::<&str>).unwrap();
}

fn mount_tmpfs(point: &Path) {
    fs::create_dir_all(point).unwrap();
    mount(Some("tmpfs"), point, Some("tmpfs"), MsFlags::empty(), None::<&str>).unwrap();
}

/// A daemon, and the mounts that most cases use. `inner` is mounted in `near`.
struct Scene {
    cases: Cases,
    walks: bool,
    near: PathBuf,
    inner: PathBuf,
    far: PathBuf,
    _mounts: [Mount; 2],
}

impl Scene {
    fn new(mode: &str) -> Self {
        let mounts = [Mount::tmpfs(), Mount::tmpfs()];
        let [near, far] = mounts.each_ref().map(|mount| mount.to_path_buf());
        let inner = near.join("folder/inner");
        mount_tmpfs(&inner);
        for folder in [&near, &inner, &far] {
            fs::write(folder.join("file"), "").unwrap();
            fs::set_permissions(folder.parent().unwrap(), Permissions::from_mode(0o755)).unwrap();
        }
        symlink(&far, near.join("away")).unwrap();
        let cases = Cases::start_by(|options| {
            options.flag("--attach", mode).config(&only_hooks(&["metadata"])).start()
        });
        Self { cases, walks: mode == "tracepoint", near, inner, far, _mounts: mounts }
    }

    /// `work` makes one call of `op`, which must give `error` and count on `mount` alone.
    fn one(&mut self, name: &str, op: &str, mount: &Path, error: c_int, work: impl Fn() -> c_int) {
        let case = self.cases.add(name);
        case.cgroup.does(|| assert_eq!(work(), error, "{name}"));
        case.expect_calls(mount, op, 1);
        case.expect("ops_total", &[("op", op)], 1);
    }

    fn stat(&mut self, name: &str, path: PathBuf, mount: &Path, error: c_int) {
        self.one(name, "stat", mount, error, || stat(&path));
    }

    /// `mount` if the kernel's own lookup is seen.
    fn unless_walked<'a>(&self, mount: &'a Path) -> &'a Path {
        if self.walks { Path::new(UNKNOWN) } else { mount }
    }

    fn folders(&self) -> [PathBuf; 3] {
        [&self.near, &self.inner, &self.far].map(Clone::clone)
    }
}

fn names(scene: &mut Scene) {
    let [near, inner, _] = &scene.folders();
    scene.stat("a file", near.join("file"), near, FINE);
    scene.stat("a missing file", inner.join("missing"), inner, ENOENT);
    scene.stat("a missing folder", near.join("missing/../folder/inner/file"), near, ENOENT);
    scene.stat("under a file", near.join("file/../folder/inner"), near, ENOTDIR);
    scene.stat("dots and slashes", near.join(".//folder/./inner//./file"), inner, FINE);
    scene.one("a failed open", "open", inner, ENOENT, || open(inner.join("missing"), 0));
    // A link that was not found would leave the call on the first mount.
    for length in [1, 7, 8, 9, 16, 31, 40, 255] {
        let link = near.join("n".repeat(length));
        symlink("folder/inner", &link).unwrap();
        scene.stat(&format!("a name of {length} bytes"), link.join("missing"), inner, ENOENT);
    }
    let crowd = near.join("crowd");
    fs::create_dir(&crowd).unwrap();
    symlink(inner, crowd.join("oldest")).unwrap();
    (0..500).for_each(|number| fs::write(crowd.join(format!("f{number:05}")), "").unwrap());
    scene.stat("among many", crowd.join("oldest/missing"), inner, ENOENT);
}

fn mount_points(scene: &mut Scene) {
    let [near, inner, far] = &scene.folders();
    scene.stat("a mount point", inner.clone(), inner, FINE);
    scene.stat("up out of a mount", inner.join("../../file"), near, FINE);
    scene.stat("up into a mount", near.join("away/../mount/file"), far, FINE);

    let bound = near.join("bound");
    fs::write(&bound, "").unwrap();
    bind(&far.join("file"), &bound);
    scene.stat("a file that is a mount", bound.clone(), &bound, FINE);

    // This view lacks the mount on `inner`, though that is the same dentry.
    let view = far.join("view");
    fs::create_dir(&view).unwrap();
    bind(&near.join("folder"), &view);
    scene.stat("a mount point elsewhere", view.join("inner/file"), &view, ENOENT);

    let stack = near.join("stack");
    mount_tmpfs(&stack);
    mount_tmpfs(&stack);
    symlink(far, stack.join("top")).unwrap();
    scene.stat("the top of a stack", stack.join("top/missing"), far, ENOENT);
    umount2(&stack, MntFlags::empty()).unwrap();
    symlink(inner, stack.join("top")).unwrap();
    scene.stat("after an unmount", stack.join("top/missing"), inner, ENOENT);

    let many: Vec<_> = (0..70).map(|number| far.join(format!("many{number}"))).collect();
    many.iter().for_each(|point| mount_tmpfs(point));
    scene.stat("the last of many mounts", many[69].join("missing"), &many[69], ENOENT);
}

fn links(scene: &mut Scene) {
    let [near, inner, far] = &scene.folders();
    symlink("../../away/file", inner.join("chain")).unwrap();
    symlink(far.join("missing"), near.join("dangling")).unwrap();
    scene.stat("through a link", near.join("away/file"), far, FINE);
    scene.stat("through two links", inner.join("chain"), far, FINE);
    scene.stat("a dangling link", near.join("dangling"), far, ENOENT);
    for (name, path, mount) in [("a link itself", "away", near), ("with a slash", "away/", far)] {
        let work = || stat_at(AT_FDCWD, near.join(path), AT_SYMLINK_NOFOLLOW);
        scene.one(name, "stat", mount, FINE, work);
    }
    let dangling = near.join("dangling");
    scene.one("an open follows", "open", far, ENOENT, || open(&dangling, 0));
    scene.one("readlink of a file", "readlink", far, libc::EINVAL, || {
        let (path, mut target) = (text(near.join("away/file")), [0_u8; 8]);
        error_of(try_call!(SYS_readlinkat, AT_FDCWD, path.as_ptr(), target.as_mut_ptr(), 8))
    });
}

fn starting_points(scene: &mut Scene) {
    let [near, inner, far] = &scene.folders();
    scene.one("from the working directory", "stat", inner, ENOENT, || {
        set_current_dir(near).unwrap();
        stat("folder/inner/missing")
    });
    scene.one("from a descriptor", "stat", near, FINE, || {
        stat_at(File::open(inner).unwrap().as_raw_fd(), "..", 0)
    });
    scene.one("a descriptor is ignored", "stat", far, FINE, || {
        stat_at(File::open(inner).unwrap().as_raw_fd(), far, 0)
    });
    symlink("/../folder/inner", near.join("rooted")).unwrap();
    scene.one("a descriptor as the root", "open", inner, ENOENT, || {
        // A `struct open_how`. The descriptor comes by a call that is not counted.
        let (how, root) = ([0, 0, libc::RESOLVE_IN_ROOT], text(near));
        let root = try_call!(SYS_open_tree, AT_FDCWD, root.as_ptr(), 0);
        error_of(try_call!(SYS_openat2, root, c"/rooted/missing".as_ptr(), how.as_ptr(), 24))
    });
    scene.one("under another root", "stat", inner, FINE, || {
        chroot(near).unwrap();
        stat("/../rooted/file")
    });
}

fn parents(scene: &mut Scene) {
    let [near, _, far] = &scene.folders();
    let [made, moved, away, link] =
        ["away/made", "away/moved", "away", "link"].map(|name| text(near.join(name)));
    let mkdir = |path: &CString| error_of(try_call!(SYS_mkdirat, AT_FDCWD, path.as_ptr(), 0o700));
    let remove = |path: &CString, flags: c_int| {
        error_of(try_call!(SYS_unlinkat, AT_FDCWD, path.as_ptr(), flags))
    };
    scene.one("mkdir", "mkdir", far, FINE, || mkdir(&made));
    scene.one("mkdir on a link", "mkdir", near, EEXIST, || mkdir(&away));
    scene.one("rename", "rename", far, FINE, || {
        error_of(try_call!(SYS_renameat2, AT_FDCWD, made.as_ptr(), AT_FDCWD, moved.as_ptr(), 0))
    });
    scene.one("rmdir", "rmdir", far, FINE, || remove(&moved, libc::AT_REMOVEDIR));
    symlink(far, near.join("link")).unwrap();
    scene.one("unlink of a link", "unlink", near, FINE, || remove(&link, 0));
}

fn two_paths(scene: &mut Scene) {
    let [near, _, far] = &scene.folders();
    for (op, old, new, mount, error) in [
        ("rename", "missing/file", "away/new", near, ENOENT),
        ("rename", "file", "away/missing/new", far, ENOENT),
        ("rename", "file", "away/new", far, EXDEV),
        ("link", "missing", "away/new", near, ENOENT),
        ("link", "file", "away/new", far, EXDEV),
    ] {
        let name = format!("{op} {old} {new}");
        let [old, new] = [old, new].map(|path| text(near.join(path)));
        scene.one(&name, op, mount, error, || {
            error_of(match op {
                "link" => try_call!(SYS_linkat, AT_FDCWD, old.as_ptr(), AT_FDCWD, new.as_ptr(), 0),
                _ => try_call!(SYS_renameat2, AT_FDCWD, old.as_ptr(), AT_FDCWD, new.as_ptr(), 0),
            })
        });
    }
}

fn not_counted(scene: &mut Scene) {
    let (fifo, dangling) = (scene.near.join("fifo"), scene.near.join("dangling"));
    mkfifo(&fifo, Mode::S_IRWXU).unwrap();
    let case = scene.cases.add("not counted");
    case.cgroup.does(|| {
        assert_eq!(["/proc/uptime", "/proc/self/status", "/proc/mounts"].map(stat), [FINE; 3]);
        assert_eq!(stat("/proc/self/missing"), ENOENT);
        // It does not follow the link, and a link is no file to count.
        assert_eq!(open(&dangling, libc::O_CREAT | libc::O_EXCL), EEXIST);
        assert_eq!(open(&fifo, libc::O_WRONLY | libc::O_NONBLOCK), ENXIO);
    });
    for op in ["stat", "open", "create"] {
        case.expect("ops_total", &[("op", op)], 0);
    }
}

/// In each of these, a careless walk would name a wrong mount.
fn in_doubt(scene: &mut Scene) {
    let [near, _, far] = &scene.folders();
    let locked = near.join("locked");
    fs::create_dir(&locked).unwrap();
    symlink(far, locked.join("away")).unwrap();
    fs::set_permissions(&locked, Permissions::from_mode(0o700)).unwrap();
    scene.one("stopped on the way", "stat", scene.unless_walked(near), EACCES, || {
        become_user(4242);
        stat(locked.join("away/file"))
    });
    scene.one("stopped on the only mount", "stat", near, EACCES, || {
        set_current_dir(near).unwrap();
        become_user(4242);
        stat("locked/missing")
    });
    scene.one("a link of /proc", "stat", scene.unless_walked(far), ENOENT, || {
        set_current_dir(far).unwrap();
        stat("/proc/self/cwd/missing")
    });
    let long = near.join("./".repeat(600)).join("away/missing");
    scene.stat("a very long path", long, scene.unless_walked(far), ENOENT);
}

fn on_filesystem(scene: &mut Scene, mount: &Filesystem) {
    let (far, kind) = (scene.far.clone(), mount.fstype);
    let link = mount.new_path();
    symlink(&far, &link).unwrap();
    scene.stat(&format!("a file on {kind}"), mount.file(0), mount, FINE);
    scene.stat(&format!("missing on {kind}"), mount.new_path(), mount, ENOENT);
    // The others keep a link's target in the page cache, or not at all.
    let is_readable = ["ext4", "xfs", "overlay"].contains(&kind);
    let end = if is_readable { &far } else { scene.unless_walked(&far) };
    scene.stat(&format!("a link on {kind}"), link.join("missing"), end, ENOENT);
}

/// An overlay whose lower layer has a link to `target`.
fn overlay_with_link(folder: &Path, target: &Path) -> PathBuf {
    let [lower, empty, point] = ["lower", "empty", "overlay"].map(|name| folder.join(name));
    [&lower, &empty, &point].into_iter().for_each(|new| fs::create_dir(new).unwrap());
    symlink(target, lower.join("link")).unwrap();
    let layers = format!("lowerdir={}:{}", lower.display(), empty.display());
    mount(Some("overlay"), &point, Some("overlay"), MsFlags::MS_RDONLY, Some(&*layers)).unwrap();
    point
}

fn every_case(mode: &str) {
    // First, so that their modules are loaded when the daemon starts.
    let filesystems = Filesystem::each_kind();
    let mut scene = Scene::new(mode);
    for group in
        [names, mount_points, links, starting_points, parents, two_paths, not_counted, in_doubt]
    {
        group(&mut scene);
    }
    for mount in &filesystems {
        on_filesystem(&mut scene, mount);
    }
    let [near, _, far] = &scene.folders();
    scene.stat("a lower layer's link", overlay_with_link(near, far).join("link/file"), far, FINE);
    scene.cases.check();
}

#[test]
#[ignore = "needs root: cargo xtask test"]
fn tracepoint_mode_finds_the_mount_where_a_lookup_ended() {
    every_case("tracepoint");
}

mod on_guests {
    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn fentry_mode_finds_the_same_mounts() {
        super::every_case("fentry");
    }
}
