//! `cargo xtask`: the developer's commands. docs/development.md describes them.

mod guest;
mod host;
mod setup;

use std::process::ExitCode;

use anyhow::{Result, bail};
use lexopt::{Arg, Parser};

const USAGE: &str = "\
Usage: cargo xtask COMMAND

  setup    install what is missing
  guest [--kernel 6.1|6.12] [--cgroups v2|v1] [--systemd] [--icount] [--timeout SECONDS] -- COMMAND
           run a command as root in a throw-away guest that sees this machine's files";

/// A command whose arguments were accepted.
type Task = Box<dyn FnOnce() -> Result<ExitCode>>;

fn parse(mut args: Parser) -> Result<Task> {
    let name = match args.next()? {
        Some(Arg::Value(name)) => name,
        Some(Arg::Short('h') | Arg::Long("help")) => "help".into(),
        Some(other) => bail!(other.unexpected()),
        None => bail!("no command given"),
    };
    match name.to_str() {
        Some("help") => plain(args, || {
            println!("{USAGE}");
            Ok(())
        }),
        Some("setup") => plain(args, setup::everything),
        Some("guest") => guest::parse(args),
        _ => bail!("unknown command {name:?}"),
    }
}

/// A command that takes no arguments.
fn plain(mut args: Parser, run: fn() -> Result<()>) -> Result<Task> {
    if let Some(extra) = args.next()? {
        bail!(extra.unexpected());
    }
    Ok(Box::new(move || run().map(|()| ExitCode::SUCCESS)))
}

fn main() -> ExitCode {
    let task = match parse(Parser::from_env()) {
        Ok(task) => task,
        Err(error) => {
            eprintln!("xtask: {error}\n\n{USAGE}");
            return ExitCode::from(2);
        }
    };
    host::catch_interrupts().and_then(|()| task()).unwrap_or_else(|error| {
        eprintln!("xtask: {error:#}");
        ExitCode::FAILURE
    })
}
