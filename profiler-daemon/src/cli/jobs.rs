//! `iolens jobs`: finished and running jobs and containers, in the habit of `sacct`.

mod columns;

use std::io::{self, Write};

use serde_json::json;

use self::columns::Columns;
use super::{source::History, times};
use crate::{
    profile::{Filter, Micros},
    table::Table,
};

#[derive(clap::Args)]
pub struct Args {
    /// Only those of these users, by name or number
    #[arg(short, long, value_name = "USER,...", value_delimiter = ',')]
    user: Vec<String>,

    /// Only these jobs, or containers by name
    #[arg(short, long, value_name = "ID,...", value_delimiter = ',')]
    jobs: Vec<String>,

    /// Only those that ran at or after this time, such as 2027-03-01, 08:30 or now-2hours
    #[arg(short = 'S', long, value_name = "TIME", value_parser = times::parse)]
    starttime: Option<Micros>,

    /// Only those that ran at or before this time
    #[arg(short = 'E', long, value_name = "TIME", value_parser = times::parse)]
    endtime: Option<Micros>,

    /// The columns to show, or with a leading + to add; `all` shows every one
    #[arg(short = 'o', long, value_name = "COLUMN,...", value_parser = Columns::parse, conflicts_with = "json")]
    format: Option<Columns>,

    /// Print JSON
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    history: History,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let Args { user, jobs, starttime, endtime, format, json, history } = args;
    let filter = Filter { names: jobs, users: user, since_us: starttime, until_us: endtime };
    let summaries = history.list(&filter)?.summaries;
    if json {
        return Ok(writeln!(io::stdout(), "{}", json!({ "jobs": summaries }))?);
    }
    let Columns(columns) = format.unwrap_or_default();
    let headings: Vec<_> = columns.iter().map(|column| column.name.to_uppercase()).collect();
    let mut table =
        Table::new(headings.iter().zip(&columns).map(|(it, column)| (&**it, column.align)));
    for summary in &summaries {
        table.push(columns.iter().map(|column| (column.show)(summary)));
    }
    Ok(write!(io::stdout(), "{table}")?)
}
