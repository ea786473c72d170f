//! Rankings as a document.

use std::collections::BTreeMap;

use super::{costs::Figures, ranking::Stats};
use crate::{
    analysis::{
        FindingKind,
        document::{Document, Entry, Row, Section},
    },
    text::{
        format::{bytes, count, duration, percent},
        time::{local_span, local_time},
    },
};

fn title_of(kind: &str) -> String {
    FindingKind::all().find(|it| it.name() == kind).map_or(kind, |it| it.title()).into()
}

fn load(it: &Figures) -> [Entry; 4] {
    [
        bytes(it.read_bytes),
        bytes(it.write_bytes),
        count(it.metadata_calls.round()),
        count(it.syncs.round()),
    ]
    .map(Entry::from)
}

pub fn describe(stats: &Stats) -> Document {
    let heading = ["<User", "<Account", "<Image", "<Program"][stats.by as usize];
    let all_seconds =
        stats.rows.iter().map(|it| it.figures.io_seconds).sum::<f64>().max(f64::MIN_POSITIVE);
    let (mut times, mut losses, mut loads) = (Vec::new(), Vec::new(), Vec::new());
    let mut weights = BTreeMap::<_, f64>::new();
    for (name, it) in stats.rows.iter().flat_map(|it| &it.filesystems) {
        *weights.entry(name).or_default() += it.figures.weight();
    }
    for row in &stats.rows {
        let (name, seconds) = (|| Entry::from(row.name.clone()), row.figures.io_seconds);
        let own = [
            name(),
            row.jobs.to_string().into(),
            duration(seconds).into(),
            Entry::Share(seconds / all_seconds),
        ];
        let cells = own
            .into_iter()
            .chain([
                if row.lost_seconds > 0.0 { duration(row.lost_seconds) } else { "-".into() }.into()
            ])
            .chain(load(&row.figures));
        times.push(Row { cost: seconds, ..Row::new(cells.collect()) });
        for (kind, &seconds) in &row.findings {
            let cells = vec![name(), title_of(kind).into(), duration(seconds).into()];
            losses.push(Row { cost: seconds, ..Row::new(cells) });
        }
        for (filesystem, it) in row.filesystems.iter().filter(|it| it.1.figures.weight() > 0.0) {
            let weight = it.figures.weight();
            let own = [name(), it.mount.clone().into(), Entry::Share(weight / weights[filesystem])];
            let cells = own
                .into_iter()
                .chain(load(&it.figures))
                .chain([duration(it.figures.io_seconds).into()]);
            loads.push((filesystem, Row { cost: weight, ..Row::new(cells.collect()) }));
        }
    }
    losses.sort_by(|a, b| b.cost.total_cmp(&a.cost));
    loads.sort_by(|a, b| {
        (weights[b.0].total_cmp(&weights[a.0]).then(a.0.cmp(b.0)))
            .then(b.1.cost.total_cmp(&a.1.cost))
    });

    let when = match (stats.since_us, stats.until_us) {
        (Some(since), Some(until)) => format!(", {}", local_span(since, until)),
        (Some(since), None) => format!(", since {}", local_time(since).replace('T', " ")),
        (None, Some(until)) => format!(", until {}", local_time(until).replace('T', " ")),
        (None, None) => String::new(),
    };
    let verdict = match stats.rows.first() {
        None => "No job that you may see did I/O in that time.".into(),
        Some(first) => format!(
            "{} spent {} in I/O. The first {} is {}, with {} of that.",
            if stats.jobs == 1 {
                "1 job".into()
            } else {
                format!("{} jobs", count(stats.jobs as f64))
            },
            duration(all_seconds),
            stats.by.name(),
            first.name,
            percent(first.figures.io_seconds / all_seconds),
        ),
    };
    Document {
        title: format!("By {}{when}", stats.by.name()),
        lacks: stats.lacks.clone(),
        verdict,
        facts: Vec::new(),
        sections: vec![
            Section::of_rows(
                "Time in I/O",
                "Time in I/O is that of all threads. The last four count only what reached storage.",
                &[heading, "Jobs", "In I/O", "Share", "Lost", "Read", "Written", "Metadata", "Syncs"],
                times,
            )
            .with(|it| {
                it.sorted_by = Some("In I/O");
                it.keep(20, 1000);
            }),
            Section::of_rows(
                "Time lost",
                "The time at stake in the findings of the jobs' reports, on the clock.",
                &[heading, "<Finding", "Lost"],
                losses,
            )
            .with(|it| {
                it.sorted_by = Some("Lost");
                it.keep(20, 1000);
            }),
            Section::of_rows(
                "Load on each filesystem",
                "The share is of that filesystem's load. What a cache served does not count.",
                &[heading, "<Mount", "Share", "Read", "Written", "Metadata", "Syncs", "In I/O"],
                loads.into_iter().map(|it| it.1).collect(),
            )
            .with(|it| it.keep(30, 1000)),
        ],
    }
}
