//! Holds the findings of recorded profiles against what was planted, and prints the tables of docs/corpus.md.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::Value;

use super::program::{self, Planted, Program};
use crate::host::{self, Run};

/// One form of a program, as it ran.
struct Outcome {
    seconds: f64,
    findings: Vec<Value>,
}

impl Outcome {
    fn read(iolens: &Path, [profile, time]: [PathBuf; 2]) -> Result<Self> {
        let seconds = fs::read_to_string(&time)
            .with_context(|| format!("cannot read {}: record it first", time.display()))?;
        let report = host::command(iolens).args(["report", "--json"]).arg(profile).read()?;
        let findings = serde_json::from_str::<Value>(&report)?["findings"].take();
        Ok(Self { seconds: seconds.trim().parse()?, findings: serde_json::from_value(findings)? })
    }

    fn kinds(&self) -> String {
        let kinds =
            Vec::from_iter(self.findings.iter().map(|it| format!("`{}`", text(it, "kind"))));
        if kinds.is_empty() { "none".into() } else { kinds.join(", ") }
    }
}

fn text<'a>(finding: &'a Value, field: &str) -> &'a str {
    finding[field].as_str().unwrap_or_default()
}

/// Its file, or else its folder.
fn place(finding: &Value) -> Option<&Path> {
    finding["path"].as_str().or(finding["folder"].as_str()).map(Path::new)
}

fn is_of_kind(finding: &Value, planted: &Planted) -> bool {
    planted.kinds.split(',').any(|kind| kind == text(finding, "kind"))
}

fn is_hit(finding: &Value, planted: &Planted) -> bool {
    is_of_kind(finding, planted)
        && place(finding).is_some_and(|it| it.starts_with(program::work().join(planted.culprit)))
        && planted.says.is_none_or(|words| text(finding, "evidence").contains(words))
}

/// Its kind and place, and the seconds that it claims.
fn shown(finding: &Value) -> (String, String) {
    let place = match place(finding).map(|it| it.strip_prefix(program::work()).unwrap_or(it)) {
        None => String::new(),
        Some(place) if place == Path::new("") => " in `.`".into(),
        Some(place) => format!(" in `{}`", place.display()),
    };
    let seconds = finding["seconds"].as_f64().map_or("-".into(), |it| format!("{it:.2}"));
    (format!("`{}`{place}", text(finding, "kind")), seconds)
}

#[derive(Default)]
struct Score {
    hits: usize,
    slow: Vec<String>,
    healthy: Vec<String>,
    /// Mended programs with a finding of the planted kind, and healthy ones with any.
    accused: Vec<&'static str>,
}

impl Score {
    fn add_slow(&mut self, program: &Program, planted: &Planted, slow: &Outcome, mended: &Outcome) {
        let first = slow.findings.first();
        let hit = first.is_some_and(|it| is_hit(it, planted));
        let (found, claimed) = first.map_or(("none".into(), "-".into()), shown);
        self.hits += usize::from(hit);
        if mended.findings.iter().any(|it| is_of_kind(it, planted)) {
            self.accused.push(program.name);
        }
        self.slow.push(format!(
            "| `{}` | {} | {} | {found} | {} | {:.2} | {claimed} | {:.2} | {} |",
            program.name,
            program.storage,
            program.cause,
            if hit { "hit" } else { "**miss**" },
            slow.seconds,
            slow.seconds - mended.seconds,
            mended.kinds()
        ));
    }

    fn add_healthy(&mut self, program: &Program, outcome: &Outcome) {
        if !outcome.findings.is_empty() {
            self.accused.push(program.name);
        }
        let Program { name, storage, cause, .. } = program;
        let (seconds, kinds) = (outcome.seconds, outcome.kinds());
        self.healthy.push(format!("| `{name}` | {storage} | {cause} | {seconds:.2} | {kinds} |"));
    }

    fn holds(&self) -> bool {
        10 * self.hits >= 9 * self.slow.len() && self.accused.is_empty()
    }
}

fn table(heading: &str, rows: &[String]) {
    if !rows.is_empty() {
        let rule = "|---".repeat(heading.split('|').count());
        println!("| {heading} |\n{rule}|\n{}\n", rows.join("\n"));
    }
}

/// Tells whether nine in ten were hits, and no finding was false.
pub fn print(iolens: &Path, folder: &Path, programs: &[Program]) -> Result<bool> {
    let mut score = Score::default();
    for program in programs {
        let read = |form| Outcome::read(iolens, program.files(folder, form));
        match &program.planted {
            Some(planted) => score.add_slow(program, planted, &read("slow")?, &read("mended")?),
            None => score.add_healthy(program, &read("healthy")?),
        }
    }
    table(
        "Program | Storage | Planted cause | First finding | Result | Took, s | Claimed, s | Removed, s | Findings when mended",
        &score.slow,
    );
    table("Healthy program | Storage | What it does | Took, s | Findings", &score.healthy);
    let accused = if score.accused.is_empty() { "none".into() } else { score.accused.join(", ") };
    println!("Hits: {} of {}. False findings: {accused}.", score.hits, score.slow.len());
    Ok(score.holds())
}
