//! The daemon under test.

use std::fmt::Debug;
use std::net::SocketAddr;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::{fs, mem, thread};

use nix::sys::signal::Signal;
use serde_json::Value;
use tempfile::TempDir;

use super::{
    Background, Cgroup, Metrics, Run, attach_mode, command, http, in_guest, scratch, wait_for,
};

pub const IOLENS: &str = env!("CARGO_BIN_EXE_iolens");

pub fn iolens(args: &[&str]) -> Command {
    command(IOLENS, args)
}

/// Configuration that switches off every group of hooks but these. A guest is slow to attach each.
pub fn only_hooks(wanted: &[&str]) -> String {
    let mut groups = vec![
        "read_write",
        "vectored",
        "splice",
        "aio",
        "io_uring",
        "fault",
        "metadata",
        "cache",
        "memory",
    ];
    groups.retain(|group| !wanted.contains(group));
    format!("[hooks]\ndisabled = {groups:?}\n")
}

/// How to start a daemon. It reads and writes nothing outside a folder of its own.
pub struct DaemonOptions {
    flags: Vec<String>,
    folder: TempDir,
}

impl DaemonOptions {
    pub fn watching(cgroup: &Cgroup) -> Self {
        Self::new(vec!["--cgroup".into(), cgroup.path.clone()])
    }

    pub fn whole_node() -> Self {
        assert!(
            in_guest(),
            "only a guest may be watched whole: move the test into `mod on_guests`"
        );
        Self::new(Vec::new())
    }

    fn new(mut flags: Vec<String>) -> Self {
        let folder = scratch();
        let path = |name| folder.path().join(name).to_str().unwrap().to_owned();
        let usual = [
            ("--config", path("config")),
            ("--socket", path("socket")),
            ("--state-dir", path("state")),
            ("--http", "127.0.0.1:0".into()),
            ("--ldms", "127.0.0.1:0".into()),
            ("--attach", attach_mode().into()),
            ("--interval", if in_guest() { "250ms" } else { "100ms" }.into()),
        ];
        flags.extend(usual.into_iter().flat_map(|(flag, value)| [flag.into(), value]));
        Self { flags, folder }.config(&if in_guest() {
            only_hooks(&["read_write"])
        } else {
            String::new()
        })
    }

    /// With the default interval, and a socket that every user can reach.
    pub fn by_default(self) -> Self {
        fs::set_permissions(self.folder(), fs::Permissions::from_mode(0o755)).unwrap();
        self.without("--interval")
    }

    /// Sets the text of the configuration file. Without this, a guest's daemon hooks only plain reads and writes.
    pub fn config(self, toml: &str) -> Self {
        fs::write(self.folder.path().join("config"), toml).unwrap();
        self
    }

    /// Adds a flag, or changes its value.
    pub fn flag(mut self, flag: &str, value: &str) -> Self {
        match self.flags.iter().position(|known| known == flag) {
            Some(at) => self.flags[at + 1] = value.into(),
            None => self.flags.extend([flag.into(), value.into()]),
        }
        self
    }

    /// Leaves a flag's key to the configuration file.
    pub fn without(mut self, flag: &str) -> Self {
        let at = self.flags.iter().position(|known| known == flag).unwrap();
        self.flags.drain(at..at + 2);
        self
    }

    pub fn flags(&self) -> &[String] {
        &self.flags
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Returns once the probes are attached.
    pub fn start(self) -> Daemon {
        self.start_as(&mut iolens(&[]))
    }

    /// The same, for a command line that lacks only `daemon` and the flags.
    pub fn start_as(self, iolens: &mut Command) -> Daemon {
        let mut process = iolens.arg("daemon").args(&self.flags).in_background();
        let http = process.logged_address("http listening on ");
        let ldms = process.logged_address("ldms listening on ");
        process.wait_for("the daemon is ready", |_| http::get(http, "/-/ready").ok());
        Daemon { http, ldms, process, options: self }
    }
}

pub struct Daemon {
    pub http: SocketAddr,
    pub ldms: SocketAddr,
    pub process: Background,
    options: DaemonOptions,
}

impl Daemon {
    pub fn watching(cgroup: &Cgroup) -> Self {
        DaemonOptions::watching(cgroup).start()
    }

    /// Kills it, runs `meanwhile`, and starts another on the same socket and HTTP port.
    pub fn restart(&mut self, meanwhile: impl FnOnce()) {
        self.restart_as(Signal::SIGKILL, meanwhile, &mut iolens(&[]));
    }

    /// The same with any signal, and a command line as for [`DaemonOptions::start_as`]. Gives how the first ended.
    pub fn restart_as(
        &mut self,
        signal: Signal,
        meanwhile: impl FnOnce(),
        iolens: &mut Command,
    ) -> (ExitStatus, String) {
        self.process.signal(signal);
        let ending = (self.process.wait(), self.process.stderr());
        meanwhile();
        let options = mem::replace(&mut self.options, DaemonOptions::new(Vec::new()));
        *self = options.flag("--http", &self.http.to_string()).start_as(iolens);
        ending
    }

    pub fn get(&self, path: &str) -> String {
        http::get(self.http, path).unwrap()
    }

    pub fn json(&self, path: &str) -> Value {
        serde_json::from_str(&self.get(path)).unwrap()
    }

    pub fn metrics(&self) -> Metrics {
        Metrics::parse(&self.get("/metrics"))
    }

    /// Replaces the configuration file, sends SIGHUP, and gives the line that logs the outcome.
    pub fn reload(&mut self, toml: &str) -> String {
        fs::write(self.options.folder().join("config"), toml).unwrap();
        let earlier = self.process.stderr().len();
        self.process.signal(Signal::SIGHUP);
        self.process.wait_for("the reload", |own| {
            own.stderr()[earlier..].lines().find(|line| line.contains("reloaded")).map(Into::into)
        })
    }

    /// An `iolens` client command that talks to this daemon's socket.
    pub fn client(&self, args: &[&str]) -> Command {
        let mut client = iolens(args);
        client.env("IOLENS_SOCKET", self.socket());
        client
    }

    pub fn socket(&self) -> PathBuf {
        self.options.folder().join("socket")
    }

    /// Waits until `measure` gives `expected`, then checks that it still does a whole sample later,
    /// so that counting too much fails as surely as counting too little. Gives that later scrape.
    #[track_caller]
    pub fn settles_at<T: PartialEq + Debug>(
        &self,
        expected: T,
        measure: impl Fn(&Metrics) -> T,
    ) -> Metrics {
        wait_for(&format!("{expected:?}"), || match measure(&self.metrics()) {
            seen if seen == expected => Ok(()),
            seen => Err(format!("saw {seen:?}")),
        });
        // The next sample may have begun already.
        self.samples_again(2);
        let metrics = self.metrics();
        assert_eq!(measure(&metrics), expected, "the counts went on changing");
        metrics
    }

    /// Waits until it has published so many more samples.
    #[track_caller]
    pub fn samples_again(&self, times: u64) {
        let sequence = || self.json("/api/v1/mounts")["sequence"].as_u64().unwrap();
        let fresh = sequence() + times;
        wait_for("a further sample", || {
            if sequence() >= fresh { Ok(()) } else { Err("none came".into()) }
        });
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!("The daemon's log:\n{}", self.process.stderr());
            let metrics = http::get(self.http, "/metrics").unwrap_or_default();
            let telling = [
                "iolens_ops_total",
                "iolens_bytes_total",
                "iolens_errors_total",
                "iolens_lost_total",
            ];
            for line in metrics
                .lines()
                .filter(|line| telling.iter().any(|name| line.starts_with(name)))
                .take(60)
            {
                eprintln!("{line}");
            }
        }
    }
}
