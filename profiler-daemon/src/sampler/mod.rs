//! Drains the probes on wall-clock multiples of the interval, and publishes a snapshot each time.
//! It has a thread to itself, so that no client can delay a sample.

mod clock;
mod commands;
mod kept;
mod ledger;
mod names;
mod shares;
mod sources;
mod tokens;
mod worker;

use std::{
    io::{self, PipeWriter},
    sync::Arc,
    thread::{self, JoinHandle},
    time::Duration,
};

use anyhow::Context;
use tokio::sync::watch;

pub use self::commands::{Command, Commands, Inbox, Reply, Stopped, channel};
use crate::{
    identity, probe,
    snapshot::{Snapshot, Snapshots},
};

#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    pub probe: probe::Settings,
    pub tuning: Tuning,
}

/// The settings that can change while the sampler runs.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Tuning {
    pub interval: Duration,
    pub identity: identity::Settings,
    pub mounts: identity::MountFilter,
    /// Filesystem types on which the site trusts the rule that tells the cache from storage.
    pub vouched_fstypes: Vec<String>,
    pub max_series: usize,
    /// How long a finished series stays.
    pub keep_finished: Duration,
}

pub struct Sampler {
    snapshots: Snapshots,
    /// Closing it wakes the thread and ends it.
    stop: PipeWriter,
    thread: JoinHandle<anyhow::Result<()>>,
}

impl Sampler {
    /// Attaches the probes. The first sample follows at once.
    pub fn start(settings: Settings, inbox: Inbox) -> anyhow::Result<Self> {
        let (publish, snapshots) =
            watch::channel(Arc::new(Snapshot::empty(settings.tuning.interval)));
        let worker = worker::Worker::new(settings, publish)?;
        let (stopped, stop) = io::pipe().context("cannot make a pipe")?;
        let thread = (thread::Builder::new()
            .name("sampler".into())
            .spawn(move || worker.run(&stopped, inbox)))
        .context("cannot start the sampler's thread")?;
        Ok(Self { snapshots, stop, thread })
    }

    pub fn snapshots(&self) -> Snapshots {
        self.snapshots.clone()
    }

    /// Detaches the probes. Returns the error that ended the sampler, if one did.
    pub fn stop(self) -> anyhow::Result<()> {
        drop(self.stop);
        self.thread.join().unwrap_or_else(|_| Err(anyhow::anyhow!("the sampler panicked")))
    }
}
