//! `cargo xtask`: the developer's commands. docs/development.md describes them.

mod bench;
mod cargo;
mod corpus;
mod daemon;
mod demo;
mod fixtures;
mod guest;
mod host;
mod package;
mod setup;
mod soak;
mod test;

use std::process::ExitCode;

use anyhow::{Result, bail};
use lexopt::{Arg, Parser};

const USAGE: &str = "\
Usage: cargo xtask COMMAND

  setup    install what is missing
  demo     profile a slow job and its mended twin, leave their pages in target/demo, and serve the portal
  package  make a .deb, an .rpm and a tarball in target/packages
  test [--full] [--only PLACE]... [--every-kernel] [FILTER]
           run the usual tests, or with any argument all whose names contain FILTER; places are unit,
           host, 6.1, 6.12, v1, systemd, preempt, lustre, ldms and spark, and on request 5.10, 6.18, 7.3,
           and the trials of blame, disk and nfs
  bench [--only PART]...
           measure what iolens and its peers cost; parts are instructions, preempting, native, fio,
           daemon, files, lookup, merge, site and memory
  corpus [--judge] [--folder DIR] [--iolens PATH] [PROGRAM]...
           run real programs, slow, mended and healthy, and judge the findings; with --judge, only
           judge the profiles that are in DIR (target/corpus)
  soak [--minutes N]
           check for 30 minutes of churn that totals stay exact, and memory and descriptors flat
  guest [--kernel 5.10|6.1|6.12|6.18|7.3] [--preempt] [--cgroups v2|v1] [--systemd] [--icount]
        [--timeout SECONDS] -- COMMAND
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
        Some("demo") => plain(args, demo::run),
        Some("package") => plain(args, package::run),
        Some("test") => test::parse(args),
        Some("bench") => bench::parse(args),
        Some(bench::STEP) => bench::parse_step(args),
        Some(bench::worker::COMMAND) => bench::worker::parse(args),
        Some(bench::processes::COMMAND) => bench::processes::parse(args),
        Some("corpus") => corpus::parse(args),
        Some(corpus::AS_ROOT) => corpus::parse_as_root(args),
        Some("soak") => soak::parse(args),
        Some(soak::AS_ROOT) => soak::parse_as_root(args),
        Some(soak::worker::COMMAND) => soak::worker::parse(args),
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
