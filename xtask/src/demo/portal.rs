//! A site server on loopback that holds the demo's profiles.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use super::Demo;
use crate::host::{self, Run, Running};

/// An operator's token stands in for munge, which this machine may lack.
const CONFIG: &str = r#"http = "127.0.0.1:0"
state_dir = "site"
web.token_file = "token"
"#;
const SERVE: &str = "serve --config site.toml --import .";
const PATIENCE: Duration = Duration::from_secs(60);

/// Dropping it stops the server.
pub struct Portal<'a> {
    demo: &'a Demo,
    address: SocketAddr,
    server: Running,
}

impl<'a> Portal<'a> {
    pub fn start(demo: &'a Demo) -> Result<Self> {
        write_token(&demo.folder.join("token"))?;
        fs::write(demo.folder.join("site.toml"), CONFIG)?;
        let log = demo.folder.join("site.log");
        println!("$ iolens {SERVE} &");
        let mut server =
            demo.iolens(SERVE).env("IOLENS_LOG", "info").stderr(File::create(&log)?).start()?;
        let address = host::wait_for("the site server to listen", PATIENCE, || {
            let (ended, log) = (server.0.try_wait()?, fs::read_to_string(&log)?);
            if let Some(status) = ended {
                bail!("the site server ended ({status}):\n{log}");
            }
            let rest = log.split_once("http listening on ").map(|it| it.1);
            Ok(rest.and_then(|it| it.split_once('\n')?.0.trim().parse().ok()))
        })?;
        Ok(Self { demo, address, server })
    }

    /// The arguments of the command that prints a link.
    pub fn login(&self) -> String {
        format!("login --from http://{} --token-file token", self.address)
    }

    pub fn new_link(&self) -> Result<String> {
        Ok(self.demo.iolens(&self.login()).read()?.trim().into())
    }

    /// Follows the link as a browser would, which uses it up. The list must lead to a report on each file.
    pub fn check(&self, link: &str, files: &[String]) -> Result<()> {
        let route = link.strip_prefix(&format!("http://{}", self.address));
        let answer = self.get(route.context("the link leads to another server")?, "", 303)?;
        let cookie = answer.lines().find_map(|it| it.strip_prefix("set-cookie: ")?.split_once(';'));
        let cookie = cookie.context("the link did not sign in")?.0;
        let list = self.get("/", cookie, 200)?;
        let names = list.split(r#"href="./jobs"#).skip(1).filter_map(|it| it.split_once('"'));
        // The page escapes the slash.
        let ids = names.map(|it| it.0.trim_start_matches("&#x2f;").trim_start_matches('/'));
        let pages = ids.map(|id| self.get(&format!("/jobs/{id}"), cookie, 200));
        let pages = pages.collect::<Result<Vec<_>>>()?;
        ensure!(pages.len() == files.len(), "the portal lists {} jobs", pages.len());
        for file in files {
            ensure!(pages.iter().any(|it| it.contains(file)), "no job in the portal names {file}");
        }
        Ok(())
    }

    /// Until Enter or Ctrl-C.
    pub fn keep_serving(&mut self) -> Result<()> {
        let reader = thread::spawn(|| io::stdin().read_line(&mut String::new()));
        // It fails only on Ctrl-C, which is a good way to end.
        let _ = host::wait_for("Enter", Duration::MAX, || {
            Ok((reader.is_finished() || self.has_ended()).then_some(()))
        });
        match self.server.0.try_wait()? {
            Some(status) if !status.success() => {
                bail!("the site server ended ({status}); see its site.log")
            }
            _ => Ok(()),
        }
    }

    fn has_ended(&mut self) -> bool {
        !matches!(self.server.0.try_wait(), Ok(None))
    }

    /// The head and the body of the answer.
    fn get(&self, route: &str, cookie: &str, status: u16) -> Result<String> {
        let (mut stream, mut answer) = (TcpStream::connect(self.address)?, String::new());
        stream.set_read_timeout(Some(PATIENCE))?;
        let request =
            format!("GET {route} HTTP/1.0\r\nHost: {}\r\nCookie: {cookie}\r\n\r\n", self.address);
        stream.write_all(request.as_bytes())?;
        stream.read_to_string(&mut answer)?;
        let first = answer.lines().next().unwrap_or_default();
        ensure!(first.contains(&format!(" {status} ")), "{route} answered {first:?}");
        Ok(answer)
    }
}

fn write_token(path: &Path) -> Result<()> {
    let mut random = [0; 16];
    File::open("/dev/urandom")?.read_exact(&mut random)?;
    let mut file = File::options().write(true).create_new(true).mode(0o600).open(path)?;
    Ok(writeln!(file, "{:032x}", u128::from_ne_bytes(random))?)
}
