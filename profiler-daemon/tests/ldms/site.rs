//! What a site provides: LDMS's programs, a secret and a munged. The node tests use this too.

use std::{
    env,
    fs::{self, Permissions},
    os::unix::{fs::PermissionsExt, net::UnixStream},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use tempfile::TempDir;

/// One of LDMS's programs, in the installation that `IOLENS_LDMS` names.
pub fn program(name: &str) -> PathBuf {
    let prefix = env::var_os("IOLENS_LDMS").expect("IOLENS_LDMS, the path of a build of LDMS");
    let paths = ["sbin", "bin"].map(|folder| Path::new(&prefix).join(folder).join(name));
    let found = paths.into_iter().find(|path| path.is_file());
    found.unwrap_or_else(|| panic!("there is no {name} in {prefix:?}: check IOLENS_LDMS"))
}

/// A process that is killed when dropped.
pub struct Server(pub Child);

impl Drop for Server {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).unwrap();
    }
}

/// A secret, and a munged whose key is made of it.
pub struct Site {
    pub secret: PathBuf,
    pub socket: PathBuf,
    _munged: Server,
    _folder: TempDir,
}

impl Site {
    pub fn new(word: &str) -> Self {
        let folder = TempDir::with_prefix("iolens-test-").unwrap();
        fs::set_permissions(&folder, Permissions::from_mode(0o755)).unwrap();
        let [secret, socket, key] = ["secret", "socket", "key"].map(|it| folder.path().join(it));
        for (file, text) in [(&secret, format!("secretword={word}\n")), (&key, word.repeat(8))] {
            fs::write(file, text).unwrap();
            fs::set_permissions(file, Permissions::from_mode(0o600)).unwrap();
        }
        let mut munged = Command::new("/usr/sbin/munged");
        munged.arg("--foreground").stderr(Stdio::null());
        for (flag, name) in
            [("socket", "socket"), ("key-file", "key"), ("pid-file", "pid"), ("seed-file", "seed")]
        {
            munged.arg(format!("--{flag}={}/{name}", folder.path().display()));
        }
        let munged = Server(munged.spawn().expect("munged, which `cargo xtask setup` installs"));
        let deadline = Instant::now() + Duration::from_secs(60);
        while UnixStream::connect(&socket).is_err() {
            assert!(Instant::now() < deadline, "munged did not start");
            thread::sleep(Duration::from_millis(20));
        }
        Self { secret, socket, _munged: munged, _folder: folder }
    }

    /// The flags with which `ldms_ls`, `ldmsd` and `iolens ls` use an auth method.
    pub fn flags(&self, method: &str) -> Vec<String> {
        let option = match method {
            "ovis" => format!("conf={}", self.secret.display()),
            "munge" => format!("socket={}", self.socket.display()),
            _ => return Vec::new(),
        };
        ["-a", method, "-A", &option].map(String::from).into()
    }
}
