//! The command line. Each subcommand is a module with `Args` and `run(args) -> anyhow::Result<()>`.
//!
//! Results go to standard output, by `write!` and `?`, since `println!` panics on a closed pipe.
//! Logs go to standard error. The status is 0 for success, 1 for failure and 2 for wrong usage.

mod blame;
mod check;
mod client;
mod collect;
mod compare;
mod credentials;
mod daemon;
mod examples;
mod export;
mod hist;
mod jobs;
mod login;
mod logs;
mod ls;
mod mark;
mod output;
mod reload;
mod remark;
mod report;
mod run;
mod serve;
mod service;
mod source;
mod stats;
mod times;
mod top;
mod typed;

use std::{io, process::ExitCode};

use clap::{CommandFactory, Parser, Subcommand};
use tracing::level_filters::LevelFilter;

/// Profiles I/O per job, container and mount
#[derive(Parser)]
#[command(name = "iolens", version, after_help = examples::ALL)]
struct Cli {
    /// The least severe messages to log: off, error, warn, info, debug or trace [default: info; warn for run]
    #[arg(long, global = true, env = "IOLENS_LOG", value_name = "LEVEL")]
    log: Option<LevelFilter>,

    #[command(subcommand)]
    command: Command,
}

/// Users' commands come first, and then operators'.
#[derive(Subcommand)]
enum Command {
    /// Profile a command and its descendants into a file
    #[command(after_help = examples::RUN)]
    Run(run::Args),
    /// Say where the time of a job or a run went, and what to fix
    #[command(after_help = examples::REPORT)]
    Report(report::Args),
    /// List finished and running jobs and containers
    #[command(after_help = examples::JOBS)]
    Jobs(Box<jobs::Args>),
    /// Begin a named phase of the calling job, container or run
    #[command(after_help = examples::MARK)]
    Mark(mark::Args),
    /// Show what changed between runs
    #[command(after_help = examples::COMPARE)]
    Compare(compare::Args),
    /// Merge a job's records from its nodes, or from files, into one profile
    #[command(after_help = examples::COLLECT)]
    Collect(Box<collect::Args>),
    /// Write records as CSV, Parquet or JSON, or for Perfetto, Darshan or Hatchet
    #[command(after_help = examples::EXPORT)]
    Export(export::Args),
    /// Print a link that signs a browser in to the site's portal
    Login(login::Args),
    /// Rank users, accounts, images or programs by their I/O
    #[command(after_help = examples::STATS)]
    Stats(stats::Args),
    /// Say who slowed a filesystem, and who suffered
    #[command(after_help = examples::BLAME)]
    Blame(blame::Args),
    /// Show the busiest workloads and mounts, live
    Top(top::Args),
    /// Show histograms per mount or site probe
    Hist(hist::Args),
    /// List and print LDMS metric sets, as ldms_ls does
    Ls(ls::Args),
    /// Say what this kernel and configuration support
    Check(check::Args),
    /// Run the node service
    Daemon(crate::config::Flags),
    /// Have the daemon read its configuration again, and fail if it cannot
    Reload(reload::Args),
    /// Run the site server, which keeps every node's records and has the portal
    Serve(serve::Args),
}

impl Command {
    fn run(self) -> anyhow::Result<()> {
        match self {
            Self::Daemon(flags) => daemon::run(flags),
            Self::Reload(args) => reload::run(args),
            Self::Check(args) => check::run(args),
            Self::Hist(args) => hist::run(args),
            Self::Ls(args) => ls::run(args),
            Self::Top(args) => top::run(args),
            Self::Run(args) => run::run(args),
            Self::Mark(args) => mark::run(args),
            Self::Jobs(args) => jobs::run(*args),
            Self::Stats(args) => stats::run(args),
            Self::Blame(args) => blame::run(args),
            Self::Login(args) => login::run(args),
            Self::Serve(args) => serve::run(args),
            Self::Report(args) => report::run(args),
            Self::Collect(args) => collect::run(*args),
            Self::Compare(args) => compare::run(args),
            Self::Export(args) => export::run(args),
        }
    }
}

/// Every command and flag, from which the man pages and completions are made.
pub fn definition() -> clap::Command {
    Cli::command()
}

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    if let Some(status) = crate::gpus::serve_if_reader() {
        return status;
    }
    let cli = Cli::parse();
    let is_run = matches!(cli.command, Command::Run(_));
    logs::start(cli.log.unwrap_or(if is_run { LevelFilter::WARN } else { LevelFilter::INFO }));

    match cli.command.run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) if is_closed_output(&error) => ExitCode::SUCCESS,
        Err(error) => {
            logs::report_failure(&error);
            service::status_of(&error)
        }
    }
}

/// Whether the reader of our output, such as `head`, has had enough. Errors on sockets do not
/// match, because they carry context that names the peer.
fn is_closed_output(error: &anyhow::Error) -> bool {
    error.chain().count() == 1
        && error.downcast_ref::<io::Error>().is_some_and(|e| e.kind() == io::ErrorKind::BrokenPipe)
}
