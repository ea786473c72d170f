//! What root's `iolens run` starts when no daemon is there: the probes, watching nothing but runs,
//! and a private socket.

use std::{fs, os::unix::fs::PermissionsExt, sync::Arc, time::Duration};

use anyhow::Context;
use profiler_net::{
    credentials::Credentials,
    listen::{Limits, Service},
    socket_file::{self, SocketFile},
};
use tempfile::TempDir;
use tokio::{
    net::UnixListener,
    runtime::{self, Runtime},
    sync::watch,
};

use crate::{
    cli::client::Client,
    config::Flags,
    heap,
    history::{self, History},
    http::{self, gate::Gate},
    sampler::{self, Sampler},
    snapshot::Snapshot,
};

/// Commands are often short. The points of a long one are merged anyway.
const INTERVAL: Duration = Duration::from_millis(125);

/// Its parts stop in this order.
pub struct OwnDaemon {
    _sampler: Sampler,
    _runtime: Runtime,
    _socket: SocketFile,
    folder: TempDir,
}

impl OwnDaemon {
    /// The node's configuration applies, if it has one.
    pub fn start() -> anyhow::Result<Self> {
        let config = Flags::default().load()?;
        let mut settings = config.sampler_settings();
        (settings.probe.cgroups, settings.probe.excluded_cgroups) = (Vec::new(), vec!["/".into()]);
        settings.probe.sites.clear();
        settings.tuning.interval = settings.tuning.interval.min(INTERVAL);
        heap::keep_small();

        // Not in TMPDIR, whose path can be too long for a socket. A descendant may be another user's.
        let folder = (TempDir::with_prefix_in("iolens-", "/tmp"))
            .and_then(|it| fs::set_permissions(&it, PermissionsExt::from_mode(0o711)).map(|()| it))
            .context("cannot make a folder in /tmp")?;
        let (listener, _socket) = socket_file::bind(&folder.path().join("socket"))?;
        let runtime =
            runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
        let entered = runtime.enter();

        let (publish, snapshots) = watch::channel(Snapshot::empty(settings.tuning.interval).into());
        let (commands, inbox) = sampler::channel()?;
        let only_runs = history::Settings { storage: None, ..config.history_settings() };
        let (history, recorder) = History::start(only_runs, commands)?;
        let router = http::router(config.http_settings(), snapshots);
        let router = router.merge(http::records::routes(history));
        let gate = Arc::new(Gate::new(Credentials::default(), config.munge()));
        let service = Service::new(router, gate, Limits::default());
        tokio::spawn(service.serve_unix(UnixListener::from_std(listener)?));
        let _sampler = Sampler::start(settings, inbox, publish, recorder)?;
        drop(entered);
        Ok(Self { _sampler, _runtime: runtime, _socket, folder })
    }

    pub fn client(&self) -> Client {
        Client::at(self.folder.path().join("socket"))
    }
}
