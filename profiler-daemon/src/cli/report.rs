//! `iolens report`: what a job or a run did, and what to fix.

use std::ffi::OsString;

use profiler_records::analysis::describe;

use super::{output::Output, source::History};

#[derive(clap::Args)]
pub struct Args {
    /// A profile file, a job's id or a container's name
    #[arg(value_name = "FILE|JOB")]
    subject: OsString,

    #[command(flatten)]
    output: Output,

    #[command(flatten)]
    history: History,
}

pub fn run(Args { subject, output, history }: Args) -> anyhow::Result<()> {
    let report = history.report(&subject, "report on")?;
    output.give(&report, &describe(&report))
}
