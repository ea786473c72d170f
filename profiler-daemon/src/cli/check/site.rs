//! The line of `iolens check` on sending to the site server.

use std::time::Duration;

use anyhow::{Context, Result};
use tokio::{runtime, time::timeout};

use super::report::{Report, Status};
use crate::{
    cli::client::Client,
    config::Config,
    http::SENDING,
    sender::{self, Link},
};

const PATIENCE: Duration = Duration::from_secs(10);

pub fn add(report: &mut Report, config: &Config) {
    let settings = config.sender_settings().and_then(|it| {
        it.iter().try_for_each(|it| it.remote().map(drop))?;
        Ok(it)
    });
    let settings = match settings {
        Ok(Some(settings)) => settings,
        Ok(None) => return report.add("site", Status::Off, "records stay on this node"),
        Err(error) => return report.add("site", Status::Fail, format!("{error:#}")),
    };
    let url = &settings.url;
    // The daemon has an account of its own, and knows what became of its records.
    let daemons =
        Client::at(config.socket.clone()).request::<sender::Status>("GET", SENDING, PATIENCE);
    let daemons = daemons.ok().filter(|it| it.url == url.to_string());
    let counts = daemons.as_ref().map(|it| it.counts).unwrap_or_default();
    let (status, detail) = match daemons
        .and_then(|it| it.trouble)
        .map_or_else(|| greet(&settings), Err)
    {
        Err(cause) => (
            Status::Warn,
            format!("cannot send to {url}, and {} records wait: {cause}", counts.waiting),
        ),
        Ok(_) if counts.refused + counts.dropped > 0 => {
            let lost = counts.refused + counts.dropped;
            (
                Status::Warn,
                format!("{url} takes records, but {lost} never reached it; see the daemon's log"),
            )
        }
        Ok(ahead_us) if ahead_us.abs() >= 1_000_000 => {
            let seconds = ahead_us.abs() / 1_000_000;
            (
                Status::Ok,
                format!(
                    "{url} takes records; the clocks differ by {seconds} s, which is corrected"
                ),
            )
        }
        Ok(_) => (Status::Ok, format!("{url} takes records")),
    };
    report.add("site", status, detail);
}

/// How far this node's clock is ahead.
fn greet(settings: &sender::Settings) -> Result<i64, String> {
    let greet = || -> Result<_> {
        let runtime = runtime::Builder::new_current_thread().enable_all().build()?;
        let link = runtime.block_on(async { timeout(PATIENCE, Link::open(settings)).await });
        runtime.shutdown_background();
        Ok(link.context("it does not answer")??.ahead_us)
    };
    greet().map_err(|error| format!("{error:#}"))
}
