//! `iolens ls`: lists and prints metric sets, with the flags and the output of `ldms_ls`.

use std::{
    io::{self, BufWriter, Write},
    time::Duration,
};

use anyhow::{Context, anyhow};
use clap::ArgAction;
use jiff::tz::TimeZone;
use regex_lite::Regex;

use crate::ldms::{
    self,
    client::Client,
    image, print,
    wire::{LinkError, directory::Entry},
};

/// How long `ldms_ls` waits for an answer.
const PATIENCE: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
#[command(disable_help_flag = true)]
pub struct Args {
    /// The host to ask
    #[arg(short = 'h', default_value = "localhost")]
    host: String,

    /// Its LDMS port
    #[arg(short = 'p', default_value_t = ldms::DEFAULT_PORT, value_parser = clap::value_parser!(u16).range(1..))]
    port: u16,

    /// The transport
    #[arg(short = 'x', default_value = "sock", value_parser = ["sock"])]
    transport: String,

    /// Show the values of each set's metrics
    #[arg(short = 'l')]
    long: bool,

    /// Show each set's schema, sizes, owner and time
    #[arg(short = 'v')]
    verbose: bool,

    /// Print help
    #[arg(long, action = ArgAction::Help)]
    help: Option<bool>,

    /// Only these sets; a regular expression must match the whole name
    #[arg(value_name = "NAME")]
    names: Vec<String>,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let mut out = BufWriter::new(io::stdout().lock());
    runtime.block_on(show(&args, &mut out))?;
    Ok(out.flush()?)
}

async fn show(args: &Args, out: &mut impl Write) -> anyhow::Result<()> {
    let explain = |error| explain(args, error);
    let mut client = Client::connect(&args.host, args.port, PATIENCE).await.map_err(explain)?;
    let mut entries = client.list().await.map_err(explain)?;
    select(&mut entries, &args.names);

    if args.verbose {
        print::details(out, &entries)?;
    } else if !args.long {
        print::names(out, &entries)?;
    }
    if entries.is_empty() && !args.names.is_empty() {
        print::no_match(out)?;
    }
    if entries.is_empty() || !args.long {
        return Ok(());
    }
    if args.verbose {
        print::divider(out)?;
    }
    let zone = TimeZone::system();
    // `ldms_ls` reads the sets in the reverse of the listed order.
    for Entry { name, .. } in entries.iter().rev() {
        match client.look_up(name).await.map_err(explain)? {
            Err(errno) => print::lookup_failed(out, errno)?,
            Ok(region) => match client.read(region).await.map_err(explain)? {
                Err(status) => print::read_failed(out, status)?,
                Ok(bytes) => {
                    let set =
                        image::decode(&bytes).with_context(|| format!("cannot read {name:?}"))?;
                    print::set(out, &set, &zone)?;
                }
            },
        }
    }
    Ok(())
}

/// `ldms_ls` takes a name as a pattern even without `-E`, and scripts rely on that.
fn select(entries: &mut Vec<Entry>, names: &[String]) {
    if names.is_empty() {
        return;
    }
    let patterns: Vec<Regex> =
        names.iter().filter_map(|name| Regex::new(&format!("^{name}$")).ok()).collect();
    entries.retain(|Entry { name, .. }| {
        names.contains(name) || patterns.iter().any(|pattern| pattern.is_match(name))
    });
}

fn explain(args: &Args, error: LinkError) -> anyhow::Error {
    let remedy = match error {
        LinkError::Io(_) | LinkError::Timeout(_) => {
            "start `iolens daemon` there, or give its --ldms address with -h and -p"
        }
        LinkError::Rejected { .. } => "the server must be LDMS 4 with auth `none`",
        LinkError::Closed | LinkError::Unexpected { .. } | LinkError::Malformed(_) => {
            "check that this is an LDMS `sock` port, and see the server's log"
        }
    };
    anyhow!("cannot read metric sets from {} port {}: {error}; {remedy}", args.host, args.port)
}
