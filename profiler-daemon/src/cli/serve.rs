//! `iolens serve`: the site server.

use std::{
    fs::{File, TryLockError},
    os::unix::fs::{MetadataExt, OpenOptionsExt, fchown},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use profiler_site::{Server, import, store};
use sd_notify::NotifyState;
use tokio::runtime;

use super::service::{self, Permanent, Stop};
use crate::config::server::Flags;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    flags: Flags,

    /// First take in the profile files in this folder, such as the epilog's; if a server is running, only do that
    #[arg(long, value_name = "DIR")]
    import: Option<PathBuf>,

    /// Only copy the database to this file, also while a server is running
    #[arg(long, value_name = "FILE", conflicts_with_all = ["import", "http"])]
    backup: Option<PathBuf>,
}

pub fn run(Args { flags, import, backup }: Args) -> Result<()> {
    let config = flags.load().map_err(Permanent)?;
    if let Some(file) = backup {
        return store::back_up(config.folder(), &file);
    }
    let settings = config.settings().map_err(Permanent)?;
    let store = store::Store::open(config.folder())?;
    let lock = lock(config.folder())
        .with_context(|| format!("cannot lock {}", config.folder().display()))?;
    if let Some(spool) = import {
        let import::Imported { stored, known, passed_over } = import::spool(&store, &spool)?;
        tracing::info!(
            "imported {stored} records; {known} were there already, and {passed_over} were passed over"
        );
        ensure!(
            stored + known + passed_over > 0,
            "{} holds no file that ends in .iolens",
            spool.display()
        );
        if lock.is_none() {
            ensure!(passed_over == 0, "{passed_over} files or records could not be imported");
            return Ok(());
        }
    }
    ensure!(
        lock.is_some(),
        "another server uses {}; give this one its own --state-dir",
        config.folder().display()
    );

    service::allow_open_files()?;
    crate::heap::keep_small();
    let runtime = runtime::Builder::new_multi_thread().enable_all().build()?;
    let outcome = runtime.block_on(async {
        let mut stop = Stop::listen()?;
        let port = service::listen(config.http, "--http").await?;
        let address = port.local_addr()?;
        let url = profiler_site::Settings { public_url: None, ..settings.clone() }.url(address);
        let _server = Server::start(settings, store, port).map_err(Permanent)?;
        tracing::info!("http listening on {address}");
        tracing::info!("sign in to the portal with `iolens login --from {url}`");
        service::notify(&[NotifyState::Ready]);
        tracing::info!("stopped by {}", stop.signal().await);
        Ok(())
    });
    // Whatever has a receipt is on the disk.
    runtime.shutdown_background();
    outcome
}

/// None if another server has it.
fn lock(folder: &Path) -> Result<Option<File>> {
    let file = File::options().append(true).create(true).mode(0o600).open(folder.join("lock"))?;
    // Root may be importing into the service's folder. Anyone else cannot, and need not.
    let _ = fchown(&file, Some(folder.metadata()?.uid()), None);
    match file.try_lock() {
        Ok(()) => Ok(Some(file)),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(error)) => Err(error.into()),
    }
}
