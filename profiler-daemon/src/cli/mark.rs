//! `iolens mark`: begins a phase of the calling job, container or run.

use std::{ffi::OsString, time::Duration};

use profiler_net::client::escaped;
use profiler_records::text::terminal::inert;

use super::client::Client;
use crate::http::records::{MARKS, Marked};

/// A daemon that hangs costs the script this long.
const PATIENCE: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
pub struct Args {
    /// The phase that begins now, and ends the one before; `a/b` is a part of `a`
    #[arg(allow_hyphen_values = true)]
    name: OsString,

    #[command(flatten)]
    client: Client,
}

/// It succeeds whatever becomes of the mark, so that a script runs the same without iolens.
pub fn run(Args { name, client }: Args) -> anyhow::Result<()> {
    let name = name.to_string_lossy();
    let route = format!("{MARKS}?name={}", escaped(&name));
    let remark = match client.request::<Marked>("POST", &route, PATIENCE) {
        Ok(answer) if answer.marked.is_empty() => {
            "begins with the first I/O of this process's job or container, if it is in one".into()
        }
        Ok(_) => return Ok(()),
        Err(error) => format!("is not marked: {error:#}"),
    };
    super::remark::say(format_args!("the phase `{}` {remark}", inert(&*name)));
    Ok(())
}
