//! `iolens compare`: what changed between runs.

use std::ffi::OsString;

use profiler_records::analysis::compare::{Comparison, Run, describe};

use super::{output::Output, source::History};

#[derive(clap::Args)]
pub struct Args {
    /// Two or more profile files, jobs' ids or containers' names
    #[arg(value_name = "FILE|JOB", required = true, num_args = 2..)]
    subjects: Vec<OsString>,

    #[command(flatten)]
    output: Output,

    #[command(flatten)]
    history: History,
}

pub fn run(Args { subjects, output, history }: Args) -> anyhow::Result<()> {
    let load = |subject: &OsString| {
        let report = history.report(subject, "compare")?;
        anyhow::Ok(Run::new(subject.to_string_lossy().into(), report))
    };
    let comparison = Comparison::of(subjects.iter().map(load).collect::<Result<_, _>>()?);
    output.give(&comparison, &describe(&comparison))
}
