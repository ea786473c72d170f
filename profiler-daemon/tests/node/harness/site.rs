//! What a guest has in common with a site's node: an ordinary user, and perhaps systemd.

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::os::unix::fs::chown;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::sync::Once;

use super::{command, in_guest};

/// Whether systemd is PID 1.
pub fn has_systemd() -> bool {
    Path::new("/run/systemd/system").exists()
}

#[derive(Clone, Copy)]
pub struct User {
    pub name: &'static str,
    pub uid: u32,
    home: &'static str,
}

impl User {
    pub const ROOT: Self = Self { name: "root", uid: 0, home: "/root" };

    /// An account without privileges, which is added to the guest on first use.
    pub fn ordinary() -> Self {
        static ADDED: Once = Once::new();
        assert!(in_guest(), "accounts are added only to guests");
        // The home is on a disk, which a rootless container store needs.
        let user @ Self { name, uid, home } =
            Self { name: "user1", uid: 42001, home: "/mnt/ext4/user1" };
        ADDED.call_once(|| {
            append("/etc/passwd", &format!("{name}:x:{uid}:{uid}::{home}:/bin/sh\n"));
            append("/etc/group", &format!("{name}:x:{uid}:\n"));
            fs::create_dir_all(home).unwrap();
            chown(home, Some(uid), Some(uid)).unwrap();
        });
        user
    }

    /// A command as this user would type it after logging in.
    pub fn command(&self, program: &str, args: &[&str]) -> Command {
        let mut command = command(program, args);
        command.uid(self.uid).gid(self.uid).current_dir(self.home).env_clear();
        command.envs([
            ("HOME", self.home),
            ("USER", self.name),
            ("PATH", "/usr/bin:/usr/sbin:/bin"),
        ]);
        command
    }
}

pub(super) fn append(file: &str, text: &str) {
    let mut file = OpenOptions::new().append(true).create(true).open(file).unwrap();
    file.write_all(text.as_bytes()).unwrap();
}
