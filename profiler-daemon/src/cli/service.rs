//! What the daemon and the site server both do as services.

use std::{env, fmt, io, net::SocketAddr, process::ExitCode};

use anyhow::{Context, Result, anyhow};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use sd_notify::NotifyState;
use tokio::{
    net::TcpListener,
    signal::unix::{Signal, SignalKind, signal},
    task,
};

/// Room for every listener's connections. A service often starts with 1,024.
const OPEN_FILES: u64 = 16_384;
/// `EX_CONFIG`, after which the units are not restarted.
const PERMANENT_STATUS: u8 = 78;

/// An error that starting again would not mend.
#[derive(Debug)]
pub struct Permanent(pub anyhow::Error);

impl fmt::Display for Permanent {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{:#}", self.0)
    }
}

impl std::error::Error for Permanent {}

/// Only systemd is told that a failure is permanent.
pub fn status_of(error: &anyhow::Error) -> ExitCode {
    match error.is::<Permanent>() && env::var_os("NOTIFY_SOCKET").is_some() {
        true => PERMANENT_STATUS.into(),
        false => ExitCode::FAILURE,
    }
}

pub fn allow_open_files() -> Result<()> {
    let (soft, hard) = getrlimit(Resource::RLIMIT_NOFILE)?;
    if hard < OPEN_FILES {
        tracing::warn!("clients could use up the {hard} open files allowed; allow {OPEN_FILES}");
    }
    setrlimit(Resource::RLIMIT_NOFILE, OPEN_FILES.clamp(soft, hard), hard)
        .context("cannot raise the limit on open files")
}

pub async fn listen(address: SocketAddr, flag: &str) -> Result<TcpListener> {
    TcpListener::bind(address).await.map_err(|error| {
        let remedy = match error.kind() {
            io::ErrorKind::AddrInUse => "stop the program that has it, or choose",
            _ => "choose",
        };
        anyhow!("cannot listen on {address}: {error}; {remedy} another address with {flag}")
    })
}

pub struct Stop([Signal; 2]);

impl Stop {
    pub fn listen() -> Result<Self> {
        let terminate = signal(SignalKind::terminate()).context("cannot handle SIGTERM")?;
        Ok(Self([terminate, signal(SignalKind::interrupt()).context("cannot handle SIGINT")?]))
    }

    /// Waits for one, and gives its name.
    pub async fn signal(&mut self) -> &'static str {
        let [terminate, interrupt] = &mut self.0;
        tokio::select! {
            _ = terminate.recv() => "SIGTERM",
            _ = interrupt.recv() => "SIGINT",
        }
    }
}

/// Without the unit's variables it does nothing.
pub fn notify(states: &[NotifyState]) {
    // The socket blocks while systemd is behind.
    if let Err(error) = task::block_in_place(|| sd_notify::notify(states)) {
        tracing::warn!("cannot notify systemd through NOTIFY_SOCKET: {error}");
    }
}
