//! An opened row: all its names, its stuck calls, and the histograms of each operation.

use profiler_records::{
    counts::{Counters, Histogram, OpCounters, quantile::Scale},
    text::{format, terminal::inert},
};
use ratatui::{style::Stylize, text::Line};

use super::{rows::is_lock, source::Activity, state::Opened};

/// What a histogram's line takes before its bar.
const LABEL_WIDTH: u16 = 32;

pub fn lines<'a>(
    opened: &Opened,
    all: impl Iterator<Item = &'a Activity>,
    width: u16,
) -> Vec<Line<'static>> {
    let mut lines = names(opened);
    let mut counters = Counters::default();
    for series in all.filter(|series| opened.subject.covers(series)) {
        counters += if opened.recent { &series.recent } else { &series.total };
        for (op, &age) in &series.pending {
            let (title, age) = (series.workload.title(), format::duration(age));
            lines.push(match is_lock(op) {
                true => Line::from(inert(format!("waiting    for a lock for {age}, in {title}")))
                    .yellow(),
                false => Line::from(inert(format!("stuck      {op} for {age}, in {title}"))).red(),
            });
        }
    }
    if counters.iter().next().is_none() {
        lines.extend([Line::default(), "No finished calls.".into()]);
    }
    let bar_width = width.saturating_sub(LABEL_WIDTH).min(60);
    for (op, counters) in counters.iter() {
        lines.push(Line::default());
        lines.push(vec![op.name().to_owned().cyan().bold(), summary(counters).into()].into());
        lines.extend(bars(Scale::Latency, &counters.latency, bar_width));
        if let Some(transfers) = &counters.transfers {
            lines.extend(bars(Scale::Size, &transfers.size, bar_width));
        }
    }
    lines
}

fn names(Opened { subject, recent, .. }: &Opened) -> Vec<Line<'static>> {
    let mount = format!("{} ({})", subject.mount.path, subject.mount.fstype);
    let workload = subject.workload.iter().flat_map(|it| {
        [("workload", it.title()), ("cgroup", it.cgroup.clone()), ("image", it.image.clone())]
    });
    let period = if *recent { "in the last measurement" } else { "in total" };
    let fields = workload.chain([("mount", mount), ("calls", period.into())]);
    let line = |(key, value)| vec![format!("{key:<11}").bold(), inert(value).into()].into();
    fields.filter(|(_, value)| !value.is_empty()).map(line).collect()
}

fn summary(counters: &OpCounters) -> String {
    let mut text = format!("  {} calls, {} failed", counters.ops(), counters.errors);
    if counters.transfers.is_some() {
        text += &format!(", {}", format::bytes(counters.bytes() as f64));
    }
    for (name, q) in [("p50", 0.5), ("p99", 0.99)] {
        if let Some(seconds) = counters.latency_quantile(q) {
            text += &format!(", {name} {}", format::duration(seconds));
        }
    }
    text
}

/// A heading, and a line for each bucket from the first to the last that holds a call.
fn bars(scale: Scale, histogram: &Histogram, width: u16) -> Vec<Line<'static>> {
    let used = |calls: &u64| *calls > 0;
    let Some((first, last)) = histogram.iter().position(used).zip(histogram.iter().rposition(used))
    else {
        return Vec::new();
    };
    let (heading, format): (_, fn(f64) -> String) = match scale {
        Scale::Latency => ("latency", format::duration),
        Scale::Size => ("size", format::bytes),
    };
    let most = histogram.iter().copied().fold(1, u64::max) as f64;
    let line = |bucket: usize| {
        let (range, calls) = (scale.range(bucket), histogram[bucket] as f64);
        let end = if range.end.is_finite() { format(range.end) } else { "more".into() };
        let label =
            format!("  {:>8} to {end:>8}  {:>6}  ", format(range.start), format::count(calls));
        let bar = "■".repeat((calls / most * f64::from(width)).ceil() as usize);
        vec![label.into(), if scale == Scale::Latency { bar.yellow() } else { bar.green() }].into()
    };
    [Line::from(format!("  {heading}")).dim()].into_iter().chain((first..=last).map(line)).collect()
}
