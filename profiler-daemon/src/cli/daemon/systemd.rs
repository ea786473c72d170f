//! What the daemon tells systemd. Without the unit's variables all of it does nothing.

use std::{
    env, fs,
    os::unix::fs::symlink,
    path::{self, Path, PathBuf},
};

use anyhow::Context;
use profiler_records::text::terminal;
use sd_notify::NotifyState;
use tokio::time;

use crate::{cli::service::notify, snapshot::Snapshots};

const SOCKET_LINK: &str = "IOLENS_SOCKET_LINK";

/// Makes the link by which the unit's `ExecReload` finds the socket. The configuration cannot tell
/// it: flags override the file, which may also have changed or be broken by then.
pub fn link_socket(socket: &Path) -> anyhow::Result<()> {
    let Some(link) = env::var_os(SOCKET_LINK).filter(|it| !it.is_empty()).map(PathBuf::from) else {
        return Ok(());
    };
    let make = || {
        if link.is_symlink() {
            fs::remove_file(&link)?;
        }
        symlink(path::absolute(socket)?, &link)
    };
    make().with_context(|| {
        format!(
            "cannot link {} to the socket; choose another path with {SOCKET_LINK}",
            link.display()
        )
    })
}

/// Reports readiness at the first sample, and feeds the watchdog for as long as others follow.
pub async fn report_progress(mut snapshots: Snapshots) {
    if snapshots.wait_for(|snapshot| snapshot.sequence > 0).await.is_err() {
        return;
    }
    notify(&[NotifyState::Ready]);
    let Some(patience) = sd_notify::watchdog_enabled() else { return };
    loop {
        // A sample is late only once it is due, and the interval can be an hour.
        let limit = patience + snapshots.borrow_and_update().interval;
        let limit = format!("WATCHDOG_USEC={}", limit.as_micros());
        notify(&[NotifyState::Custom(&limit), NotifyState::Watchdog]);
        time::sleep(patience / 4).await;
        if snapshots.changed().await.is_err() {
            return;
        }
    }
}

/// Sets the line that `systemctl status` shows.
pub fn show_status(status: &str) {
    notify(&[NotifyState::Status(&terminal::inert(status))]);
}
