//! What each panel must show, worked out from the record of what the workloads did.

use std::collections::{BTreeMap, BTreeSet};

use super::cluster::Fact;
use super::grafana::{Choice, Dashboard, Query, RANGE_SECONDS, Viewer};

const STEP_SECONDS: u32 = 2;
/// What floating point may leave of nothing.
const TINY: f64 = 1e-9;

#[derive(Clone, Copy, PartialEq)]
enum Figure {
    /// In a graph, this and `Calls` are the area under the line.
    Bytes,
    Calls,
    MeanSize,
    Nodes,
    /// A time or a rate, which the workload does not decide. It must be above zero.
    Positive,
}

/// A query has one series for each distinct value of these labels among these facts.
type Expected = (&'static [&'static str], fn(&Fact) -> bool, Figure);
type Rows = BTreeMap<BTreeMap<String, String>, f64>;

fn expected(dashboard: &str, query: &Query) -> Expected {
    use Figure::*;
    fn moves(fact: &Fact) -> bool {
        fact.bytes > 0
    }
    let any = |_: &Fact| true;
    let read = |it: &Fact| it.label("op") == "read";
    let write = |it: &Fact| it.label("op") == "write";
    let metadata = |it: &Fact| it.label("op") == "create";
    let stuck = |it: &Fact| it.calls == 0;
    let lasting = |it: &Fact| it.lasting && moves(it);
    let in_histograms = |it: &Fact| it.lasting && it.in_full && moves(it);
    let totals = |by| -> Expected {
        match query.ref_id.as_str() {
            "A" => (by, read, Bytes),
            "B" => (by, write, Bytes),
            _ => (by, metadata, Calls),
        }
    };
    match (dashboard.trim_start_matches("iolens-"), query.panel.as_str()) {
        (_, "Read") => (&[], read, Bytes),
        (_, "Written") => (&[], write, Bytes),
        (_, "Metadata calls") => (&[], metadata, Calls),
        (_, "Reads by source") => {
            (&["source"], |it| it.lasting && it.label("op") == "read", Positive)
        }

        ("containers", "Totals by container and mount") => totals(&["container", "mount"]),
        ("containers", "Throughput") => (&["container", "op"], moves, Bytes),
        ("containers", "Metadata rate") => (&["container"], metadata, Calls),
        ("containers", "Mean latency") => (&["container", "op"], lasting, Positive),
        ("containers", "99th percentile of latency") => {
            (&["container", "op"], in_histograms, Positive)
        }
        ("containers", "Request sizes") => (&["le"], in_histograms, Positive),
        ("containers", "Oldest pending call") => (&["container", "op"], stuck, Positive),
        ("containers", "Images and owners") => (&["container", "runtime", "job_id"], any, Positive),

        ("job", "Nodes") => (&[], any, Nodes),
        ("job", "Totals by mount") => totals(&["mount"]),
        ("job", "Totals by node") => totals(&["instance"]),
        ("job", "Throughput by mount") => (&["mount", "op"], moves, Bytes),
        ("job", "Throughput by node") => (&["instance"], moves, Bytes),
        ("job", "Metadata rate") => (&["mount"], metadata, Calls),
        ("job", "Mean request size") => (&["mount", "op"], moves, MeanSize),
        ("job", "Mean latency by node") => (&["instance", "op"], lasting, Positive),
        ("job", "Oldest pending call") => (&["instance", "op"], stuck, Positive),
        ("job", "Steps and containers") => (&["step", "container"], any, Nodes),

        ("filesystems", "Who moves the most bytes") => {
            (&["job_id", "container", "mount"], moves, Bytes)
        }
        ("filesystems", "Who makes the most metadata calls") => {
            (&["job_id", "container", "mount"], metadata, Calls)
        }
        ("filesystems", "Throughput") => (&["mount", "op"], moves, Bytes),
        ("filesystems", "Calls by operation") => (&["op"], |it| it.calls > 0, Positive),
        ("filesystems", "99th percentile of latency") => {
            (&["mount", "op"], |it| moves(it) || it.label("op") == "create", Positive)
        }
        ("filesystems", "Latency of reads and writes") => (&[], moves, Positive),
        ("filesystems", "Totals by mount") => totals(&["mount", "fstype"]),
        ("filesystems", "Oldest pending calls") => {
            (&["instance", "job_id", "mount", "op"], stuck, Positive)
        }
        (_, panel) => panic!("say here what the panel {panel:?} of {dashboard} must show"),
    }
}

/// Whether a query shows `fact` when the viewer has made `choice`.
fn is_shown(fact: &Fact, dashboard: &Dashboard, query: &Query, choice: &Choice) -> bool {
    // These describe workloads, whichever mounts they use.
    let on_any_mount =
        ["Images and owners", "Nodes", "Steps and containers"].contains(&query.panel.as_str());
    let chosen = choice.iter().all(|(label, options)| {
        (on_any_mount && label == "mount") || options.iter().any(|it| it == fact.label(label))
    });
    chosen && !(dashboard.uid == "iolens-containers" && fact.label("container").is_empty())
}

/// Checks every variable, and every query for each of [`choices`].
pub fn check(dashboard: &Dashboard, viewer: &Viewer, facts: &[Fact]) -> Result<(), String> {
    let mut options = Vec::new();
    for variable in &dashboard.variables {
        let names = facts.iter().filter_map(|it| it.labels.get(variable.name.as_str()).cloned());
        let safe: BTreeSet<_> = names.filter(|name| !name.contains(['`', '$'])).collect();
        let offered = viewer.options(variable);
        if offered != safe {
            return Err(format!("{}: {} offers {offered:?}", dashboard.uid, variable.name));
        }
        options.push(Vec::from_iter(offered));
    }
    let choices = choices(dashboard, &options);
    for query in &dashboard.queries {
        let (by, counts, figure) = expected(&dashboard.uid, query);
        let mut ever_shown = false;
        for choice in &choices {
            let shown = facts.iter().filter(|it| is_shown(it, dashboard, query, choice));
            let wanted = add_up(shown.filter(|it| counts(it)), by, figure);
            let expr = dashboard.fill(&query.expr, choice);
            let seen = look(viewer, query, &expr, by, figure);
            let close = |(seen, wanted): (&f64, &f64)| {
                figure == Figure::Positive || (seen / wanted - 1.0).abs() < TINY
            };
            if !seen.keys().eq(wanted.keys()) || !seen.values().zip(wanted.values()).all(close) {
                let (uid, panel) = (&dashboard.uid, &query.panel);
                return Err(format!("{uid}, {panel}: {expr}\ngives {seen:#?}\nnot {wanted:#?}"));
            }
            ever_shown |= !wanted.is_empty();
        }
        assert!(ever_shown, "no workload exercises {}", query.expr);
    }
    Ok(())
}

/// Each option of a variable that takes only one. With each of those: nothing else narrowed, and
/// one other variable narrowed to each option alone and to all but the last.
fn choices(dashboard: &Dashboard, options: &[Vec<String>]) -> Vec<Choice> {
    let (single, multiple): (Vec<_>, Vec<_>) =
        dashboard.variables.iter().zip(options).partition(|it| it.0.all.is_none());
    let mut choices = vec![Choice::new()];
    for (variable, options) in multiple {
        let parts = options.chunks(1).chain([&options[..options.len() - 1]]);
        let parts = BTreeSet::from_iter(parts).into_iter();
        choices.extend(parts.map(|part| [(variable.name.clone(), part.to_vec())].into()));
    }
    for (variable, options) in single {
        let with = |choice: &Choice, option: &String| {
            choice.clone().into_iter().chain([(variable.name.clone(), vec![option.clone()])])
        };
        let pairs = options.iter().flat_map(|option| choices.iter().map(|it| with(it, option)));
        choices = pairs.map(Choice::from_iter).collect();
    }
    choices
}

fn add_up<'a>(facts: impl Iterator<Item = &'a Fact>, by: &[&str], figure: Figure) -> Rows {
    let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for fact in facts {
        let labels = fact.labels.iter().filter(|it| by.contains(it.0));
        let key = labels.map(|(name, value)| (name.to_string(), value.clone()));
        groups.entry(BTreeMap::from_iter(key)).or_default().push(fact);
    }
    let value = |facts: &[&Fact]| {
        let bytes = facts.iter().map(|it| it.bytes as f64).sum();
        let calls = facts.iter().map(|it| it.calls as f64).sum();
        let nodes = BTreeSet::from_iter(facts.iter().map(|it| it.label("instance")));
        match figure {
            Figure::Bytes => bytes,
            Figure::Calls => calls,
            Figure::MeanSize => bytes / calls,
            Figure::Nodes => nodes.len() as f64,
            Figure::Positive => 1.0,
        }
    };
    groups.into_iter().map(|(key, facts)| (key, value(&facts))).collect()
}

/// The series that are not zero throughout, each as one figure.
fn look(viewer: &Viewer, query: &Query, expr: &str, by: &[&str], figure: Figure) -> Rows {
    let step = if figure == Figure::MeanSize { RANGE_SECONDS } else { STEP_SECONDS };
    let is_rate = !query.instant && matches!(figure, Figure::Bytes | Figure::Calls);
    let mut rows = Rows::new();
    for mut answer in viewer.run(query, expr, step) {
        assert!(answer.values.iter().all(|it| it.is_finite()), "{expr} gives {answer:?}");
        for label in answer.labels.keys().filter(|_| !query.instant) {
            assert!(query.legend.contains(&format!("{{{{{label}}}}}")), "{expr} needs a legend");
        }
        // The workload decides neither a latency's bucket, nor whether root is seen as an owner.
        answer.labels.retain(|name, _| by.contains(&&**name) || !["le", "user"].contains(&&**name));
        let sum: f64 = answer.values.iter().sum();
        *rows.entry(answer.labels).or_default() +=
            if is_rate { sum * f64::from(step) } else { sum };
    }
    rows.retain(|_, value| *value > TINY);
    rows
}
