//! `iolens reload`: has the daemon read its configuration again, and tells how that went.

use anyhow::bail;
use hyper::StatusCode;
use profiler_net::client::Error;
use profiler_records::text::terminal::inert;

use super::client::{Client, TIMEOUT};
use crate::http::reload::{FAILED, RELOAD, Reloaded};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    client: Client,
}

pub fn run(Args { client }: Args) -> anyhow::Result<()> {
    let answer = client.request::<Reloaded>("POST", RELOAD, TIMEOUT);
    let reloaded = answer.or_else(|error| match error.downcast_ref() {
        Some(Error::Refused { status: FAILED | StatusCode::FORBIDDEN, text, .. }) => {
            bail!("{}", inert(text.trim()))
        }
        Some(Error::Silent(_)) => {
            bail!("{error:#}; the reload may still happen, and the daemon's log will say so")
        }
        _ => Err(error),
    })?;
    super::remark::say(inert(reloaded.to_string()));
    Ok(())
}
