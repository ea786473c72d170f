//! What SIGHUP and `iolens reload` do. A reload first prepares everything, which may fail and
//! changes nothing, and then applies it.

use std::sync::Arc;

use profiler_net::credentials::Credentials;
use tokio::{signal::unix::Signal, sync::mpsc, task};

use super::systemd;
use crate::{
    config::{Config, Flags},
    http::{
        gate::Gate,
        reload::{Reloaded, Request},
    },
    sampler::{Command, Commands, Tuning},
};

/// How the daemon was started, and the parts of it that can change while it runs.
#[derive(Clone)]
pub struct Reloader {
    pub flags: Flags,
    pub started_with: Config,
    pub gate: Arc<Gate>,
    pub sampler: Commands,
}

struct Prepared {
    credentials: Credentials,
    tuning: Box<Tuning>,
    needs_restart: Vec<&'static str>,
}

impl Reloader {
    /// One reload at a time, each to its end whether or not its client waits.
    pub async fn run(self, mut hangups: Signal, mut requests: mpsc::Receiver<Request>) {
        loop {
            let request = tokio::select! {
                Some(()) = hangups.recv() => None,
                Some(request) = requests.recv() => Some(request),
                else => return,
            };
            let outcome = (self.reload().await)
                .map_err(|error| format!("not reloaded, so nothing changed: {error:#}"));
            match &outcome {
                Ok(done) if done.needs_restart.is_empty() => tracing::info!("{done}"),
                Ok(done) => tracing::warn!("{done}"),
                Err(cause) => tracing::error!("{cause}"),
            }
            systemd::show_status(&outcome.as_ref().map_or_else(String::clone, Reloaded::to_string));
            if let Some(request) = request {
                // The client may have stopped waiting.
                let _ = request.send(outcome);
            }
        }
    }

    async fn reload(&self) -> anyhow::Result<Reloaded> {
        // The files may be on a filesystem that hangs, and the user database may be slow.
        let own = self.clone();
        let Prepared { credentials, tuning, needs_restart } =
            task::spawn_blocking(move || own.prepare()).await??;
        self.sampler.ask(|reply| Command::Tune(tuning, reply)).await?;
        self.gate.replace(credentials);
        Ok(Reloaded { needs_restart: needs_restart.into_iter().map(String::from).collect() })
    }

    fn prepare(&self) -> anyhow::Result<Prepared> {
        let mut new = self.flags.load()?;
        // What would stop the next start is better found now.
        new.ldms_settings()?;
        new.web_files()?;
        new.sender_settings()?;
        let needs_restart = self.started_with.needs_restart(&new);
        // The credentials must be enough for the port that is open, not only for the one to come.
        new.http = self.started_with.http;
        let credentials = Credentials::load(&new.web_files()?)?;
        Ok(Prepared { credentials, tuning: Box::new(new.sampler_settings().tuning), needs_restart })
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use clap::{Args, FromArgMatches};

    use super::*;
    use crate::sampler;

    #[test]
    fn a_port_beyond_loopback_keeps_its_guard_until_it_is_closed() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let words = ["daemon", "--config", file.path().to_str().unwrap()];
        let matches = Flags::augment_args(clap::Command::new("daemon")).get_matches_from(words);
        let flags = Flags::from_arg_matches(&matches).unwrap();
        fs::write(&file, "http = '0.0.0.0:9478'\nweb.allow_unauthenticated = true").unwrap();
        let started_with = flags.load().unwrap();
        let gate = Arc::new(Gate::new(Credentials::default(), started_with.munge()));
        let reloader =
            Reloader { flags, started_with, gate, sampler: sampler::channel().unwrap().0 };
        assert!(reloader.prepare().is_ok());

        fs::write(&file, "http = '127.0.0.1:9478'").unwrap();

        let refusal = reloader.prepare().err().unwrap().to_string();
        assert!(refusal.starts_with("http on 0.0.0.0:9478 would show"), "{refusal}");
    }
}
