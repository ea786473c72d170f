//! What SIGHUP does. A reload first prepares everything, which may fail and changes nothing, and
//! then applies it, which cannot fail.

use std::sync::Arc;

use tokio::{signal::unix::Signal, task};

use crate::{
    config::Config,
    http::access::{Credentials, Gate},
};

/// The configuration in force, and the parts of the daemon that can change while it runs.
pub struct Reloader {
    pub config: Config,
    pub gate: Arc<Gate>,
}

struct Prepared {
    credentials: Credentials,
}

impl Reloader {
    pub async fn run(self, mut hangups: Signal) {
        while hangups.recv().await.is_some() {
            match self.prepare().await {
                Ok(prepared) => self.apply(prepared),
                Err(error) => tracing::error!("not reloaded, so nothing changed: {error:#}"),
            }
        }
    }

    async fn prepare(&self) -> anyhow::Result<Prepared> {
        let files = self.config.web_files()?;
        // The files may be on a filesystem that hangs.
        let credentials = task::spawn_blocking(move || Credentials::load(&files)).await??;
        Ok(Prepared { credentials })
    }

    fn apply(&self, Prepared { credentials }: Prepared) {
        self.gate.replace(credentials);
        tracing::info!("reloaded the credentials of http");
    }
}
