//! Asks the local daemon's JSON API through its Unix socket.

use std::{
    io::{self, Read, Write},
    os::unix::net::UnixStream,
    path::PathBuf,
    time::Duration,
};

use anyhow::{Context, anyhow, bail};
use serde::de::DeserializeOwned;

use crate::{http::socket, terminal::inert};

const TIMEOUT: Duration = Duration::from_secs(30);
const MAX_RESPONSE_BYTES: u64 = 256 << 20;

#[derive(clap::Args)]
pub struct Client {
    /// The daemon's socket
    #[arg(long, env = "IOLENS_SOCKET", default_value = socket::DEFAULT_PATH, value_name = "PATH")]
    socket: PathBuf,
}

impl Client {
    pub fn get<T: DeserializeOwned>(&self, route: &str) -> anyhow::Result<T> {
        let socket = self.socket.display();
        let stream = UnixStream::connect(&self.socket).map_err(|error| {
            anyhow!(
                "cannot reach a daemon at {socket}: {error}; start `iolens daemon`, \
                 or name its socket with --socket or IOLENS_SOCKET"
            )
        })?;
        let response = exchange(stream, route).map_err(|error| match error.kind() {
            io::ErrorKind::WouldBlock => anyhow!("silent for {} seconds", TIMEOUT.as_secs()),
            _ => error.into(),
        });
        response
            .and_then(|response| parse(&response))
            .with_context(|| format!("no usable answer from {socket}"))
    }
}

/// With HTTP/1.0 the body is not chunked, and ends when the connection does.
fn exchange(mut stream: UnixStream, route: &str) -> io::Result<Vec<u8>> {
    stream.set_read_timeout(Some(TIMEOUT))?;
    stream.write_all(format!("GET {route} HTTP/1.0\r\n\r\n").as_bytes())?;
    let mut response = Vec::new();
    stream.take(MAX_RESPONSE_BYTES).read_to_end(&mut response)?;
    Ok(response)
}

fn parse<T: DeserializeOwned>(response: &[u8]) -> anyhow::Result<T> {
    const REMEDY: &str = "check that it is the socket of an iolens daemon of this version";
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
