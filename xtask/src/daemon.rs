//! A running `iolens daemon`, for the demo and the benchmark.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, bail};
use tempfile::TempDir;

use crate::host::{self, Run, Running};

pub struct Daemon {
    pub http: SocketAddr,
    pub ldms: SocketAddr,
    _process: Running,
    folder: TempDir,
}

impl Daemon {
    /// Starts it on free loopback ports with default settings and `flags`, and waits until it is attached.
    pub fn start(iolens: &Path, flags: &[&str], limit: Duration) -> Result<Self> {
        let folder = TempDir::with_prefix("iolens-")?;
        let log = folder.path().join("log");
        let mut process = host::command(iolens)
            .args([
                "daemon",
                "--config",
                "/dev/null",
                "--http",
                "127.0.0.1:0",
                "--ldms",
                "127.0.0.1:0",
            ])
            .arg("--socket")
            .arg(folder.path().join("socket"))
            .args(flags)
            .stderr(File::create(&log)?)
            .start()?;
        let (http, ldms) = host::wait_for("the daemon to attach", limit, || {
            let ended = process.0.try_wait()?;
            let log = fs::read_to_string(&log)?;
            if let Some(status) = ended {
                bail!("the daemon ended ({status}):\n{log}");
            }
            let Some((http, ldms)) = address(&log, "http").zip(address(&log, "ldms")) else {
                return Ok(None);
            };
            Ok(get(http, "/-/ready").is_ok().then_some((http, ldms)))
        })?;
        Ok(Self { http, ldms, _process: process, folder })
    }

    pub fn socket(&self) -> PathBuf {
        self.folder.path().join("socket")
    }

    pub fn log(&self) -> Result<String> {
        Ok(fs::read_to_string(self.folder.path().join("log"))?)
    }

    pub fn metrics(&self) -> Result<String> {
        get(self.http, "/metrics")
    }

    /// The sum of the samples of `metric` whose lines contain every one of `labels`.
    pub fn total(&self, metric: &str, labels: &[&str]) -> Result<f64> {
        let (metrics, start) = (self.metrics()?, format!("{metric}{{"));
        let samples = metrics
            .lines()
            .filter(|line| line.starts_with(&start) && labels.iter().all(|l| line.contains(l)));
        Ok(samples.filter_map(|line| line.rsplit(' ').next()?.parse::<f64>().ok()).sum())
    }
}

fn address(log: &str, server: &str) -> Option<SocketAddr> {
    let (_, rest) = log.split_once(&format!("{server} listening on "))?;
    rest.split_once(char::is_whitespace)?.0.parse().ok()
}

fn get(address: SocketAddr, path: &str) -> Result<String> {
    let mut stream = TcpStream::connect(address)?;
    stream.write_all(format!("GET {path} HTTP/1.0\r\nHost: {address}\r\n\r\n").as_bytes())?;
    let mut response = String::new();
    stream.read_to_string(&mut response)?;
    match response.split_once("\r\n\r\n") {
        Some((head, body)) if head.split(' ').nth(1) == Some("200") => Ok(body.into()),
        _ => bail!("{path} answered {:?}", response.lines().next().unwrap_or_default()),
    }
}
