//! What a report shows of GPUs.

use crate::{
    analysis::{
        document::{Entry, Section},
        figures::Figures,
    },
    record::gpus::GpuUse,
    text::format::{bytes, count, duration, percent},
};

/// Empty if no card was held.
pub fn fact(total: &Figures) -> (&'static str, String) {
    let it = total.gpus;
    let parts = [
        it.means(total.seconds)[0].filter(|&cards| cards > 0.0).map(|mean| cards(mean) + " held"),
        it.utilisation().map(|share| percent(share) + " busy"),
        it.memory_bytes.map(|most| format!(">={} of memory", bytes(most as f64))),
        (it.shared_ns > 0).then(|| "shared with other work".into()),
        (it.unread_ns > 0).then(|| "not read for a time".into()),
    ];
    let parts = Vec::from_iter(parts.into_iter().flatten()).join(", ");
    ("GPUs", if parts.is_empty() { parts } else { parts + " (sampled)" })
}

pub fn section(parts: &[(&str, &Figures)]) -> Section {
    let whole = parts.last().map(|(_, whole)| whole.gpus).unwrap_or_default();
    table(&["<Phase"], parts.iter().map(|&(name, it)| (vec![name], it)).collect(), &whole)
}

/// A row for each of the figures, after its names, which have these `headings`. There is none if the
/// `whole` held no card.
pub fn table(headings: &[&str], all: Vec<(Vec<&str>, &Figures)>, whole: &GpuUse) -> Section {
    let rows = all.iter().filter(|_| !whole.is_empty()).map(|(names, figures)| {
        names.iter().copied().map(Entry::from).chain(cells(figures)).collect()
    });
    let own =
        ["GPUs", "Utilisation", "In I/O", "Read/s", "Memory", "Power per GPU", "Energy", "Shared"];
    Section::table("GPUs", &note(whole), &[headings, &own].concat(), rows.collect())
}

/// A mean is seldom quite whole.
fn cards(mean: f64) -> String {
    count(if mean < 0.01 { mean } else { (mean * 100.0).round() / 100.0 })
}

pub fn watts(watts: f64) -> String {
    if watts < 999.5 { format!("{watts:.0} W") } else { format!("{:.1} kW", watts / 1e3) }
}

fn energy(joules: f64) -> String {
    match joules / 3600.0 {
        hours @ ..999.5 => format!("{} Wh", count(hours)),
        hours => format!("{} kWh", count(hours / 1e3)),
    }
}

fn cells(figures: &Figures) -> [Entry; 8] {
    let (it, totals) = (figures.gpus, figures.totals());
    let [held, ..] = it.means(figures.seconds);
    let or_dash = |text: Option<String>| Entry::from(text.unwrap_or_else(|| "-".into()));
    [
        or_dash(held.map(cards)),
        it.utilisation().map_or_else(|| or_dash(None), Entry::Share),
        duration(totals.io_ns as f64 / 1e9).into(),
        bytes(totals.read_bytes as f64 / figures.seconds.max(1e-6)).into(),
        or_dash(it.memory_bytes.map(|most| format!(">={}", bytes(most as f64)))),
        or_dash(it.watts_per_gpu().map(watts)),
        or_dash(it.joules().map(energy)),
        or_dash((it.held_ns > 0).then(|| percent(it.shared_ns as f64 / it.held_ns as f64))),
    ]
}

fn note(all: &GpuUse) -> String {
    let mut note =
        "These are samples. GPUs is the mean number that had a process of this work, and \
                    Memory the highest reading on one node."
            .to_owned();
    if all.shared_ns > 0 {
        note += " A GPU was shared with other work: its utilisation and power include the others', \
                 and its time and energy are divided by processes.";
    }
    let lacks = [
        (all.no_utilisation_ns, "Utilisation was not told, as under MIG,"),
        (all.no_power_ns, "Power was not told"),
        (all.unread_ns, "The driver did not answer"),
    ];
    for (ns, what) in lacks.into_iter().filter(|&(ns, _)| ns > 0) {
        note +=
            &format!(" {what} for {} of GPU time, which is left out.", duration(ns as f64 / 1e9));
    }
    note
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::{
        analysis::{Analysis, Report, describe},
        counts::Op,
        record::{Record, Usage, gpus::*, testing::calls, usage::CPU_NS},
    };

    const S: u64 = 1_000_000_000;

    /// A second in each phase, with these gauges.
    fn record(node: &str, seconds: &[(&str, &[(&'static str, u64)])]) -> Record {
        let mut record = Record::of_job("1", node);
        for &(phase, gauges) in seconds {
            record.mark(phase);
            record.second(&[(Op::Read, calls(Op::Read, 1, 1024, 1000))]);
            let mut usage = Usage::new(0, record.phase_named(phase));
            gauges.iter().for_each(|&(gauge, value)| usage.note(gauge, value));
            record.points.last_mut().unwrap().add_usage(usage);
        }
        record
    }

    fn text(report: &Report) -> String {
        Vec::from_iter(describe(report).to_string().split_whitespace()).join(" ")
    }

    #[test]
    fn two_nodes_add_their_gpus_and_each_phase_has_its_own_utilisation() {
        let four = |busy, watts: u64, memory| {
            [
                (HELD_NS, 4 * S),
                (BUSY_NS, busy),
                (MICROJOULES, 4_000_000 * watts),
                (MEMORY_BYTES, memory),
            ]
        };
        let (load, train) = (four(S, 90, 1 << 20), four(3 * S, 450, 1 << 30));
        let [a, b] = ["a", "b"].map(|node| record(node, &[("load", &load), ("train", &train)]));
        let mut analysis = Analysis::new(&a.header, &[&b.header]);
        [a, b].iter().for_each(|record| analysis.add(record));
        let report = analysis.finish(Vec::new());

        let text = text(&report);
        for row in [
            "load 8 25% 2.00 us 2.00 KiB >=1.00 MiB 90 W 0.20 Wh 0%",
            "train 8 75% 2.00 us 2.00 KiB >=1.00 GiB 450 W 1 Wh 0%",
            "(all) 8 50% 4.00 us 2.00 KiB >=1.00 GiB 270 W 1.20 Wh 0%",
            "GPU power 3.6 kW",
            "GPUs 8 held, 50% busy, >=1.00 GiB of memory (sampled)",
        ] {
            assert!(text.contains(row), "{row} is not in {text}");
        }
        assert!(!text.contains("shared with") && !text.contains("left out"), "{text}");
        let json = json!(report);
        assert_eq!(json["total"]["gpus"]["joules"], 4320.0);
        let busy = &json["timeline"]["busy_gpus"];
        assert_eq!([&busy[100], &busy[400]], [2.0, 6.0]);
    }

    #[test]
    fn what_was_not_told_is_said_and_is_not_taken_for_idle() {
        let mixed = [
            (HELD_NS, 2 * S),
            (BUSY_NS, S / 2),
            (NO_UTILISATION_NS, S),
            (SHARED_NS, S),
            (NO_POWER_NS, 2 * S),
        ];
        let report = Report::of(&record("a", &[("a", &mixed), ("b", &[(UNREAD_NS, 2 * S)])]));
        let text = text(&report);
        for part in [
            "a 2 50% 1.00 us 1.00 KiB - - - 50% b - - ",
            "GPUs 2 held, 50% busy, shared with other work, not read for a time (sampled)",
            "A GPU was shared",
            "as under MIG, for 1.00 s",
            "did not answer for 2.00 s",
        ] {
            assert!(text.contains(part), "{part} is not in {text}");
        }
        assert_eq!(report.timeline.lines["held_gpus"][400], None);
    }

    #[test]
    fn readings_of_gpus_do_not_shorten_the_time_that_cpu_time_is_of() {
        let both = [(HELD_NS, S), (CPU_NS, 2 * S)];
        let report = Report::of(&record("a", &[("a", &[(HELD_NS, S)]), ("a", &both)]));
        assert_eq!([100, 400].map(|step| report.timeline.lines["cpus"][step]), [Some(1.0); 2]);
    }

    #[test]
    fn work_without_a_gpu_shows_none() {
        let report = Report::of(&record("a", &[("a", &[(CPU_NS, S)])]));
        assert!(!text(&report).contains("GPU") && json!(report)["total"]["gpus"].is_null());
    }
}
