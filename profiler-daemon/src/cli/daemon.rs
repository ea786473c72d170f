//! `iolens daemon`: joins the sampler to the outputs, and runs until told to stop.

mod producer;
mod reload;
mod systemd;

use std::{io, panic, process, sync::Arc};

use anyhow::{Context, anyhow};
use profiler_net::{
    credentials::Credentials,
    listen::{Limits, Service},
    socket_file,
};
use tokio::{
    net::UnixListener,
    runtime,
    signal::unix::{SignalKind, signal},
    sync::{mpsc, watch},
};

use self::reload::Reloader;
use super::service::{self, Permanent, Stop, listen};
use crate::{
    config::{Config, Flags},
    heap,
    history::History,
    http::{self, gate::Gate},
    identity,
    privilege::Holder,
    probe,
    sampler::{self, Sampler},
    sender::Sender,
    snapshot::Snapshot,
};

/// The workers only move bytes, and the node's other CPUs belong to its jobs.
const WORKER_THREADS: usize = 2;

pub fn run(flags: Flags) -> anyhow::Result<()> {
    let config = flags.load().map_err(Permanent)?;
    exit_on_panic();
    heap::keep_small();
    service::allow_open_files()?;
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

async fn serve(flags: Flags, config: Config, holder: Holder) -> anyhow::Result<()> {
    let mut stop = Stop::listen()?;
    let hangups = signal(SignalKind::hangup()).context("cannot handle SIGHUP")?;

    // Everything that can be refused cheaply comes before the probes.
    let prepare = || {
        let sending = config.sender_settings()?;
        sending.iter().try_for_each(|it| it.remote().map(drop))?;
        anyhow::Ok((config.ldms_settings()?, Credentials::load(&config.web_files()?)?, sending))
    };
    let (ldms_settings, credentials, sending) = prepare().map_err(Permanent)?;
    let (sampler_settings, gate) =
        (config.sampler_settings(), Arc::new(Gate::new(credentials, config.munge())));
    for doubt in sampler_settings.tuning.mounts.doubts(identity::root()) {
        tracing::warn!("{doubt}");
    }
    let (local, _socket_file) = socket_file::bind(&config.socket).map_err(|error| {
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
    tracing::info!("http listening on {}", http.local_addr()?);
    let ldms = producer::open(config.ldms).await;
    let ldms = ldms.inspect_err(|error| {
        tracing::error!("no LDMS sets are served until this is mended: {error}")
    });
    tracing::info!("socket listening on {}", config.socket.display());

    // The outputs answer while the probes load.
    let nothing_yet = Snapshot::empty(sampler_settings.tuning.interval);
    let (publish, snapshots) = watch::channel(Arc::new(nothing_yet));
    let (commands, inbox) = sampler::channel().context("cannot make the sampler's channel")?;
    let (history, recorder) = History::start(config.history_settings(), commands.clone())
        .context("cannot start the history's thread")?;
    let (reloader, reloads) = mpsc::channel(1);
    let (sender, sending) = sending.map(|it| Sender::start(it, history.clone())).unzip();
    let outputs =
        http::Settings { sending, history: Some(history.clone()), ..config.http_settings() };
    let router = http::router(outputs, snapshots.clone())
        .merge(http::reload::routes(reloader))
        .merge(http::records::routes(history.clone()));
    let service = Service::new(router, gate.clone(), Limits::default());
    // These retry a failed accept, and end only with the runtime.
    tokio::spawn(Arc::clone(&service).serve_tcp(http));
    tokio::spawn(service.serve_unix(local));
    tokio::spawn(producer::serve(
        (config.ldms, ldms.ok()),
        (ldms_settings, config.follows_host_name()),
        snapshots.clone(),
    ));
    tokio::spawn(systemd::report_progress(snapshots));
    tokio::spawn(
        Reloader { flags, started_with: config, gate, sampler: commands }.run(hangups, reloads),
    );

    let start = || Sampler::start(sampler_settings, inbox, publish, recorder);
    let told_to_stop = async {
        let outcome = (stop.signal().await, history.stop().await);
        if let Some(sender) = sender {
            sender.stop().await;
        }
        outcome
    };
    // What the kernel has refused, it will refuse again.
    let judge = |it: anyhow::Error| if it.is::<probe::Error>() { Permanent(it).into() } else { it };
    let sampler = holder.run(start).await?.map_err(judge)?;
    let (signal, saved) = sampler.run_until(told_to_stop).await?;
    tracing::info!("stopped by {signal}");
    saved.inspect_err(|error| systemd::show_status(&error.to_string()))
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
