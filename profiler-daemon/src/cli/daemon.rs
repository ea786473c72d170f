//! `iolens daemon`: joins the sampler to the outputs, and runs until told to stop.

mod reload;
mod systemd;

use std::{io, net::SocketAddr, panic, process, sync::Arc};

use anyhow::{Context, anyhow};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use tokio::{
    net::{TcpListener, UnixListener},
    runtime,
    signal::unix::{SignalKind, signal},
    sync::{mpsc, watch},
};

use self::reload::Reloader;
use crate::{
    config::{Config, Flags},
    heap,
    history::History,
    http::{
        self,
        access::{Credentials, Gate},
        listen::{Limits, Service},
    },
    ldms,
    privilege::Holder,
    sampler::{self, Sampler},
    snapshot::Snapshot,
};

/// The workers only move bytes, and the node's other CPUs belong to its jobs.
const WORKER_THREADS: usize = 2;

/// Room for every listener's connections beside the probes. A service often starts with 1,024.
const OPEN_FILES: u64 = 16_384;

pub fn run(flags: Flags) -> anyhow::Result<()> {
    let config = flags.load()?;
    exit_on_panic();
    heap::keep_small();
    allow_open_files().context("cannot raise the limit on open files")?;
    let holder = Holder::take_over().context("cannot drop a capability")?;
    runtime::Builder::new_multi_thread()
        .worker_threads(WORKER_THREADS)
        .enable_all()
        .build()
        .context("cannot start the daemon's threads")?
        .block_on(serve(flags, config, holder))
}

/// A daemon that lost one thread or task would go on serving stale numbers. The kernel detaches
/// the probes of a process that exits.
fn exit_on_panic() {
    let report = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        report(panic);
        process::exit(1);
    }));
}

fn allow_open_files() -> nix::Result<()> {
    let (soft, hard) = getrlimit(Resource::RLIMIT_NOFILE)?;
    if hard < OPEN_FILES {
        tracing::warn!("clients could use up the {hard} open files allowed; allow {OPEN_FILES}");
    }
    setrlimit(Resource::RLIMIT_NOFILE, OPEN_FILES.clamp(soft, hard), hard)
}

async fn serve(flags: Flags, config: Config, holder: Holder) -> anyhow::Result<()> {
    let mut terminate = signal(SignalKind::terminate()).context("cannot handle SIGTERM")?;
    let mut interrupt = signal(SignalKind::interrupt()).context("cannot handle SIGINT")?;
    let hangups = signal(SignalKind::hangup()).context("cannot handle SIGHUP")?;

    // Everything that can be refused cheaply comes before the probes.
    let (ldms_settings, sampler_settings) = (config.ldms_settings()?, config.sampler_settings());
    let gate = Arc::new(Gate::new(Credentials::load(&config.web_files()?)?, config.munge()));
    let (local, _socket_file) = http::socket::bind(&config.socket).map_err(|error| {
        let remedy = match error.downcast_ref().map(io::Error::kind) {
            Some(io::ErrorKind::PermissionDenied) => "run the daemon as root, or choose",
            _ => "choose",
        };
        let path = config.socket.display();
        anyhow!("cannot listen on {path}: {error:#}; {remedy} another path with --socket")
    })?;
    systemd::link_socket(&config.socket)?;
    let local = UnixListener::from_std(local)?;
    let http = listen(config.http, "--http").await?;
    let ldms = listen(config.ldms, "--ldms").await?;
    tracing::info!("http listening on {}", http.local_addr()?);
    tracing::info!("ldms listening on {}", ldms.local_addr()?);
    tracing::info!("socket listening on {}", config.socket.display());

    // The outputs answer while the probes load.
    let nothing_yet = Snapshot::empty(sampler_settings.tuning.interval);
    let (publish, snapshots) = watch::channel(Arc::new(nothing_yet));
    let (commands, inbox) = sampler::channel().context("cannot make the sampler's channel")?;
    let (history, recorder) = History::start(config.history_settings()?, commands.clone())
        .context("cannot start the history's thread")?;
    let (reloader, reloads) = mpsc::channel(1);
    let router = http::router(config.http_settings(), snapshots.clone())
        .merge(http::reload::routes(reloader))
        .merge(http::records::routes(history.clone()));
    let service = Service::new(router, Arc::clone(&gate), Limits::default());
    // These retry a failed accept, and end only with the runtime.
    tokio::spawn(Arc::clone(&service).serve_tcp(http));
    tokio::spawn(service.serve_unix(local));
    tokio::spawn(ldms::serve(ldms, ldms_settings, snapshots.clone()));
    tokio::spawn(systemd::report_progress(snapshots));
    tokio::spawn(
        Reloader { flags, started_with: config, gate, sampler: commands }.run(hangups, reloads),
    );

    let start = || Sampler::start(sampler_settings, inbox, publish, recorder);
    let told_to_stop = async {
        let signal = tokio::select! {
            _ = terminate.recv() => "SIGTERM",
            _ = interrupt.recv() => "SIGINT",
        };
        (signal, history.stop().await)
    };
    let sampler = holder.run(start).await??;
    let (signal, saved) = sampler.run_until(told_to_stop).await?;
    tracing::info!("stopped by {signal}");
    saved.inspect_err(|error| systemd::show_status(&error.to_string()))
}

async fn listen(address: SocketAddr, flag: &str) -> anyhow::Result<TcpListener> {
    TcpListener::bind(address).await.map_err(|error| {
        let remedy = match error.kind() {
            io::ErrorKind::AddrInUse => "stop the program that has it, or choose",
            _ => "choose",
        };
        anyhow!("cannot listen on {address}: {error}; {remedy} another address with {flag}")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Runs itself again as a child, which is the process that must end.
    #[test]
    fn a_task_that_panics_ends_the_process() {
        const CHILD: &str = "IOLENS_TEST_PANIC";
        if std::env::var_os(CHILD).is_some() {
            exit_on_panic();
            let runtime = runtime::Builder::new_multi_thread().build().unwrap();
            // tokio catches the panic, so without the hook this test would go on and pass.
            let _ = runtime.block_on(runtime.spawn(async { panic!("a task's panic") }));
            return;
        }
        let mut child = process::Command::new(std::env::current_exe().unwrap());
        let output = child
            .args(["a_task_that_panics_ends", "--nocapture"])
            .env(CHILD, "1")
            .output()
            .unwrap();
        assert_eq!(output.status.code(), Some(1));
        assert!(String::from_utf8_lossy(&output.stderr).contains("a task's panic"));
    }
}
