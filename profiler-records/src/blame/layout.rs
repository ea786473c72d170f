//! Blame as a document.

use serde_json::{Value, json};

use super::{
    outcome::{Blame, Scope, Slowdown, Spell, Who},
    spans::{Time, common, length},
    tide::{Level, Tide},
};
use crate::{
    analysis::document::{Body, Document, Entry, Row, Section},
    record::{Micros, Mounted, load::Need},
    text::{
        format::{count, duration, some_of},
        table::Table,
        time::{local_span, seconds},
    },
};

/// Where a page's names lead, as URLs.
pub trait Links {
    fn spell(&self, spell: &Spell) -> String;
    fn report(&self, who: &Who) -> String;
}

/// Such as `syncs took 150 ms instead of 11.0 ms`.
fn slowdown(it: &Slowdown) -> String {
    match it.usual_seconds {
        Some(usual) => format!(
            "{} took {} instead of {}",
            it.op.plural(),
            duration(it.seconds),
            duration(usual)
        ),
        None => format!("{} hung", it.op.plural()),
    }
}

/// Those that lost a tenth of what the first did.
fn slowdowns(all: &[Slowdown]) -> String {
    let chief = all.iter().filter(|it| 10.0 * it.lost_seconds >= all[0].lost_seconds);
    Vec::from_iter(chief.take(3).map(slowdown)).join(", ")
}

fn nodes(names: &std::collections::BTreeSet<String>, count: usize) -> String {
    if count > 3 { format!("{count} nodes") } else { some_of(names) }
}

fn whereabouts(spell: &Spell) -> String {
    let slow = nodes(&spell.slow_nodes, spell.slow_node_count);
    let all = spell.slow_node_count + spell.sound_node_count;
    match spell.scope {
        Scope::AllNodes if spell.sound_node_count == 0 => {
            format!(
                "It was slow on all {all} nodes that made such calls, which points to its servers."
            )
        }
        Scope::AllNodes => format!(
            "It was slow on {} of the {all} nodes that made such calls, which points to its servers.",
            spell.slow_node_count
        ),
        Scope::SomeNodes => format!(
            "It was slow only on {slow}, of {all} nodes that made such calls, which points to the client side."
        ),
        Scope::OneNode if Mounted::is_local(&spell.filesystem) => {
            format!("It is a disk of {slow}.")
        }
        Scope::OneNode => format!(
            "Only {slow} was seen to make such calls, so it may be that client or the servers."
        ),
    }
}

pub(super) fn verdict(blame: &Blame, was_used: bool) -> String {
    let Some(worst) = blame.spells.iter().max_by(|a, b| a.lost_seconds.total_cmp(&b.lost_seconds))
    else {
        let subject = match blame.mounts.first().filter(|_| blame.mounts.len() == 1) {
            Some(mount) => format!("{mount} was not"),
            None => "No filesystem was".into(),
        };
        let unused =
            if was_used { "" } else { " No call that was watched waited for storage then." };
        let when = local_span(blame.start_us, blame.end_us);
        return format!("{subject} slower than usual from {when}, so no one is to blame.{unused}");
    };
    let mut text = match blame.spells.len() {
        1 => String::new(),
        spells => format!("There were {spells} slow spells. In the worst, "),
    };
    let when = local_span(worst.start_us, worst.end_us);
    text += &format!(
        "{} was slow from {when}: {}. {} ",
        worst.mount,
        slowdowns(&worst.operations),
        whereabouts(worst)
    );
    text += &match &worst.suspects[..] {
        [] => "No watched workload explains it.".into(),
        [only] => format!("The suspect is {}.", only.who.title()),
        [first, ..] => {
            format!("The first of {} suspects is {}.", worst.suspects.len(), first.who.title())
        }
    };
    let lost = duration(worst.lost_seconds);
    text + &match &worst.victims[..] {
        [only] => format!(" It cost {} {lost}.", only.who.title()),
        _ => format!(" It cost {} workloads {lost} in all.", count(worst.victim_count as f64)),
    }
}

fn linked(label: String, url: Option<String>) -> Entry {
    match url {
        Some(url) => Entry::Link { label, url },
        None => label.into(),
    }
}

fn who(it: &Who, links: Option<&dyn Links>) -> [Entry; 3] {
    let name = [it.kind.name(), &it.name, &it.job_name].join(" ").trim_end().into();
    let user = if it.user.is_empty() {
        it.uid.map_or("-".into(), |it| it.to_string())
    } else {
        it.user.clone()
    };
    [
        linked(name, links.map(|links| links.report(it))),
        user.into(),
        nodes(&it.nodes, it.node_count).into(),
    ]
}

/// The latest first.
pub fn spell_table(spells: &[Spell], links: Option<&dyn Links>) -> Section {
    let row = |it: &Spell| {
        let scope = match it.scope {
            Scope::AllNodes => format!("servers ({} nodes)", it.slow_node_count),
            Scope::SomeNodes => format!("only {}", nodes(&it.slow_nodes, it.slow_node_count)),
            Scope::OneNode => nodes(&it.slow_nodes, 1),
        };
        let cells = vec![
            linked(local_span(it.start_us, it.end_us), links.map(|links| links.spell(it))),
            it.mount.clone().into(),
            scope.into(),
            it.operations.first().map(slowdown).unwrap_or_default().into(),
            duration(it.lost_seconds).into(),
            it.victim_count.to_string().into(),
            it.suspects.first().map_or("none".into(), |it| it.who.title()).into(),
        ];
        Row { cost: it.lost_seconds, ..Row::new(cells) }
    };
    let headings = ["<When", "<Mount", "<Where", "<What", "Lost", "Victims", "<First suspect"];
    Section::of_rows("Slow spells", "", &headings, spells.iter().rev().map(row).collect())
        .with(|it| it.keep(20, 500))
}

pub fn describe(blame: &Blame, links: Option<&dyn Links>) -> Document {
    let suspects = blame.suspects.iter().map(|it| {
        let own = [it.evidence.clone().into(), it.folder.clone().unwrap_or("-".into()).into()];
        Row { cost: it.score, ..Row::new(who(&it.who, links).into_iter().chain(own).collect()) }
    });
    let victims = blame.victims.iter().map(|it| {
        let own = [duration(it.lost_seconds).into(), slowdowns(&it.operations).into()];
        Row {
            cost: it.lost_seconds,
            ..Row::new(who(&it.who, links).into_iter().chain(own).collect())
        }
    });
    let subject =
        if blame.mounts.len() > 3 { "All filesystems".into() } else { some_of(&blame.mounts) };
    Document {
        title: format!("{subject}, {}", local_span(blame.start_us, blame.end_us)),
        lacks: blame.lacks.clone(),
        verdict: blame.verdict.clone(),
        facts: Vec::new(),
        sections: vec![
            spell_table(&blame.spells, links),
            Section::of_rows(
                "Suspects",
                "Their load on the storage rose with the slowness. What a cache served does not count.",
                &["<Suspect", "<User", "<Nodes", "<Evidence", "<Busiest folder"],
                suspects.collect(),
            )
            .with(|it| it.keep(10, 100)),
            Section::of_rows(
                "Victims",
                "The time lost is what the calls took beyond their usual, over all threads.",
                &["<Victim", "<User", "<Nodes", "Lost", "<What"],
                victims.collect(),
            )
            .with(|it| it.keep(20, 1000)),
        ],
    }
}

type Line = (&'static str, fn(&Level, f64) -> Option<f64>);

fn rate(level: &Level, needs: &[Need], step: f64) -> Option<f64> {
    Some(needs.iter().map(|&it| f64::from(level.stored[it as usize])).sum::<f64>() / step)
}

fn latency(level: &Level, needs: &[Need]) -> Option<f64> {
    let sum = |all: &[f32]| needs.iter().map(|&it| f64::from(all[it as usize])).sum::<f64>();
    Some(sum(&level.waits)).filter(|&it| it > 0.0).map(|waits| sum(&level.wait_us) / 1e6 / waits)
}

const METADATA: &[Need] = &[Need::Lookup, Need::Change, Need::Close];

#[rustfmt::skip]
const CHARTS: [(&str, &str, &[Line]); 4] = [
    ("Latency", "seconds", &[
        ("read", |it, _| latency(it, &[Need::Read])),
        ("write", |it, _| latency(it, &[Need::Write])),
        ("metadata", |it, _| latency(it, METADATA)),
        ("sync", |it, _| latency(it, &[Need::Fsync])),
        ("oldest hung", |it, _| (it.hung > 0).then_some(it.oldest_us as f64 / 1e6)),
    ]),
    ("Bandwidth", "bandwidth", &[
        ("read", |it, step| rate(it, &[Need::Read], step)),
        ("written", |it, step| rate(it, &[Need::Write], step)),
    ]),
    ("Calls", "rate", &[
        ("metadata", |it, step| rate(it, METADATA, step)),
        ("syncs", |it, step| rate(it, &[Need::Fsync], step)),
    ]),
    ("Hung calls", "count", &[("workloads that have one", |it, _| Some(it.hung.into()))]),
];

/// The spells are marked as a report's phases are.
pub fn tide_section(tide: &Tide, time: &Time, spells: &[Spell]) -> Section {
    let first_us = time.start - time.start.rem_euclid(tide.step_us);
    let starts = Vec::from_iter((first_us..time.end).step_by(tide.step_us as usize));
    let times = Vec::from_iter(starts.iter().chain([&time.end]).map(|it| (it - time.start).max(0)));
    let (idle, step) = (Level::default(), seconds(tide.step_us));
    let chart = |&(title, unit, lines): &(&str, &str, &[Line])| {
        let drawn = lines.iter().enumerate().filter_map(|(colour, (label, value))| {
            let values = starts.iter().map(|it| value(tide.levels.get(it).unwrap_or(&idle), step));
            let values = Vec::from_iter(values.map(|it| it.map(|it| it as f32)).chain([None]));
            (lines.len() == 1 || values.iter().any(|it| *it > Some(0.0))).then(
                || json!({"label": label, "colour": colour, "times": times, "values": values}),
            )
        });
        let drawn = Vec::from_iter(drawn);
        (!drawn.is_empty()).then(|| json!({"title": title, "unit": unit, "lines": drawn}))
    };
    let mut phases = Vec::<(Micros, &str)>::new();
    let slow = super::spans::Spans::new(
        spells.iter().map(|it| common(&(it.start_us..it.end_us), time)),
        0,
    );
    for it in slow.iter() {
        // The page shades every second one.
        phases.extend(phases.is_empty().then_some((0, "")));
        phases.extend([(it.start - time.start, "slow"), (it.end - time.start, "")]);
    }
    let axis = json!({"length": length(time), "epoch": time.start, "phases": phases});
    let data = json!({"axis": axis, "charts": Value::from_iter(CHARTS.iter().filter_map(chart))});
    let note = "Only what reached storage. Latency is the mean time of a call that waited for it. Slow spells are shaded.";
    Section {
        title: "Over time",
        note: note.into(),
        body: Body::Charts { data, sketch: Table::new([]) },
    }
}
