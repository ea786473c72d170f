//! What the daemon tells systemd. Without `NOTIFY_SOCKET` all of it does nothing.

use profiler_records::text::terminal;
use sd_notify::NotifyState;
use tokio::{task, time};

use crate::snapshot::Snapshots;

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

fn notify(states: &[NotifyState]) {
    // The socket blocks while systemd is behind.
    if let Err(error) = task::block_in_place(|| sd_notify::notify(states)) {
        tracing::warn!("cannot notify systemd through NOTIFY_SOCKET: {error}");
    }
}
