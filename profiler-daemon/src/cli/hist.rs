//! `iolens hist`: histograms per mount and operation, from the running daemon.

mod chart;
mod source;

use std::{
    collections::BTreeMap,
    io::{self, Write},
    path::Path,
    thread,
    time::{Duration, Instant},
};

use anyhow::ensure;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use serde::Serialize;

use self::source::{Row, Rows, Selection};
use super::client::Client;
use crate::snapshot::{Histogram, Mount, Op};

#[derive(clap::Args)]
pub struct Args {
    /// What to sort the calls by
    #[arg(long, value_enum, default_value = "latency")]
    by: By,

    #[command(flatten)]
    selection: Selection,

    /// Only this mount point (repeatable)
    #[arg(long, value_name = "PATH")]
    mount: Vec<String>,

    /// Only this operation (repeatable)
    #[arg(long, value_parser = op_parser())]
    op: Vec<Op>,

    /// Watch for this long, such as 10s, rather than show all since the daemon started
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    duration: Option<Duration>,

    /// Print JSON
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    client: Client,
}

fn op_parser() -> impl TypedValueParser<Value = Op> {
    PossibleValuesParser::new(Op::ALL.map(Op::name))
        .try_map(|name| Op::from_name(&name).ok_or("no such operation"))
}

#[derive(Clone, Copy, clap::ValueEnum, Serialize)]
#[serde(rename_all = "lowercase")]
enum By {
    Latency,
    Throughput,
    Size,
}

/// What is printed, as text or JSON.
#[derive(Serialize)]
struct Report<'a> {
    by: By,
    /// The time between the samples compared.
    seconds: f64,
    histograms: Vec<Entry<'a>>,
}

#[derive(Serialize)]
struct Entry<'a> {
    mount: &'a Mount,
    op: &'static str,
    calls: u64,
    buckets: Histogram,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let first = args.selection.get(&args.client)?;
    let (before, now) = match args.duration {
        None => (None, first),
        Some(duration) => {
            tracing::info!("watching for {}", humantime::format_duration(duration));
            thread::sleep(duration);
            let last = next_sample(&args)?;
            ensure!(
                last.sample.started == first.sample.started,
                "the daemon restarted meanwhile, which reset its counts; run this again"
            );
            (Some(first), last)
        }
    };
    let report = args.report(before.as_ref(), &now);

    let mut out = io::stdout().lock();
    if args.json {
        writeln!(out, "{}", serde_json::to_string(&report)?)?;
    } else if report.histograms.is_empty() {
        tracing::info!("no matching calls in {:.1} seconds", report.seconds);
    } else {
        chart::write(&report, &mut out)?;
    }
    Ok(out.flush()?)
}

/// The first sample taken after this call, which so holds every call that has finished by now.
fn next_sample(Args { client, selection, .. }: &Args) -> anyhow::Result<Rows> {
    let current = Selection::default().get(client)?.sample;
    let asked = Instant::now();
    loop {
        thread::sleep(Duration::from_millis(100));
        // The mounts are cheap to ask for often, and the series are not.
        let next = Selection::default().get(client)?;
        if next.sample.sequence != current.sequence {
            return if selection.is_everything() { Ok(next) } else { selection.get(client) };
        }
        ensure!(
            asked.elapsed().as_secs_f64() < 2.0 * current.interval + 30.0,
            "the daemon has stopped taking samples; see its log"
        );
    }
}

impl Args {
    fn report<'a>(&self, before: Option<&Rows>, now: &'a Rows) -> Report<'a> {
        let mut sums = BTreeMap::new();
        for totals in now.rows.iter().filter(|totals| self.shows(&totals.mount)) {
            let earlier = before.and_then(|it| {
                it.rows.iter().find(|it| it.id == totals.id && it.mount == totals.mount)
            });
            for op in Op::ALL.into_iter().filter(|op| self.op.is_empty() || self.op.contains(op)) {
                let Some(mut buckets) = self.by.histogram(totals, op) else { continue };
                if let Some(earlier) = earlier.and_then(|earlier| self.by.histogram(earlier, op)) {
                    subtract(&mut buckets, &earlier);
                }
                let sum: &mut Histogram = sums.entry((&totals.mount, op)).or_default();
                sum.iter_mut()
                    .zip(buckets)
                    .for_each(|(sum, calls)| *sum = sum.saturating_add(calls));
            }
        }
        let entries = sums.into_iter().map(|((mount, op), buckets)| {
            let calls = buckets.into_iter().fold(0, u64::saturating_add);
            Entry { mount, op: op.name(), calls, buckets }
        });
        let histograms = entries.filter(|entry| entry.calls > 0).collect();
        let since = before.map_or(now.sample.started, |before| before.sample.time);
        Report { by: self.by, seconds: (now.sample.time - since).max(0.0), histograms }
    }

    fn shows(&self, mount: &Mount) -> bool {
        // Compared as paths, so that the slash a shell's completion adds does not matter.
        self.mount.is_empty() || self.mount.iter().any(|it| Path::new(it) == Path::new(&mount.path))
    }
}

impl By {
    fn histogram(self, totals: &Row, op: Op) -> Option<Histogram> {
        let counts = totals.ops.get(op.name())?;
        match self {
            Self::Latency => Some(counts.latency),
            Self::Throughput => counts.throughput,
            Self::Size => counts.size,
        }
    }
}

/// Counts fall only if the mount expired and came back, and then all of them are new.
fn subtract(now: &mut Histogram, earlier: &Histogram) {
    if now.iter().zip(earlier).all(|(now, earlier)| now >= earlier) {
        now.iter_mut().zip(earlier).for_each(|(now, earlier)| *now -= earlier);
    }
}
