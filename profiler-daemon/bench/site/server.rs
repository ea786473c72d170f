//! `iolens serve` on loopback, and the ways to ask it.

use std::{
    fs::{self, File},
    io::{BufRead, BufReader, Read, Write},
    net::{SocketAddr, TcpStream},
    os::unix::{fs::OpenOptionsExt, net::UnixStream},
    path::PathBuf,
    process::{Child, Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use nix::unistd::geteuid;
use rusqlite::Connection;
use serde::de::DeserializeOwned;

pub const NODES_TOKEN: &str = "the-token-of-the-nodes";
const OPERATORS_TOKEN: &str = "the-token-of-the-operators";
/// Every host has this account, and it is no operator.
pub const USER: (&str, u32) = ("nobody", 65534);
const PATIENCE: Duration = Duration::from_secs(600);

/// A server's files.
#[derive(Clone)]
pub struct Site {
    pub iolens: PathBuf,
    pub folder: PathBuf,
}

pub struct Server {
    pub site: Site,
    pub address: SocketAddr,
    process: Child,
}

impl Site {
    /// `more` are further lines of its file.
    pub fn serve(&self, more: &str) -> Result<Server> {
        fs::create_dir_all(&self.folder)?;
        for (name, token) in [("nodes", NODES_TOKEN), ("operators", OPERATORS_TOKEN)] {
            let mut options = File::options();
            let options = options.write(true).create(true).mode(0o600);
            options.open(self.folder.join(name))?.write_all(token.as_bytes())?;
        }
        let (folder, uid) = (self.folder.display(), geteuid());
        let config = format!(
            "http = '127.0.0.1:0'\nstate_dir = '{folder}'\nnodes.token_file = '{folder}/nodes'
            web.token_file = '{folder}/operators'\nweb.proxy_socket = '{folder}/proxy'
            web.proxy_account = '{uid}'\nweb.proxy_header = 'X-Remote-User'\n{more}"
        );
        fs::write(self.folder.join("config"), config)?;
        let mut serve = Command::new(&self.iolens);
        serve.args(["serve", "--config"]).arg(self.folder.join("config")).stderr(Stdio::piped());
        let mut process = serve.spawn().context("cannot start the server")?;
        let log = BufReader::new(process.stderr.take().context("the server has no log")?);
        let mut log = log.lines().map_while(Result::ok).inspect(|line| eprintln!("{line}"));
        let address = log.find_map(|line| line.split_once("listening on ")?.1.parse().ok());
        thread::spawn(move || log.count());
        Ok(Server { site: self.clone(), address: address.context("the server ended")?, process })
    }

    pub fn db(&self) -> Result<Connection> {
        Ok(Connection::open(self.folder.join("site.db"))?)
    }

    /// The one number that a query gives.
    pub fn figure(&self, query: &str) -> Result<f64> {
        Ok(self.db()?.query_row(query, [], |row| row.get(0))?)
    }

    /// Of these tables and their indexes, in whole pages. With none, of all.
    pub fn bytes(&self, tables: &[&str]) -> Result<f64> {
        let query = "SELECT total(pgsize) FROM sqlite_schema JOIN dbstat('main', 1) USING (name)
            WHERE ?1 = '[]' OR tbl_name IN (SELECT value FROM json_each(?1))";
        Ok(self.db()?.query_row(query, [serde_json::to_string(tables)?], |row| row.get(0))?)
    }

    /// Until the query finds no row.
    pub fn wait_for_none(&self, query: &str) -> Result<()> {
        let (db, start) = (self.db()?, Instant::now());
        while db.prepare_cached(query)?.exists([])? {
            ensure!(start.elapsed() < PATIENCE, "the server still has rows for `{query}`");
            thread::sleep(Duration::from_millis(100));
        }
        Ok(())
    }

    /// Until the server has judged every job and looked at every hour.
    pub fn settle(&self) -> Result<()> {
        self.wait_for_none(
            "SELECT 1 FROM jobs WHERE stale_us NOT NULL UNION ALL SELECT 1 FROM hours WHERE stale_us NOT NULL",
        )
    }
}

impl Server {
    /// A page, through the proxy's socket.
    pub fn as_user(&self, route: &str) -> Result<String> {
        let stream = UnixStream::connect(self.site.folder.join("proxy"))?;
        get(stream, route, &format!("X-Remote-User: {}", USER.0))
    }

    /// A page, through the port that the nodes use too.
    pub fn as_operator(&self, route: &str) -> Result<String> {
        let header = format!("Authorization: Bearer {OPERATORS_TOKEN}");
        get(TcpStream::connect(self.address)?, route, &header)
    }

    /// What an operator's command prints.
    pub fn command<T: DeserializeOwned>(&self, args: &[&str]) -> Result<T> {
        let output = (Command::new(&self.site.iolens).args(args).env("TZ", "UTC"))
            .args(["--json", "--from", &format!("http://{}", self.address), "--token-file"])
            .arg(self.site.folder.join("operators"))
            .stderr(Stdio::inherit())
            .output()?;
        ensure!(output.status.success(), "`iolens {}` failed", args.join(" "));
        Ok(serde_json::from_slice(&output.stdout)?)
    }

    /// Its highest resident size so far.
    pub fn peak_mib(&self) -> Result<f64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.process.id()))?;
        let kib = status.lines().find_map(|it| it.strip_prefix("VmHWM:")?.strip_suffix("kB"));
        Ok(kib.context("the server has ended")?.trim().parse::<f64>()? / 1024.0)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // Either fails only if it has ended.
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

fn get(mut stream: impl Read + Write, route: &str, header: &str) -> Result<String> {
    let request =
        format!("GET {route} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n{header}\r\n\r\n");
    stream.write_all(request.as_bytes())?;
    let mut answer = String::new();
    stream.read_to_string(&mut answer).with_context(|| format!("{route} gave no answer"))?;
    ensure!(answer.starts_with("HTTP/1.1 200"), "{route} gave {:?}", answer.lines().next());
    Ok(answer)
}
