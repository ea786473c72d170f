//! `iolens run`: profiles a command and its descendants, and is otherwise as if it were not there.
//!
//! This process only starts the command, passes on its signals and ends as it does. What can fail or
//! hang is left to the [`scribe`]. If no profile can be had, this process becomes the command.

mod child;
mod descriptors;
mod destination;
mod ending;
mod helper;
mod inheritance;
mod own_daemon;
mod relay;
mod scribe;
mod srun;
mod summary;
mod times;
mod witness;

use std::{ffi::OsString, panic, path::PathBuf, process, time::Instant};

use anyhow::{Context, anyhow};
use profiler_records::text::terminal::inert;

use self::{
    child::Child,
    inheritance::Inheritance,
    relay::Relay,
    scribe::{Obstacle, Scribe},
    times::Span,
};
use super::{client::Client, remark::say};
use crate::config;

#[derive(clap::Args)]
pub struct Args {
    /// The profile file to write [default: run.iolens]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    /// Something to note in the profile, such as size=large (repeatable)
    #[arg(long, value_name = "KEY=VALUE", value_parser = config::tag)]
    tag: Vec<(String, String)>,

    #[command(flatten)]
    client: Client,

    /// The command and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let inheritance = Inheritance::set_aside().context("cannot take charge of signals")?;
    // tokio panics if it runs out of descriptors.
    let started = panic::catch_unwind(|| start(&args, &inheritance));
    match started.unwrap_or_else(|_| Err(anyhow!("iolens failed").into())) {
        Ok(running) => running.finish(),
        Err(Obstacle::WrongOutput(cause)) => Err(anyhow!(cause)),
        Err(Obstacle::NoProfile(cause)) => {
            let program = inert(args.command[0].as_encoded_bytes());
            say(format_args!("{program} runs without a profile: {cause}"));
            inheritance.restore();
            process::exit(inheritance::execute(&args.command))
        }
    }
}

struct Running {
    child: Child,
    relay: Relay,
    scribe: Scribe,
    /// Before the daemon began the record.
    asked: Instant,
}

fn start(args: &Args, inheritance: &Inheritance) -> Result<Running, Obstacle> {
    let inherited = descriptors::open();
    // Both helpers are made before the run begins, so they are not in it.
    let (scribe, daemon) = Scribe::start(args)?;
    let mut relay = Relay::new(&args.command).context("cannot watch for signals")?;
    let asked = Instant::now();
    scribe.begin_run(&daemon)?;
    srun::warn_if_named(&args.command);
    let child = Child::start(&args.command, daemon.socket(), inheritance, &mut relay)
        .context("cannot make a process for it")?;
    descriptors::release(inherited);
    Ok(Running { child, relay, scribe, asked })
}

impl Running {
    fn finish(self) -> anyhow::Result<()> {
        let Self { child, mut relay, scribe, asked } = self;
        let ending = child.wait(&mut relay).context("cannot wait for the command")?;
        let span = Span::until_now(asked, child.began);
        let lacks_profile = child.has_run() && !scribe.write_profile(ending, span);
        drop((relay, scribe));
        if lacks_profile && ending.status() == 0 {
            process::exit(1);
        }
        ending.imitate()
    }
}
