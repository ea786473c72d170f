//! `iolens report`: what a job or a run did, and what to fix.

use std::ffi::OsString;

use profiler_records::analysis::{BRIEF_LINES, brief, describe};

use super::{output::Output, source::History};

#[derive(clap::Args)]
#[command(mut_arg("from", |from| from.requires("subject")))]
pub struct Args {
    /// A profile file, a job's id or a container's name [default: the run, job or container that this is in]
    #[arg(value_name = "FILE|JOB")]
    subject: Option<OsString>,

    /// Give only the verdict and the findings, as text of at most ten lines
    #[arg(long, conflicts_with = "json")]
    brief: bool,

    #[command(flatten)]
    output: Output,

    #[command(flatten)]
    history: History,
}

pub fn run(Args { subject, brief: is_brief, output, history }: Args) -> anyhow::Result<()> {
    let report = match subject {
        Some(subject) => history.report(&subject, "report on")?,
        None => history.own_report()?,
    };
    if is_brief {
        return output.write(&(brief(&report, BRIEF_LINES).join("\n") + "\n"));
    }
    output.give(&report, &describe(&report))
}
