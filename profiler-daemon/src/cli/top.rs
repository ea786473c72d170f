//! `iolens top`: the busiest workloads and mounts, live or printed once.

mod columns;
mod detail;
mod draw;
mod files;
mod live;
mod query;
mod rows;
mod screen;
mod source;
mod state;

use std::{
    env,
    io::{self, IsTerminal, Write},
    time::Duration,
};

use profiler_records::text::table::{Align, Table};
use serde::Serialize;

use self::{
    columns::COLUMNS,
    query::{Query, Sort},
    rows::Row,
    source::{Reading, Window},
};
use super::client::{self, Client};

#[derive(clap::Args)]
pub struct Args {
    /// What to put first
    #[arg(long, value_enum, default_value = "bandwidth", value_name = "KEY")]
    sort: Sort,

    /// Only rows that have each of these words in a name, such as "scratch alice"
    #[arg(long, value_name = "WORDS")]
    filter: Option<String>,

    /// Only this mount point (repeatable)
    #[arg(long, value_name = "PATH")]
    mount: Vec<String>,

    /// How long each measurement lasts
    #[arg(long, default_value = "2s", value_name = "TIME", value_parser = humantime::parse_duration)]
    duration: Duration,

    /// Print one measurement as a plain table, as it does in a pipe
    #[arg(long)]
    once: bool,

    /// Print one measurement as JSON
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    client: Client,
}

/// What is printed, as text or JSON.
#[derive(Serialize)]
struct Report {
    /// The time between the samples compared.
    seconds: f64,
    mounts: Vec<Row>,
    series: Vec<Row>,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let (filter, mounts) = (args.filter.unwrap_or_default(), args.mount);
    let query = Query { sort: args.sort, reversed: false, filter, mounts };
    let first = Reading::get(&args.client)?;
    if !args.once && !args.json && has_terminal() {
        return live::run(args.client, first, args.duration, query);
    }

    tracing::debug!("watching for {}", humantime::format_duration(args.duration));
    args.client.wait(args.duration)?;
    let last = Reading::get(&args.client)?;
    client::require_no_restart(first.sample, last.sample)?;
    let window = Window::between(&first, &last);
    let [mounts, series] = query.tables(&window).map(|mut rows| {
        rows.retain(|row| !row.is_idle());
        rows
    });
    let report = Report { seconds: window.seconds, mounts, series };

    let mut out = io::stdout().lock();
    if args.json {
        writeln!(out, "{}", serde_json::to_string(&report)?)?;
    } else if report.series.is_empty() {
        super::remark::say(format_args!("no matching calls in {:.1} seconds", report.seconds));
    } else {
        let mounts = table(rows::MOUNT_NAMES, &report.mounts, report.seconds);
        write!(out, "{mounts}\n{}", table(rows::SERIES_NAMES, &report.series, report.seconds))?;
    }
    Ok(out.flush()?)
}

fn has_terminal() -> bool {
    io::stdin().is_terminal()
        && io::stdout().is_terminal()
        && env::var_os("TERM").is_none_or(|name| name != "dumb")
}

fn table(names: [&str; 2], rows: &[Row], seconds: f64) -> Table {
    let figures = COLUMNS.iter().map(|column| (column.heading, Align::Right));
    let mut table = Table::new(names.map(|name| (name, Align::Left)).into_iter().chain(figures));
    for row in rows {
        let figures = COLUMNS.iter().map(|column| column.text(row, seconds));
        table.push(row.names().into_iter().chain(figures));
    }
    table
}
