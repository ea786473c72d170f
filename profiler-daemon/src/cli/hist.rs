//! `iolens hist`: histograms per mount and operation or per site probe, from the running daemon.

mod chart;
mod report;
mod source;

use std::{
    collections::BTreeMap,
    io::{self, Write},
    time::Duration,
};

use clap::error::ErrorKind;
use profiler_records::counts::Histogram;

use self::{
    report::{By, Entry, Report},
    source::{Rows, Selection},
};
use super::client::{self, Client};

#[derive(clap::Args)]
pub struct Args {
    /// What to sort the calls by
    #[arg(long, value_enum, default_value = "latency")]
    by: By,

    #[command(flatten)]
    selection: Selection,

    /// Watch for this long, such as 10s, rather than show all since the daemon started
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    duration: Option<Duration>,

    /// Print JSON
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    client: Client,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    if args.by != By::Latency && args.selection.needs_latency() {
        let message = "only reads and writes have a size and a throughput; leave out --by\n";
        clap::Error::raw(ErrorKind::ArgumentConflict, message).exit();
    }
    let first = args.selection.get(&args.client, args.by)?;
    let (before, now) = match args.duration {
        None => (None, first),
        Some(duration) => {
            tracing::info!("watching for {}", humantime::format_duration(duration));
            args.client.wait(duration)?;
            let last = args.selection.get(&args.client, args.by)?;
            client::require_no_restart(first.sample, last.sample)?;
            (Some(first), last)
        }
    };
    let report = report(args.by, before.as_ref(), &now);

    let mut out = io::stdout().lock();
    if args.json {
        writeln!(out, "{}", serde_json::to_string(&report)?)?;
    } else if report.histograms.is_empty() {
        super::remark::say(format_args!("no matching calls in {:.1} seconds", report.seconds));
    } else {
        chart::write(&report, &mut out)?;
    }
    Ok(out.flush()?)
}

fn report(by: By, before: Option<&Rows>, now: &Rows) -> Report {
    let earlier = before.iter().flat_map(|before| &before.rows);
    let earlier: BTreeMap<_, _> = earlier.map(|it| ((it.id, &it.subject), &it.buckets)).collect();
    let mut sums = BTreeMap::<_, (Histogram, Option<f64>)>::new();
    for row in &now.rows {
        let mut buckets = row.buckets;
        if let Some(earlier) = earlier.get(&(row.id, &row.subject)) {
            subtract(&mut buckets, earlier);
        }
        let (sum, pending) = sums.entry(&row.subject).or_default();
        sum.iter_mut().zip(buckets).for_each(|(sum, calls)| *sum = sum.saturating_add(calls));
        if row.pending > *pending {
            *pending = row.pending;
        }
    }
    let entries = sums.into_iter().map(|(subject, (buckets, pending))| {
        let calls = buckets.into_iter().fold(0, u64::saturating_add);
        Entry { subject: subject.clone(), calls, buckets, pending }
    });
    let histograms = entries.filter(|entry| entry.calls > 0 || entry.pending.is_some()).collect();
    let since = before.map_or(0.0, |before| before.sample.elapsed);
    Report { by, seconds: now.sample.elapsed - since, histograms }
}

/// Counts fall only if the mount expired and came back, and then all of them are new.
fn subtract(now: &mut Histogram, earlier: &Histogram) {
    if now.iter().zip(earlier).all(|(now, earlier)| now >= earlier) {
        now.iter_mut().zip(earlier).for_each(|(now, earlier)| *now -= earlier);
    }
}
