//! Asks the local daemon's JSON API through its Unix socket.

use std::{
    ffi::OsString,
    io,
    os::unix::net::UnixStream,
    path::{Path, PathBuf},
    process, thread,
    time::{Duration, Instant},
};

use anyhow::{Context, anyhow, ensure};
use axum::body::Body;
use profiler_net::client;
use serde::de::{DeserializeOwned, IgnoredAny};
use socket2::{Domain, SockAddr, Socket, Type};
use tokio::runtime;

use crate::http::{DEFAULT_SOCKET, api};

pub const TIMEOUT: Duration = Duration::from_secs(30);
/// A daemon that is slow to answer is asked for a sign of life at least this often, and has this long
/// to give it. Their sum is what a stopped one costs.
const PULSE: Duration = Duration::from_secs(1);
const PULSE_PATIENCE: Duration = Duration::from_millis(2500);

#[derive(Clone, clap::Args)]
pub struct Client {
    /// The daemon's socket [default: /run/iolens/iolens.sock]
    #[arg(long, env = "IOLENS_SOCKET", value_name = "PATH")]
    socket: Option<OsString>,
}

impl Client {
    pub fn at(socket: PathBuf) -> Self {
        Self { socket: Some(socket.into()) }
    }

    /// An empty variable is as good as none.
    pub fn is_named(&self) -> bool {
        self.socket.as_ref().is_some_and(|it| !it.is_empty())
    }

    pub fn socket(&self) -> &Path {
        self.socket.as_ref().filter(|_| self.is_named()).map_or(DEFAULT_SOCKET.as_ref(), Path::new)
    }

    pub fn connect(&self) -> anyhow::Result<UnixStream> {
        // A daemon that is stopped accepts nothing, and once its queue is full a connection waits.
        let connect = || {
            let socket = Socket::new(Domain::UNIX, Type::STREAM, None)?;
            socket.set_write_timeout(Some(PULSE_PATIENCE))?;
            socket.connect(&SockAddr::unix(self.socket())?)?;
            socket.set_write_timeout(None)?;
            io::Result::Ok(socket.into())
        };
        connect().map_err(|error| {
            anyhow!(
                "cannot reach a daemon at {}: {error}; start `iolens daemon`, \
                 or name its socket with --socket or IOLENS_SOCKET",
                self.socket().display()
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
        let stream = self.connect()?;
        self.complete(ask(stream, method, route, patience))
    }

    /// Waits as long as usual for a daemon that is busy, but only a few seconds for one that is stopped.
    pub fn request_while_alive<T: DeserializeOwned>(
        &self,
        method: &str,
        route: &str,
    ) -> anyhow::Result<T> {
        let stream = self.connect()?;
        // Ranks that end together must not fill the daemon's table of connections with these.
        let pause = PULSE / 4 + PULSE * (process::id() % 97) / 128;
        let silence = async {
            loop {
                tokio::time::sleep(pause).await;
                let pulse = ask::<IgnoredAny>(self.connect()?, "GET", api::HOOKS, PULSE_PATIENCE);
                // Even a refusal is a sign of life.
                if let Err(error) = pulse.await
                    && let Some(client::Error::Silent(_)) = error.downcast_ref()
                {
                    return Err(anyhow!("it is silent, as if it were stopped"));
                }
            }
        };
        self.complete(async {
            tokio::select! {
                biased;
                answer = ask(stream, method, route, TIMEOUT) => answer,
                error = silence => error,
            }
        })
    }

    fn complete<T>(&self, exchange: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
        // It has no thread and ends with the request, so `iolens run` has none as it forks.
        let runtime = runtime::Builder::new_current_thread().enable_all().build();
        (runtime.map_err(Into::into).and_then(|runtime| runtime.block_on(exchange)))
            .with_context(|| format!("no usable answer from {}", self.socket().display()))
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

async fn ask<T: DeserializeOwned>(
    stream: UnixStream,
    method: &str,
    route: &str,
    patience: Duration,
) -> anyhow::Result<T> {
    let request = client::request(method, "localhost", route).body(Body::empty())?;
    stream.set_nonblocking(true)?;
    let stream = tokio::net::UnixStream::from_std(stream)?;
    Ok(client::ask(stream, request, patience).await?.answer)
}

/// Only samples from one run of the daemon can be compared.
pub fn require_no_restart(first: api::Sample, last: api::Sample) -> anyhow::Result<()> {
    ensure!(
        last.started == first.started,
        "the daemon restarted meanwhile, which reset its counts; run this again"
    );
    Ok(())
}
