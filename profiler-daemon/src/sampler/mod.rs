//! Drains the probes on wall-clock multiples of the interval, and hands out the increments.
//! It has a thread to itself, so that no client can delay a sample.

mod clock;
mod commands;
mod gpus;
mod held;
mod labels;
mod names;
mod processes;
mod readers;
mod runs;
mod settings;
mod sources;
mod tokens;
mod worker;

use std::{
    io::{self, PipeWriter},
    sync::Arc,
    thread,
};

use anyhow::Context;
use tokio::sync::{oneshot, watch};

pub use self::{
    commands::{Command, Commands, Inbox, Reply, Stopped, channel},
    runs::Refusal,
    settings::{Settings, Tuning},
};
use crate::{increments, snapshot::Snapshot};

/// Dropping it detaches the probes, without waiting for that.
pub struct Sampler {
    /// Closing it wakes the thread and ends it.
    stop: PipeWriter,
    outcome: oneshot::Receiver<anyhow::Result<()>>,
}

impl Sampler {
    /// Attaches the probes. The first sample follows at once.
    pub fn start(
        settings: Settings,
        inbox: Inbox,
        publish: watch::Sender<Arc<Snapshot>>,
        recorder: increments::Sender,
    ) -> anyhow::Result<Self> {
        let worker = worker::Worker::new(settings, publish, recorder)?;
        let (stopped, stop) = io::pipe().context("cannot make a pipe")?;
        let (report, outcome) = oneshot::channel();
        (thread::Builder::new().name("sampler".into()))
            .spawn(move || report.send(worker.run(&stopped, inbox)))
            .context("cannot start the sampler's thread")?;
        Ok(Self { stop, outcome })
    }

    /// Runs until `end` is ready, and then detaches the probes. It returns sooner if the sampler fails.
    pub async fn run_until<T>(self, end: impl Future<Output = T>) -> anyhow::Result<T> {
        let Self { stop, mut outcome } = self;
        tokio::select! {
            value = end => {
                drop(stop);
                outcome.await?.map(|()| value)
            }
            outcome = &mut outcome => outcome?.and_then(|()| anyhow::bail!("the sampler stopped")),
        }
    }
}
