//! CPU time and memory, beside what was given.

use super::{or_dash, size, time};
use crate::{
    analysis::{
        document::{Entry, Section},
        figures::Figures,
        report::Report,
    },
    record::MemoryMeasure,
    text::format::{count, percent},
};

pub fn facts(report: &Report) -> [(&'static str, String); 2] {
    let Report { total, given, .. } = report;
    let has_several = report.nodes.len() > 1;
    let cpu = total.cpu_ns.map(|ns| match given.cpus.zip(given.cpu_share) {
        Some((cpus, share)) => {
            let ending = if cpus == 1.0 { "" } else { "s" };
            format!("{}, {} of the {} CPU{ending} given", time(ns), percent(share), count(cpus))
        }
        None => time(ns),
    });
    let memory = memory(total).map(|peak| {
        let place = if has_several { " on one node" } else { "" };
        let whose = if has_several { "the fullest node's" } else { "the" };
        let limit = given.memory_limit_bytes.zip(given.memory_share).map(|(limit, share)| {
            format!(", {} of {whose} limit of {}", percent(share), size(limit))
        });
        format!("{peak} at its peak{place}{}", limit.unwrap_or_default())
    });
    [("CPU time", cpu.unwrap_or_default()), ("Memory", memory.unwrap_or_default())]
}

fn memory(figures: &Figures) -> Option<String> {
    Some(figures.memory_measure?.show(figures.memory_bytes?))
}

pub fn section(parts: &[(&str, &Figures)]) -> Section {
    table(&["<Phase"], parts.iter().map(|&(name, it)| (vec![name], it)).collect())
}

/// A row for each of the figures that has a reading, after its names, which have these `headings`.
pub fn table(headings: &[&str], mut all: Vec<(Vec<&str>, &Figures)>) -> Section {
    all.retain(|(_, it)| it.cpu_ns.or(it.memory_bytes).is_some());
    let row = |(names, it): &(Vec<&str>, &Figures)| {
        let busy = it.cpu_ns.filter(|_| it.seconds > 0.0).map(|ns| ns as f64 / 1e9 / it.seconds);
        let cells = [
            or_dash(it.cpu_ns, time),
            or_dash(busy, count),
            or_dash(memory(it), |text| text),
            or_dash(it.cache_bytes, |most| format!(">={}", size(most))),
            or_dash(it.descriptors, |most| format!(">={most}")),
            or_dash(it.fetched_bytes, size),
            or_dash(it.major_faults, |faults| faults.to_string()),
        ];
        names.iter().copied().map(Entry::from).chain(cells.map(Entry::from)).collect()
    };
    let own = ["CPU", "Busy CPUs", "Memory", "Cache", "Descriptors", "Fetched", "Major faults"];
    let has = |is_so: fn(&Figures) -> bool| all.iter().any(|(_, it)| is_so(it));
    let notes = [
        (
            true,
            ">= marks the most that was seen on one node; a moment between two readings may have had more.",
        ),
        (
            has(|it| it.memory_measure == Some(MemoryMeasure::Needed)),
            "Memory is what the work needs: shared pages once, and no page cache.",
        ),
        (
            has(|it| it.memory_measure.is_some_and(|it| it != MemoryMeasure::Needed)),
            "Gross memory is an earlier release's figure, and cannot be set against needed memory: \
             what the cgroup was charged, with its page cache, or else the sum of resident sizes.",
        ),
        (
            has(|it| it.memory_measure == Some(MemoryMeasure::Mixed)),
            "A mixed figure is of records of both kinds.",
        ),
        (
            has(|it| it.fetched_bytes.or(it.major_faults).is_some()),
            "Fetched bytes and major faults are the kernel's counts. They include mapped files, \
             and are added as each thread ends.",
        ),
    ];
    let note = Vec::from_iter(notes.iter().filter(|note| note.0).map(|note| note.1)).join(" ");
    Section::table("Resources", &note, &[headings, &own].concat(), all.iter().map(row).collect())
}

/// What the lines over time leave unsaid.
pub fn note_over_time(total: &Figures) -> String {
    let measure = match total.memory_measure {
        None => return String::new(),
        Some(MemoryMeasure::Needed) => "",
        Some(MemoryMeasure::Gross) => " Memory is gross, as under Resources.",
        Some(MemoryMeasure::Mixed) => " Memory is gross in some records, as under Resources.",
    };
    format!(
        "Memory, cache and descriptors are samples, each shown back to the one before.{measure}"
    )
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::{
        analysis::{
            Analysis, Report,
            compare::{self, Comparison, Run},
            describe,
        },
        counts::Op,
        profile::{clock, groups::joined},
        record::{MemoryMeasure, Record, Usage, testing::*, usage::*},
    };

    const MIB: u64 = 1 << 20;

    fn read(record: &mut Record, workload: u32, values: &[(&'static str, u64)]) {
        let usage = Usage::new(workload, record.marks.last().map_or(0, |mark| mark.phase));
        let usage = values.iter().fold(usage, |it, &(gauge, value)| it.with(gauge, Some(value)));
        record.points.last_mut().unwrap().add_usage(usage);
    }

    /// For two seconds it keeps one of four CPUs busy. Then its processes have ended.
    fn job(node: &str, peak: u64, limit: u64) -> Record {
        let mut record = Record::of_job("1", node);
        record.workloads.push(record.workloads[0].clone());
        let given = [(ALLOWED_MILLICPUS, 4000), (MEMORY_LIMIT_BYTES, limit * MIB)];
        let write = [(Op::Write, calls(Op::Write, 1, 1, 1))];
        record.mark("solve");
        record.second(&write);
        read(&mut record, 0, &given);
        read(&mut record, 0, &[(PEAK_MEMORY_BYTES, peak * MIB), (CACHE_BYTES, MIB)]);
        read(&mut record, 1, &[(MEMORY_BYTES, peak * MIB), (CACHE_BYTES, 20 * MIB)]);
        read(&mut record, 1, &[(CPU_NS, 1_500_000_000), (DESCRIPTORS, 7)]);
        record.mark("end");
        record.second(&write);
        read(&mut record, 1, &[(CPU_NS, 500_000_000), (FETCHED_BYTES, MIB), (MAJOR_FAULTS, 9)]);
        record
    }

    fn report(records: &[Record]) -> Report {
        let others = Vec::from_iter(records[1..].iter().map(|it| &it.header));
        let mut analysis = Analysis::new(&records[0].header, &others);
        records.iter().for_each(|record| analysis.add(record));
        analysis.finish(Vec::new())
    }

    #[track_caller]
    fn says(text: impl ToString, parts: &[&str]) {
        let text = text.to_string();
        let words = Vec::from_iter(text.split_whitespace()).join(" ");
        parts.iter().for_each(|part| assert!(words.contains(part), "no {part:?} in\n{text}"));
    }

    /// As a node of an earlier release sends it.
    fn earlier(node: &str) -> Record {
        let mut record = Record::of_job("1", node);
        record.second(&[(Op::Write, calls(Op::Write, 1, 1, 1))]);
        read(
            &mut record,
            0,
            &[(CPU_NS, 1000), (MEMORY_BYTES, MIB), (PEAK_MEMORY_BYTES, 900 * MIB)],
        );
        let mut sent = json!(record);
        sent.as_object_mut().unwrap().remove("memory_measure").unwrap();
        serde_json::from_value(sent).unwrap()
    }

    #[test]
    fn use_is_set_against_what_was_given_and_bounds_are_marked() {
        let record = job("a", 200, 800);
        let report = Report::of(&record);
        says(
            describe(&report),
            &[
                "CPU time 2.00 s, 25% of the 4 CPUs given",
                "Memory >=200 MiB at its peak, 25% of the limit of 800 MiB",
                "solve 1.50 s 1.50 >=200 MiB >=21.0 MiB >=7 - -",
                "end 500 ms 0.50 - - - 1.00 MiB 9",
                "(all) 2.00 s 1 >=200 MiB >=21.0 MiB >=7 1.00 MiB 9",
                "are samples",
            ],
        );
        assert_eq!(report.total.totals(), record.summary().totals);
        assert_eq!(report.timeline.lines["cache_bytes"][0], Some(21.0 * MIB as f64));
    }

    #[test]
    fn nodes_add_their_cpus_and_the_fullest_stands_for_their_limits() {
        says(
            describe(&report(&[job("a", 200, 800), job("b", 90, 100)])),
            &[
                "4.00 s, 25% of the 8 CPUs given",
                ">=200 MiB at its peak on one node, 90% of the fullest node's limit of 100 MiB",
                "Memory >=90.0 MiB >=90.0 MiB >=200 MiB a",
            ],
        );
    }

    #[test]
    fn tasks_side_by_side_share_what_was_given_and_a_pause_is_not_held_against_a_job() {
        let shares = |records: &[Record]| {
            let given = report(records).given;
            [given.cpus, given.cpu_share, given.memory_share].map(Option::unwrap)
        };
        assert_eq!(shares(&[job("a", 200, 800), job("a", 200, 800)]), [4.0, 0.5, 0.5]);
        let mut later = job("a", 200, 800);
        clock::correct(&mut later, -900 * SECOND);
        assert_eq!(shares(&[later, job("a", 200, 800)]), [4.0, 0.25, 0.25]);
    }

    #[test]
    fn steps_that_follow_one_another_within_a_point_do_not_add_their_memory() {
        let mut record = job("a", 200, 800);
        record.workloads.push(record.workloads[0].clone());
        record.points[0].add_usage(Usage::new(2, 1).with(MEMORY_BYTES, Some(150 * MIB)));
        let report = Report::of(&record);
        let line = report.timeline.lines["memory_bytes"][0].map(|it| it as u64);
        let highest = [report.total.memory_bytes, report.phases[0].figures.memory_bytes, line];
        assert_eq!(highest, [Some(200 * MIB); 3]);
    }

    #[test]
    fn an_earlier_releases_memory_is_named_alone_merged_and_compared() {
        let both = [job("a", 200, 800), earlier("b")];
        says(
            describe(&Report::of(&both[1])),
            &[">=900 MiB gross at its peak", "with its page cache"],
        );

        let merged = report(&both);
        says(
            describe(&merged),
            &[">=900 MiB mixed at its peak", "Memory >=200 MiB >=200 MiB >=900 MiB gross b"],
        );
        assert_eq!(merged.given.cpu_share, None);
        let listed = joined(&[&both[0].summary(), &both[1].summary()]).unwrap();
        assert_eq!(listed.header.memory_measure, MemoryMeasure::Mixed);

        let runs = both.iter().map(|it| Run::new(it.header.node.name.clone(), Report::of(it)));
        says(
            compare::describe(&Comparison::of(runs.collect())),
            &[
                "(all) a 2.00 s 1 >=200 MiB >=21",
                ">=900 MiB gross",
                "memory_measure a needed b gross",
            ],
        );
    }
}
