//! A munged of a test's own.

use std::{
    fs::{self, Permissions},
    os::unix::{fs::PermissionsExt, net::UnixStream},
    process::{Child, Command, Stdio},
    thread,
    time::Duration,
};

use crate::pki::Pki;

/// It listens at `munge` in the folder of the `Pki`, and ends when it is dropped.
pub struct Munged(Child);

impl Munged {
    pub fn start(pki: &Pki) -> Self {
        fs::set_permissions(pki.path(""), Permissions::from_mode(0o755)).unwrap();
        pki.secret("munge.key", &"k".repeat(64));
        let files = [
            ("socket", "munge"),
            ("key-file", "munge.key"),
            ("pid-file", "pid"),
            ("seed-file", "seed"),
        ];
        let munged = Command::new("/usr/sbin/munged")
            .args(["--foreground", "--force"])
            .args(files.map(|(flag, name)| format!("--{flag}={}", pki.path(name).display())))
            .stderr(Stdio::null())
            .spawn();
        let mut own = Self(munged.expect("munged is needed; run `cargo xtask setup`"));
        while UnixStream::connect(pki.path("munge")).is_err() {
            assert_eq!(own.0.try_wait().unwrap(), None, "munged ended");
            thread::sleep(Duration::from_millis(10));
        }
        own
    }
}

impl Drop for Munged {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
