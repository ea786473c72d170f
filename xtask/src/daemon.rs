//! A running `iolens daemon`, for the benchmark and the soak.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::mem;
use std::net::{SocketAddr, TcpStream};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;
use tempfile::TempDir;

use crate::fixtures::Cgroup;
use crate::host::{self, Run, Running};

pub struct Daemon {
    pub http: SocketAddr,
    pub process: Running,
    folder: TempDir,
}

impl Daemon {
    /// Starts it on free loopback ports with default settings and `flags`, and waits until it is attached.
    pub fn start(iolens: &Path, flags: &[&str], limit: Duration) -> Result<Self> {
        let folder = TempDir::with_prefix("iolens-")?;
        fs::write(folder.path().join("config"), "")?;
        Self::start_in(folder, iolens, flags, limit)
    }

    /// The same, with the file `config` and the history under `state` in this folder.
    pub fn start_in(
        folder: TempDir,
        iolens: &Path,
        flags: &[&str],
        limit: Duration,
    ) -> Result<Self> {
        let log = folder.path().join("log");
        let mut process = host::command(iolens)
            .args(["daemon", "--http", "127.0.0.1:0", "--ldms", "127.0.0.1:0", "--config"])
            .arg(folder.path().join("config"))
            .arg("--socket")
            .arg(folder.path().join("socket"))
            .arg("--state-dir")
            .arg(folder.path().join("state"))
            .args(flags)
            .stderr(File::create(&log)?)
            .start()?;
        let http = host::wait_for("the daemon to attach", limit, || {
            let ended = process.0.try_wait()?;
            let log = fs::read_to_string(&log)?;
            if let Some(status) = ended {
                bail!("the daemon ended ({status}):\n{log}");
            }
            let Some(http) = address(&log) else {
                return Ok(None);
            };
            Ok(get(http, "/-/ready").is_ok().then_some(http))
        })?;
        Ok(Self { http, process, folder })
    }

    /// Starts it in tracepoint mode, which any machine allows, on one cgroup.
    pub fn on_tracepoints(iolens: &Path, cgroup: &Cgroup, limit: Duration) -> Result<Self> {
        Self::start(iolens, &["--attach", "tracepoint", "--cgroup", &cgroup.name], limit)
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

    /// The metrics of a sample that began after this call.
    pub fn next_metrics(&self, limit: Duration) -> Result<String> {
        let sequence = || {
            let document: Value = serde_json::from_str(&get(self.http, "/api/v1/mounts")?)?;
            document["sequence"].as_u64().context("the daemon gave no sequence number")
        };
        // The very next sample may have begun already.
        let wanted = sequence()? + 2;
        host::wait_for("a new sample", limit, || Ok((sequence()? >= wanted).then_some(())))?;
        self.metrics()
    }

    /// What `iolens jobs` lists.
    pub fn jobs(&self, iolens: &Path) -> Result<Vec<Value>> {
        let listing =
            host::command(iolens).args(["jobs", "--json", "--socket"]).arg(self.socket()).read()?;
        Ok(serde_json::from_value(serde_json::from_str::<Value>(&listing)?["jobs"].take())?)
    }

    /// What `iolens report` says of a job.
    pub fn report(&self, iolens: &Path, job: &str) -> Result<Value> {
        let words = ["report", job, "--json", "--socket"];
        Ok(serde_json::from_str(&host::command(iolens).args(words).arg(self.socket()).read()?)?)
    }

    pub fn resident_kib(&self) -> Result<u64> {
        resident_kib(&self.process)
    }

    pub fn descriptors(&self) -> Result<u64> {
        Ok(fs::read_dir(format!("/proc/{}/fd", self.process.0.id()))?.count() as u64)
    }
}

pub fn resident_kib(process: &Running) -> Result<u64> {
    status_kib(process, "VmRSS:")
}

/// The most that has been resident since its start, or since [`forget_highest`].
pub fn highest_kib(process: &Running) -> Result<u64> {
    status_kib(process, "VmHWM:")
}

pub fn forget_highest(process: &Running) -> Result<()> {
    let path = format!("/proc/{}/clear_refs", process.0.id());
    fs::write(&path, "5").with_context(|| format!("cannot write {path}"))
}

fn status_kib(process: &Running, field: &str) -> Result<u64> {
    let status = fs::read_to_string(format!("/proc/{}/status", process.0.id()))?;
    let line = status.lines().find_map(|line| line.strip_prefix(field));
    Ok(line.context("the process has ended")?.trim_end_matches("kB").trim().parse()?)
}

/// Of all its threads, ended ones too. `/proc` gives that only in ticks.
pub fn cpu_ms(process: &Running) -> Result<f64> {
    // SAFETY: zeros are a valid `timespec`, and each call writes only the variable that it is given.
    let (read, time) = unsafe {
        let (mut clock, mut time) = (0, mem::zeroed::<libc::timespec>());
        let found = libc::clock_getcpuclockid(process.0.id().try_into()?, &raw mut clock) == 0;
        (found && libc::clock_gettime(clock, &raw mut time) == 0, time)
    };
    ensure!(read, "cannot read the CPU time of process {}", process.0.id());
    Ok(time.tv_sec as f64 * 1e3 + time.tv_nsec as f64 / 1e6)
}

/// The labels and the value of each sample of `metric`.
pub fn samples<'a>(metrics: &'a str, metric: &str) -> impl Iterator<Item = (&'a str, f64)> {
    metrics.lines().filter_map(move |line| {
        let (labels, value) = line.strip_prefix(metric)?.strip_prefix('{')?.rsplit_once("} ")?;
        Some((labels, value.parse().ok()?))
    })
}

/// One of a sample's labels, none of which may hold a comma.
pub fn label<'a>(labels: &'a str, name: &str) -> &'a str {
    let value = labels.split(',').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='));
    value.unwrap_or_default().trim_matches('"')
}

/// The sum of the samples of `metric` whose labels contain every one of `wanted`.
pub fn total(metrics: &str, metric: &str, wanted: &[&str]) -> f64 {
    samples(metrics, metric)
        .filter(|(labels, _)| wanted.iter().all(|text| labels.contains(text)))
        .map(|(_, value)| value)
        .sum()
}

fn address(log: &str) -> Option<SocketAddr> {
    let (_, rest) = log.split_once("http listening on ")?;
    rest.split_once(char::is_whitespace)?.0.parse().ok()
}

pub fn get(address: SocketAddr, path: &str) -> Result<String> {
    Ok(String::from_utf8(request(address, path, "")?)?)
}

/// Asks for the metrics as Prometheus does, and drops them.
pub fn scrape(address: SocketAddr) -> Result<()> {
    let headers = "Accept: application/openmetrics-text;version=1.0.0,text/plain;version=0.0.4;q=0.5\r\n\
                   Accept-Encoding: gzip\r\n";
    request(address, "/metrics", headers).map(drop)
}

fn request(address: SocketAddr, path: &str, headers: &str) -> Result<Vec<u8>> {
    let mut stream = TcpStream::connect(address)?;
    stream
        .write_all(format!("GET {path} HTTP/1.0\r\nHost: {address}\r\n{headers}\r\n").as_bytes())?;
    let mut response = Vec::new();
    stream.read_to_end(&mut response)?;
    let end = response.windows(4).position(|bytes| bytes == b"\r\n\r\n");
    let body = response.split_off(end.map_or(response.len(), |end| end + 4));
    let head = String::from_utf8_lossy(&response);
    if head.split(' ').nth(1) != Some("200") {
        bail!("{path} answered {:?}", head.lines().next().unwrap_or_default());
    }
    Ok(body)
}
