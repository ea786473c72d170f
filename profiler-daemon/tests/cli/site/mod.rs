//! The real site server, with records made by hand.

mod access;
mod blame;
mod intake;
mod names;
mod proxy;

use std::{
    fs,
    io::{BufRead, BufReader},
    net::SocketAddr,
    os::unix::process::CommandExt,
    process::{Child, Command, Stdio},
    thread,
};

use nix::unistd::getuid;
use profiler_records::{counts::Op, record::Record};
use profiler_site::protocol::{INTAKE, pack};

use crate::{
    munged::Munged,
    pki::Pki,
    support::{iolens, text},
};

const AS_NODE: [&str; 2] = ["-H", "Authorization: Bearer the-token-of-the-nodes"];

/// It has TLS, munge and both tokens. `other-ca` issues nodes' certificates, and `ca` operators'.
struct Site {
    process: Child,
    address: SocketAddr,
    _munged: Munged,
    pki: Pki,
}

/// The user who asks by munge, and is no operator.
fn user() -> u32 {
    if getuid().is_root() { 4242 } else { getuid().as_raw() }
}

/// It writes so many bytes to a file that is named for it.
fn job(id: &str, owner: u32, bytes: u64) -> Record {
    let mut record = Record::of_job(id, "n1");
    (record.header.uid, record.header.user) = (Some(owner), format!("u{owner}"));
    record.in_step("0", |it| {
        it.use_file(&format!("/scratch/of-{id}"), ("sh", None), &[(Op::Write, 1, bytes, 1000)])
    });
    record
}

impl Site {
    /// `more` are further lines of its file, in which `@` stands for its folder.
    fn new(more: &str, flags: &[&str]) -> Self {
        let pki = Pki::new();
        let _munged = Munged::start(&pki);
        pki.secret("nodes", "the-token-of-the-nodes");
        let config = format!(
            "munge_socket = '@/munge'\nstate_dir = '@/state'\nweb.public_url = 'https://portal.example/iolens'
            web.cert_file = '@/server.crt'\nweb.key_file = '@/server.key'\nweb.token_file = '@/token'
            web.client_ca_file = '@/ca.crt'\nnodes.token_file = '@/nodes'\nnodes.client_ca_file = '@/other-ca.crt'\n{more}"
        );
        fs::write(pki.path("config"), config.replace('@', pki.path("").to_str().unwrap())).unwrap();
        let mut serve = iolens(&["serve", "--http", "127.0.0.1:0", "--config"]);
        let mut process =
            serve.arg(pki.path("config")).args(flags).stderr(Stdio::piped()).spawn().unwrap();
        let mut log = BufReader::new(process.stderr.take().unwrap()).lines().map_while(Result::ok);
        let listening = |line: String| line.split_once("listening on ")?.1.parse().ok();
        let address = log.by_ref().inspect(|line| eprintln!("{line}")).find_map(listening).unwrap();
        thread::spawn(move || log.count());
        Self { process, address, _munged, pki }
    }

    fn curl(&self, route: &str, args: &[&str]) -> (u16, String) {
        self.pki.curl(self.address, route, args)
    }

    fn post(&self, body: &[u8], credential: &[&str]) -> (u16, String) {
        fs::write(self.pki.path("body"), body).unwrap();
        self.curl(INTAKE, &[credential, &["--data-binary", "@body"]].concat())
    }

    #[track_caller]
    fn send(&self, record: &Record) -> String {
        let (status, body) = self.post(&pack(record).unwrap().unwrap(), &AS_NODE);
        assert_eq!(status, 200, "{body}");
        body
    }

    /// A header with the user's credential for this payload.
    fn munge(&self, payload: &str) -> String {
        let mut munge = Command::new("munge");
        let output =
            munge.args(["-s", payload, "-S"]).arg(self.pki.path("munge")).uid(user()).output();
        format!("Authorization: Munge {}", text(&output.unwrap().stdout).trim())
    }

    fn as_user(&self, route: &str, args: &[&str]) -> (u16, String) {
        self.curl(
            route,
            &[&["-H", &self.munge(&format!("iolens-site {}", self.address))], args].concat(),
        )
    }

    /// An operator's command.
    fn client(&self, args: &[&str]) -> Command {
        let mut client = iolens(args);
        client
            .args(["--from", &format!("https://{}", self.address), "--ca"])
            .arg(self.pki.path("ca.crt"));
        client.arg("--token-file").arg(self.pki.path("token"));
        client
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

#[track_caller]
fn printed(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", text(&output.stderr));
    text(&output.stdout).into()
}
