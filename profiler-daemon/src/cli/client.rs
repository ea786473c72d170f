//! Asks the local daemon's JSON API through its Unix socket.

use std::{
    ffi::OsString,
    io::{self, Read, Write},
    os::unix::net::UnixStream,
    path::{Path, PathBuf},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, anyhow, bail, ensure};
use clap::builder::{OsStringValueParser, TypedValueParser};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use profiler_records::text::terminal::inert;
use serde::de::DeserializeOwned;

use crate::http::{api, socket};

pub const TIMEOUT: Duration = Duration::from_secs(30);
pub const MAX_RESPONSE_BYTES: u64 = 256 << 20;

#[derive(Clone, clap::Args)]
pub struct Client {
    /// The daemon's socket
    #[arg(long, env = "IOLENS_SOCKET", default_value = socket::DEFAULT_PATH, value_name = "PATH", value_parser = OsStringValueParser::new().map(or_default))]
    socket: PathBuf,
}

/// An empty variable is as good as none.
fn or_default(path: OsString) -> PathBuf {
    if path.is_empty() { socket::DEFAULT_PATH.into() } else { path.into() }
}

impl Client {
    pub fn at(socket: PathBuf) -> Self {
        Self { socket }
    }

    pub fn socket(&self) -> &Path {
        &self.socket
    }

    pub fn connect(&self) -> anyhow::Result<UnixStream> {
        UnixStream::connect(&self.socket).map_err(|error| {
            anyhow!(
                "cannot reach a daemon at {}: {error}; start `iolens daemon`, \
                 or name its socket with --socket or IOLENS_SOCKET",
                self.socket.display()
            )
        })
    }

    pub fn get<T: DeserializeOwned>(&self, route: &str) -> anyhow::Result<T> {
        self.request("GET", route, TIMEOUT)
    }

    pub fn request<T: DeserializeOwned>(
        &self,
        method: &str,
        route: &str,
        patience: Duration,
    ) -> anyhow::Result<T> {
        let socket = self.socket.display();
        let response = exchange(self.connect()?, &format!("{method} {route}"), patience);
        let response = response.map_err(|error| match error.kind() {
            io::ErrorKind::WouldBlock => anyhow!("silent for {} seconds", patience.as_secs()),
            _ => error.into(),
        });
        response
            .and_then(|response| parse(&response))
            .with_context(|| format!("no usable answer from {socket}"))
    }

    /// Waits for `duration` and then for a new sample, which so holds every call finished by then.
    pub fn wait(&self, duration: Duration) -> anyhow::Result<()> {
        thread::sleep(duration);
        // The hooks are cheap to ask for often, and the series are not.
        let sample = || self.get(api::HOOKS).map(|it: api::Hooks| it.sample);
        let current = sample()?;
        let asked = Instant::now();
        loop {
            thread::sleep(Duration::from_millis(100));
            if sample()?.sequence != current.sequence {
                return Ok(());
            }
            ensure!(
                asked.elapsed().as_secs_f64() < 2.0 * current.interval + 30.0,
                "the daemon has stopped taking samples; see its log"
            );
        }
    }
}

/// Only samples from one run of the daemon can be compared.
pub fn require_no_restart(first: api::Sample, last: api::Sample) -> anyhow::Result<()> {
    ensure!(
        last.started == first.started,
        "the daemon restarted meanwhile, which reset its counts; run this again"
    );
    Ok(())
}

/// The text as a part of a route or its query.
pub fn escaped(text: &str) -> String {
    utf8_percent_encode(text, NON_ALPHANUMERIC).to_string()
}

/// With HTTP/1.0 the body is not chunked, and ends when the connection does.
fn exchange(mut stream: UnixStream, request: &str, patience: Duration) -> io::Result<Vec<u8>> {
    stream.set_read_timeout(Some(patience))?;
    stream.write_all(format!("{request} HTTP/1.0\r\n\r\n").as_bytes())?;
    let mut response = Vec::new();
    stream.take(MAX_RESPONSE_BYTES).read_to_end(&mut response)?;
    Ok(response)
}

pub fn parse<T: DeserializeOwned>(response: &[u8]) -> anyhow::Result<T> {
    const REMEDY: &str = "check that it is an iolens daemon of this version";
    let response = String::from_utf8_lossy(response);
    let parts = response.strip_prefix("HTTP/").and_then(|rest| rest.split_once("\r\n\r\n"));
    let Some((head, body)) = parts else { bail!("it does not speak HTTP; {REMEDY}") };
    let brief = |text: &str| inert(text.trim().chars().take(200).collect::<String>());
    match head.split(' ').nth(1).unwrap_or_default() {
        "200" => serde_json::from_str(body)
            .map_err(|error| anyhow!("{}; {REMEDY}", brief(&error.to_string()))),
        status => bail!("status {}: {}", brief(status), brief(body)),
    }
}
