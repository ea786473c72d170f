//! What a site tells its server.

use std::{net::SocketAddr, path::PathBuf, time::Duration};

use nix::unistd::gethostname;
use profiler_net::{credentials::Files, munge::Munge, remote::Url};

#[derive(Clone, Debug)]
pub struct Settings {
    pub folder: PathBuf,
    pub retention: Retention,
    pub credentials: Files,
    pub munge: Munge,
    /// Whether its port is on loopback alone.
    pub is_local: bool,
    /// Where browsers reach it, if that is not where clients do.
    pub public_url: Option<Url>,
    pub operators: Operators,
    /// Whose munge credentials are a node's.
    pub senders: Vec<u32>,
    pub proxy: Option<Proxy>,
    pub dataset: Option<Dataset>,
}

impl Settings {
    /// Where browsers reach a server that listens on this address, as far as it can tell.
    pub fn url(&self, address: SocketAddr) -> String {
        match (&self.public_url, &self.credentials.tls) {
            (Some(url), _) => url.to_string(),
            (_, None) => format!("http://{address}"),
            // A certificate is for a name.
            _ if self.is_local => format!("https://localhost:{}", address.port()),
            _ => format!(
                "https://{}:{}",
                gethostname().unwrap_or_default().display(),
                address.port()
            ),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Dataset {
    pub folder: PathBuf,
    pub interval: Duration,
}

#[derive(Clone, Copy, Debug)]
pub struct Retention {
    pub max_age: Duration,
    pub max_bytes: u64,
}

/// By name or number. They are looked up as they are needed, so a directory that is down at the start does no harm.
#[derive(Clone, Debug, Default)]
pub struct Operators {
    pub users: Vec<String>,
    pub groups: Vec<String>,
}

/// A reverse proxy that signs users in.
#[derive(Clone, Debug)]
pub struct Proxy {
    pub socket: PathBuf,
    /// The one that it runs as.
    pub uid: u32,
    pub header: String,
}
