//! One conversation of a node with the site server.

use std::{path::PathBuf, time::Duration};

use anyhow::Result;
use bytes::Bytes;
use hyper::StatusCode;
use profiler_net::{
    client::{Error, Timed},
    credentials::{Purpose, connector, read_token},
    munge::Munge,
    remote::{Credential, Remote, Url},
};
use profiler_records::{
    profile::clock,
    record::{Micros, Record},
};
use profiler_site::protocol::{Hello, INTAKE, Receipt, pack};
use tokio::task;

const PATIENCE: Duration = Duration::from_secs(60);
/// An exchange that took longer tells too little of the server's clock, and is tried again.
const GOOD_ROUND_TRIP_US: Micros = 50_000;
const CLOCK_TRIES: usize = 3;
/// A clock that is off by less is as good as a sample's time.
const TOLERANCE_US: Micros = 100_000;

#[derive(Clone, Debug)]
pub struct Settings {
    pub url: Url,
    /// Without it, the system's CAs.
    pub ca: Option<PathBuf>,
    /// A certificate and its key. With neither these nor a token, munge is used.
    pub identity: Option<(PathBuf, PathBuf)>,
    pub token: Option<PathBuf>,
    pub munge: Munge,
    /// Between two copies of a running record.
    pub interval: Duration,
}

pub struct Link {
    remote: Remote,
    pub server: String,
    /// How far this node's clock is ahead of the server's.
    pub ahead_us: Micros,
}

impl Settings {
    /// The files are read each time, so a new token or certificate needs no restart.
    pub fn remote(&self) -> Result<Remote> {
        let credential = match &self.token {
            Some(path) => Credential::Token(read_token(path)?),
            None if self.identity.is_some() => Credential::Certificate,
            None => Credential::Munge(self.munge.clone(), Purpose::SendToSite),
        };
        let identity = self.identity.as_ref().map(|(own, key)| (&**own, &**key));
        Remote::new(self.url.clone(), || connector(self.ca.as_deref(), identity), credential)
    }
}

impl Link {
    pub async fn open(settings: &Settings) -> Result<Self> {
        let own = settings.clone();
        let mut remote = task::spawn_blocking(move || own.remote()).await??;
        let round_trip = |it: &Timed<Hello>| it.answered_us - it.asked_us;
        let ahead_us =
            |it: &Timed<Hello>| -clock::offset(it.asked_us, it.answer.time_us, it.answered_us);
        let mut best = remote.ask("GET", INTAKE, Bytes::new(), PATIENCE).await?;
        for _ in 1..CLOCK_TRIES {
            if round_trip(&best) > GOOD_ROUND_TRIP_US && ahead_us(&best) != 0 {
                let other = remote.ask("GET", INTAKE, Bytes::new(), PATIENCE).await?;
                best = std::cmp::min_by_key(best, other, round_trip);
            }
        }
        Ok(Self { remote, ahead_us: ahead_us(&best), server: best.answer.server })
    }

    /// Its times are `ahead_us` ahead of the node's clock. Returns why, if it is no use to send it again.
    pub async fn send(&mut self, mut record: Record, ahead_us: Micros) -> Result<Option<String>> {
        let packed = task::spawn_blocking(move || {
            loop {
                match pack(&record)? {
                    None if record.shed() => {}
                    packed => return anyhow::Ok(packed),
                }
            }
        });
        let Some(body) = packed.await?? else { return Ok(Some("it is too large".into())) };
        let offset_us =
            Some(ahead_us.saturating_add(self.ahead_us)).filter(|it| it.abs() >= TOLERANCE_US);
        let route = format!("{INTAKE}?offset_us={}", offset_us.unwrap_or(0));
        match self.remote.ask::<Receipt>("POST", &route, body.into(), PATIENCE).await {
            Ok(_) => Ok(None),
            // Any other refusal may be a proxy's, which the site can mend.
            Err(error) => match error.downcast_ref() {
                Some(Error::Refused { status: StatusCode::UNPROCESSABLE_ENTITY, .. }) => {
                    Ok(Some(error.to_string()))
                }
                _ => Err(error),
            },
        }
    }
}
