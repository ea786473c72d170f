//! `iolens jobs`: finished and running jobs and containers, in the habit of `sacct`.

mod columns;

use std::io::{self, Write};

use profiler_records::{
    record::{Filter, Micros},
    text::{format::some_of, table::Table, terminal::inert},
};
use serde_json::json;

use self::columns::Columns;
use super::{
    source::{self, History, Kinds},
    times,
};

#[derive(clap::Args)]
pub struct Args {
    /// Only those of these users, by name or number
    #[arg(short, long, value_name = "USER,...", value_delimiter = ',')]
    user: Vec<String>,

    /// Only these jobs, or containers by name
    #[arg(short, long, value_name = "ID,...", value_delimiter = ',')]
    jobs: Vec<String>,

    #[command(flatten)]
    kinds: Kinds,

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
    let Args { user, jobs, kinds, starttime, endtime, format, json, history } = args;
    // Times and owners are those of whole jobs.
    let records = Filter { names: jobs, kinds: kinds.get(), ..Filter::default() };
    let mut profile = history.list(&records)?;
    let filter = Filter { users: user, since_us: starttime, until_us: endtime, ..records };
    let summaries =
        Vec::from_iter(profile.jobs().into_iter().filter(|it| filter.admits(&it.header)));
    profile.outages.retain(|it| filter.admits_times(it.start_us, it.end_us));
    source::name_damage(&profile);
    source::name_outages(&profile.outages);
    if summaries.is_empty() && !(filter.users.is_empty() && filter.names.is_empty()) {
        super::remark::say("no record matches");
    }
    if json {
        let mut document = json!({ "jobs": summaries });
        if !profile.outages.is_empty() {
            document["outages"] = json!(profile.outages);
        }
        return Ok(writeln!(io::stdout(), "{document}")?);
    }
    let Columns(columns) = format.unwrap_or_default();
    let headings: Vec<_> = columns.iter().map(|column| column.name.to_uppercase()).collect();
    let mut table =
        Table::new(headings.iter().zip(&columns).map(|(it, column)| (&**it, column.align)));
    for summary in &summaries {
        table.push(columns.iter().map(|column| (column.show)(summary)));
    }
    write!(io::stdout(), "{table}")?;
    let incomplete =
        Vec::from_iter(summaries.iter().filter(|it| !it.complete).map(|it| &it.header.name));
    if !incomplete.is_empty() {
        super::remark::say(inert(format!(
            "incomplete: {}; `iolens report` says what each lacks",
            some_of(incomplete)
        )));
    }
    Ok(())
}
