use serde_json::{Value, json};

use super::{Comparison, Run, describe};
use crate::{
    analysis::{Analysis, page},
    counts::Op,
    record::{Gap, Missing, Record, Usage, testing::*, usage::CPU_NS},
};

/// A command that succeeded, with phases of these seconds.
fn record(phases: &[(&str, u64)]) -> Record {
    let mut record = Record::of_job("1", "n1");
    record.header.exit_status = Some(0);
    for &(phase, seconds) in phases {
        record.mark(phase);
        (0..seconds).for_each(|_| record.second(&[(Op::Stat, calls(Op::Stat, 1, 0, 1000))]));
    }
    record
}

fn solving(seconds: u64) -> Record {
    record(&[("load", 1), ("solve", seconds), ("save", 1)])
}

fn run_on(label: &str, nodes: &[Record], missing: Vec<Missing>) -> Run {
    let mut analysis = Analysis::new(&nodes[0].header, &[]);
    nodes.iter().for_each(|record| analysis.add(record));
    Run::new(label.into(), analysis.finish(missing))
}

/// They are called a, b, c and so on.
fn compare(records: impl IntoIterator<Item = Record>) -> Comparison {
    let run = |(label, record): (char, Record)| run_on(&label.to_string(), &[record], Vec::new());
    Comparison::of(('a'..).zip(records).map(run).collect())
}

fn text(comparison: &Comparison) -> String {
    Vec::from_iter(describe(comparison).to_string().split_whitespace()).join(" ")
}

#[track_caller]
fn says(comparison: &Comparison, parts: &[&str]) {
    let text = text(comparison);
    parts
        .iter()
        .for_each(|it| assert!(text.contains(it), "no {it:?} in\n{}", describe(comparison)));
}

#[test]
fn the_headline_says_which_of_two_sound_runs_took_longer() {
    for (seconds, headline) in [
        ([38, 8], "b took 75% less time than a."),
        ([8, 11], "b took 30% more time than a."),
        ([8, 38], "b took 4.0 times as long as a."),
        ([198, 197], "b took about as long as a."),
    ] {
        let comparison = compare(seconds.map(solving));
        assert_eq!((&*comparison.headline, comparison.comparable), (headline, true));
    }
    let mut jobs = [38, 8].map(solving);
    jobs.iter_mut().for_each(|it| it.header.exit_status = None);
    assert!(compare(jobs).headline.ends_with("Whether b succeeded is not recorded."));
}

#[test]
fn a_run_that_may_have_done_less_is_never_called_faster_whichever_comes_first() {
    let with = |change: fn(&mut Record)| {
        let mut record = solving(8);
        change(&mut record);
        record
    };
    let mut died = record(&[("load", 1), ("solve", 9)]);
    died.header.exit_status = None;
    let down = vec![Missing { node: "n2".into(), cause: "down".into() }];
    let gap = |it: &mut Record| it.gaps.push(Gap { start_us: START - SECOND, end_us: START });
    for (short, missing, nodes, doubt) in [
        (with(|it| it.header.exit_status = Some(139)), vec![], 1, "ended with status 139"),
        (with(|it| it.header.running = true), vec![], 1, "is still running"),
        (with(gap), vec![], 1, "is incomplete"),
        (solving(8), down, 2, "lacks 1 of its 2 nodes"),
        (solving(8), vec![], 2, "has 1 of the 2 nodes that good has"),
        (died, vec![], 1, "ended before the phase save"),
    ] {
        for is_first in [false, true] {
            let mut good = vec![solving(38); nodes];
            good[0].header.node.name = "n2".into();
            let bad = run_on("bad", std::slice::from_ref(&short), missing.clone());
            let mut runs = vec![run_on("good", &good, Vec::new()), bad];
            runs.rotate_left(is_first.into());
            let comparison = Comparison::of(runs);

            let (headline, json) = (format!("Not comparable: bad {doubt}."), json!(comparison));
            assert_eq!([&json["headline"], &json["comparable"]], [&json!(headline), &json!(false)]);
            assert_eq!(json["most_variable"], json!([]));
            let text = text(&comparison);
            assert!(text.contains(&headline) && !text.contains("%)"), "{text}");
            assert!(!text.contains("Largest change"), "{text}");
            assert!(page::render(&describe(&comparison)).unwrap().contains(&headline));
        }
    }
}

#[test]
fn more_nodes_may_be_faster() {
    let mut two = [solving(8), solving(8)];
    two[1].header.node.name = "n2".into();
    let runs = vec![run_on("one", &[solving(18)], Vec::new()), run_on("two", &two, Vec::new())];
    says(&Comparison::of(runs), &["two took 50% less time than one.", "Nodes 1 to 2"]);
}

#[test]
fn only_a_phase_whose_seconds_vary_is_named_and_each_runs_are_shown() {
    let comparison = compare([2, 6, 10].map(solving));
    assert_eq!(comparison.most_variable, ["solve"]);
    says(
        &comparison,
        &[
            "They took from 4.00 s (a) to 12.0 s (c).",
            "Most variable solve (2.00 s to 10.0 s)",
            "solve 2.00 s 6.00 s 10.0 s 4.00 s 2.00 s 6.00 s 10.0 s",
        ],
    );
    let first = &json!(comparison)["variation"][0];
    assert_eq!([&first["seconds"], &first["time"]["min"]], [&json!([2.0, 6.0, 10.0]), &json!(0.5)]);
    assert!(compare([2, 2, 2].map(solving)).most_variable.is_empty());
    says(
        &compare((1..=9).map(solving)),
        &["Run In solve In load In save a 1.00 s", "i 9.00 s 1.00 s"],
    );
}

#[test]
fn a_crashed_run_among_many_is_shown_and_not_judged() {
    let mut crashed = record(&[("load", 1), ("solve", 1)]);
    crashed.header.exit_status = Some(1);
    let comparison = compare([solving(8), crashed, solving(8)]);
    assert_eq!(comparison.headline, "Each took 10.0 s. Left out: b ended with status 1.");
    assert!(comparison.most_variable.is_empty());
    says(&comparison, &["save 1.00 s 1.00 s 1.00 s 0.00 us 1.00 s - 1.00 s"]);
}

#[test]
fn near_figures_read_apart_and_a_slight_change_is_no_zero() {
    let long = |seconds: i64| {
        let mut record = solving(1);
        record.header.end_us = START + seconds * SECOND;
        record
    };
    says(&compare([1216, 1185].map(long)), &["20.3 min to 19.8 min, -31.0 s (-3%)"]);
    let comparison = compare([36_031, 36_000].map(long));
    says(&comparison, &["10.01 h to 10.00 h, -31.0 s (<1%)", "a 10.01 h", "b 10.00 h"]);
    assert!(!text(&comparison).contains("-0%"));
}

#[test]
fn cpu_time_files_and_findings_are_compared() {
    let writing = |path, each: u64, cpu_ns| {
        let (mut record, count) = (record(&[]), (1 << 20) / each);
        record.use_file("/scratch/log", ("sim", None), &[(Op::Write, count, each, 50_000)]);
        record.use_file(path, ("sim", None), &[(Op::Stat, 1, 0, 1000)]);
        record.points[0].add_usage(Usage::default().with(CPU_NS, Some(cpu_ns)));
        record
    };
    let comparison = compare([
        writing("/scratch/old", 64, 200_000_000),
        writing("/scratch/new", 1 << 20, 50_000_000),
    ]);
    says(
        &comparison,
        &[
            "CPU time 200 ms to 50.0 ms, -150 ms (-75%)",
            "819 ms to 50.0 us -819 ms (>99%) 16.4k to 1 0 B 1.00 MiB /scratch/log",
            "- to 1.00 us - - to 1",
            "to - only a /scratch/log",
        ],
    );
    let json = json!(comparison);
    assert_eq!(json["phase_changes"][0]["cpu_seconds"], json!([0.2, 0.05]));
    assert_eq!(json["files"][0]["calls"], json!([16_384, 1]));
    let finding = &json["findings"][0];
    assert_eq!([&finding["kind"], &finding["seconds"][1]], [&json!("small_writes"), &Value::Null]);
}
