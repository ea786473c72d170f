//! `iolens stats`: rankings by user, account, image and program.

use profiler_records::{
    record::Micros,
    stats::{By, Query, describe},
};

use super::{output::Output, source::History, times};

#[derive(clap::Args)]
pub struct Args {
    /// What to rank
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    by: By,

    /// From this time, such as 2027-03-01, yesterday or now-7days [default: the first record]
    #[arg(short = 'S', long, value_name = "TIME", value_parser = times::parse)]
    starttime: Option<Micros>,

    /// Until this time [default: now]
    #[arg(short = 'E', long, value_name = "TIME", value_parser = times::parse)]
    endtime: Option<Micros>,

    /// Count sessions and services too
    #[arg(long)]
    all: bool,

    #[command(flatten)]
    output: Output,

    #[command(flatten)]
    history: History,
}

pub fn run(Args { by, starttime, endtime, all, output, history }: Args) -> anyhow::Result<()> {
    times::require_order(starttime, endtime)?;
    let stats = history.stats(&Query { by, since_us: starttime, until_us: endtime, all })?;
    output.give(&stats, &describe(&stats))
}
