//! `iolens jobs`: finished and running jobs and containers, in the habit of `sacct`.

mod columns;

use std::{
    collections::HashSet,
    io::{self, Write},
};

use profiler_records::{
    profile::groups,
    record::{Filter, Micros, Summary},
    text::table::Table,
};
use serde_json::json;

use self::columns::Columns;
use super::{source::History, times};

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
    // Times and owners are those of whole jobs.
    let records = history.list(&Filter { names: filter.names.clone(), ..Filter::default() })?;
    let jobs = groups::by_job(records.summaries());
    let summaries = jobs.iter().filter_map(|it| joined(it)).filter(|it| filter.admits(&it.header));
    let summaries = Vec::from_iter(summaries);
    if summaries.is_empty() && !(filter.users.is_empty() && filter.names.is_empty()) {
        super::say("no record matches");
    }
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

/// A job over all its nodes. What is of one node is that of the first.
fn joined(records: &[&Summary]) -> Option<Summary> {
    let mut all = Summary::clone(records.first()?);
    let mut nodes = HashSet::from([&records[0].header.node.name]);
    for Summary { header, totals } in &records[1..] {
        if nodes.insert(&header.node.name) {
            all.header.node.name.extend([",", &header.node.name]);
        }
        all.header.learn_owner(header.uid, &header.user);
        all.header.end_us = all.header.end_us.max(header.end_us);
        all.header.running |= header.running;
        all.totals += totals;
    }
    Some(all)
}
