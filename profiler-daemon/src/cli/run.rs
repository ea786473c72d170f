//! `iolens run`: profiles a command and its descendants, and is otherwise as if it were not there.
//!
//! This process only starts the command, passes on its signals and ends as it does. What can fail or
//! hang is left to the [`scribe`]. If no profile can be had, this process becomes the command.

mod args;
mod child;
mod descriptors;
mod destination;
mod ending;
mod helper;
mod inheritance;
mod obstacle;
mod own_daemon;
mod relay;
mod scribe;
mod srun;
mod summary;
mod times;
mod witness;

use std::{panic, process, time::Instant};

use anyhow::{Context, anyhow};
use profiler_records::text::terminal::inert;

pub use self::args::Args;
use self::{
    child::Child, inheritance::Inheritance, obstacle::Obstacle, relay::Relay, scribe::Scribe,
    times::Span,
};
use super::remark::say;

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
    let scribe = Scribe::start(args).context("cannot make a process to write it")?;
    let mut relay = Relay::new(&args.command).context("cannot watch for signals")?;
    let asked = Instant::now();
    let daemon = inheritance.with_its_mask(|| scribe.begin_run())?;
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
        drop(relay);
        if !child.has_run() {
            drop(scribe);
        } else if !scribe.write_profile(ending, span) && ending.status() == 0 {
            process::exit(1);
        }
        ending.imitate()
    }
}
