//! A site server under test.

use std::fs::{self, Permissions};
use std::net::SocketAddr;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use nix::sys::signal::Signal;
use profiler_records::record::Record;
use profiler_site::protocol::{INTAKE, pack};
use serde_json::Value;
use tempfile::TempDir;

use super::{Background, Run, command, iolens, scratch, wait_for};

pub struct Server {
    pub address: SocketAddr,
    pub process: Background,
    state: PathBuf,
    folder: TempDir,
}

impl Server {
    /// It takes a token from nodes and one from operators, and munge's credentials too.
    pub fn start(state: &Path, more: &str) -> Self {
        let folder = scratch();
        for name in ["nodes", "web"] {
            let token = folder.path().join(name);
            fs::write(&token, format!("the-secret-token-of-{name}")).unwrap();
            fs::set_permissions(token, Permissions::from_mode(0o600)).unwrap();
        }
        let config = format!(
            "{more}\nnodes.token_file = '{0}/nodes'\nweb.token_file = '{0}/web'",
            folder.path().display()
        );
        fs::write(folder.path().join("config"), config).unwrap();
        let (process, address) = Self::run(folder.path(), state, "127.0.0.1:0");
        Self { address, process, state: state.into(), folder }
    }

    fn run(folder: &Path, state: &Path, address: &str) -> (Background, SocketAddr) {
        let mut serve = iolens(&["serve", "--http", address, "--state-dir"]);
        let mut process =
            serve.arg(state).arg("--config").arg(folder.join("config")).in_background();
        let address = process.logged_address("http listening on ");
        (process, address)
    }

    /// Kills it, runs `meanwhile`, and starts another on the same port.
    pub fn restart(&mut self, meanwhile: impl FnOnce()) {
        self.process.signal(Signal::SIGKILL);
        self.process.wait();
        meanwhile();
        self.process = Self::run(self.folder.path(), &self.state, &self.address.to_string()).0;
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// The configuration of a node that sends to it.
    pub fn node(&self, name: &str) -> String {
        let (url, token) = (self.url(), self.folder.path().join("nodes"));
        format!(
            "producer.name = '{name}'\nsite = {{ url = '{url}', token_file = {token:?}, interval = '1s' }}\n"
        )
    }

    /// Sends it a record, as a node would.
    pub fn send(&self, record: &Record) {
        let body = self.folder.path().join("body");
        fs::write(&body, pack(record).unwrap().unwrap()).unwrap();
        let mut curl = command(
            "curl",
            &["-sf", "-H", "Authorization: Bearer the-secret-token-of-nodes", "--data-binary"],
        );
        curl.arg(format!("@{}", body.display())).arg(self.url() + INTAKE).succeeds();
    }

    /// An operator's command.
    pub fn client(&self, args: &[&str]) -> Command {
        let mut client = iolens(args);
        client.args(["--from", &self.url(), "--token-file"]).arg(self.folder.path().join("web"));
        client
    }

    /// Waits until `iolens jobs -nP` prints these lines.
    #[track_caller]
    pub fn lists(&self, flags: &[&str], expected: &[impl AsRef<str>]) {
        let expected = Vec::from_iter(expected.iter().map(AsRef::as_ref));
        wait_for(&format!("the jobs {expected:?}"), || {
            let listed = self.client(&["jobs", "-nP"]).args(flags).succeeds();
            (Vec::from_iter(listed.lines()) == expected)
                .then_some(())
                .ok_or(listed + &self.process.stderr())
        });
    }

    pub fn jobs(&self) -> Vec<Value> {
        let mut all: Value =
            serde_json::from_str(&self.client(&["jobs", "--json"]).succeeds()).unwrap();
        serde_json::from_value(all["jobs"].take()).unwrap()
    }
}
